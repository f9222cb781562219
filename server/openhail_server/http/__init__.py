"""What every route shares: access, decoding and encoding, errors, OpenAPI and health."""
