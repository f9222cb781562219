"""OpenHail's environments, run by a server. Importing this loads neither Numba nor FastAPI."""

import gymnasium

from openhail_client.async_env import AsyncRemoteOpenhailEnv
from openhail_client.env import RemoteOpenhailEnv
from openhail_client.setups import (
    RemoteOpenhailChoiceEnv,
    RemoteOpenhailChoiceVectorEnv,
    RemoteOpenhailZonesEnv,
    parallel_env,
)
from openhail_client.vector import RemoteOpenhailVectorEnv
from openhail_core.wire.errors import (
    CapacityError,
    LimitError,
    NumberError,
    ServerUnreachableError,
    SessionLostError,
    StorageError,
    UnauthorizedError,
)

__all__ = [
    "AsyncRemoteOpenhailEnv",
    "CapacityError",
    "LimitError",
    "NumberError",
    "RemoteOpenhailChoiceEnv",
    "RemoteOpenhailChoiceVectorEnv",
    "RemoteOpenhailEnv",
    "RemoteOpenhailVectorEnv",
    "RemoteOpenhailZonesEnv",
    "ServerUnreachableError",
    "SessionLostError",
    "StorageError",
    "UnauthorizedError",
    "parallel_env",
]

gymnasium.register(
    "RemoteOpenhail-v0",
    entry_point="openhail_client.env:RemoteOpenhailEnv",
    vector_entry_point="openhail_client.vector:RemoteOpenhailVectorEnv",
)
gymnasium.register(
    "RemoteOpenhailChoice-v0",
    entry_point="openhail_client.setups:RemoteOpenhailChoiceEnv",
    vector_entry_point="openhail_client.setups:RemoteOpenhailChoiceVectorEnv",
)
gymnasium.register(
    "RemoteOpenhailZones-v0", entry_point="openhail_client.setups:RemoteOpenhailZonesEnv"
)
