"""An agent whose policy is an ONNX graph. It may come from a stranger, so it never sees two rows of a deal at once."""

import functools
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.policies.onnx_graphs import EVENTS, MASK, MEMORY, OBSERVATION, Graph, open_graph
from parlour_agents.policies.trained_agent import AGENT_FILE, GRAPH, AgentFile, Seats, TrainedAgent, read_limited
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.utils.extras import require
from parlour_envs.utils.files import write_atomically


@functools.lru_cache(maxsize=16)
def _opened(content: bytes, size: int, actions: int, columns: int) -> Graph:
    require("agents", "An ONNX agent", "onnx", "onnxruntime")
    return open_graph(content, size, actions, columns)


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
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        super().__init__(game, greedy, about, seed, observation_options)
        digest = hashlib.sha256(content + bytes([greedy]) + self._senses_digest()).hexdigest()
        self.content, self.version = content, f"onnx-{digest[:20]}"
        inputs = self._graph().inputs
        if (taken := inputs[EVENTS].shape[0] if EVENTS in inputs else 0) != observation_options.events:
            raise InputError(
                f'It takes {taken} events, so {AGENT_FILE} must have "events": {taken}, '
                f"not {observation_options.events}."
            )
        self.remembers |= MEMORY in inputs

    def _graph(self) -> Graph:
        game = self.game
        return _opened(self.content, game.layout.size, game.actions, len(game.event_layout.columns))

    def logits(
        self,
        rows: Floats,
        flags: Bytes,
        deals: Ints | None = None,
        events: Any = None,
        seats: Seats = None,
        acting: bool = False,
        **context: Any,
    ) -> Floats:
        graph, logits = self._graph(), np.empty(flags.shape, np.float32)
        given = {
            name: each
            for name, each in {OBSERVATION: rows, MASK: flags, EVENTS: events}.items()
            if name in graph.inputs
        }
        for waiting in np.arange(len(rows))[:, None] if deals is None else _rounds(deals):
            for count in graph.row_counts:
                while len(waiting) >= count:
                    some, waiting = waiting[:count], waiting[count:]
                    inputs = {name: each[some].astype(graph.inputs[name].dtype) for name, each in given.items()}
                    memory = seats[some[0]].memory if seats and MEMORY in graph.inputs else {}
                    if MEMORY in graph.inputs:
                        inputs[MEMORY] = memory.get(MEMORY, np.zeros((1, *graph.inputs[MEMORY].shape), np.float32))
                    try:
                        logits[some], *kept = graph.session.run(None, inputs)
                    except Exception as error:  # onnxruntime's errors share no narrower base
                        raise InputError(f"The graph failed as it ran: {error}") from None
                    if kept and acting:
                        memory[MEMORY] = kept[0]
        return logits

    def save(self, folder: str | Path) -> None:
        write_atomically(Path(folder) / GRAPH, self.content)
        self._write_card(Path(folder), GRAPH)


def load_onnx(folder: Path, card: AgentFile, seed: int | None) -> OnnxAgent:
    content = read_limited(folder / GRAPH)
    try:
        return OnnxAgent(card.game, content, card.greedy, card.about, seed, card.observation_options)
    except ValueError as error:
        raise InputError(f"{folder / GRAPH}: {error}") from None
