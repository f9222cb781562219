"""How long PPO, from random weights, takes to pass `nearest` on `manhattan-100`.

It has passed when, over 30 validation seeds, it earns clearly more both with and without kerbside
waiting.

    python -m benchmarks.learning
"""

import tempfile
import time
from pathlib import Path

import torch

from openhail_core import load_scenario
from openhail_core.controllers.planning.checkpoint import Header
from openhail_core.learning.settings import Settings
from openhail_core.learning.training import Training
from openhail_core.learning.validation import Validation

# Several times the 95% interval of a gain over 30 seeds.
CLEAR_GAIN = 0.05


def main() -> None:
    torch.set_num_threads(1)
    scenarios = {"manhattan-100": load_scenario("manhattan-100")}
    started_s = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        training = Training(scenarios, Path(folder) / "policy.npz", Settings(), device="cpu")
        judge = Validation(scenarios, seeds=30)

        def has_passed(header: Header) -> bool:
            if header.iteration % 5:
                return False
            gains = judge.gains(training.model.weights())
            shown = ", ".join(f"{label} {gain:+.1%}" for label, gain in gains.items())
            print(f"Iteration {header.iteration}, {header.cpu_s:.0f} s of training: {shown}")
            return min(gains.values()) > CLEAR_GAIN

        if not has_passed(training.header):
            training.run(has_passed)
    print(f"{time.process_time() - started_s:.0f} s of one core in all, judging included")


if __name__ == "__main__":
    main()
