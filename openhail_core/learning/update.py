"""PPO's update. Each vehicle's decision is a sample, with a clipped ratio of its own."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from openhail_core.learning.credit import fill_advantages
from openhail_core.learning.model import Model
from openhail_core.learning.settings import Settings

_MOST_GRADIENT = 1.0


class Batch(NamedTuple):
    context: Tensor
    features: Tensor
    options: Tensor
    chosen: Tensor
    log_probability: Tensor
    advantage: Tensor  # scaled within its episode, so that every fleet size has a say
    target: Tensor  # for the critic
    scale: Tensor  # what the advantage was divided by


def make_batch(
    model: Model, decisions: np.ndarray, most: int, settings: Settings, random: np.random.Generator
) -> Batch:
    """Estimate an episode's advantages, and keep at most `most` of its decisions."""
    device = model.policy["first_bias"].device

    def tensor(values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.copy()).to(device)

    context, features = tensor(decisions["context"]), tensor(decisions["features"])
    with torch.no_grad():
        values = model.values(context, features).cpu().numpy()
    advantage = np.empty_like(values)
    fill_advantages(decisions, values, settings.discount_s, settings.trace_s, advantage)
    scale = np.full_like(values, advantage.std() + 1e-3)
    rest = (
        *(decisions["options"], decisions["chosen"].astype(np.int64), decisions["log_probability"]),
        *((advantage - advantage.mean()) / scale, advantage + values, scale),
    )
    kept = tensor(random.permutation(len(decisions))[:most])
    return Batch(*(column[kept] for column in (context, features, *map(tensor, rest))))


def update(
    model: Model,
    optimiser: torch.optim.Optimizer,
    batches: list[Batch],
    settings: Settings,
    share_left: float,
    random: np.random.Generator,
) -> None:
    """Learn from an iteration's batches. `share_left` of the run scales the rate and the bonus."""
    whole = Batch(*map(torch.cat, zip(*batches, strict=True)))
    for group in optimiser.param_groups:
        group["lr"] = settings.learning_rate * share_left
    for _ in range(settings.epochs):
        order = torch.from_numpy(random.permutation(len(whole.chosen))).to(whole.chosen.device)
        for rows in order.tensor_split(max(len(order) // settings.minibatch, 1)):
            batch = Batch(*(column.index_select(0, rows) for column in whole))
            optimiser.zero_grad()
            _loss(model, batch, settings.clip, settings.entropy_bonus * share_left).backward()
            for part in (model.policy, model.critic):
                torch.nn.utils.clip_grad_norm_(part.parameters(), _MOST_GRADIENT, foreach=True)
            optimiser.step()


def _loss(model: Model, batch: Batch, clip: float, entropy_bonus: float) -> Tensor:
    logs = model.log_probabilities(batch.context, batch.features, batch.options)
    ratio = (logs.gather(1, batch.chosen[:, None])[:, 0] - batch.log_probability).exp()
    gain = torch.minimum(ratio * batch.advantage, ratio.clamp(1 - clip, 1 + clip) * batch.advantage)
    entropy = -(logs.exp() * logs).sum(dim=1)
    error = (model.values(batch.context, batch.features) - batch.target) / batch.scale
    return (error.square() - gain - entropy_bonus * entropy).mean()
