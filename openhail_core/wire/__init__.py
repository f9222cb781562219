"""The messages and array encoding that server and client share."""
