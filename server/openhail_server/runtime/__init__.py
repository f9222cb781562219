"""The server as a process: serving, and what it reports about itself."""
