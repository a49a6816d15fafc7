"""A small game's whole tree, in sequence form. The modules of this package use these terms:

- A *state* is an information state at which a seat has more than one legal action.
- A *sequence* is a state together with one of its legal actions. Each seat also has an empty sequence, which stands for
  having made no choice yet. Seat `n`'s empty sequence has the number `n`.
- A state's *parent* is the last sequence that its seat played before reaching the state. A parent always has a lower
  number than the state's own sequences.
- A *policy* is an array with a probability for each sequence.
- A *view* is an observation together with its mask. Many states may share a view.
- A *terminal* is a position at which the game is over.
"""

import functools

import numpy as np

from parlour_agents.solving.numbering import GrowingArray, Numbering
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.chance_enumerator import CHOICE, CHOICES, VIEW, Unsolvable
from parlour_envs.engine.payments import fault_in_payoffs
from parlour_envs.trees.layers import Layer, views_of
from parlour_envs.trees.walking import incomplete_history, too_large, walk

MOST_BYTES = 4 << 30


class Tree:
    """The states, sequences and terminals of a game under one set of options.

    Attributes:
        states: Gives a state's number, from the digest of its seat's history.
        sequence_starts: The sequences of a state run from `sequence_starts[state]` up to `sequence_starts[state + 1]`,
            in the order of their actions.
        parents: Each state's parent sequence.
        seats: Each state's seat.
        view_of: The number of each state's view.
        view_action_counts: The number of legal actions in each view.
        terminal_sequences: [terminals, seats]: the last sequence that each seat played.
        terminal_payoffs: [terminals, seats]: each seat's payoff, times the probability of the chance outcomes that lead
            to the terminal.
    """

    def __init__(self, game: Game, options: BaseOptions) -> None:
        self.game = game
        self.options = options
        self.players = options.num_players
        built = _TreeBuilder(game, options)
        built.walk_whole_game()
        self.states = built.states
        self.sequence_starts = built.sequence_starts.rows
        self.num_sequences = int(self.sequence_starts[-1])
        self.parents = built.parents.rows
        self.seats = built.seats.rows
        self.view_of = built.view_of.rows
        self.view_action_counts = built.view_action_counts.rows
        self.terminal_sequences = built.terminal_sequences.rows
        self.terminal_payoffs = built.terminal_payoffs.rows
        self.positions = built.positions
        self._view_tables = built.view_tables.rows
        self._view_seats = built.view_seats.rows

    def views(self, numbers: slice) -> tuple[Floats, Bytes]:
        """Return the observations and masks of some views."""
        tables = self._view_tables[numbers].view(self.game.dtype)[:, 0]
        return views_of(self.game, tables, self._view_seats[numbers])


class _TreeBuilder:
    """Collects the arrays of a `Tree` while the game is walked, one layer of positions at a time."""

    def __init__(self, game: Game, options: BaseOptions) -> None:
        self.game = game
        self.options = options
        self.players = options.num_players
        self.positions = 0
        self.states = Numbering()
        self.sequence_starts = GrowingArray(np.int32)
        self.sequence_starts.extend([self.players])  # The empty sequences come first.
        self.parents = GrowingArray(np.int32)
        self.seats = GrowingArray(np.int32)
        self.view_of = GrowingArray(np.int32)
        # A view is stored as one table and seat that have that view, and its observation is made when it is needed.
        self.views = Numbering()
        self.view_tables = GrowingArray(np.int64, game.dtype.itemsize // 8)
        self.view_seats = GrowingArray(np.int64)
        self.view_action_counts = GrowingArray(np.int64)
        self.terminal_sequences = GrowingArray(np.int32, self.players)
        self.terminal_payoffs = GrowingArray(np.float64, self.players)

    def walk_whole_game(self) -> None:
        # The walk is depth first. `path` holds the latest and the first sequences of each layer above this one.
        path: list[tuple[Ints, Ints]] = []
        for layer in walk(self.game, self.options):
            del path[layer.steps :]
            sequences = _latest_sequences(layer, *path[-1]) if path else self._empty_sequences(layer)
            path.append((sequences, self._add_states(layer, sequences)))
            self._add_terminals(layer, sequences)
            self.positions += len(layer)
            if sum(getattr(part, "nbytes", 0) for part in vars(self).values()) > MOST_BYTES:
                raise too_large(self.game, self.options, f"its tree passes the limit of {MOST_BYTES >> 30} GB")

    def _empty_sequences(self, layer: Layer) -> Ints:
        return np.tile(range(self.players), (len(layer), 1))

    def _add_states(self, layer: Layer, sequences: Ints) -> Ints:
        """Add a layer's new states and views. Return each mover's first sequence, or 0 if the mover has no choice."""
        positions, movers, seats = layer.decisions()
        action_counts = layer.movers[positions, movers, CHOICES]
        parents = sequences[positions, seats]

        views, new = self.views.add(layer.movers[positions, movers, VIEW])
        if len(new):
            self.view_tables.extend(layer.tables(positions[new]).view(np.int64).reshape(len(new), -1))
            self.view_seats.extend(seats[new])
            self.view_action_counts.extend(action_counts[new])

        states, new = self.states.add(layer.digests[positions, seats])
        self.sequence_starts.extend(self.sequence_starts.rows[-1] + np.cumsum(action_counts[new]))
        self.parents.extend(parents[new])
        self.view_of.extend(views[new])
        self.seats.extend(seats[new])

        # If a seat's history is complete, all the positions of a state have the same view and the same parent.
        if (self.view_of.rows[states] != views).any():
            raise incomplete_history(self.game, layer.steps, of_moves=False)
        if (self.parents.rows[states] != parents).any():
            raise incomplete_history(self.game, layer.steps, of_moves=True)

        first_sequences = np.zeros(layer.movers.shape[:2], np.int64)
        first_sequences[positions, movers] = self.sequence_starts.rows[states]
        return first_sequences

    def _add_terminals(self, layer: Layer, sequences: Ints) -> None:
        is_over = layer.field("status") != PLAYING
        self.terminal_sequences.extend(sequences[is_over])
        payoffs = layer.field("payoffs")[is_over, : self.players]
        fault = fault_in_payoffs(self.game, self.game.teams_for(self.options), payoffs, "payoffs")
        if fault:
            raise Unsolvable(f"{self.game.title} cannot be solved. {fault.problem}")
        self.terminal_payoffs.extend(payoffs * layer.chances[is_over, None])


def _latest_sequences(layer: Layer, sequences_before: Ints, first_sequences_before: Ints) -> Ints:
    """Return each seat's latest sequence in each position of a layer, from the arrays of the layer before."""
    assert layer.before is not None
    sequences = sequences_before[layer.parents]
    first_sequences = first_sequences_before[layer.parents]
    positions, movers = np.nonzero(first_sequences)  # These movers had a choice.
    seats = layer.before.seats()[layer.parents[positions], movers]
    sequences[positions, seats] = first_sequences[positions, movers] + layer.movers[positions, movers, CHOICE]
    return sequences


@functools.lru_cache(maxsize=1)
def tree_of(game: Game, options: BaseOptions) -> Tree:
    """Return a game's tree, for options that come from `tree_options`.

    The latest tree is cached, so measuring further agents in the same game costs little.
    """
    return Tree(game, options)
