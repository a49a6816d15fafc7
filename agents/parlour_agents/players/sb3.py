"""A user's own stable-baselines3 model, in memory."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parlour_agents.base import Agent
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats


def _normalizer_of(model: Any, given: Any) -> Any:
    """The `VecNormalize` that the model's observations must go through, if any."""
    if given is not None and not hasattr(given, "normalize_obs"):
        raise ValueError(f"normalizer must be a VecNormalize, not {type(given).__name__}.")
    found = given or (model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None)
    raw = getattr(model, "_last_original_obs", None)  # a saved model keeps this, but not its normaliser
    if found is None and raw is not None and not np.array_equal(raw, model._last_obs):
        warnings.warn(
            "That model seems to have been trained under VecNormalize, and will play badly without it. "
            "Pass normalizer=VecNormalize.load(path, env).",
            stacklevel=4,
        )
    return found


class SB3Agent(Agent):
    name = "sb3"

    def __init__(self, model: Any, game: Game, seed: int | None = None, normalizer: Any = None) -> None:
        super().__init__(game, seed)
        self.policy = getattr(model, "policy", model)
        if not hasattr(self.policy, "get_distribution") and not hasattr(self.policy, "q_net"):
            raise ValueError(f"from_sb3 needs a MaskablePPO, PPO, A2C or DQN model, not {type(model).__name__}.")
        found = (self.policy.observation_space.shape, getattr(self.policy.action_space, "n", None))
        if found != ((game.layout.size,), game.actions):
            raise ValueError(
                f"That model has observations of shape {found[0]} and {found[1]} actions, "
                f"but {game.title} has ({game.layout.size},) and {game.actions}."
            )
        self.normalizer = _normalizer_of(model, normalizer)

    def _scores(self, rows: Floats) -> Any:
        tensor = self.policy.obs_to_tensor(self.normalizer.normalize_obs(rows) if self.normalizer else rows)[0]
        was_training = self.policy.training
        self.policy.set_training_mode(False)  # or dropout would act, and batch norm would mix the rows
        try:
            if hasattr(self.policy, "q_net"):
                return self.policy.q_net(tensor).detach().cpu().numpy()
            return self.policy.get_distribution(tensor).distribution.logits.detach().cpu().numpy()
        finally:
            self.policy.set_training_mode(was_training)

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> ArrayLike:
        rows, flags = self.as_rows(observations, masks)
        if not len(rows):
            return np.zeros(0, np.int64)
        # Adding Gumbel noise samples from the policy, with our generator and not torch's.
        noise = 0 if hasattr(self.policy, "q_net") else rng.gumbel(size=flags.shape)
        return np.where(flags, np.nan_to_num(self._scores(rows) + noise), -np.inf).argmax(axis=1)
