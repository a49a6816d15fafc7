"""What happens to a new network before reinforcement learning starts."""

import numpy as np
import torch

from parlour_agents.base import Agent
from parlour_train.network import Network
from parlour_train.ppo import log_probabilities
from parlour_train.seats import SeatVecEnv

_SAMPLE_STEPS = 48
_DOUBT = 0.05  # the share of each lesson spread over all legal actions, so that PPO still explores


def fit_inputs(network: Network, env: SeatVecEnv, player: Agent, rng: np.random.Generator) -> None:
    """Scale the network's inputs to the observations that this player meets."""
    observations, samples = env.reset(), []
    for _ in range(_SAMPLE_STEPS):
        samples.append(observations[rng.permutation(len(observations))[:128]])
        observations = env.step(np.asarray(player.act(observations, env.action_masks().view(np.int8), rng)))[0]  # type: ignore[assignment]
    network.fit_inputs(torch.as_tensor(np.concatenate(samples)))


def imitate(network: Network, env: SeatVecEnv, teacher: Agent, decisions: int, rng: np.random.Generator) -> None:
    """Learn to copy the teacher, in the positions that the network's own play leads to."""
    optimizer, observations = torch.optim.Adam(network.parameters(), lr=0.004, fused=True), env.reset()
    for _ in range(-(-decisions // env.num_envs)):
        masks = env.action_masks()
        lessons, legal = torch.as_tensor(teacher.act(observations, masks.view(np.int8), rng)), torch.as_tensor(masks)
        logs = log_probabilities(network(torch.as_tensor(observations))[0], masks)
        doubt = (logs.clamp(min=-30) * legal).sum(dim=1) / legal.sum(dim=1)
        loss = -((1 - _DOUBT) * logs.gather(1, lessons[:, None])[:, 0] + _DOUBT * doubt).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        observations = env.step((logs.detach().numpy() + rng.gumbel(size=masks.shape)).argmax(axis=1))[0]  # type: ignore[assignment]
