"""An agent that plays with a frozen copy of a user's own stable-baselines3 (SB3) model.

This package does not import torch or SB3, so the kind of model is recognised by its attributes.
"""

import copy
import inspect
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from parlour_agents.policies.samples import as_arrays, as_env_observation, sample_decisions
from parlour_agents.policies.sb3_envs.normalization import Normalization, normalize
from parlour_agents.policies.sb3_envs.training_env import TrainingEnv
from parlour_agents.policies.trained_agent import NOT_FINITE, NetworkAgent
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions

_LSTM_STATE = "lstm"  # The key in a seat's memory. The axes of a state are [hidden state or cell state, layers, width].
_TOLERANCE = 1e-4


class SB3Agent(NetworkAgent):
    """Samples from the model's policy, or takes the legal action with the highest Q-value if the model is a DQN."""

    name = "sb3"
    takes_groups = True

    def __init__(
        self, model: Any, game: Game, seed: int | None = None, normalizer: Any = None, memory: bool | None = None
    ) -> None:
        super().__init__(game, seed)
        policy = getattr(model, "policy", model)
        self.is_dqn = self.greedy = hasattr(policy, "q_net")
        if not self.is_dqn and not hasattr(policy, "get_distribution"):
            raise InputError(
                f"from_sb3 needs a MaskablePPO, PPO, RecurrentPPO, A2C or DQN model, not {type(model).__name__}."
            )
        self.is_recurrent = hasattr(policy, "lstm_actor")
        self.is_maskable = not self.is_dqn and "action_masks" in inspect.signature(policy.get_distribution).parameters
        self.normalization: Normalization = {}
        network = network_of_our_learner(policy)
        self._is_from_our_learner = network is not None
        if network is not None:
            self.observation_options = options_of_our_learner(network, game, normalizer, memory)
        else:
            env = TrainingEnv(model, game)
            env.check_spaces()
            self.normalization = env.normalization(normalizer)
            self.observation_options = ObservationOptions(env.events, env.memory(memory))
            if self.is_recurrent:
                env.check_forced_moves()
        self.remembers = self.is_recurrent or self.observation_options.events > 0
        self.policy = _frozen_copy(policy)
        if not self._is_from_our_learner:
            self._check_against(model, policy)

    def _noise(self, rng: np.random.Generator, masks: Bytes, legal: Ints) -> Doubles:
        return rng.gumbel(size=masks.size)[legal]  # Users' seeded matches depend on a draw for every action.

    def _logits(
        self,
        observations: Floats,
        masks: Bytes,
        groups: Sequence[Ints] | None = None,
        events: Any = None,
        seats: Any = None,
        acting: bool = False,
        **context: Any,
    ) -> Floats:
        """Return logits or Q-values. An LSTM's state in each seat's memory moves on only when the agent is `acting`."""
        logits = np.empty(masks.shape, np.float32)
        if len(logits) == 0:
            return logits
        for rows in groups or [np.arange(len(logits))]:
            inputs = self._inputs(observations[rows], masks[rows], None if events is None else events[rows])
            tensor, _ = self.policy.obs_to_tensor(inputs)
            memories = [seats[row].memory for row in rows.tolist()] if self.is_recurrent else []
            try:
                logits[rows] = _as_array(self._outputs(tensor, masks[rows], memories, acting))
            except ValueError as error:
                if "to satisfy the constraint" in str(error):  # This is how torch's distributions refuse a NaN.
                    raise InputError(NOT_FINITE) from None
                raise
        return logits

    def _inputs(self, observations: Floats, masks: Bytes, events: Any) -> Any:
        """Return what the model's env would have given the model."""
        if not self._is_from_our_learner:
            return as_env_observation(normalize(as_arrays(observations, events), self.normalization))
        parts: list[Any] = [observations]
        if events is not None:
            parts.append(events.reshape(len(events), -1))
        if self.is_dqn:
            parts.append(masks)
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _mask_keywords(self, masks: Bytes) -> dict[str, Any]:
        return {"action_masks": masks != 0} if self.is_maskable else {}

    def _outputs(self, tensor: Any, masks: Bytes, memories: list[dict[Any, Any]], acting: bool) -> Any:
        if self.is_dqn:
            return self.policy.q_net(tensor)
        if not self.is_recurrent:
            return self.policy.get_distribution(tensor, **self._mask_keywords(masks)).distribution.logits
        states, episode_starts = self._lstm_arguments(memories)
        distribution, (hidden, cell) = self.policy.get_distribution(tensor, states, episode_starts)
        if acting:
            next_states = np.stack([_as_array(hidden), _as_array(cell)])
            for row, memory in enumerate(memories):
                memory[_LSTM_STATE] = next_states[:, :, row].copy()
        return distribution.distribution.logits

    def _lstm_arguments(self, memories: list[dict[Any, Any]]) -> tuple[tuple[Any, ...], Any]:
        """Return SB3's `lstm_states` and `episode_starts`. A game starts from zeros, so no row needs to be reset."""
        lstm = self.policy.lstm_actor
        initial_state = np.zeros((2, lstm.num_layers, lstm.hidden_size), np.float32)
        states = np.stack([memory.get(_LSTM_STATE, initial_state) for memory in memories], axis=2)
        weight = lstm.weight_hh_l0  # New tensors take its type and device.
        return tuple(weight.new_tensor(states)), weight.new_zeros(len(memories))

    def _check_against(self, model: Any, policy: Any) -> None:
        """Refuse a model that does not play as this agent does, because it overrides `predict` or `forward`."""
        observations, masks, events = sample_decisions(self.game, self.observation_options)
        seats = [SimpleNamespace(memory={}) for _ in masks]
        try:
            logits = self._logits(observations, masks, events=events, seats=seats)
        except InputError:
            return  # A network that gives NaN cannot be compared. It is a named fault as soon as it plays.
        if not np.isfinite(logits).all():
            return
        inputs = self._inputs(observations, masks, events)
        rows = np.arange(len(logits))

        was_training = policy.training
        try:
            predicted, _ = model.predict(inputs, deterministic=True, **self._mask_keywords(masks))
        finally:
            policy.set_training_mode(was_training)
        if not np.allclose(logits[rows, predicted], logits.max(axis=1), rtol=_TOLERANCE, atol=1e-6):
            source = "q_net" if self.is_dqn else "get_distribution"
            raise InputError(
                f"The `predict` of that {type(model).__name__} does not choose the best action of its policy's "
                f"`{source}`, from which an agent plays. Make your change in `{source}`, and not in `predict`."
            )
        if self.is_dqn:
            return

        # Training chooses its actions with `forward`, which does not call `get_distribution`.
        arguments = [self.policy.obs_to_tensor(inputs)[0]]
        if self.is_recurrent:
            states, episode_starts = self._lstm_arguments([seat.memory for seat in seats])
            arguments += [SimpleNamespace(pi=states, vf=states), episode_starts]
        actions, _, log_probs, *_ = self.policy(*arguments, deterministic=True, **self._mask_keywords(masks))
        expected = logits[rows, _as_array(actions)]
        if not np.allclose(_as_array(log_probs), expected, rtol=_TOLERANCE, atol=_TOLERANCE):
            raise InputError(
                f"The `forward` of that {type(policy).__name__}, with which it trained, does not agree with its "
                "`get_distribution`, from which an agent plays. Make the same change in both."
            )


def network_of_our_learner(policy: Any) -> Any:
    """Return the network inside the SB3 policy of Parlour's own PPO or DQN. Anything else gives None."""
    if not type(policy).__module__.startswith("parlour_train.learners."):
        return None
    return getattr(policy, "q_net", policy).network


def options_of_our_learner(network: Any, game: Game, normalizer: Any, memory: bool | None) -> ObservationOptions:
    """Return the observation options that training noted on its network, and refuse arguments that contradict them."""
    trained_game, options = network.parlour_trained_with
    if trained_game != (game.layout.size, game.actions):
        raise InputError(f"That model was trained on other observations or actions than those of {game.title}.")
    if normalizer is not None and normalizer is not False:
        raise InputError("That model is from Parlour's own learners, which use no normalizer.")
    if memory not in (None, options.memory):
        raise InputError(f"That model's env has memory={options.memory}, not {memory}.")
    return options


def _frozen_copy(policy: Any) -> Any:
    """Copy an SB3 policy without its optimiser, or its last distribution, whose autograd graph cannot be copied."""
    last_distribution = getattr(getattr(policy, "action_dist", None), "distribution", None)
    try:
        frozen = copy.deepcopy(policy, memo={id(last_distribution): None, id(policy.optimizer): None})
    except Exception as error:  # The policy may hold anything of the user's own.
        raise InputError(f"That model's policy cannot be copied: {type(error).__name__}: {error}") from error
    frozen.set_training_mode(False)  # Otherwise dropout would act, and batch norm would mix the rows.
    frozen.zero_grad()
    return frozen.requires_grad_(False)


def _as_array(tensor: Any) -> Any:
    return tensor.detach().cpu().numpy()
