"""The server's settings. Each can be set by the variable `OPENHAIL_<NAME>`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    DirectoryPath,
    Field,
    FilePath,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from openhail_core.errors import OpenhailError
from openhail_core.wire.errors import LimitError


def _no_file(path: Path) -> Path:
    if path.exists() and not path.is_dir():
        raise ValueError("it is a file, and should be a folder")
    return path


# Results may be written after the server has started.
LaterFolder = Annotated[Path, AfterValidator(_no_file)]


class Limits(BaseModel):
    """What one server process accepts."""

    max_message_bytes: PositiveInt = Field(128 * 2**20, description="Bytes in one message.")
    max_message_values: PositiveInt = Field(
        5_000_000, description="Entries in all the lists and maps of one message."
    )
    max_message_depth: int = Field(
        16, ge=8, le=100, description="Lists and maps inside one another."
    )
    max_map_keys: int = Field(10_000, ge=300, description="Keys in one map of a message.")
    max_vehicles: PositiveInt = Field(200_000, description="Vehicles in a scenario.")
    max_locations: PositiveInt = Field(5_000, description="Locations in a scenario.")
    max_slots: PositiveInt = Field(2_048, description="Request slots in a scenario.")
    max_vehicle_locations: PositiveInt = Field(50_000_000, description="Vehicles × locations.")
    max_vehicle_slots: PositiveInt = Field(20_000_000, description="Vehicles × request slots.")
    max_insertions: PositiveInt = Field(
        200_000_000, description="Under pooling, vehicles × slots × ways to insert two stops."
    )
    max_candidates: PositiveInt = Field(
        2_000_000, description="Ride or move candidates that one call could list."
    )
    max_disruptions: PositiveInt = Field(
        10_000, description="Random outages, and zones of random surges, in an episode."
    )
    max_requests: PositiveInt = Field(1_500_000, description="Ride requests in an episode.")
    max_epochs: PositiveInt = Field(10_000_000, description="Decision epochs in an episode.")
    max_page_requests: PositiveInt = Field(
        100_000, description="Ride requests in an episode that the page /web/ starts."
    )
    max_envs: PositiveInt = Field(1_024, description="Members of one batch session.")
    max_sessions: PositiveInt = Field(1_024, description="Sessions open at once.")
    max_memory_bytes: PositiveInt = Field(
        8 * 2**30, description="Estimated memory of all sessions together."
    )
    max_call_s: float = Field(
        3_600, gt=0, description="Seconds of one call, after which its session is ended."
    )
    idle_timeout_s: float = Field(
        3_600, gt=0, description="Silence after which a session with no WebSocket is reaped."
    )
    connected_timeout_s: float = Field(
        86_400, gt=0, description="Silence after which a session with a WebSocket is reaped."
    )

    def check(
        self, limit: str, value: float, found: str, error: type[LimitError] = LimitError
    ) -> None:
        """Refuse a `value` past the named limit; `found` describes it, with `{}` for the value."""
        allowed = getattr(self, limit)
        if value > allowed:
            shown = f"{value:,.0f}" if value < 1e15 else "more than 10^15"
            raise error.past(limit, allowed, found.format(shown))


class Settings(BaseSettings, Limits):
    """Serve OpenHail's environments over HTTP and WebSocket."""

    model_config = SettingsConfigDict(
        env_prefix="OPENHAIL_", env_ignore_empty=True, frozen=True, cli_kebab_case=True
    )

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="The port; 0 takes a free one.")
    token: SecretStr | None = Field(None, description="The bearer token.")
    state_dir: Path | None = Field(None, description="Where sessions are journalled.")
    cities: DirectoryPath | None = Field(None, description="A folder of imported cities.")
    rail_pack: DirectoryPath | None = Field(None, description="Rail tasks to serve instead.")
    rail_results: LaterFolder | None = Field(None, description="More rail leaderboard results.")
    surroundings: FilePath | None = Field(None, description="GeoJSON for the 3D rail replay.")
    results: LaterFolder | None = Field(
        None, description="A folder of experiments and recordings, for the pages."
    )
    replica: str = Field(
        "a", pattern=r"^[a-z0-9]{1,16}$", description="The name that starts this server's ids."
    )
    allowed_hosts: str = Field("", description="Further Host names, with commas between.")
    allowed_origins: str = Field("", description="Web origins that may call, with commas between.")
    snapshot_every: PositiveInt = Field(
        20_000, description="Calls after which a journal starts again from a snapshot."
    )
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    stop_with_stdin: bool = Field(False, description="Stop when standard input is closed.")

    @property
    def journal_folder(self) -> Path | None:
        return self.state_dir / self.replica if self.state_dir else None

    @property
    def limits(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in Limits.model_fields}


def load_settings(**given: Any) -> Settings:
    """Combine the options that are not None with the environment, or say which is wrong."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        raise OpenhailError(
            f"The setting {name} (OPENHAIL_{name.upper()}) is {str(problem['input'])!r}. "
            f"{problem['msg']}."
        ) from None
