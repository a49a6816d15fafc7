"""An agent whose policy is an ONNX graph.

The graph may come from a stranger. If one call held two rows of the same deal, the graph could read one seat's hand
while it chose for another seat. So rows of the same deal always go to the graph in separate calls.
"""

import functools
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.policies.agent_file import AgentFile, read_limited, write_agent_file
from parlour_agents.policies.onnx_graphs import EVENTS, MASK, MEMORY, OBSERVATION, Graph, open_graph
from parlour_agents.policies.trained_agent import AGENT_FILE, GRAPH, Seats, TrainedAgent
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.utils.extras import require
from parlour_envs.utils.files import write_atomically


@functools.lru_cache(maxsize=16)
def _cached_graph(content: bytes, observation_size: int, num_actions: int, event_columns: int) -> Graph:
    """An open graph cannot be pickled, so it is kept here and not in the agent."""
    require("agents", "An ONNX agent", "onnx", "onnxruntime")
    return open_graph(content, observation_size, num_actions, event_columns)


def _groups_of_distinct_deals(deals: Ints) -> list[Ints]:
    """Split the rows into as few groups as possible, so that no group holds two rows of one deal."""
    order = np.argsort(deals, kind="stable")
    sorted_deals = deals[order]
    place_in_deal = np.arange(len(deals)) - np.searchsorted(sorted_deals, sorted_deals)
    return [order[place_in_deal == place] for place in range(place_in_deal.max(initial=-1) + 1)]


def _batches(num_rows: int, deals: Ints | None, batch_sizes: tuple[int, ...]) -> Iterator[Ints]:
    """Yield the rows for each call of the graph. If the deals are not known, every row goes alone."""
    groups = np.arange(num_rows)[:, None] if deals is None else _groups_of_distinct_deals(deals)
    for waiting in groups:
        for size in batch_sizes:
            while len(waiting) >= size:
                yield waiting[:size]
                waiting = waiting[size:]


class OnnxAgent(TrainedAgent):
    """Plays with the ONNX graph whose file holds the bytes `content`."""

    name = "onnx"
    keeps_deals_apart = True  # This asks the caller to pass `deals=`, which says which rows share a deal.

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
        self.content = content
        # Users' stored results are keyed on the version, so the bytes that are hashed here must never change.
        digest = hashlib.sha256(content + bytes([greedy]) + self._observation_options_for_version()).hexdigest()
        self.version = f"onnx-{digest[:20]}"
        inputs = self._graph().inputs
        num_events = inputs[EVENTS].shape[0] if EVENTS in inputs else 0
        if num_events != observation_options.events:
            raise InputError(
                f'The graph takes {num_events} events, so {AGENT_FILE} must have "events": {num_events}, '
                f"not {observation_options.events}."
            )
        if MEMORY in inputs:
            self.remembers = True

    def _graph(self) -> Graph:
        game = self.game
        return _cached_graph(self.content, game.layout.size, game.actions, len(game.event_layout.columns))

    def _logits(
        self,
        observations: Floats,
        masks: Bytes,
        deals: Ints | None = None,
        events: Any = None,
        seats: Seats = None,
        acting: bool = False,
        **context: Any,
    ) -> Floats:
        """Run the graph. A graph with a memory updates each seat's memory only when the agent is `acting`."""
        graph = self._graph()
        available = {OBSERVATION: observations, MASK: masks, EVENTS: events}
        wanted = {name: array for name, array in available.items() if name in graph.inputs}
        logits = np.empty(masks.shape, np.float32)
        for rows in _batches(len(observations), deals, graph.batch_sizes):
            inputs = {name: array[rows].astype(graph.inputs[name].dtype) for name, array in wanted.items()}
            if MEMORY not in graph.inputs:
                (logits[rows],) = _run(graph, inputs)
                continue
            memory = seats[rows[0]].memory if seats else {}  # A graph with a memory is given one row at a time.
            inputs[MEMORY] = memory.get(MEMORY, np.zeros((1, *graph.inputs[MEMORY].shape), np.float32))
            logits[rows], next_memory = _run(graph, inputs)
            if acting:
                memory[MEMORY] = next_memory
        return logits

    def save(self, folder: str | Path) -> None:
        write_atomically(Path(folder) / GRAPH, self.content)
        write_agent_file(Path(folder), self, GRAPH)


def _run(graph: Graph, inputs: dict[str, Any]) -> list[Floats]:
    try:
        return graph.session.run(None, inputs)
    except Exception as error:  # The errors of onnxruntime have no narrower base class.
        raise InputError(f"The graph failed as it ran: {error}") from None


def load_onnx(folder: Path, agent_file: AgentFile, seed: int | None) -> OnnxAgent:
    """Load the graph in a folder whose `agent.json` has been read already."""
    path = folder / GRAPH
    content = read_limited(path)
    try:
        return OnnxAgent(
            agent_file.game, content, agent_file.greedy, agent_file.about, seed, agent_file.observation_options
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
