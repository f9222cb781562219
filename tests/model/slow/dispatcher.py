"""What `dispatcher=` does, done by hand around an env that has none."""

import copy
import math
from collections import Counter
from types import SimpleNamespace

import numpy as np

from openhail_core.errors import InfeasibleActionError
from openhail_core.scenario.loading import load_scenario, with_overrides
from tests.model.slow import rules
from tests.model.slow.books import EPOCH_NAMES
from tests.model.slow.by_time import INSTANT_S
from tests.model.slow.insertion import Insertion
from tests.model.slow.model import next_tick_s
from tests.model.slow.vehicle import DROPPED_OFF
from tests.model.slow.world import World


class DispatchedByHand:
    """`make_env` makes the plain env, and `controller` proposes an action at each of its epochs."""

    def __init__(self, make_env, scenario, controller):
        self.scenario, self.controller = load_scenario(scenario), controller
        self.world = World(self.scenario)
        # The plain env would measure the gap from the dispatcher's decisions too.
        self.env = make_env(with_overrides(self.scenario, {"decisions": {"max_gap_s": None}}))

    def reset(self, seed=None):
        self.observation, info = self.env.reset(seed=seed)
        self.epochs, self.rejected = Counter(), 0
        return self.observation, info

    def step(self, action):
        _, wishes, asked_s = action[:3]
        decisions, now_s = self.scenario.decisions, float(self.observation["time"])
        serve, reposition = self._dispatch()
        skipped = self._apply_wishes(wishes, serve, reposition)
        if not 0 < asked_s < self.scenario.horizon.end_s:
            asked_s = math.inf
        elif asked_s < now_s - INSTANT_S:
            self._refuse_if_strict()
            skipped, asked_s = skipped + 1, math.inf
        gap_s = now_s + (decisions.max_gap_s or math.inf)
        tick_s = next_tick_s(now_s, decisions.clock_s) if decisions.clock_s else math.inf
        infos = []
        while True:
            terminated, info = self._one_epoch(serve, reposition, asked_s, gap_s)
            infos.append(info)
            if terminated or self.observation["time"] >= min(asked_s, gap_s, tick_s) - INSTANT_S:
                break
            serve, reposition = self._dispatch()
        self.rejected += skipped
        info = _summed(infos)
        info["rejected"] += skipped
        return self.observation, sum(info["reward_components"].values()), terminated, False, info

    def summary(self):
        epochs = {name: self.epochs[kind] for kind, name in EPOCH_NAMES.items()}
        own = {"epochs_by_type": epochs, "rejected": self.rejected}
        return SimpleNamespace(**vars(self.env.summary()) | own)

    def _dispatch(self):
        """Return the controller's action, less its orders for vehicles not at a ride's end."""
        serve, reposition, _ = self.controller(self.observation)
        states = rules.after_rides(self.world, self.observation, serve)
        stands = np.array([kind == DROPPED_OFF for _, _, kind in states])
        if self.scenario.decisions.kerbside:
            stands &= reposition % 2 == 0
        return serve, np.where(stands, reposition, 0)

    def _apply_wishes(self, wishes, serve, reposition):
        """Write the agent's feasible orders over the dispatcher's, and count the others."""
        states, skipped = rules.after_rides(self.world, self.observation, serve), 0
        for vehicle in np.flatnonzero(wishes):
            site, (position, energy_kwh, _) = (wishes[vehicle] - 1) // 2, states[vehicle]
            km = self.world.distance_km(position, self.world.locations[site])
            short = energy_kwh - km * self.world.specs[vehicle].consumption_kwh_per_km < -1e-9
            no_post = (
                wishes[vehicle] % 2 == 0 and not self.observation["chargers"]["capacity"][site]
            )
            if short or no_post:
                if vehicle not in serve:
                    self._refuse_if_strict()
                skipped += 1
            else:
                reposition[vehicle] = wishes[vehicle]
        return skipped

    def _refuse_if_strict(self):
        if self.scenario.decisions.strict:
            raise InfeasibleActionError("the agent's order is infeasible")

    def _one_epoch(self, serve, reposition, asked_s, gap_s):
        """Step once. Where that reaches the gap limit, step again and ask for that time."""
        before = copy.deepcopy(self.env) if gap_s < math.inf else None
        action = (serve, reposition, -1.0 if asked_s == math.inf else asked_s)
        self.observation, _, terminated, _, info = self.env.step(action)
        kind, past_gap_s = info["epoch_type"], self.observation["time"] - gap_s
        if past_gap_s > INSTANT_S or (past_gap_s >= -INSTANT_S and kind < 4):
            self.env, types = before, self.observation["V"]["type"]
            self.observation, _, terminated, _, info = self.env.step((serve, reposition, gap_s))
            # A job end names the epoch, unless it is that of a charge which began at this instant.
            ties = past_gap_s <= INSTANT_S and (types == self.observation["V"]["type"]).all()
            kind = kind if ties and kind in (0, 1) else 4
        self.observation["epoch_type"] = np.array(kind, np.int32)
        self.epochs[kind] += 1
        return terminated, info | {"epoch_type": kind}


def slow_controller(name, scenario):
    """Return the dispatcher's rule by brute force."""
    world = World(load_scenario(scenario))
    if name == "insertion":
        return Insertion(world, dispatches=True)

    def controller(observation):
        serve, reposition, epoch = rules.nearest(world, observation)
        if name == "random":
            reposition = rules.random_between_draws(world, observation, serve)
        return serve, reposition, epoch

    return controller


def _summed(infos):
    keys = ("delta_time", "requests_added", "requests_served", "rejected")
    parts = {
        part: sum(info["reward_components"][part] for info in infos)
        for part in ("service", "reposition")
    }
    totals = {key: sum(info[key] for info in infos) for key in keys}
    return infos[-1] | totals | {"reward_components": parts}
