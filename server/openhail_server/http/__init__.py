"""What every endpoint shares: access, decoding and encoding, errors, OpenAPI and health."""
