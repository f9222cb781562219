"""What `/metrics` reports, beside the process's own memory and CPU time."""

from prometheus_client import Counter, Gauge, Histogram

CALL_SECONDS = Histogram(
    "openhail_call_seconds",
    "Time from a decoded call to its encoded reply.",
    ["op"],
    buckets=(0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30),
)
ERRORS = Counter("openhail_errors", "Refusals and failures, by error code.", ["code"])
REPEATS = Counter("openhail_repeated_calls", "Calls that came again and were not applied again.")
RECOVERIES = Counter("openhail_recoveries", "Sessions rebuilt from their journal.")
SESSIONS_OPENED = Counter("openhail_sessions_opened", "Sessions opened.", ["kind"])
SESSIONS_ENDED = Counter("openhail_sessions_ended", "Sessions ended.", ["reason"])
SESSIONS = Gauge("openhail_sessions", "Sessions open now.")
SESSION_MEMORY = Gauge("openhail_session_memory_bytes", "Estimated memory of the open sessions.")
CONNECTIONS = Gauge("openhail_websockets", "WebSockets open now.")
