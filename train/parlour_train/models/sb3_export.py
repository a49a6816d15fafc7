"""The frozen policy of a stable-baselines3 (SB3) model, with its normalisation, as a module that can be exported."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from parlour_agents.policies.samples import as_env_observation
from parlour_agents.policies.sb3_agent import SB3Agent
from parlour_agents.policies.sb3_envs.normalization import Scaling


class SB3Logits(nn.Module):
    """Maps raw inputs to logits or Q-values. It calls the policy's own methods, so a user's overrides are exported too.

    It takes the observations, and then whichever of these the model needs: the events, the masks and the memory.
    """

    def __init__(self, agent: SB3Agent) -> None:
        super().__init__()
        self.policy = copy.deepcopy(agent.policy)
        self.is_dqn = agent.is_dqn
        self.is_maskable = agent.is_maskable
        self.keys = ["observation", "events"] if agent.observation_options.events else ["observation"]
        self.scales = nn.ModuleDict({key: _Normalize(scaling) for key, scaling in agent.normalization.items()})
        self.memory_size = 0
        if agent.is_recurrent:
            lstm = self.policy.lstm_actor
            self.memory_size = 2 * lstm.num_layers * lstm.hidden_size
            self.policy._process_sequence = _lstm_step  # SB3's own version branches on its data, which a graph cannot.

    def forward(self, *inputs: Tensor) -> Any:
        policy = self.policy
        scaled = {}
        for key, tensor in zip(self.keys, inputs, strict=False):
            scaled[key] = self.scales[key](tensor) if key in self.scales else tensor
        observation = as_env_observation(scaled)
        if self.is_dqn:
            return policy.q_net(observation)
        if not self.memory_size:
            keywords = {"action_masks": inputs[len(self.keys)] > 0} if self.is_maskable else {}
            return policy.get_distribution(observation, **keywords).distribution.logits
        memory = inputs[-1]
        # SB3's axes are [hidden state or cell state, layers, rows, width].
        states = memory.unflatten(1, (2, policy.lstm_actor.num_layers, -1)).permute(1, 2, 0, 3)
        episode_starts = torch.zeros_like(memory[:, 0])
        distribution, next_states = policy.get_distribution(observation, (states[0], states[1]), episode_starts)
        return distribution.distribution.logits, torch.stack(next_states).permute(2, 0, 1, 3).flatten(1)


class _Normalize(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        self.clip = scaling.clip
        self.register_buffer("mean", torch.tensor(scaling.mean))
        self.register_buffer("spread", torch.tensor(scaling.spread))

    def forward(self, values: Tensor) -> Tensor:
        return ((values.double() - self.mean) / self.spread).clamp(-self.clip, self.clip).float()


def _lstm_step(features: Tensor, lstm_states: Any, episode_starts: Tensor, lstm: nn.LSTM) -> tuple[Tensor, Any]:
    """Run an LSTM for one step. The arguments and the result are those of SB3's `_process_sequence`."""
    hidden_states, cell_states = [], []
    for layer, weights in enumerate(lstm.all_weights):
        features, cell = torch.lstm_cell(features, (lstm_states[0][layer], lstm_states[1][layer]), *weights)
        hidden_states.append(features)
        cell_states.append(cell)
    return features, (torch.stack(hidden_states), torch.stack(cell_states))
