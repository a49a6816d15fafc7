"""List every whole move at a decision, try each in resampled worlds, and describe the positions that they leave.

A whole move needs more actions for as long as `game.host.unfinished(table)` is true. Reviews and the browser use the
same test. A move is held as a *script*, which is a row of actions that is padded with `END`.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.planning.world_checks import why_no_worlds
from parlour_envs.compiler.freezing import freeze
from parlour_envs.compiler.intrinsics import as_blank_record
from parlour_envs.compiler.kernels import INT, Kernel, array_of, tuple_of
from parlour_envs.core.afterstates import AfterstateView
from parlour_envs.core.cards import without_lowest
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import lowest, scramble, scratch, scratch_floats
from parlour_envs.core.records import Doubles, Floats, Ints
from parlour_envs.core.table import ENDED, PLAYING, BaseTable, blend
from parlour_envs.engine.drivers import drivers
from parlour_envs.utils.threads import current_pool

MOST_MOVES = 128  # Where a seat has more moves of several actions than this, this many are sampled.
LONGEST_MOVE = 32  # A longer move is cut off after this many actions.
END = -1
_MOST_NODES = 512  # The same sampling begins if the moves and their unfinished parts are more than this.
_ROWS_AT_ONCE = 240  # The views of this many afterstates stay in the processor's cache until they are judged.
_ROOT, _SPARE = 0, _MOST_NODES
_PARENT, _ACTION, _DEPTH, _KEY = range(4)  # The columns of `Workspace.tree`.
_LEAST_PER_THREAD = 32  # Fewer decisions than this do not repay waking a thread.


def why_no_look_ahead(game: Game) -> str | None:
    """Return the reason why td cannot play this game, or None if it can."""
    if game.simultaneous:
        return f"td needs a turn-based game, and in {game.title} all the seats move at once."
    return why_no_worlds(game, "td")


@functools.cache
def afterstate_view(game: Game) -> AfterstateView:
    """Return the game's own view of an afterstate, or else its ordinary observation as such a view."""
    return game.afterstate or AfterstateView(layout=game.layout, observe=game.observe)


class Workspace(NamedTuple):
    """The scratch arrays and the results of the kernel `list_afterstates`."""

    nodes: Tables  # The tables that moves and their unfinished parts reach, and one spare table.
    words: Ints  # The same memory, as a row of integers for each table.
    tree: Ints  # A row for each node.
    # These have a row for each move.
    scripts: Ints
    decisions: Ints  # The index of the decision that the move belongs to.
    rewards: Doubles  # What the move pays its seat at once, as a mean over the worlds.
    # These have a row for each pair of a move and a world, unless the move ends the game in that world.
    views: Floats
    moves: Ints
    shares: Doubles  # One over the number of worlds.


@functools.lru_cache(maxsize=32)
def _workspace(thread: int, game: Game, worlds: int) -> Workspace:
    """Allocate a workspace with room for one more decision than `_ROWS_AT_ONCE`. `thread` is only a key."""
    most_moves = max(MOST_MOVES, game.actions)
    moves = _ROWS_AT_ONCE + most_moves
    rows = _ROWS_AT_ONCE + most_moves * worlds
    nodes = np.zeros(_MOST_NODES + 1, game.dtype)
    return Workspace(
        nodes=nodes,
        words=nodes.view(np.int64).reshape(len(nodes), -1),
        tree=np.zeros((_MOST_NODES, 4), np.int64),
        scripts=np.zeros((moves, LONGEST_MOVE), np.int64),
        decisions=np.zeros(moves, np.int64),
        rewards=np.zeros(moves),
        views=np.zeros((rows, afterstate_view(game).layout.size), np.float32),
        moves=np.zeros(rows, np.int64),
        shares=np.zeros(rows),
    )


@rule
def _never(table: BaseTable) -> bool:
    return False


@rule
def _write_script(tree: Ints, node: int, script: Ints) -> None:
    script[:] = END
    while node != _ROOT:
        script[tree[node, _DEPTH] - 1] = tree[node, _ACTION]
        node = tree[node, _PARENT]


def _move_lister(game: Game) -> Callable[..., int]:
    """Return the rule `list_moves(space, scripts, seed)`, which writes the moves at `space.nodes[_ROOT]`.

    The rule returns the number of moves.
    """
    referee = drivers(game).referee
    play = referee.play
    random_action = referee.random_action
    (unfinished,) = freeze([game.host.unfinished or _never], game.bounds_checks).value
    rows = game.table.ROWS
    width = game.row
    word_weights = np.array([scramble(word) | 1 for word in range(game.dtype.itemsize // 8)])

    @rule
    def single_actions(space: Workspace, scripts: Ints, seed: int) -> int:
        moves = 0
        for row in range(rows):
            choices = space.nodes[_ROOT].legal[row]
            while choices:
                scripts[moves, 0] = width * row + lowest(choices)
                scripts[moves, 1:] = END
                choices = without_lowest(choices)
                moves += 1
        return moves

    if game.host.unfinished is None:
        return single_actions

    @rule
    def goes_on(table: BaseTable, seat: int, depth: int) -> bool:
        return table.status == PLAYING and table.turn == seat and depth < LONGEST_MOVE and unfinished(table)

    @rule
    def add_node(space: Workspace, node: int, parent: int, action: int) -> bool:
        """Play the action from the parent's table. Return False if an earlier node has reached the same table."""
        nodes, tree = space.nodes, space.tree
        actions = scratch(1)
        actions[0] = action
        nodes[node] = nodes[parent]
        play(nodes[node], actions)
        nodes[node].steps = nodes[_ROOT].steps  # Two ways to make one move may differ in length.
        key = 0
        for word in range(len(word_weights)):
            # Without the shift, changes in the high bits of two words would often cancel.
            key += (space.words[node, word] ^ space.words[node, word] >> 31) * word_weights[word]
        for earlier in range(1, node):
            if tree[earlier, _KEY] == key:
                return False
        tree[node, _PARENT] = parent
        tree[node, _ACTION] = action
        tree[node, _DEPTH] = tree[parent, _DEPTH] + 1
        tree[node, _KEY] = key
        return True

    @rule
    def every_move(space: Workspace, scripts: Ints) -> int:
        """Search breadth first. Return 0 if there are too many moves to list."""
        nodes, tree = space.nodes, space.tree
        seat = nodes[_ROOT].turn
        node = moves = 0
        size = 1
        while node < size:
            if node == _ROOT or goes_on(nodes[node], seat, tree[node, _DEPTH]):
                for row in range(rows):
                    choices = nodes[node].legal[row]
                    while choices:
                        if size == _MOST_NODES:
                            return 0
                        size += add_node(space, size, node, width * row + lowest(choices))
                        choices = without_lowest(choices)
            elif moves == MOST_MOVES:
                return 0
            else:
                _write_script(tree, node, scripts[moves])
                moves += 1
            node += 1
        return moves

    @rule
    def sample_moves(space: Workspace, scripts: Ints, seed: int) -> int:
        """Begin with each legal action in turn, so that none is missed, and finish each move at random."""
        nodes = space.nodes
        table = nodes[_SPARE]
        actions = scratch(1)
        openings = single_actions(space, scripts, seed)
        moves = max(MOST_MOVES, openings)
        for move in range(moves):
            scripts[move, 0] = scripts[move % openings, 0]
            scripts[move, 1:] = END
            nodes[_SPARE] = nodes[_ROOT]
            depth = 0
            while depth == 0 or goes_on(table, nodes[_ROOT].turn, depth):
                if depth:
                    scripts[move, depth] = random_action(table, 0, seed + move * LONGEST_MOVE + depth)
                actions[0] = scripts[move, depth]
                play(table, actions)
                depth += 1
        return moves

    @rule
    def whole_moves(space: Workspace, scripts: Ints, seed: int) -> int:
        return every_move(space, scripts) or sample_moves(space, scripts, seed)

    return whole_moves


class _Kernels:
    """The kernels of one game. Each compiles on first use, and checks nothing."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._drivers = drivers(game)
        view = afterstate_view(game)
        functions = [view.observe, view.is_foreseeable or _never]
        observe, self._is_foreseeable = freeze(functions, game.bounds_checks).value
        step = self._drivers.referee.step
        offenders = self._drivers.referee.offenders
        view_dtype = view.layout.dtype
        most_seats = game.table.SEATS

        @rule
        def make_move(table: BaseTable, seat: int, script: Ints, view: Floats) -> float:
            """Play a script, and write the seat's view unless the game has ended. Return the seat's reward.

            If a move reveals a card, the rest of its script may not suit this table, and the move stops there.
            """
            actions = scratch(1)
            rewards = scratch_floats(most_seats)
            for action in script:
                actions[0] = action
                if table.status != PLAYING or table.turn != seat or offenders(table, actions):
                    break
                step(table, actions, rewards)
            if table.status != ENDED:
                observe(table, seat, as_blank_record(view, view_dtype))
            return rewards[seat]

        self._make_move = make_move

    @functools.cached_property
    def list_afterstates(self) -> Kernel:
        """The kernel that fills a workspace from the decisions `tables[first:stop]`, or from as many as fit.

        It returns the first decision that it left, and the numbers of moves and of views that it wrote.
        """
        resample_world = self._drivers.referee.resample_world
        list_moves = _move_lister(self._game)
        is_foreseeable = self._is_foreseeable
        make_move = self._make_move

        def list_afterstates(
            tables: Tables, seeds: Ints, by_score: int, most_worlds: int, space: Workspace, first: int, stop: int
        ) -> tuple[int, int, int]:
            nodes = space.nodes
            decision = first
            moves = rows = 0
            while decision < stop and max(moves, rows) < _ROWS_AT_ONCE:
                seat = tables[decision].turn
                world = listed = 0
                worlds = 1
                while world < worlds:
                    nodes[_ROOT] = tables[decision]
                    resample_world(nodes[_ROOT], seat, blend(seeds[decision], world))
                    nodes[_ROOT].rewards_score = by_score
                    if world == 0:
                        listed = list_moves(space, space.scripts[moves:], seeds[decision])
                        worlds = 1 if is_foreseeable(nodes[_ROOT]) else most_worlds
                        space.decisions[moves : moves + listed] = decision
                        space.rewards[moves : moves + listed] = 0
                    for move in range(moves, moves + listed):
                        nodes[_SPARE] = nodes[_ROOT]
                        reward = make_move(nodes[_SPARE], seat, space.scripts[move], space.views[rows])
                        space.rewards[move] += reward / worlds
                        space.moves[rows] = move
                        space.shares[rows] = 1 / worlds
                        rows += nodes[_SPARE].status != ENDED
                    world += 1
                moves += listed
                decision += 1
            return decision, moves, rows

        ints, int_rows, doubles = array_of(np.int64), array_of(np.int64, 2), array_of(np.float64)
        nodes = (array_of(self._game.dtype), int_rows, int_rows)
        space = tuple_of(*nodes, int_rows, ints, doubles, array_of(np.float32, 2), ints, doubles, named=Workspace)
        return self._drivers.compile(list_afterstates, ints, INT, INT, space, INT, INT, hot=True)

    @functools.cached_property
    def make_moves(self) -> Kernel:
        """The kernel that plays one script at each table, in place, and writes the views and the rewards."""
        make_move = self._make_move

        def make_moves(tables: Tables, seats: Ints, scripts: Ints, views: Floats, rewards: Doubles) -> None:
            for index in range(len(tables)):
                rewards[index] = make_move(tables[index], seats[index], scripts[index], views[index])

        signature = (array_of(np.int64), array_of(np.int64, 2), array_of(np.float32, 2), array_of(np.float64))
        return self._drivers.compile(make_moves, *signature, hot=True)


afterstate_kernels = functools.cache(_Kernels)


class Moves(NamedTuple):
    """The moves at some decisions. Each array has a row for each move, and the moves of one decision are together.

    Attributes:
        decisions: The index of the move's decision.
        scripts: The move's actions.
        q_values: The reward of the move, plus the value of the position that it leaves.
    """

    decisions: Ints
    scripts: Ints
    q_values: Doubles

    def best(self, noise: Any = 0.0) -> Ints:
        """Return the row of each decision's best move, after adding `noise` to the Q-values.

        A tie goes to the move that was listed first.
        """
        scores = self.q_values + noise
        starts = np.flatnonzero(np.diff(self.decisions, prepend=-1))
        best = np.flatnonzero(scores == np.maximum.reduceat(scores, starts)[self.decisions])
        return best[np.searchsorted(best, starts)]


def judge_moves(
    game: Game, tables: Tables, seeds: Ints, by_score: bool, worlds: int, value: Callable[[Floats], Doubles]
) -> Moves:
    """List and judge the moves of the seat that is to move at each table. The tables are not changed.

    The moves are tried only in resampled worlds, so the result depends on nothing that the seat cannot know.

    Args:
        game: The game.
        tables: At least one table, each with a game that is being played.
        seeds: A seed for each table's worlds.
        by_score: Whether rewards are those of `reward="score"`.
        worlds: The number of worlds for a decision whose moves the seat cannot foresee.
        value: Gives the value of each of some views.
    """
    list_afterstates = afterstate_kernels(game).list_afterstates

    def judge(first: int, stop: int) -> list[Moves]:
        space = _workspace(threading.get_ident(), game, worlds)
        parts = []
        while first < stop:
            first, moves, rows = list_afterstates(tables, seeds, int(by_score), worlds, space, first, stop)
            values = np.bincount(space.moves[:rows], space.shares[:rows] * value(space.views[:rows]), moves)
            q_values = space.rewards[:moves] + values
            parts.append(Moves(space.decisions[:moves].copy(), space.scripts[:moves].copy(), q_values))
        return parts

    shares = current_pool().share(judge, len(tables), least=_LEAST_PER_THREAD)
    parts = [part for share in shares for part in share]
    return Moves(*map(np.concatenate, zip(*parts, strict=True)))


def make_moves(game: Game, tables: Tables, seats: Ints, scripts: Ints) -> tuple[Floats, Doubles]:
    """Play one script at each table, in place. Return each seat's view afterwards, and its reward.

    The view of a game that has ended is all zeros.
    """
    views = np.zeros((len(tables), afterstate_view(game).layout.size), np.float32)
    rewards = np.zeros(len(tables))
    afterstate_kernels(game).make_moves(tables, seats, scripts, views, rewards)
    return views, rewards


def views_of(game: Game, tables: Tables, seats: Ints) -> Floats:
    """Return each seat's view of its table as it stands."""
    views, _ = make_moves(game, tables, seats, np.zeros((len(tables), 0), np.int64))
    return views
