import os

# Servers and workers that the tests start inherit it.
os.environ.setdefault("OPENHAIL_CHECK_TYPES", "1")
