"""An agent whose policy is an ONNX graph.

The graph may come from a stranger. It runs in a child process, and each call of it holds rows from only one of the
`groups` that `ask` makes, so that it cannot read one seat's hand while it chooses for another seat.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.policies.agent_file import AgentFile, read_limited, write_agent_file
from parlour_agents.policies.onnx_graphs import EVENTS, MASK, MEMORY, OBSERVATION
from parlour_agents.policies.onnx_process import Graph
from parlour_agents.policies.trained_agent import AGENT_FILE, GRAPH, NetworkAgent, Seats, TrainedAgent
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.utils.files import write_atomically


def _calls(groups: Sequence[Ints], batch_sizes: tuple[int, ...]) -> Iterator[Ints]:
    """Yield the rows for each call of the graph."""
    for waiting in groups:
        for size in batch_sizes:
            while len(waiting) >= size:
                yield waiting[:size]
                waiting = waiting[size:]


class OnnxAgent(TrainedAgent, NetworkAgent):
    """Plays with the ONNX graph whose file holds the bytes `content`."""

    name = "onnx"
    takes_groups = True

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
        self._graph = Graph(content, (game.layout.size, game.actions, len(game.event_layout.columns)))
        inputs = self._graph.inputs
        num_events = inputs[EVENTS].shape[0] if EVENTS in inputs else 0
        if num_events != observation_options.events:
            raise InputError(
                f'The graph takes {num_events} events, so {AGENT_FILE} must have "events": {num_events}, '
                f"not {observation_options.events}."
            )
        if MEMORY in inputs:
            self.remembers = True

    def _logits(
        self,
        observations: Floats,
        masks: Bytes,
        groups: Sequence[Ints] | None = None,
        events: Any = None,
        seats: Seats = None,
        acting: bool = False,
        **context: Any,
    ) -> Floats:
        """Run the graph. A graph with a memory updates each seat's memory only when the agent is `acting`."""
        graph = self._graph
        logits = np.empty(masks.shape, np.float32)
        if len(logits) == 0:
            return logits
        if groups is None:  # Any two rows might be of one deal, so every row goes alone.
            groups = list(np.arange(len(logits))[:, None])
        calls = list(_calls(groups, graph.batch_sizes))
        order = np.concatenate(calls)
        available = {OBSERVATION: observations, MASK: masks, EVENTS: events}
        if MEMORY in graph.inputs:
            memories = [seat.memory for seat in seats or ()]
            empty = np.zeros((1, *graph.inputs[MEMORY].shape), np.float32)
            available[MEMORY] = np.concatenate([memory.get(MEMORY, empty) for memory in memories])
        inputs = {name: available[name][order].astype(dtype, copy=False) for name, (dtype, _) in graph.inputs.items()}
        outputs = graph.run(inputs, [len(rows) for rows in calls])
        logits[order] = outputs[0]
        if acting and MEMORY in graph.inputs:
            for row, next_memory in zip(order.tolist(), outputs[1], strict=True):
                memories[row][MEMORY] = next_memory[None].copy()
        return logits

    def save(self, folder: str | Path) -> None:
        write_atomically(Path(folder) / GRAPH, self.content)
        write_agent_file(Path(folder), self, GRAPH)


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
