"""A training run: play, update, validate, save; and carry on from a checkpoint."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch

from openhail_core.controllers.planning.checkpoint import Checkpoint, Header, Point, read_checkpoint
from openhail_core.controllers.planning.ppo import LAYER_NAMES
from openhail_core.errors import DataError, ScenarioError
from openhail_core.learning.curve import write_curve
from openhail_core.learning.model import Model
from openhail_core.learning.rollout import Rollouts
from openhail_core.learning.settings import Settings
from openhail_core.learning.update import make_batch, update
from openhail_core.learning.validation import Validation
from openhail_core.scenario.loading import ScenarioSource, load_scenario

_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is a CUDA GPU if there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise ScenarioError(f"device is {name!r}, which cannot be used: {reason}") from None


class Training:
    """Learns one policy for all of `scenarios`, by label, and saves it to `out`.

    Every iteration plays the first scenario, and the next of the others in turn. Its random
    numbers depend only on the seed and its number, so a resumed run equals an unbroken one.
    """

    def __init__(
        self,
        scenarios: Mapping[str, ScenarioSource],
        out: Path,
        settings: Settings,
        resume: bool = False,
        device: str = "auto",
    ) -> None:
        if not scenarios:
            raise ScenarioError("There is no scenario to train on. Name at least one.")
        if out.exists() and not resume:
            raise DataError(f"{out} exists. Continue it with --resume, or choose another --out.")
        loaded = {label: load_scenario(source) for label, source in scenarios.items()}
        self.out, self.settings, self.device = out, settings, choose_device(device)
        self.header = Header(
            settings=settings, scenarios={k: each.to_mapping() for k, each in loaded.items()}
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(np.random.default_rng(settings.seed).integers(2**63)))
            self.model = Model().to(self.device)
        self._optimiser = torch.optim.Adam(self.model.parameters(), eps=1e-6, foreach=True)
        self._best = self.model.weights()
        if resume:
            self._restore(read_checkpoint(out))
        out.parent.mkdir(parents=True, exist_ok=True)
        self._rollouts = [Rollouts(scenario, settings) for scenario in loaded.values()]
        self._validation = Validation(loaded, settings.validation_seeds)

    def run(self, on_iteration: Callable[[Header], object] = lambda header: None) -> Header:
        """Train to the last iteration, or until `on_iteration` returns something true."""
        header, settings = self.header, self.settings
        while header.iteration < settings.iterations:
            started_cpu_s, started_s = time.process_time(), time.perf_counter()
            self._iterate()
            number = header.iteration
            is_due = number in (1, settings.iterations) or number % settings.validate_every == 0
            gains = self._validation.gains(self.model.weights()) if is_due else None
            header.cpu_s += time.process_time() - started_cpu_s
            header.wall_s += time.perf_counter() - started_s
            if gains:
                self._note(gains)
            Checkpoint(self.out, header, self._arrays()).write()
            if on_iteration(header):
                break
        return header

    def _iterate(self) -> None:
        header, settings, (first, *others) = self.header, self.settings, self._rollouts
        random = np.random.default_rng([settings.seed, header.iteration])
        batches = []
        for rollouts in [first, others[header.iteration % len(others)]] if others else [first]:
            episodes = rollouts.play(self.model.weights(), random)
            most = -(-settings.decisions_per_batch // len(episodes))
            header.episodes += len(episodes)
            for decisions in filter(len, episodes):
                header.decisions += len(decisions)
                batches.append(make_batch(self.model, decisions, most, settings, random))
        if not batches:
            raise ScenarioError(
                "No vehicle ever had a choice, so there is nothing to learn. Give the scenario "
                "locations that its vehicles have the energy to reach."
            )
        share_left = 1 - header.iteration / settings.iterations
        update(self.model, self._optimiser, batches, settings, share_left, random)
        header.iteration += 1

    def _note(self, gains: dict[str, float]) -> None:
        counts = self.header.model_dump(include=set(Point.model_fields))
        point = Point(**counts, gain=float(np.mean([*gains.values()])), gains=gains)
        self.header.curve.append(point)
        if self.header.best is point:
            self._best = self.model.weights()
        write_curve(self.out, self.header.curve)

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {f"best.{name}": layer for name, layer in self._best.items()}
        for name, parameter in self.model.named_parameters():
            arrays[f"model.{name}"] = parameter.detach().cpu().numpy()
            for key in _ADAM_STATE:
                arrays[f"adam.{key}.{name}"] = self._optimiser.state[parameter][key].cpu().numpy()
        return arrays

    def _restore(self, saved: Checkpoint) -> None:
        if [*saved.header.scenarios.items()] != [*self.header.scenarios.items()]:
            raise ScenarioError(
                f"{saved.path} was trained on other scenarios, or other versions of them: "
                f"{', '.join(saved.header.scenarios)}. Name the same ones to resume it."
            )
        self.header = saved.header.model_copy(update={"settings": self.settings})
        self._best = {
            name: saved.array(f"best.{name}", self._best[name].shape) for name in LAYER_NAMES
        }
        state = self._optimiser.state_dict()
        for index, (name, parameter) in enumerate(self.model.named_parameters()):
            shape = tuple(parameter.shape)
            parameter.data.copy_(torch.from_numpy(saved.array(f"model.{name}", shape)))
            state["state"][index] = {
                key: torch.from_numpy(
                    saved.array(f"adam.{key}.{name}", () if key == "step" else shape)
                )
                for key in _ADAM_STATE
            }
        self._optimiser.load_state_dict(state)
