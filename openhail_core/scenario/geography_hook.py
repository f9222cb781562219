"""Where `Scenario.geography` gets its maker.

A geography runs the engine, which is built on scenarios. So the package's root, which may know
both, supplies the maker, and this layer imports nothing above it.
"""

from collections.abc import Callable
from typing import Any

make_geography: Callable[[Any], Any]
