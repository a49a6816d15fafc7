"""List every outcome of a step with its probability, by running a game's own rules with those of `chance_rules`.

A *node* is a position of the game tree, stored as a row of 64-bit words. Its first words say which places of each
stack are unsettled, as `lazy_shuffles.py` explains, and the rest is the table.
"""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from parlour_envs.compiler.freezing import freeze
from parlour_envs.compiler.intrinsics import BLOCK_BYTES, as_blank_record, copy_items
from parlour_envs.compiler.kernels import FLAG, INT, array_of, kernel, tuple_of
from parlour_envs.compiler.watched_arrays import array_of_watched, watched
from parlour_envs.compiler.watched_proxies import RecordProxy
from parlour_envs.core.cards import nth
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, scramble, scratch, wipe
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.packs import members
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints, stored_fields
from parlour_envs.core.scene import listed
from parlour_envs.core.table import PLAYING, blend
from parlour_envs.engine.chance_paths import (
    CHANCE_STATE,
    EVERY_CARD_DIFFERS,
    MOST_BRANCHES,
    MOST_STACKS,
    MOST_TABLE_BYTES,
    TABLE_START,
    TOO_DEEP,
    branch,
    next_path,
)
from parlour_envs.engine.chance_rules import FAULTS, REPLACEMENTS
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.event_recorder import default_event_rules, event_recorder, tell_ending
from parlour_envs.engine.lazy_shuffles import SUITS_UNDECIDED, before_use
from parlour_envs.engine.referee import Rules, referee
from parlour_envs.engine.unlisted_chance import unlisted_chance
from parlour_envs.errors import InputError

MOST_OUTCOMES = 250_000  # This limit is for one position, over all of its moves.
_OUTCOMES_AT_A_TIME = 4096

# These are the columns of `Outcomes.movers`.
ACTION = 0  # The action that the mover played.
CHOICE = 1  # The position of that action among the mover's legal actions.
CHOICES = 2  # The number of legal actions that the mover has after the step.
VIEW = 3  # A hash of the mover's observation and mask after the step.

_PATH_BYTES = CHANCE_STATE.fields["depth"][1]  # type: ignore[index]


class Unsolvable(InputError):
    """A game cannot be solved exactly, because its tree cannot be built. The message says why."""


class TooManyOutcomes(Exception):
    """A step has too many outcomes to list. The message names the limit that the step passed."""


class Outcomes(NamedTuple):
    """Some outcomes of one step.

    Attributes:
        nodes: The node that each outcome reaches.
        parents: The index of the node from which each outcome came.
        chances: The probability of each outcome, given its parent and the actions.
        hashes: A hash of each node.
        movers: Facts about each mover, with shape [outcomes, movers, 4]. See `ACTION` and the constants after it.
        rows: The events that were told. The `GAME` column of each row holds the index of its outcome.
    """

    nodes: Ints
    parents: Ints
    chances: Doubles
    hashes: Ints
    movers: Ints
    rows: Ints


class _Workspace(NamedTuple):
    """Four views of one block of memory, which holds a `ChanceState` and a table with a buffer for events."""

    state: Any
    table: Tables
    node: Ints
    block: Bytes


@rule
def hash_words(words: Any) -> int:
    """Return a hash of an array of 64-bit integers."""
    digest = 0
    for place in range(len(words)):
        digest ^= scramble(words[place] ^ (place + 1) * 0x1F3D_5B79_A3C1_7)
    return digest


def _step_rule(game: Game, rules: Rules) -> Callable[..., None]:
    """Return the rule that runs one step of `game` along the current path, and fills in the facts about its movers."""
    game_referee = referee(game, rules)
    deal = game_referee.deal
    play = game_referee.play
    tell_moves, tell_views = default_event_rules(game, rules)
    observe = rules.observe
    view_dtype = game.layout.dtype
    simultaneous = game.simultaneous
    most_seats = game.table.SEATS
    width = game.row
    rows = 1 if simultaneous else game.table.ROWS

    @rule
    def legal_count(table: Any, mover: int) -> int:
        total = 0
        for row in range(rows):
            total += count(table.legal[mover + row])
        return total

    @rule
    def nth_legal(table: Any, mover: int, index: int) -> int:
        row = 0
        while row + 1 < rows and index >= count(table.legal[row]):
            index -= count(table.legal[row])
            row += 1
        return width * row + nth(table.legal[mover + row], index)

    @rule
    def run_step(table: Any, state: Any, dealing: bool, given: Ints, movers: Ints, view: Floats) -> None:
        actions = scratch(most_seats)
        turn = table.turn
        if dealing:
            table.told_step = 0
            deal(table, table.seed, 0)
            tell_views(table, True, True)
        else:
            for mover in range(len(movers)):
                if len(given):
                    choice = 0
                    actions[mover] = given[mover]
                else:
                    choice = branch(state, legal_count(table, mover))
                    actions[mover] = nth_legal(table, mover, choice)
                movers[mover, CHOICE] = choice
                movers[mover, ACTION] = actions[mover]
            table.told_step = table.steps + 1
            tell_views(table, False, False)
            play(table, actions)
            tell_moves(table, turn, actions)
            tell_views(table, True, False)
            tell_ending(table)

        # Observing is part of the step, because `observe` may look at a shuffled card, which settles the card.
        for seat in range(table.players):
            is_mover = simultaneous or seat == table.turn
            if is_mover or state.noise:
                observe(table, seat, as_blank_record(view, view_dtype))
            if is_mover:
                mover = seat if simultaneous else 0
                movers[mover, CHOICES] = legal_count(table, mover)
                movers[mover, VIEW] = blend(hash_words(view.view(np.int64)), hash_words(table.legal[mover:][:rows]))

    return run_step


def _compile_kernel(game: Game, rules: Rules, table_word: int) -> Callable[..., tuple[int, int, int]]:
    run_step = _step_rule(game, rules)

    def list_outcomes(
        sources: Ints,
        first: int,
        dealing: bool,
        given: Ints,
        noise: int,
        workspace: tuple[Any, Tables, Ints],
        view: Floats,
        out: tuple[Ints, Ints, Doubles, Ints, Ints, Ints],
    ) -> tuple[int, int, int]:
        """Fill `out`. Return the source to continue from, the number of outcomes and the number of events."""
        states, tables, node = workspace
        state = states[0]
        table = tables[0]
        nodes, parents, chances, hashes, movers, events = out
        source = first
        done = 0
        event_count = 0
        while source < len(sources) and done < len(nodes) and event_count + len(table.told_rows) <= len(events):
            if sources[source, table_word] != PLAYING:  # `status` is the first field of the table.
                source += 1
                continue

            copy_items(node, 0, sources[source], 0, len(node))
            state.depth = 0
            state.probability = 1.0
            state.noise = noise
            state.escaped = 0
            table.told_game = done
            table.told_count = 0
            run_step(table, state, dealing, given, movers[done], view)

            for row in range(table.told_count):
                copy_items(events[event_count + row], 0, table.told_rows[row], 0, events.shape[1])
                wipe(table.told_rows[row])  # `tell` does not clear the columns that an event leaves unused.
            hashes[done] = hash_words(node)
            copy_items(nodes[done], 0, node, 0, len(node))
            parents[done] = source
            chances[done] = state.probability
            done += 1
            event_count += table.told_count
            state.outcome_count += 1
            if not next_path(state):
                source += 1
                state.outcome_count = 0
        return source, done, event_count

    ints = array_of(np.int64)
    int_rows = array_of(np.int64, 2)
    workspace = tuple_of(array_of(CHANCE_STATE), array_of_watched(event_recorder(game).dtype, before_use), ints)
    out = tuple_of(int_rows, ints, array_of(np.float64), ints, array_of(np.int64, 3), int_rows)
    signature = (int_rows, INT, FLAG, ints, INT, workspace, array_of(np.float32), out)
    return kernel(list_outcomes, signature, f"the tree of {game.title}", checked=True)


class ChanceEnumerator:
    """Lists the outcomes of the deals and steps of one game. Solvers build the game's tree from these outcomes."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self._recorder = event_recorder(game)
        self._workspaces = threading.local()

        # Only the rules from `start` to `standing` take part in a step.
        frozen = freeze(drivers(game).rules[:5], checked=True, swaps=REPLACEMENTS)
        self._rules = Rules._make([*frozen.value, None, None, None])

        # Any int8 array of the table may be a stack, and so may each row of such an array.
        self._stacks: list[tuple[int, int]] = []  # The start and the stop of each stack in the table.
        self._stack_names: list[str] = []
        for name, stored in stored_fields(game.table).items():
            if stored.dtype == np.int8 and stored.shape:
                offset = game.dtype.fields[name][1]  # type: ignore[index]
                length = int(stored.shape[-1])
                for start in range(offset, offset + game.dtype[name].itemsize, length):
                    self._stacks.append((start, start + length))
                    self._stack_names.append(name)
        del self._stacks[MOST_STACKS:]  # Any further stack is shuffled card by card.
        self._table_word = 2 * len(self._stacks)  # The index in a node of the table's first word.

        if game.dtype.itemsize > MOST_TABLE_BYTES:
            raise Unsolvable(f"The table of {game.title} is over the limit of {MOST_TABLE_BYTES:,} bytes.")

    @functools.cached_property
    def unlisted_chance(self) -> str:
        """A description of how the rules draw chance that cannot be listed, or an empty string if they draw none."""
        return listed(unlisted_chance(self._rules[:5]))

    def refusal(self, cause: str) -> Unsolvable:
        """Return the error which says that the game's outcomes cannot be listed, because of `cause`."""
        return Unsolvable(
            f"The outcomes of {self.game.title} cannot be listed: {cause}. A game can be solved only if all its chance "
            "comes from `random_below`, `by_lot`, `chance`, and card operations such as `pop` on a shuffled stack."
        )

    def blank(self, options: BaseOptions) -> Ints:
        """Return an array of one node, which is the position before the deal."""
        return self.nodes(self.game.blank(options))

    def nodes(self, tables: Tables) -> Ints:
        """Return ordinary tables as nodes, in which every card is settled."""
        table_words = tables.view(np.int64).reshape(len(tables), -1)
        return np.pad(table_words, [(0, 0), (self._table_word, 0)])

    def field(self, nodes: Ints, name: str) -> Any:
        """Return a view of the field `name` in the table of each node."""
        return nodes[:, self._table_word :].view(self.game.dtype)[name][:, 0]

    def tables(self, nodes: Ints) -> Tables:
        """Return the nodes as ordinary tables, which any kernel can read. Unsettled cards stay where they lie."""
        return nodes[:, self._table_word :].copy().view(self.game.dtype)[:, 0]

    def _workspace(self) -> _Workspace:
        """Return this thread's workspace."""
        if not hasattr(self._workspaces, "views"):
            table_stop = TABLE_START + self._recorder.dtype.itemsize
            memory = np.zeros(BLOCK_BYTES + max(table_stop, CHANCE_STATE.itemsize), np.int8)
            block = memory[-memory.ctypes.data % BLOCK_BYTES :]
            state = block[: CHANCE_STATE.itemsize].view(CHANCE_STATE)
            count = state["stack_count"] = len(self._stacks)
            state["starts"][0, :count], state["stops"][0, :count] = zip(*self._stacks, strict=True)
            table = block[TABLE_START:table_stop].view(self._recorder.dtype)
            node = block[TABLE_START - 8 * self._table_word : TABLE_START + self.game.dtype.itemsize].view(np.int64)
            self._workspaces.views = _Workspace(state, table, node, block)
        return self._workspaces.views

    @property
    def _ranks(self) -> int:
        return EVERY_CARD_DIFFERS if self.game.suits_matter else self.game.table.RANKS

    def guess_deals(self, options: BaseOptions, seed: int) -> float:
        """Estimate the number of possible first deals, without compiling anything.

        The estimate is one over the probability of a deal that is sampled with `seed`. Its mean is the true number.
        """
        state, table, node, _ = self._workspace()
        node[:] = self.blank(options)[0]
        table["told_count"] = 0
        state["noise"] = seed
        state["probability"] = 1
        state["ranks"] = self._ranks
        state["escaped"] = state["read_directly"] = state["in_card_operation"] = 0
        # A user's rule might work only when compiled. The kernel will then count the deals instead.
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            self._rules.start(RecordProxy(table, before_use))
        table["told_rows"] = 0
        return float(1 / max(state["probability"][0], 1e-300))

    @functools.cached_property
    def _kernel(self) -> Callable[..., tuple[int, int, int]]:
        return _compile_kernel(self.game, self._rules, self._table_word)

    def outcomes(self, sources: Ints, dealing: bool = False, actions: Any = (), seed: int = 0) -> Iterator[Outcomes]:
        """Yield every outcome of one step from each of some nodes, a few thousand outcomes at a time.

        Args:
            sources: The nodes to step from. A node whose game is over has no outcomes.
            dealing: Whether the step is the first deal, in which case `sources` comes from `blank`.
            actions: The action of each mover. By default, every legal action is tried.
            seed: If this is not 0, one outcome is sampled with this seed, and the others are not listed.

        Raises:
            Unsolvable: If the rules use chance in a way that cannot be listed.
            TooManyOutcomes: If one step has too many outcomes or random draws.
        """
        game = self.game
        movers = int(self.field(sources[:1], "players")[0]) if game.simultaneous else 1
        view = np.zeros(game.layout.size + game.layout.size % 2, np.float32)  # It is hashed as 64-bit words.
        given = np.array(actions, np.int64)
        path = np.zeros(_PATH_BYTES, np.int8)
        first = 0
        while first < len(sources):
            # The caller may use the workspace for other nodes between two yields, so the path is saved and restored.
            workspace = self._workspace()
            workspace.block[:_PATH_BYTES] = path
            workspace.state["ranks"] = EVERY_CARD_DIFFERS if seed else self._ranks
            out = self._empty_outcomes(1 if seed else _OUTCOMES_AT_A_TIME, sources.shape[1], movers)
            workspace.state["in_card_operation"] = 0
            views = workspace.state, watched(workspace.table, before_use), workspace.node
            try:
                first, done, event_count = self._kernel(sources, first, dealing, given, seed, views, view, tuple(out))
            except (RuntimeError, IndexError) as error:
                workspace.table["told_rows"] = 0  # The workspace was left in the middle of a step.
                raise self._explain(error) from None
            if workspace.state["outcome_count"][0] > MOST_OUTCOMES:
                raise self.too_many_outcomes()
            rows = out.rows[:event_count]
            self._recorder.check(rows)
            path = workspace.block[:_PATH_BYTES].copy()
            if done:
                yield Outcomes._make([*(each[:done] for each in out[:-1]), rows])

    def _empty_outcomes(self, capacity: int, node_words: int, movers: int) -> Outcomes:
        buffer_rows, row_width = self._recorder.dtype["told_rows"].shape
        return Outcomes(
            nodes=np.empty((capacity, node_words), np.int64),
            parents=np.empty(capacity, np.int64),
            chances=np.empty(capacity, np.float64),
            hashes=np.empty(capacity, np.int64),
            movers=np.zeros((capacity, movers, 4), np.int64),
            rows=np.empty((buffer_rows + 4 * capacity, row_width), np.int64),
        )

    def _read_directly(self) -> str:
        """Return the names of the shuffled stacks that the latest steps used without a card operation."""
        numbers = members(int(self._workspace().state["read_directly"][0]))
        return listed(dict.fromkeys(f"`{self._stack_names[number]}`" for number in numbers))

    def too_many_outcomes(self, limit: str = f"{MOST_OUTCOMES:,} outcomes") -> TooManyOutcomes:
        """Return the error for the latest step or guess, which has passed this `limit`."""
        stacks = self._read_directly()
        cause = f", and a rule uses the shuffled {stacks} directly, which decides every card that it reaches"
        return TooManyOutcomes(f"the limit of {limit}{cause if stacks else ''}")

    def _explain(self, error: Exception) -> Exception:
        """Turn an error from the kernel into an error that a game's author can act on."""
        title = self.game.title
        if isinstance(error, IndexError):
            return Unsolvable(f"A rule of {title} has an index out of bounds. Try `parlour check`.")
        if str(error) == TOO_DEEP:
            return self.too_many_outcomes(f"{MOST_BRANCHES:,} random draws")
        if str(error) in FAULTS:
            return Unsolvable(f"The outcomes of {title} cannot be listed: {error}.")
        if str(error) == SUITS_UNDECIDED:
            return Unsolvable(
                f"The outcomes of {title} cannot be listed: a rule uses the shuffled {self._read_directly()} directly, "
                "but with suits_matter=False the solver decides only the rank of a card. Use a card operation such as "
                "`card_at` if the rule needs only the rank, and otherwise set suits_matter=True."
            )
        return error


@functools.cache
def chance_enumerator(game: Game) -> ChanceEnumerator:
    """Return the one `ChanceEnumerator` of `game`."""
    return ChanceEnumerator(game)
