"""A plain PPO on a batch of choice envs: its decisions a second, and the envs' share of the time.

Run `python -m benchmarks.training_loop`. The network is on a GPU where there is one.
"""

import argparse
import time

import gymnasium
import torch
from torch import nn

from openhail_core.learning.training import choose_device

_DISCOUNT, _TRACE, _CLIP, _MINIBATCHES, _EPOCHS = 0.99, 0.95, 0.2, 4, 2


class Agent(nn.Module):
    def __init__(self, features: int, answers: int, units: int = 128) -> None:
        super().__init__()
        layers = nn.Linear(features, units), nn.Tanh(), nn.Linear(units, units), nn.Tanh()
        self.layers = nn.Sequential(*layers, nn.Linear(units, answers + 1))

    def forward(self, observations, masks):
        """Return the answers' log-probabilities, and the value."""
        out = self.layers(observations)
        return out[:, 1:].masked_fill(~masks, -1e9).log_softmax(dim=1), out[:, 0]


class Loop:
    def __init__(self, envs: gymnasium.vector.VectorEnv, device: torch.device) -> None:
        self.envs, self.device, self.env_s = envs, device, 0.0
        self.agent = Agent(envs.single_observation_space.shape[0], envs.single_action_space.n)
        self.optimiser = torch.optim.Adam(self.agent.to(device).parameters(), 1e-3)
        self.seen = self._on_device(envs.reset(seed=0)[0], envs.action_masks())

    def _on_device(self, *arrays):
        return [torch.from_numpy(array).to(self.device) for array in arrays]

    @torch.no_grad()
    def play(self, steps: int):
        rows = []
        for _ in range(steps):
            logs, values = self.agent(*self.seen)
            actions = (logs - torch.empty_like(logs).exponential_().log()).argmax(dim=1)
            answers = actions.cpu().numpy()  # which waits for the device
            started_s = time.perf_counter()
            observations, rewards, ended, _, _ = self.envs.step(answers)
            masks = self.envs.action_masks()
            self.env_s += time.perf_counter() - started_s
            outcome = self._on_device(rewards.astype("float32") / 20, ~ended)
            rows.append(
                (*self.seen, actions, logs.gather(1, actions[:, None])[:, 0], values, *outcome)
            )
            self.seen = self._on_device(observations, masks)
        *kept, values, rewards, goes_on = map(torch.stack, zip(*rows, strict=True))
        advantages, onward, later = torch.empty_like(values), 0.0, self.agent(*self.seen)[1]
        for step in reversed(range(steps)):
            future = _DISCOUNT * goes_on[step] * (later + _TRACE * onward)
            advantages[step] = onward = rewards[step] + future - values[step]
            later = values[step]
        return [part.flatten(0, 1) for part in (*kept, advantages, advantages + values)]

    def learn(self, batch) -> None:
        for _ in range(_EPOCHS):
            for rows in torch.randperm(len(batch[0]), device=self.device).chunk(_MINIBATCHES):
                observations, masks, actions, old, gains, targets = (part[rows] for part in batch)
                logs, values = self.agent(observations, masks)
                ratio = (logs.gather(1, actions[:, None])[:, 0] - old).exp()
                gains = (gains - gains.mean()) / (gains.std() + 1e-8)
                clipped = torch.minimum(ratio * gains, ratio.clamp(1 - _CLIP, 1 + _CLIP) * gains)
                loss = 0.5 * (values - targets).square().mean() - clipped.mean()
                self.optimiser.zero_grad()
                loss.backward()
                self.optimiser.step()
        loss.item()  # which waits for the device


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--envs", type=int, default=2048)
    parser.add_argument("--threads", type=int, help="of the envs; by default they choose")
    parser.add_argument("--steps", type=int, default=128, help="between two updates")
    parser.add_argument("--iterations", type=int, default=32, help="32 include a day's resets")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    envs = gymnasium.make_vec(
        "OpenhailChoice-v0", options.envs, num_threads=options.threads, autoreset_mode="SameStep"
    )
    loop = Loop(envs, choose_device(options.device))
    loop.learn(loop.play(options.steps))  # The first builds the device's kernels.
    loop.env_s, started_s = 0.0, time.perf_counter()
    for _ in range(options.iterations):
        loop.learn(loop.play(options.steps))
    total_s = time.perf_counter() - started_s
    envs.close()
    on = torch.cuda.get_device_name(loop.device) if loop.device.type == "cuda" else loop.device
    print(
        f"{options.envs:,} envs on up to {envs.unwrapped.num_threads} threads, network on {on}: "
        f"{options.iterations * options.steps * options.envs / total_s:,.0f} decisions a second, "
        f"of which the envs took {loop.env_s / total_s:.0%} of the time."
    )


if __name__ == "__main__":
    main()
