"""The environments of one remote session, whichever interface drives them."""

import datetime
import functools
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from openhail_client.credentials import conceal
from openhail_client.geography import fetch_scenario, with_server_geography
from openhail_client.retrying_calls import Message, RetryingCaller
from openhail_client.scenarios import describe_scenario
from openhail_client.tcp import BlockingStream, Stream, run_sync
from openhail_core.env.extra_info import check_extra_info
from openhail_core.errors import ScenarioError
from openhail_core.scenario.loading import ScenarioSource
from openhail_core.scenario.replaying import for_env
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import spaces
from openhail_core.schema.actions import is_in_range, parse_action, parse_codes, split_action
from openhail_core.schema.batching import Actions
from openhail_core.schema.observation_layout import Observation, ObservationFormat
from openhail_core.schema.seeding import check_seed
from openhail_core.wire.arrays import pack_array, unpack_array
from openhail_core.wire.deltas import REPEATED_IN_INFO, DeltaDecoder, Selection
from openhail_core.wire.infos import unpack_infos

DEFAULT_URL = "http://127.0.0.1:8000"
TIMEOUT_S = 120.0
RETRY_S = 60.0


class Stepped(NamedTuple):
    """What a step of all members gave, beside their observations."""

    rewards: np.ndarray
    terminated: np.ndarray
    infos: Message


class RemoteSession:
    """Copying or pickling one gives a session of its own, opened when it is first used."""

    scenario: Scenario
    selection: Selection

    def __init__(
        self,
        kind: type[Stream],
        url: str,
        scenario: ScenarioSource,
        token: str | None,
        dispatcher: str | None,
        fields: Sequence[str] | None,
        masks: bool,
        timeout_s: float,
        retry_s: float,
        num_envs: int = 1,
        extra_info: Collection[str] = (),
        choice: Message | None = None,
    ) -> None:
        if not isinstance(dispatcher, str | None):
            raise ScenarioError(
                "dispatcher should be a name, since a server never runs a client's code. "
                "Step the env with the controller instead."
            )
        known, order = describe_scenario(scenario)
        order |= {"dispatcher": dispatcher, "num_envs": num_envs}
        order["extra_info"] = list(check_extra_info(extra_info))
        if choice:
            order["choice"] = choice
        self._order = order
        self._plan = (kind, conceal(url, token), order, timeout_s, retry_s)
        self._fields, self._wants_masks, self._num_envs = fields, bool(masks), num_envs
        self._begin(known, [])

    def _begin(self, scenario: Scenario | None, restores: list[Message]) -> None:
        self.caller = RetryingCaller(*self._plan)
        self._restores = restores  # what a copy has yet to tell the server
        self._masks: dict[int, Message] = {}
        self.started = {call["member"] for call in restores}  # members that have an episode
        self.is_open = False
        if scenario is not None:
            self._adopt(scenario)
        if self._plan[0] is BlockingStream:
            weakref.finalize(self, lambda caller: run_sync(caller.close()), self.caller)

    def _adopt(self, scenario: Scenario) -> None:
        self.scenario = scenario = for_env(with_server_geography(scenario, self.caller))
        self.selection = Selection(ObservationFormat(scenario), self._fields)
        dtype = self.selection.dtype
        # Kept as bytes, since NumPy copies a record field by field.
        self._memory = np.zeros((self._num_envs, dtype.itemsize), np.uint8)
        self._decoders = [
            DeltaDecoder(self.selection, np.ndarray((), dtype, row)) for row in self._memory
        ]
        self._all = DeltaDecoder(self.selection, self._memory.view(dtype)[:, 0])
        self._slots, self._vehicles, self._locations = scenario.sizes
        self._code_type = np.min_scalar_type(2 * self._locations)
        self._view: Message = {"delta": True}
        if not self.selection.is_whole:
            self._view["fields"] = self.selection.paths
        if self._wants_masks:
            self._view["masks"] = True

    async def open(self) -> None:
        """Open the session on the server, unless that has been done."""
        if self.is_open:
            return
        if not hasattr(self, "scenario"):
            self._adopt(await fetch_scenario(self.caller))
        elif self._restores:
            batch = {"op": "batch", "calls": self._restores, **self._view}
            await self.caller.change(batch, self._absorb_restores, afresh=True)
            self._restores = []
        else:
            await self.caller.call({"op": "ping"})
        self.is_open = True

    @property
    def watch_id(self) -> str | None:
        return (self.caller.session or {}).get("watch_id")

    @functools.cached_property
    def action_space(self) -> Any:
        return spaces.action_space(self.scenario)

    @functools.cached_property
    def observation_space(self) -> Any:
        whole = spaces.observation_space(self.scenario)
        if self.selection.is_whole:
            return whole
        group = type(whole)
        tree = self.selection.nest(
            lambda path: functools.reduce(group.__getitem__, path.split("."), whole)  # type: ignore[arg-type]
        )
        return group({key: group(it) if isinstance(it, dict) else it for key, it in tree.items()})

    def observation(self, member: int) -> Observation:
        """Return a member's latest observation, which the caller owns."""
        selection = self.selection
        return selection.unpack(
            np.ndarray((), selection.dtype, self._decoders[member].words.copy())
        )

    def observations(self) -> Observation:
        return self.selection.unpack(self._memory.copy().view(self.selection.dtype)[:, 0])

    def step_call(self, action: Any) -> Message:
        """Parse an action as a local environment does. Ranges are for the engine to check."""
        extras = None
        if type(action) is not tuple or len(action) != 3:
            action, extras = split_action(action, self.scenario)
        serve, codes, epoch = parse_action(action, self._slots, self._vehicles, self._locations)
        # Mostly a byte a vehicle, which is quicker than finding the orders.
        if is_in_range(codes, 2 * self._locations):
            codes = codes.astype(self._code_type)
        orders = {"serve": pack_array(serve), "reposition": pack_array(codes), "epoch": epoch}
        if extras:
            orders["routes"] = {str(vehicle): ids for vehicle, ids in extras.routes.items()}
            orders["reassign"] = {str(rider): to for rider, to in extras.reassign.items()}
            if extras.fare_factors is not None:
                orders["fare_factors"] = pack_array(extras.fare_factors)
        return {"op": "step", "action": orders}

    async def change(self, call: Message) -> Message:
        """Reset, step or restore the only member. The result gains its `observation`."""
        if not self.is_open:
            await self.open()
        call |= self._view
        afresh = call["op"] != "step"
        result = await self.caller.change(call, self._absorb_one, afresh)
        if afresh:
            self.started.add(0)
        return result

    async def step_all(
        self, actions: Actions | None, seeds: Mapping[int, int], day: datetime.date | None = None
    ) -> Stepped:
        """Reset the members in `seeds`. With `actions`, step all others."""
        await self.open()
        call = {"op": "step_all", "resets": member_resets(seeds, day), **self._view}
        if actions:
            arrays = actions.serve, actions.reposition.astype(self._code_type), actions.epoch
            call["orders"] = {
                name: pack_array(array.reshape(-1))
                for name, array in zip(("serve", "reposition", "epoch"), arrays, strict=True)
            }
            call["actions"] = [
                {"member": member, "action": self.step_call(action)["action"]}
                for member, action in actions.whole.items()
            ]
        stepped = await self.caller.change(call, self._absorb_all, len(seeds) == self._num_envs)
        self.started.update(seeds)
        return stepped

    async def choose(self, call: Message, absorb: Callable[[Message], Any], afresh: bool) -> Any:
        """Step the members of a session that was opened with `choice`."""
        if not self.is_open:
            await self.open()
        result = await self.caller.change(call, absorb, afresh)
        self.started.update(reset["member"] for reset in call.get("resets", ()))
        return result

    def _absorb_one(self, result: Message) -> Message:
        self._absorb(0, result)
        result["observation"] = self.observation(0)
        return result

    def _absorb_restores(self, reply: Message) -> None:
        for call, result in zip(self._restores, reply["results"], strict=True):
            self._absorb(call["member"], result)

    def _absorb_all(self, reply: Message) -> Stepped:
        self._all.apply(reply["delta"])
        self._masks = dict(enumerate(reply.get("masks", ())))
        infos = unpack_infos(reply["infos"])
        for key, path in REPEATED_IN_INFO.items():
            infos[key] = self._all.block[path].copy() if infos[key] is None else infos[key]
        return Stepped(unpack_array(reply["rewards"]), unpack_array(reply["ended"]), infos)

    def _absorb(self, member: int, result: Message) -> None:
        decoder = self._decoders[member]
        decoder.apply(result["delta"])
        if "info" in result:
            decoder.complete(info := result["info"])
            for key in self._order["extra_info"]:
                info[key] = unpack_array(info[key])
        if self._wants_masks:
            self._masks[member] = result["masks"]

    async def read(self, op: str, member: int = 0, **more: Any) -> Message:
        await self.open()
        return await self.caller.call({"op": op, "member": member, **more})

    async def start_log(self, member: int, stretches: bool) -> None:
        await self.read("start_log", member, stretches=stretches)
        # So that a copy's session, or one that replaces a lost one, logs too.
        logs = self._order.setdefault("logs", [])
        if (call := {"member": member, "stretches": stretches}) not in logs:
            logs.append(call)

    async def mask(self, name: str, member: int = 0, serve: Any = None) -> np.ndarray:
        await self.open()
        if serve is not None:
            serve = self._served(serve)
        elif member in self._masks and self.caller.is_current:
            return unpack_array(self._masks[member][name])
        return unpack_array((await self.read("masks", member, serve=serve, only=name))[name])

    async def masks_of_all(self, name: str, serve: Iterable[Any] | None = None) -> np.ndarray:
        await self.open()
        found = list(self._masks.values())
        if serve is not None or len(found) < self._num_envs or not self.caller.is_current:
            calls: list[Message] = [{"only": name} for _ in range(self._num_envs)]
            for call, row in zip(calls, serve, strict=True) if serve is not None else ():
                call["serve"] = None if row is None else self._served(row)
            found = await self.read_all("masks", calls)
        return np.stack([unpack_array(each[name]) for each in found])

    async def read_all(self, op: str, calls: list[Message] | None = None) -> list[Message]:
        """Make a call on each member, in one message."""
        await self.open()
        calls = [it | {"member": m} for m, it in enumerate(calls or [{}] * self._num_envs)]
        return (await self.caller.call({"op": "read_all", "read": op, "calls": calls}))["results"]

    def _served(self, serve: Any) -> list[int]:
        return parse_codes("serve", serve, self._slots, self._vehicles).tolist()

    async def close(self) -> None:
        self._restores, self.started = [], set()
        await self.caller.close()

    def __getstate__(self) -> dict[str, Any]:
        if self._plan[0] is not BlockingStream:
            raise TypeError("An asyncio environment cannot be copied; use snapshot and restore.")
        logged = {call["member"] for call in self._order.get("logs", ())}
        restores = self._restores or [
            {"op": "restore", "member": member}
            | run_sync(self.read("snapshot", member, log=member in logged))
            for member in (sorted(self.started) if self.caller.has_episode else ())
        ]
        kept = ("_plan", "_order", "_fields", "_wants_masks", "_num_envs", "scenario")
        return {name: getattr(self, name) for name in kept} | {"restores": restores}

    def __setstate__(self, state: dict[str, Any]) -> None:
        restores = state.pop("restores")
        vars(self).update(state)
        self._begin(self.scenario, restores)


def member_resets(seeds: Mapping[int, int], day: datetime.date | None) -> list[Message]:
    return [reset_call(seed, day) | {"member": member} for member, seed in seeds.items()]


def reset_call(seed: int, day: datetime.date | None = None) -> Message:
    call = {"op": "reset", "seed": seed_for_wire(seed)}
    return call | {"replay_day": day.isoformat()} if day else call


def seed_for_wire(seed: object) -> int | str:
    """msgpack's integers stop at 64 bits, and seeds do not."""
    seed = check_seed(seed)
    return seed if seed < 2**64 else str(seed)
