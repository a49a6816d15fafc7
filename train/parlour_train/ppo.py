"""sb3-contrib's `MaskablePPO`, with our network as its policy."""

from typing import Any

import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from parlour_train.config import Settings
from parlour_train.network import Network
from parlour_train.seats import SeatVecEnv

MASKED = -1e8


def log_probabilities(logits: Tensor, masks: Any) -> Tensor:
    legal = torch.as_tensor(masks, dtype=logits.dtype, device=logits.device)
    return torch.add(logits, 1 - legal, alpha=MASKED).log_softmax(dim=1)


class SharedPolicy(MaskableActorCriticPolicy):
    """It works on log-probabilities directly: SB3's distribution objects would cost as much as the network."""

    def __init__(self, *arguments: Any, network: Network, **keywords: Any) -> None:
        self._pending = [network]  # a module cannot be attached before its parent is made
        super().__init__(*arguments, **keywords)

    def _build(self, lr_schedule: Schedule) -> None:
        self.network = self._pending.pop()
        self.optimizer = torch.optim.Adam(self.network.parameters(), lr=lr_schedule(1), eps=1e-5, fused=True)

    def forward(self, obs: Tensor, deterministic: bool = False, action_masks: Any = None) -> tuple[Tensor, ...]:  # type: ignore[override]
        logits, values = self.network(obs)
        logs = log_probabilities(logits, action_masks)
        cumulative = logs.exp().cumsum(dim=1)
        sampled = torch.searchsorted(cumulative, (1 - torch.rand_like(values)) * cumulative[:, -1:])
        actions = logs.argmax(dim=1, keepdim=True) if deterministic else sampled
        return actions[:, 0], values, logs.gather(1, actions)[:, 0]

    def evaluate_actions(self, obs: Tensor, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, ...]:  # type: ignore[override]
        logits, values = self.network(obs)
        # Few actions are legal, so the softmax runs over those alone.
        rows, columns = action_masks.nonzero(as_tuple=True)
        legal, zeros = logits.flatten().index_select(0, rows * logits.shape[1] + columns), logits.new_zeros(len(logits))
        legal = legal - zeros.scatter_reduce(0, rows, legal.detach(), "amax", include_self=False)[rows]
        logs = legal - zeros.index_add(0, rows, legal.exp()).log().index_select(0, rows)
        chosen = zeros.index_add(0, rows, logs * (columns == actions[rows]))
        return values, chosen, zeros.index_add(0, rows, -logs.exp() * logs)

    def predict_values(self, obs: Any) -> Tensor:
        return self.network(obs)[1]


def falling(start: float, end_share: float) -> Schedule:
    return lambda remaining: start * (end_share + (1 - end_share) * max(0.0, remaining))


class PPO(MaskablePPO):
    """The entropy bonus falls as training goes on, so that the policy explores early and ends up decisive."""

    def __init__(self, env: SeatVecEnv, network: Network, settings: Settings, device: torch.device) -> None:
        self._entropy = falling(settings.ent_coef, 0.1)
        shared = ("n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "clip_range")
        super().__init__(
            SharedPolicy,
            env,
            learning_rate=falling(settings.learning_rate, 0.02),
            policy_kwargs={"network": network},
            device=device,
            **{name: getattr(settings, name) for name in shared},
        )

    def train(self) -> None:
        self.ent_coef = self._entropy(self._current_progress_remaining)
        super().train()
