"""The agent that `--algo td` trains. It tries each whole move, and takes the one that leaves the best position."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.planning.afterstates import Moves, afterstate_view, judge_moves, views_of, why_no_look_ahead
from parlour_agents.planning.world_checks import tables_to_search
from parlour_agents.policies.agent_file import AgentFile, write_agent_file
from parlour_agents.policies.compiled_network import Layers
from parlour_agents.policies.network_inputs import FieldNames, default_summary_fields, network_inputs
from parlour_agents.policies.neural_agent import checked_network, read_layers, tensor_bytes
from parlour_agents.policies.trained_agent import WEIGHTS, TrainedAgent, ValueHead
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.layout import Layout
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints, copy_tables
from parlour_envs.engine.worlds import Worlds
from parlour_envs.errors import InputError
from parlour_envs.utils.files import write_atomically


class ValueInputs(NamedTuple):
    """Takes the place of the `Game` when a network is built. A network with no actions gives only a value."""

    layout: Layout
    actions: int = 0


def value_inputs(game: Game) -> tuple[ValueInputs, FieldNames]:
    """Return what the value network of this game reads, and its summary fields."""
    inputs = ValueInputs(afterstate_view(game).layout)
    # An observation may put no item in play for a seat that is waiting, so the summary must then hold every field.
    return inputs, default_summary_fields(inputs) if game.afterstate else tuple(game.layout.fields)


class TDAgent(TrainedAgent):
    """Plays the move with the best reward plus learned value. That sum is the move's Q-value.

    Args:
        game: The game.
        weights: The layers of the value network.
        value: What the network predicts.
        worlds: The number of worlds in which a move is tried, unless the game says that its result can be foreseen.
        about: How the agent was trained.
        seed: Seeds the generator that `choose` uses.
    """

    name = "td"
    searches = True

    def __init__(
        self,
        game: Game,
        weights: Mapping[str, Floats],
        value: ValueHead,
        worlds: int,
        about: Mapping[str, Any] | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(game, True, about, seed)
        reason = why_no_look_ahead(game)
        if reason:
            raise InputError(reason)
        self._layout = afterstate_view(game).layout
        self.value = value
        self.worlds = worlds
        self.network = checked_network(game, network_inputs(*value_inputs(game)), weights, Layers._fields)

    @property
    def weights(self) -> dict[str, Floats]:
        return self.network.weights

    @property
    def version(self) -> str:  # type: ignore[override]
        """A hash of everything that decides how the agent plays. The bytes that are hashed must never change."""
        content = b"".join(layer.tobytes() for layer in self.weights.values())
        content += f"{self.value.reward} {self.value.scale!r} {self.worlds}".encode()
        return "td-" + hashlib.sha256(content).hexdigest()[:20]

    @property
    def is_slow(self) -> bool:
        return False

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, worlds: Worlds | None = None) -> Ints:
        observations, _ = self.as_rows(observations, masks)
        tables = tables_to_search(self, worlds, len(observations))
        assert worlds is not None
        return self.best_actions(worlds.game, tables, rng.integers(1 << 61, size=len(tables)))

    def judge(self, game: Game, tables: Tables, seeds: Ints) -> Moves:
        """List and judge the moves at each table. `game` made the tables, and may be a variant of the agent's own."""
        self._check_view(game)
        return judge_moves(game, tables, seeds, self.value.reward == "score", self.worlds, self.values)

    def best_actions(self, game: Game, tables: Tables, seeds: Ints) -> Ints:
        """Return the first action of the best move at each table."""
        if not len(tables):
            return np.zeros(0, np.int64)
        moves = self.judge(game, tables, seeds)
        return moves.scripts[moves.best(), 0]

    def preferences(self, game: Game, tables: Tables, seeds: Ints, temperature: float) -> Doubles:
        """Rank the actions at each table, as a softmax over the Q-value of the best move that each action begins.

        `temperature` is a share of the value's scale. Near 0, these are the probabilities of the agent's own play.
        """
        moves = self.judge(game, tables, seeds)
        q_values = np.full((len(tables), game.actions), -np.inf)
        np.maximum.at(q_values, (moves.decisions, moves.scripts[:, 0]), moves.q_values)
        weights = np.exp((q_values - q_values.max(axis=1, keepdims=True)) / (temperature * self.value.scale))
        return weights / weights.sum(axis=1, keepdims=True)

    def values(self, views: Floats) -> Doubles:
        """Return the rewards that are still to come after each of these afterstates."""
        _, values = self.network(views, np.arange(len(views)))
        return self.value.scale * values.astype(np.float64)

    def rewards_to_come(self, game: Game, tables: Tables, seats: Ints) -> Doubles:
        """Estimate the future rewards of one seat at each table, whether or not it is that seat's turn."""
        self._check_view(game)
        to_come = np.zeros(len(tables))
        waiting = np.flatnonzero(tables["turn"] != seats)
        if len(waiting):
            to_come[waiting] = self.values(views_of(game, copy_tables(tables, waiting), seats[waiting]))
        to_move = np.flatnonzero(tables["turn"] == seats)
        if len(to_move):
            moves = self.judge(game, copy_tables(tables, to_move), tables["seed"][to_move])
            to_come[to_move] = moves.q_values[moves.best()]
        return to_come

    def _check_view(self, game: Game) -> None:
        """The network has no bounds checks, and a variant may have replaced the view that it reads."""
        layout = afterstate_view(game).layout
        if layout is not self._layout and layout.describe() != self._layout.describe():
            raise InputError(f"{self.name} was trained on another view of the afterstates than {game.title} has.")

    def save(self, folder: str | Path) -> None:
        write_atomically(Path(folder) / WEIGHTS, tensor_bytes(self.weights))
        write_agent_file(Path(folder), self, WEIGHTS, value=self.value, worlds=self.worlds)


def load_td(folder: Path, agent_file: AgentFile, seed: int | None) -> TDAgent:
    """Load the weights in a folder whose `agent.json` has been read already."""
    assert agent_file.value is not None and agent_file.worlds is not None
    weights = read_layers(folder / WEIGHTS, Layers._fields)
    try:
        return TDAgent(agent_file.game, weights, agent_file.value, agent_file.worlds, agent_file.about, seed)
    except InputError as error:
        raise InputError(f"{folder / WEIGHTS}: {error}") from None
