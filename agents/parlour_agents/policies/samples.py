"""Decisions from random play, on which a network is tried before it is accepted as an agent."""

from typing import Any

import numpy as np

from parlour_agents.policies.onnx_graphs import BATCH_SIZES
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.envs.batches import Batch
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.utils.checks import as_flags

NUM_SAMPLES = sum(BATCH_SIZES)  # Checking this many rows makes one call of each size that a graph is ever given.

Arrays = dict[str, Any]  # Observations under the key "observation", and any events under the key "events".


def sample_decisions(
    game: Game, observation_options: ObservationOptions = DEFAULT_OBSERVATION
) -> tuple[Floats, Bytes, Any]:
    """Return observations, masks and events from successive steps of random play. The events are None if unused."""
    games = Batch(game, [game.configure({})], 1, seed=0, observation_options=observation_options)
    games.reset()
    observations, masks, events = [], [], []
    for _ in range(NUM_SAMPLES):
        step = games.step(games.random_actions())
        observations.append(step.observation[0, 0])
        masks.append(step.action_mask[0, 0])
        if observation_options.events:
            events.append(games.events()[0, 0])
    return np.stack(observations), as_flags(masks), np.stack(events) if events else None


def as_arrays(observations: Floats, events: Any) -> Arrays:
    return {"observation": observations} if events is None else {"observation": observations, "events": events}


def as_env_observation(arrays: Arrays) -> Any:
    """Return the arrays as a single-agent env gives them, which is as a dict only if there are events."""
    return arrays if "events" in arrays else arrays["observation"]
