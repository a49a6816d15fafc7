"""What all trained agents share: play from logits, and the `agent.json` that describes a saved one."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from parlour_agents.base import Agent
from parlour_agents.formats.documents import read_json
from parlour_agents.policies.trained_options import UntrainedRules, trained_on, untrained_options
from parlour_envs.core.columns import EVENTS_VERSION
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions, Checked, brief, option
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.errors import InputError
from parlour_envs.history.handles import SeatHandle, events_of
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.registry import stored_game
from parlour_envs.utils.files import write_atomically

AGENT_FILE, WEIGHTS, GRAPH = "agent.json", "weights.safetensors", "policy.onnx"
# An agent with other senses has a format of its own, so that an older Parlour refuses it and does not misplay it.
FORMATS = NETWORK_FORMAT, ONNX_FORMAT, SENSES_FORMAT, VALUE_FORMAT = 1, 2, 3, 4
LARGEST_WEIGHTS = 256 << 20


Seats = Sequence[SeatHandle] | None


@dataclass(frozen=True)
class ValueHead(Checked):
    """What a value head predicts: the seat's rewards from now on, over `scale`."""

    reward: str = option("outcome", "the game's option of that name, in training", choices=("outcome", "score"))
    scale: float = option(1.0, "the setting `reward_scale`", 1e-6, 1e6)


class ObservingAgent(Agent):
    """It is handed whole observations, as any agent is, and makes of them what its `observation_options` say."""

    observation_options = DEFAULT_OBSERVATION

    def sensed(self, observations: ArrayLike, masks: ArrayLike, seats: Seats) -> tuple[Floats, Bytes, Any]:
        """Observations, masks, and events if it reads any."""
        rows, flags = self.as_rows(observations, masks)
        if self.remembers and (seats is None or len(seats) != len(rows)):
            raise InputError(
                f"{self.name} remembers, so it needs `seats=`, one for each row: use choose(env, seat), or a batch's "
                "handles(games, seats)."
            )
        if not self.observation_options.memory:
            self.game.layout.forget(rows := rows.copy())
        return (
            rows,
            flags,
            events_of(seats, self.observation_options.events) if seats and self.observation_options.events else None,
        )


class TrainedAgent(ObservingAgent):
    """It samples from its policy, since a fixed choice is exploitable. A `greedy` one takes its best value."""

    def __init__(
        self,
        game: Game,
        greedy: bool,
        about: Mapping[str, Any] | None,
        seed: int | None,
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        super().__init__(game, seed)
        self.greedy, self.about, self.observation_options, self.remembers = (
            greedy,
            dict(about or {}),
            observation_options,
            observation_options.events > 0,
        )
        self._last_met: BaseOptions | None = None
        self._warned_of: set[str] = set()

    def _note_rules(self, mix: Sequence[BaseOptions]) -> None:
        """Warn, once, of each rule that it never trained on."""
        if len(mix) == 1 and mix[0] is self._last_met:
            return
        known, self._last_met = trained_on(self.game, self.about), mix[0]
        strange = {each for rules in mix for each in untrained_options(self.game, known, rules)} if known else set()
        if strange := strange - self._warned_of:
            self._warned_of |= strange
            words = f"The agent {self.name} never trained with {', '.join(sorted(strange))}, so it may play badly."
            warnings.warn(words, UntrainedRules, stacklevel=1)

    def logits(self, rows: Floats, flags: Bytes, **context: Any) -> Floats:
        raise NotImplementedError

    def save(self, folder: str | Path) -> None:
        """Write `agent.json` and the policy, each atomically."""
        raise NotImplementedError

    def _legal_logits(
        self, observations: ArrayLike, masks: ArrayLike, seats: Seats = None, **context: Any
    ) -> tuple[Floats, Ints, Floats]:
        """Minus infinity for every action, the places in that of the legal ones, and their logits."""
        rows, flags, events = self.sensed(observations, masks, seats)
        legal = np.flatnonzero(flags.view(bool))
        logits = self.logits(rows, flags, events=events, seats=seats, **context).ravel()[legal]
        if not np.isfinite(logits).all():
            raise InputError("The network's output overflowed on those observations: a legal action's is not finite.")
        return np.full(flags.shape, -np.inf, np.float32), legal, logits

    def probabilities(self, observations: ArrayLike, masks: ArrayLike, seats: Seats = None) -> Floats:
        """The chance of each action, with one row for each decision. It changes no memory."""
        scores, legal, logits = self._legal_logits(observations, masks, seats)
        scores.ravel()[legal] = logits
        scores -= scores.max(axis=1, keepdims=True)
        weights = (scores == 0).astype(np.float32) if self.greedy else np.exp(scores)
        return weights / weights.sum(axis=1, keepdims=True)

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, **context: Any) -> Ints:
        scores, legal, logits = self._legal_logits(observations, masks, acting=True, **context)
        # The greatest logit plus Gumbel noise is a sample from the softmax.
        scores.ravel()[legal] = logits + (0 if self.greedy else rng.gumbel(size=len(legal)))
        return scores.argmax(axis=1)

    def _senses_digest(self) -> bytes:
        """This text is hashed into the versions that key users' stored results, so it must never change."""
        if self.observation_options == DEFAULT_OBSERVATION:
            return b""
        return f"Senses(events={self.observation_options.events}, memory={self.observation_options.memory})".encode()

    def _write_card(self, folder: Path, policy: str, **more: Any) -> None:
        usual = ONNX_FORMAT if policy == GRAPH else NETWORK_FORMAT
        version = (
            VALUE_FORMAT
            if "value" in more
            else usual
            if self.observation_options == DEFAULT_OBSERVATION
            else SENSES_FORMAT
        )
        card: dict[str, Any] = {"format": version, "policy": policy}
        card |= {"game": self.game.name, "game_version": self.game.version, "greedy": self.greedy}
        card |= {**self.observation_options.as_json(), "events_version": EVENTS_VERSION, **self.about, **more}
        card |= {"event_layout": self.game.event_layout.describe()} if self.observation_options.events else {}
        write_atomically(
            folder / AGENT_FILE, json.dumps(card | {"layout": self.game.layout.describe()}, indent=1) + "\n"
        )


class AgentFile(NamedTuple):
    policy: str
    game: Game
    greedy: bool
    about: dict[str, Any]
    reads: Any
    observation_options: ObservationOptions
    value: ValueHead | None


def _read_value(path: Path, card: dict[str, Any]) -> ValueHead | None:
    if card["format"] != VALUE_FORMAT:
        return None
    try:
        if not isinstance(card.get("value"), dict):
            raise InputError("value must be a table of reward and scale.")
        return ValueHead.parse(card["value"], "key of value")
    except ValueError as error:
        raise InputError(f"In {path}: {error}") from None


def _read_senses(path: Path, card: dict[str, Any], game: Game) -> ObservationOptions:
    try:
        observation_options = ObservationOptions(
            **{key: card[key] for key in ObservationOptions.allowed() if key in card}
        )
    except ValueError as error:
        raise InputError(f"In {path}, {error}") from None
    if observation_options.events and (found := card.get("events_version", EVENTS_VERSION)) != EVENTS_VERSION:
        raise InputError(f"{path} has events_version {brief(found)}, but this Parlour has {EVENTS_VERSION}.")
    if observation_options.events and card.get("event_layout", own := game.event_layout.describe()) != own:
        raise InputError(f"The agent in {path.parent} was trained on other events than {game.id} now tells.")
    return observation_options


def read_agent_file(folder: Path, game: Game | None) -> AgentFile:
    path = folder / AGENT_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a saved agent: it has no {AGENT_FILE}.")
    card = read_json(path)
    if not isinstance(card, dict) or not {"format", "game", "game_version"} <= set(card):
        raise InputError(f"{path} does not describe an agent: it needs format, game and game_version.")
    if card["format"] not in FORMATS:
        found = brief(card["format"])
        raise InputError(f"{path} has format version {found}, but this Parlour reads 1 to {FORMATS[-1]}. Is it newer?")
    if not isinstance(card["game"], str) or not str(card["game_version"]).isdecimal():
        raise InputError(f"{path} must give game as a name, and game_version as a whole number such as 0.")
    own_id = f"{card['game'].strip()}_v{card['game_version']}"
    if game is not None and own_id.lower() != game.id.lower():
        raise InputError(f"The agent in {folder} was trained for the game {own_id}, not {game.id}.")
    own = game or stored_game(own_id)
    if card.get("layout", own.layout.describe()) != own.layout.describe():
        raise InputError(f"The agent in {folder} was trained on another observation layout of {own.id}.")
    if not isinstance(greedy := card.get("greedy", False), bool):
        raise InputError(f"In {path}, greedy must be true or false, not {brief(greedy)}.")
    about = {key: card[key] for key in ("options", "trained_on", "training") if isinstance(card.get(key), dict)}
    policy = {NETWORK_FORMAT: WEIGHTS, ONNX_FORMAT: GRAPH}.get(card["format"]) or card.get("policy")
    if policy not in (WEIGHTS, GRAPH):
        raise InputError(f"In {path}, policy must be {WEIGHTS!r} or {GRAPH!r}, not {brief(policy)}.")
    return AgentFile(
        policy, own, greedy, about, card.get("reads"), _read_senses(path, card, own), _read_value(path, card)
    )


def read_limited(path: Path, limit: int = LARGEST_WEIGHTS) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is missing.")
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit >> 20:,} MB.")
    return path.read_bytes()
