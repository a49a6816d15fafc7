"""What all trained agents share: preparing a network's inputs, and choosing an action from its logits."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parlour_agents.base import Agent
from parlour_agents.policies.trained_options import UntrainedRules, untrained_options
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions, Checked, option
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.errors import InputError
from parlour_envs.history.handles import SeatHandle, events_of
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions

# The files in a saved agent's folder. The folder holds either the weights of our own network or an ONNX graph.
AGENT_FILE = "agent.json"
WEIGHTS = "weights.safetensors"
GRAPH = "policy.onnx"
LARGEST_WEIGHTS = 256 << 20  # The limit in bytes on either kind of policy file.

NOT_FINITE = "The network is broken: it gave an output that is NaN or infinite. Did its training diverge?"

Seats = Sequence[SeatHandle] | None


@dataclass(frozen=True)
class ValueHead(Checked):
    """Says what a network's value head predicts: the sum of the seat's future rewards, divided by `scale`."""

    reward: str = option("outcome", "the game's `reward` option during training", choices=("outcome", "score"))
    scale: float = option(1.0, "the training setting `reward_scale`", 1e-6, 1e6)


class NetworkAgent(Agent):
    """An agent that plays from a network's logits, which a subclass provides in `_logits`.

    The agent samples from its policy, because an opponent could exploit a fixed choice. A `greedy` agent takes the
    legal action with the highest logit instead. Like any other agent, it is given complete observations. It applies
    the `observation_options` of its training to them.
    """

    greedy = False
    observation_options = DEFAULT_OBSERVATION

    def prepare_inputs(self, observations: ArrayLike, masks: ArrayLike, seats: Seats) -> tuple[Floats, Bytes, Any]:
        """Return the observations, masks and events as the network expects them. The events are None if unused."""
        observations, masks = self.as_rows(observations, masks)
        if self.remembers and (seats is None or len(seats) != len(observations)):
            raise InputError(
                f"{self.name} remembers, so it needs `seats=`, with one handle for each row. Use choose(env, seat), "
                "or pass a batch's handles(games, seats)."
            )
        if not self.observation_options.memory:
            observations = observations.copy()
            self.game.layout.forget(observations)
        events = None
        if self.observation_options.events and seats:
            events = events_of(seats, self.observation_options.events)
        return observations, masks, events

    def _logits(self, observations: Floats, masks: Bytes, **context: Any) -> Floats:
        """Return a logit for every action, legal or not, with one row for each decision."""
        raise NotImplementedError

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, **context: Any) -> Ints:
        scores, legal, logits = self._legal_logits(observations, masks, acting=True, **context)
        noise = 0 if self.greedy else self._noise(rng, masks, legal)
        scores.ravel()[legal] = logits + noise
        return scores.argmax(axis=1)

    def probabilities(self, observations: ArrayLike, masks: ArrayLike, seats: Seats = None) -> Floats:
        """Return the probability of each action, with one row for each decision. The agent's memory is not changed."""
        scores, legal, logits = self._legal_logits(observations, masks, seats)
        scores.ravel()[legal] = logits
        scores -= scores.max(axis=1, keepdims=True)
        weights = (scores == 0).astype(np.float32) if self.greedy else np.exp(scores)
        return weights / weights.sum(axis=1, keepdims=True)

    def _noise(self, rng: np.random.Generator, masks: Bytes, legal: Ints) -> Doubles:
        """The Gumbel-max trick: the highest legal logit after adding this noise is a sample from the softmax."""
        return rng.gumbel(size=len(legal))

    def _legal_logits(
        self, observations: ArrayLike, masks: ArrayLike, seats: Seats = None, **context: Any
    ) -> tuple[Floats, Ints, Floats]:
        """Return scores of minus infinity for all actions, the flat indices of the legal actions, and their logits."""
        observations, masks, events = self.prepare_inputs(observations, masks, seats)
        legal = np.flatnonzero(masks.view(bool))
        logits = self._logits(observations, masks, events=events, seats=seats, **context).ravel()[legal]
        if not np.isfinite(logits).all():
            raise InputError(NOT_FINITE)
        return np.full(masks.shape, -np.inf, np.float32), legal, logits


class TrainedAgent(Agent):
    """An agent that can be saved as a folder. `about` says how it was trained, and is kept in `agent.json`."""

    def __init__(
        self,
        game: Game,
        greedy: bool,
        about: Mapping[str, Any] | None,
        seed: int | None,
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        super().__init__(game, seed)
        self.greedy = greedy
        self.about = dict(about or {})
        self.observation_options = observation_options
        self.remembers = observation_options.events > 0
        self._last_checked: BaseOptions | None = None
        self._already_warned: set[str] = set()

    def save(self, folder: str | Path) -> None:
        """Write `agent.json` and the policy's file into a folder. Each file is written atomically."""
        raise NotImplementedError

    def _note_rules(self, mix: Sequence[BaseOptions]) -> None:
        """Warn about any option value in `mix` that the agent never trained on, once for each value."""
        if len(mix) == 1 and mix[0] is self._last_checked:
            return
        self._last_checked = mix[0]
        untrained = untrained_options(self.game, self.about.get("trained_on", {}), mix) - self._already_warned
        if untrained:
            self._already_warned |= untrained
            message = f"The agent {self.name} never trained with {', '.join(sorted(untrained))}, so it may play badly."
            warnings.warn(message, UntrainedRules, stacklevel=1)

    def _observation_options_for_version(self) -> bytes:
        """Return the text that stands for the observation options in the agent's version hash.

        Users' stored results are keyed on the version, so this text must never change.
        """
        options = self.observation_options
        if options == DEFAULT_OBSERVATION:
            return b""
        return f"Senses(events={options.events}, memory={options.memory})".encode()
