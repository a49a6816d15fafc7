"""What all trained agents share: play from logits, and the `agent.json` that describes a saved one."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from parlour_agents.base import Agent
from parlour_agents.formats.documents import read_json
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.files import write_atomically
from parlour_envs.registry import stored_game

CARD, WEIGHTS, GRAPH = "agent.json", "weights.safetensors", "policy.onnx"
FORMATS = NETWORK_FORMAT, ONNX_FORMAT = 1, 2
LARGEST_WEIGHTS = 256 << 20


class TrainedAgent(Agent):
    """It samples from its policy, since a fixed choice is exploitable. A `greedy` one takes its best value."""

    def __init__(self, game: Game, greedy: bool, about: Mapping[str, Any] | None, seed: int | None) -> None:
        super().__init__(game, seed)
        self.greedy, self.about = greedy, dict(about or {})

    def logits(self, rows: Floats, flags: Bytes, **context: Any) -> Floats:
        raise NotImplementedError

    def save(self, folder: str | Path) -> None:
        """Write `agent.json` and the policy, each atomically."""
        raise NotImplementedError

    def _legal_logits(self, observations: ArrayLike, masks: ArrayLike, **context: Any) -> tuple[Floats, Ints, Floats]:
        """Minus infinity for every action, the places in that of the legal ones, and their logits."""
        rows, flags = self.as_rows(observations, masks)
        legal = np.flatnonzero(flags.view(bool))
        logits = self.logits(rows, flags, **context).ravel()[legal]
        if not np.isfinite(logits).all():
            raise ValueError("The network's output overflowed on those observations: a legal action's is not finite.")
        return np.full(flags.shape, -np.inf, np.float32), legal, logits

    def probabilities(self, observations: ArrayLike, masks: ArrayLike) -> Floats:
        """The chance of each action, with one row for each decision."""
        scores, legal, logits = self._legal_logits(observations, masks)
        scores.ravel()[legal] = logits
        scores -= scores.max(axis=1, keepdims=True)
        weights = (scores == 0).astype(np.float32) if self.greedy else np.exp(scores)
        return weights / weights.sum(axis=1, keepdims=True)

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, **context: Any) -> Ints:
        scores, legal, logits = self._legal_logits(observations, masks, **context)
        # The greatest logit plus Gumbel noise is a sample from the softmax.
        scores.ravel()[legal] = logits + (0 if self.greedy else rng.gumbel(size=len(legal)))
        return scores.argmax(axis=1)

    def chances(self, env: Any, seat: str) -> Doubles:
        seen = self._decision(env, seat)
        return self.probabilities(seen["observation"][None], seen["action_mask"][None])[0].astype(np.float64)

    def _write_card(self, folder: Path, version: int, **more: Any) -> None:
        card = {"format": version, "game": self.game.name, "game_version": self.game.version}
        card |= {"greedy": self.greedy, **self.about, **more, "layout": self.game.layout.describe()}
        write_atomically(folder / CARD, json.dumps(card, indent=1) + "\n")


class Card(NamedTuple):
    format: int
    game: Game
    greedy: bool
    about: dict[str, Any]
    reads: Any


def read_card(folder: Path, game: Game | None) -> Card:
    path = folder / CARD
    if not path.is_file():
        raise ValueError(f"{folder} is not a saved agent: it has no {CARD}.")
    card = read_json(path)
    if not isinstance(card, dict) or not {"format", "game", "game_version"} <= set(card):
        raise ValueError(f"{path} does not describe an agent: it needs format, game and game_version.")
    if card["format"] not in FORMATS:
        found = brief(card["format"])
        raise ValueError(f"{path} has format version {found}, but this Parlour reads 1 and 2. Is it newer?")
    if not isinstance(card["game"], str) or not str(card["game_version"]).isdecimal():
        raise ValueError(f"{path} must give game as a name, and game_version as a whole number such as 0.")
    own_id = f"{card['game'].strip()}_v{card['game_version']}"
    if game is not None and own_id.lower() != game.id.lower():
        raise ValueError(f"The agent in {folder} was trained for the game {own_id}, not {game.id}.")
    own = game or stored_game(own_id)
    if card.get("layout", own.layout.describe()) != own.layout.describe():
        raise ValueError(f"The agent in {folder} was trained on another observation layout of {own.id}.")
    if not isinstance(greedy := card.get("greedy", False), bool):
        raise ValueError(f"In {path}, greedy must be true or false, not {brief(greedy)}.")
    about = {key: card[key] for key in ("options", "training") if isinstance(card.get(key), dict)}
    return Card(card["format"], own, greedy, about, card.get("reads"))


def read_limited(path: Path, limit: int = LARGEST_WEIGHTS) -> bytes:
    if not path.is_file():
        raise ValueError(f"{path} is missing.")
    if path.stat().st_size > limit:
        raise ValueError(f"{path} is larger than the limit of {limit >> 20:,} MB.")
    return path.read_bytes()
