"""An agent that plays with a user's own stable-baselines3 (SB3) model, while that model is in memory.

This package does not import torch or SB3, so the kind of model is recognised by its attributes.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from numpy.typing import ArrayLike

from parlour_agents.policies.trained_agent import ObservingAgent, Seats
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions


class SB3Agent(ObservingAgent):
    """Samples from the model's policy, or takes the legal action with the highest Q-value if the model is a DQN."""

    name = "sb3"

    def __init__(
        self, model: Any, game: Game, seed: int | None = None, normalizer: Any = None, memory: bool | None = None
    ) -> None:
        super().__init__(game, seed)
        self.policy = getattr(model, "policy", model)
        self.is_dqn = hasattr(self.policy, "q_net")
        self.is_recurrent = hasattr(self.policy, "lstm_actor")
        if not self.is_dqn and not hasattr(self.policy, "get_distribution"):
            raise InputError(
                f"from_sb3 needs a MaskablePPO, PPO, RecurrentPPO, A2C or DQN model, not {type(model).__name__}."
            )
        space = self.policy.observation_space
        shapes = _shapes(getattr(space, "spaces", {"observation": space}))
        num_events = shapes["events"][0] if "events" in shapes else 0
        self.observation_options = ObservationOptions(events=num_events, memory=has_memory(model, memory))
        self._check_spaces(shapes)
        self.normalizer = _find_normalizer(model, normalizer)
        self.remembers = self.is_recurrent or "events" in shapes

    def _check_spaces(self, shapes: dict[str, Any]) -> None:
        game = self.game
        game_shapes = _shapes(self.observation_options.boxes(game))
        num_actions = getattr(self.policy.action_space, "n", None)
        if shapes != game_shapes or num_actions != game.actions:
            found = " and ".join(map(str, shapes.values()))
            expected = " and ".join(map(str, game_shapes.values()))
            raise InputError(
                f"That model has observations of shape {found} and {num_actions} actions, "
                f"but {game.title} has {expected} and {game.actions}."
            )

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, seats: Seats = None) -> ArrayLike:
        observations, masks, events = self.prepare_inputs(observations, masks, seats)
        if len(observations) == 0:
            return np.zeros(0, np.int64)
        inputs = observations if events is None else {"observation": observations, "events": events}
        # The Gumbel-max trick samples from the policy with our generator, and not with torch's.
        noise = 0 if self.is_dqn else rng.gumbel(size=masks.shape)
        scores = self._scores(inputs, seats) + noise
        return np.where(masks, np.nan_to_num(scores), -np.inf).argmax(axis=1)

    def _scores(self, inputs: Any, seats: Seats) -> Floats:
        """Return the logit or the Q-value of every action."""
        if self.normalizer:
            inputs = self.normalizer.normalize_obs(inputs)
        tensor, _ = self.policy.obs_to_tensor(inputs)
        was_training = self.policy.training
        self.policy.set_training_mode(False)  # Otherwise dropout would act, and batch norm would mix the rows.
        try:
            if self.is_dqn:
                return _as_array(self.policy.q_net(tensor))
            if self.is_recurrent:
                return _as_array(self._recurrent_step(tensor, seats).distribution.logits)
            return _as_array(self.policy.get_distribution(tensor).distribution.logits)
        finally:
            self.policy.set_training_mode(was_training)

    def _recurrent_step(self, tensor: Any, seats: Seats) -> Any:
        """Return the action distribution, and move on the LSTM state that is kept in each seat's memory."""
        lstm = self.policy.lstm_actor
        memories = [seat.memory for seat in seats or ()]
        initial_state = np.zeros((2, lstm.num_layers, lstm.hidden_size), np.float32)
        # The axes are [hidden state or cell state, layers, rows, width].
        states = np.stack([memory.get("lstm", initial_state) for memory in memories], axis=2)
        weight = lstm.weight_hh_l0  # New tensors take its type and device.
        episode_starts = weight.new_zeros(len(memories))
        distribution, (hidden, cell) = self.policy.get_distribution(
            tensor, tuple(weight.new_tensor(states)), episode_starts
        )
        next_states = np.stack([_as_array(hidden), _as_array(cell)])
        for row, memory in enumerate(memories):
            memory["lstm"] = next_states[:, :, row].copy()
        return distribution


def has_memory(model: Any, given: bool | None) -> bool:
    """Return the observation option `memory` of a model: as `given`, or else as its env has it, or else True."""
    env = getattr(model, "env", None)
    if env is None or not env.has_attr("observation_options"):
        return True if given is None else given
    from_env = env.get_attr("observation_options", [0])[0].memory
    if given is not None and given != from_env:
        raise InputError(f"That model's env has memory={from_env}, not {given}.")
    return from_env


def _find_normalizer(model: Any, given: Any) -> Any:
    """Return the `VecNormalize` that the model's observations must go through, or None."""
    if given is not None:
        if not hasattr(given, "normalize_obs"):
            raise InputError(f"normalizer must be a VecNormalize, not {type(given).__name__}.")
        return given
    normalizer = model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    # A saved model loses its normaliser, but keeps its last observation from both before and after normalising.
    original = getattr(model, "_last_original_obs", None)
    if normalizer is None and original is not None and not data_equivalence(original, model._last_obs):
        warnings.warn(
            "That model seems to have been trained under VecNormalize, and will play badly without it. "
            "Pass normalizer=VecNormalize.load(path, env).",
            stacklevel=4,
        )
    return normalizer


def _shapes(boxes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: box.shape for key, box in boxes.items()}


def _as_array(tensor: Any) -> Any:
    return tensor.detach().cpu().numpy()
