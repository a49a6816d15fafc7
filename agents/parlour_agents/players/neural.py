"""A trained agent, and its saved form: safetensors weights and JSON. Loading one runs no code."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parlour_agents.base import Agent
from parlour_agents.formats.documents import read_json
from parlour_agents.players.network import LAYERS, forward, layer_shapes
from parlour_agents.players.wiring import Reads, declared_reads, stored_reads, unrecorded_reads, wiring
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.extras import require
from parlour_envs.files import write_atomically
from parlour_envs.registry import stored_game

AGENT_FORMAT = 1
CARD, WEIGHTS = "agent.json", "weights.safetensors"
LARGEST_WEIGHTS = 256 << 20


class NeuralAgent(Agent):
    """It samples from its policy, since a fixed choice is exploitable. A `greedy` one takes its best value."""

    name = "neural"

    def __init__(
        self,
        game: Game,
        weights: Mapping[str, Floats],
        greedy: bool = False,
        about: Mapping[str, Any] | None = None,
        seed: int | None = None,
        reads: Reads | None = None,
    ) -> None:
        super().__init__(game, seed)
        self.weights = {name: np.array(weights[name], np.float32, order="C") for name in LAYERS}
        self.greedy, self.about = greedy, dict(about or {})
        self.reads = declared_reads(game) if reads is None else reads
        width, item_width = self.weights["table_in"].shape[-1], self.weights["item_in"].shape[-1]
        for name, (inputs, outputs) in layer_shapes(wiring(game, self.reads), width, item_width).items():
            if self.weights[name].shape != (inputs + 1, outputs):
                raise ValueError(f"The layer {name!r} has the shape {self.weights[name].shape}, which does not fit.")
            if not np.isfinite(self.weights[name]).all():
                raise ValueError(f"The layer {name!r} holds numbers that are not finite.")

    @property
    def version(self) -> str:  # type: ignore[override]
        content = b"".join(self.weights[name].tobytes() for name in LAYERS) + bytes([self.greedy])
        content += b"" if self.reads == unrecorded_reads(self.game) else repr(self.reads).encode()
        return "neural-" + hashlib.sha256(content).hexdigest()[:20]

    def _logits(self, rows: Floats) -> Floats:
        logits = forward(rows, wiring(self.game, self.reads), self.weights)
        if not np.isfinite(logits).all():
            raise ValueError("The network's output overflowed on those observations.")
        return logits

    def probabilities(self, observations: ArrayLike, masks: ArrayLike) -> Floats:
        """The chance of each action, with one row for each decision."""
        rows, flags = self.as_rows(observations, masks)
        logits = np.where(flags, self._logits(rows), -np.inf)
        logits -= logits.max(axis=1, keepdims=True)
        weights = (logits == 0).astype(np.float32) if self.greedy else np.exp(logits)
        return weights / weights.sum(axis=1, keepdims=True)

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> Ints:
        rows, flags = self.as_rows(observations, masks)
        legal = np.flatnonzero(flags)
        scores = np.full(flags.shape, -np.inf, np.float32)
        # The greatest logit plus Gumbel noise is a sample from the softmax.
        noise = 0 if self.greedy else rng.gumbel(size=len(legal))
        scores.ravel()[legal] = self._logits(rows).ravel()[legal] + noise
        return scores.argmax(axis=1)

    def chances(self, env: Any, seat: str) -> Doubles:
        seen = self._decision(env, seat)
        return self.probabilities(seen["observation"][None], seen["action_mask"][None])[0].astype(np.float64)

    def save(self, folder: str | Path) -> None:
        """Write `agent.json` and `weights.safetensors`, each atomically."""
        from safetensors.numpy import save

        card = {"format": AGENT_FORMAT, "game": self.game.name, "game_version": self.game.version}
        card |= {"greedy": self.greedy, **self.about, "reads": self.reads, "layout": self.game.layout.describe()}
        write_atomically(Path(folder) / WEIGHTS, save(self.weights))
        write_atomically(Path(folder) / CARD, json.dumps(card, indent=1) + "\n")


def read_tensors(path: Path, limit: int = LARGEST_WEIGHTS) -> dict[str, Any]:
    """The arrays in a safetensors file, or a `ValueError` that says what is wrong with it."""
    require("agents", "A saved agent", "safetensors")
    from safetensors import SafetensorError
    from safetensors.numpy import load

    if not path.is_file():
        raise ValueError(f"{path} is missing.")
    if path.stat().st_size > limit:
        raise ValueError(f"{path} is larger than the limit of {limit >> 20:,} MB.")
    try:
        return load(path.read_bytes())
    except (SafetensorError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is truncated or damaged ({error}).") from None


def load_saved(folder: Path, game: Game | None, seed: int | None) -> NeuralAgent:
    path = folder / CARD
    if not path.is_file():
        raise ValueError(f"{folder} is not a saved agent: it has no {CARD}.")
    card = read_json(path)
    if not isinstance(card, dict) or not {"format", "game", "game_version", "layout"} <= set(card):
        raise ValueError(f"{path} does not describe an agent: it needs format, game, game_version and layout.")
    if card["format"] != AGENT_FORMAT:
        found = brief(card["format"])
        raise ValueError(f"{path} has format version {found}, but this Parlour reads {AGENT_FORMAT}. Is it newer?")
    own_id = f"{card['game']}_v{card['game_version']}"
    if game is not None and own_id.lower() != game.id.lower():
        raise ValueError(f"The agent in {folder} was trained for the game {own_id}, not {game.id}.")
    own = game or stored_game(own_id)
    if card["layout"] != own.layout.describe():
        raise ValueError(f"The agent in {folder} was trained on another observation layout of {own.id}.")
    weights = read_tensors(folder / WEIGHTS)
    if any(name not in weights or weights[name].ndim != 2 for name in LAYERS):
        raise ValueError(f"{folder / WEIGHTS} is not a Parlour network: it needs the matrices {', '.join(LAYERS)}.")
    about = {key: card[key] for key in ("options", "training") if isinstance(card.get(key), dict)}
    try:
        return NeuralAgent(own, weights, card.get("greedy") is True, about, seed, stored_reads(own, card.get("reads")))
    except ValueError as error:
        raise ValueError(f"{folder / WEIGHTS}: {error}") from None
