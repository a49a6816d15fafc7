"""An agent whose policy is an ONNX graph. It may come from a stranger, so it never sees two rows of a deal at once."""

import functools
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.players.graphs import LOGITS, MASK, OBSERVATION, Graph, open_graph
from parlour_agents.players.trained import GRAPH, ONNX_FORMAT, Card, TrainedAgent, read_limited
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.extras import require
from parlour_envs.files import write_atomically


@functools.lru_cache(maxsize=16)
def _opened(content: bytes, size: int, actions: int) -> Graph:
    require("agents", "An ONNX agent", "onnx", "onnxruntime")
    return open_graph(content, size, actions)


def _rounds(deals: Ints) -> list[Ints]:
    """The rows, in as few groups as can be, none of which holds two of one deal."""
    order = np.argsort(deals, kind="stable")
    earlier = np.arange(len(deals)) - np.searchsorted(deals[order], deals[order])
    return [order[earlier == number] for number in range(earlier.max(initial=-1) + 1)]


class OnnxAgent(TrainedAgent):
    """Rows go through the graph together only where `deals` says that they are of different deals."""

    name = "onnx"
    keeps_deals_apart = True

    def __init__(
        self,
        game: Game,
        content: bytes,
        greedy: bool = False,
        about: Mapping[str, Any] | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(game, greedy, about, seed)
        self.content, self.version = content, "onnx-" + hashlib.sha256(content + bytes([greedy])).hexdigest()[:20]
        self._graph()

    def _graph(self) -> Graph:
        return _opened(self.content, self.game.layout.size, self.game.actions)

    def logits(self, rows: Floats, flags: Bytes, deals: Ints | None = None, **context: Any) -> Floats:
        graph, logits = self._graph(), np.empty(flags.shape, np.float32)
        for waiting in np.arange(len(rows))[:, None] if deals is None else _rounds(deals):
            for count in graph.row_counts:
                while len(waiting) >= count:
                    some, waiting = waiting[:count], waiting[count:]
                    inputs = {OBSERVATION: rows[some]} | (
                        {MASK: flags[some].astype(np.float32)} if graph.masked else {}
                    )
                    try:
                        logits[some] = graph.session.run([LOGITS], inputs)[0]
                    except Exception as error:  # onnxruntime's errors share no narrower base
                        raise ValueError(f"The graph failed as it ran: {error}") from None
        return logits

    def save(self, folder: str | Path) -> None:
        write_atomically(Path(folder) / GRAPH, self.content)
        self._write_card(Path(folder), ONNX_FORMAT)


def load_portable(folder: Path, card: Card, seed: int | None) -> OnnxAgent:
    content = read_limited(folder / GRAPH)
    try:
        return OnnxAgent(card.game, content, card.greedy, card.about, seed)
    except ValueError as error:
        raise ValueError(f"{folder / GRAPH}: {error}") from None
