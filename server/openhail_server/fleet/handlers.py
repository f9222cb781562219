"""The replies to a session's calls, the same over HTTP and WebSocket."""

from collections.abc import Callable
from typing import Any

from openhail_core.env.single import OpenhailEnv
from openhail_core.errors import OpenhailError, ResetNeededError
from openhail_core.wire import PROTOCOL_VERSION
from openhail_core.wire.deltas import REPEATED_IN_INFO, Selection
from openhail_core.wire.diffing import DeltaEncoder
from openhail_core.wire.logs import pack_log
from openhail_server.fleet.actions import codes_of
from openhail_server.fleet.candidates import CANDIDATE_READS
from openhail_server.fleet.geography import GEOGRAPHY_READS
from openhail_server.fleet.members import member_of
from openhail_server.fleet.saved_logs import pack_saved_log
from openhail_server.fleet.session import FleetSession

Call = dict[str, Any]
Reply = dict[str, Any]


class CallHandler:
    """Answers one caller, and remembers what it was last sent, for deltas.

    A reply holds views of the engine's memory: encode it before the session's turn ends.
    """

    def __init__(self, session: FleetSession) -> None:
        self.session = session
        self._fields: list[str] | None = None
        self._selection: Selection | None = None
        self._encoders: dict[int | None, DeltaEncoder] = {}  # by member, or None for all at once

    def answer(self, op: str, call: Call, delta: bool = False) -> Reply:
        session = self.session
        members = session.loaded()
        if op in _SESSION_READS:
            return _SESSION_READS[op](session)
        if op in GEOGRAPHY_READS:
            return GEOGRAPHY_READS[op](session.scenario, call)
        if op == "snapshot" and session.choices:
            saved = member_of(members, call).env.snapshot()
            return {
                "snapshot": saved,
                "dialogue": session.choices.save_member(call.get("member", 0)),
            }
        if op in _MEMBER_READS:
            return _MEMBER_READS[op](member_of(members, call).env, call)
        if op in CANDIDATE_READS:
            return CANDIDATE_READS[op](member_of(members, call).env, call, session.settings)
        if op == "choose":
            [outcome] = session.change([call | {"op": op}], call.get("number"))
            assert session.choices is not None
            questions = session.choices.questions()._asdict()
            return {"number": session.number, "infos": outcome.get("infos", {}), **questions}
        if op == "read_all":
            if len({each.get("member", 0) for each in call["calls"]}) < len(call["calls"]):
                raise OpenhailError("calls names a member twice. Give each at most one call.")
            read = _MEMBER_READS[call["read"]]
            return {"results": [read(member_of(members, it).env, it) for it in call["calls"]]}
        if op == "check_action":
            member_of(members, call).check_step(call)
            return {}
        if op == "start_log":
            session.start_log(call)
            return {}
        # Checked first, so that a misspelt field does not fail a step that has been applied.
        self._select(call.get("fields"))
        masks = call.get("masks", False)
        if op == "observation":
            if not member_of(members, call).episodes:
                raise ResetNeededError("No episode has begun. Call reset() first.")
            return self._show(call, {"number": session.number}, masks, delta)
        if op == "batch":
            changes = call["calls"]
            outcomes = session.change(changes, call.get("number"))
            results = [
                self._show(change, dict(outcome), masks, delta)
                for change, outcome in zip(changes, outcomes, strict=True)
            ]
            return {"number": session.number, "results": results}
        call["op"] = op
        [outcome] = session.change([call], call.get("number"))
        if op == "step_all":
            return self._show_all({"number": session.number, **outcome}, masks, delta)
        return self._show(call, {"number": session.number, **outcome}, masks, delta)

    def forget(self) -> None:
        """Send the next observations whole, as a reply was prepared and never sent."""
        self._encoders.clear()

    def _select(self, fields: list[str] | None) -> None:
        if self._selection is None or fields != self._fields:
            self._selection, self._fields = Selection(self.session.packing, fields), fields

    def _show(self, call: Call, reply: Reply, masks: bool, delta: bool) -> Reply:
        selection, env = self._selection, member_of(self.session.members, call).env
        assert selection is not None
        block = env.packed_observation
        if masks:
            reply["masks"] = _masks(env, {})
        if delta:
            reply["delta"] = self._encoder(call.get("member", 0), selection).encode(block)
            if "info" in reply:
                reply["info"] = reply["info"] | selection.left_out_of_info
        else:
            reply["observation"] = selection.unpack(block)
        return reply

    def _show_all(self, reply: Reply, masks: bool, delta: bool) -> Reply:
        selection, blocks = self._selection, self.session.whole_batch().blocks()
        assert selection is not None
        del reply["reward"]
        reply["infos"] = reply["infos"] | {
            key: blocks[path]
            for key, path in REPEATED_IN_INFO.items()
            if not (delta and path in selection.paths)
        }
        if masks:
            reply["masks"] = [_masks(member.env, {}) for member in self.session.members]
        if delta:
            return reply | {"delta": self._encoder(None, selection).encode(blocks)}
        return reply | {"observation": selection.unpack(blocks)}

    def _encoder(self, index: int | None, selection: Selection) -> DeltaEncoder:
        encoder = self._encoders.get(index)
        if encoder is None or encoder.selection.paths != selection.paths:
            # A delta of all members and one of a single member change the same blocks.
            if index is None or None in self._encoders:
                self.forget()
            shape = (self.session.num_envs,) if index is None else ()
            encoder = self._encoders[index] = DeltaEncoder(selection, shape)
        return encoder


def describe(session: FleetSession) -> Reply:
    return {
        "id": session.id,
        "watch_id": session.watch_id,
        "protocol": PROTOCOL_VERSION,
        "number": session.number,
        "num_envs": session.num_envs,
        "dispatcher": session.dispatcher,
        **session.sizes._asdict(),
        "durable": session.journal is not None,
        "idle_timeout_s": session.settings.idle_timeout_s,
    }


def _masks(env: OpenhailEnv, call: Call) -> Reply:
    masks = {}
    if call.get("only") != "reposition":
        masks["assignment"] = env.assignment_mask()
    if call.get("only") != "assignment":
        masks["reposition"] = env.reposition_mask(codes_of("serve", call.get("serve")))
    return masks


def _snapshot(env: OpenhailEnv, call: Call) -> Reply:
    reply: Reply = {"snapshot": env.snapshot()}
    return reply | {"log": pack_saved_log(env.episode)} if call.get("log") else reply


def _check(env: OpenhailEnv, call: Call) -> Reply:
    env.check_state()
    # As text, since JavaScript's numbers cannot hold it.
    return {"checksum": f"{env.state_checksum():016x}"}


_SESSION_READS: dict[str, Callable[[FleetSession], Reply]] = {
    "describe": describe,
    "scenario": lambda session: {"scenario": session.scenario.pinned().to_mapping()},
}
_MEMBER_READS: dict[str, Callable[[OpenhailEnv, Call], Reply]] = {
    "masks": _masks,
    "summary": lambda env, _: env.summary().to_dict(),
    "snapshot": _snapshot,
    "check": _check,
    "scene": lambda env, _: dict(vars(env.scene())),
    "insertion_costs": lambda env, _: {"costs_s": env.insertion_costs()},
    "log": lambda env, _: pack_log(env.log()),
    "stage": lambda env, _: {"stage": env.stage().model_dump()},
    "frame": lambda env, _: dict(vars(env.frame())),
}


def is_short(session: FleetSession, op: str, call: Call) -> bool:
    """Whether a call may stay on the event loop."""
    if op == "step_all":
        return not call.get("resets") and session.is_short(call.get("masks", False), of_all=True)
    if op == "batch" and all(change["op"] == "step" for change in call["calls"]):
        op = "step"
    return op in ("step", "masks") and session.is_short(op == "masks" or call.get("masks", False))
