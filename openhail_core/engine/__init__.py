"""An episode's state and the compiled kernels that advance it."""

from openhail_core.errors import require_engine

require_engine()
