"""The policy and the critic in PyTorch. The policy is that of the controller's network.py."""

import numpy as np
import torch
from torch import Tensor, nn

from openhail_core.controllers.planning.kernels import state
from openhail_core.controllers.planning.ppo import LAYER_NAMES

_CRITIC_UNITS = 64
_MASKED = -1e9


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        spreads = {
            "context_weights": 0.15,
            "option_weights": 0.2,
            "second_weights": 0.25,
            "score_weights": 0.02,  # so that the first policy is close to uniform
        }
        self.policy = nn.ParameterDict(
            {
                name: torch.randn(state.NETWORK[name].shape) * spreads.get(name, 0.0)
                for name in LAYER_NAMES
            }
        )
        self.critic = nn.Sequential(
            nn.Linear(state.CONTEXT_FEATURES + 2 * state.OPTION_FEATURES, _CRITIC_UNITS),
            nn.ReLU(),
            nn.Linear(_CRITIC_UNITS, _CRITIC_UNITS),
            nn.ReLU(),
            nn.Linear(_CRITIC_UNITS, 1),
        )

    def log_probabilities(self, context: Tensor, features: Tensor, options: Tensor) -> Tensor:
        """(B, OPTIONS), from (B, F), (B, OPTIONS, F) and the number of options that each has."""
        policy = self.policy
        shared = torch.addmm(policy["first_bias"], context, policy["context_weights"])
        first = (features @ policy["option_weights"]).add_(shared[:, None]).relu_()
        second = torch.addmm(policy["second_bias"], first.flatten(0, 1), policy["second_weights"])
        scores = (second.relu_() @ policy["score_weights"]).view(len(context), -1)
        absent = torch.arange(state.OPTIONS, device=options.device) >= options[:, None]
        return scores.masked_fill(absent, _MASKED).log_softmax(dim=1)

    def values(self, context: Tensor, features: Tensor) -> Tensor:
        """What a vehicle will add from here on, judged by its first option and the mean of all."""
        seen = torch.cat([context, features[:, 0], features.mean(dim=1)], dim=1)
        # Values run from a hundredth of a fare in a large idle fleet to several in a busy one.
        return torch.sinh(self.critic(seen)[:, 0].clamp(-8, 8)) * 0.2

    def weights(self) -> dict[str, np.ndarray]:
        return {name: layer.detach().cpu().numpy().copy() for name, layer in self.policy.items()}
