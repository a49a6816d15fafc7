"""A user's own stable-baselines3 model, in memory."""

import warnings
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from numpy.typing import ArrayLike

from parlour_agents.policies.trained_agent import ObservingAgent, Seats
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions


def _normalizer_of(model: Any, given: Any) -> Any:
    """The `VecNormalize` that the model's observations must go through, if any."""
    if given is not None and not hasattr(given, "normalize_obs"):
        raise InputError(f"normalizer must be a VecNormalize, not {type(given).__name__}.")
    found = given or (model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None)
    raw = getattr(model, "_last_original_obs", None)  # a saved model keeps this, but not its normaliser
    if found is None and raw is not None and not data_equivalence(raw, model._last_obs):
        warnings.warn(
            "That model seems to have been trained under VecNormalize, and will play badly without it. "
            "Pass normalizer=VecNormalize.load(path, env).",
            stacklevel=4,
        )
    return found


def has_memory(model: Any, given: bool | None) -> bool:
    """Whether the model's observations have the fields that remember: as the caller says, or else as its env does."""
    env = getattr(model, "env", None)
    own = (
        env.get_attr("observation_options", [0])[0].memory
        if env is not None and env.has_attr("observation_options")
        else None
    )
    if None not in (given, own) and given != own:
        raise InputError(f"That model's env has memory={own}, not {given}.")
    return next(each for each in (given, own, True) if each is not None)


class SB3Agent(ObservingAgent):
    name = "sb3"

    def __init__(
        self, model: Any, game: Game, seed: int | None = None, normalizer: Any = None, memory: bool | None = None
    ) -> None:
        super().__init__(game, seed)
        self.policy = getattr(model, "policy", model)
        if not hasattr(self.policy, "get_distribution") and not hasattr(self.policy, "q_net"):
            kinds = "MaskablePPO, PPO, RecurrentPPO, A2C or DQN"
            raise InputError(f"from_sb3 needs a {kinds} model, not {type(model).__name__}.")
        boxes = getattr(self.policy.observation_space, "spaces", {"observation": self.policy.observation_space})
        shapes, actions = {key: box.shape for key, box in boxes.items()}, getattr(self.policy.action_space, "n", None)
        self.observation_options = ObservationOptions(
            events=shapes.get("events", [0])[0], memory=has_memory(model, memory)
        )
        wanted = {key: box.shape for key, box in self.observation_options.boxes(game).items()}
        if (shapes, actions) != (wanted, game.actions):
            found, own = (" and ".join(map(str, each.values())) for each in (shapes, wanted))
            raise InputError(
                f"That model has observations of shape {found} and {actions} actions, "
                f"but {game.title} has {own} and {game.actions}."
            )
        self.is_recurrent = hasattr(self.policy, "lstm_actor")
        self.normalizer, self.remembers = _normalizer_of(model, normalizer), self.is_recurrent or "events" in shapes

    def _scores(self, seen: Any, seats: Seats) -> Any:
        tensor = self.policy.obs_to_tensor(self.normalizer.normalize_obs(seen) if self.normalizer else seen)[0]
        was_training = self.policy.training
        self.policy.set_training_mode(False)  # or dropout would act, and batch norm would mix the rows
        try:
            if hasattr(self.policy, "q_net"):
                return _as_array(self.policy.q_net(tensor))
            found = self._recall(tensor, seats) if self.is_recurrent else self.policy.get_distribution(tensor)
            return _as_array(found.distribution.logits)
        finally:
            self.policy.set_training_mode(was_training)

    def _recall(self, tensor: Any, seats: Seats) -> Any:
        lstm, memories = self.policy.lstm_actor, [seat.memory for seat in seats or ()]
        fresh, like = np.zeros((2, lstm.num_layers, lstm.hidden_size), np.float32), lstm.weight_hh_l0
        before = like.new_tensor(np.stack([memory.get("lstm", fresh) for memory in memories], axis=2))
        distribution, after = self.policy.get_distribution(tensor, tuple(before), like.new_zeros(len(memories)))
        for memory, state in zip(memories, np.moveaxis(np.stack(list(map(_as_array, after))), 2, 0), strict=True):
            memory["lstm"] = state.copy()
        return distribution

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, seats: Seats = None) -> ArrayLike:
        rows, flags, events = self.sensed(observations, masks, seats)
        if not len(rows):
            return np.zeros(0, np.int64)
        # Adding Gumbel noise samples from the policy, with our generator and not torch's.
        noise = 0 if hasattr(self.policy, "q_net") else rng.gumbel(size=flags.shape)
        scores = self._scores(rows if events is None else {"observation": rows, "events": events}, seats)
        return np.where(flags, np.nan_to_num(scores + noise), -np.inf).argmax(axis=1)


def _as_array(tensor: Any) -> Any:
    return tensor.detach().cpu().numpy()
