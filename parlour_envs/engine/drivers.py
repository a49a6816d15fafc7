"""The drivers: compiled loops that reset, step and observe arrays of tables. Envs, batches and agents call them.

Each loop is written once, and is compiled for a game when that game first needs it.
"""

import functools
import sys
from typing import Any

import numpy as np

from parlour_envs.compiler.freezing import digest_of, freeze
from parlour_envs.compiler.intrinsics import as_record, fetch_ahead
from parlour_envs.compiler.kernels import FLAG, INT, Kernel, array_of, kernel
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.machine import scratch, wipe
from parlour_envs.core.records import Bytes, Doubles, Flags, Floats, Ints
from parlour_envs.core.table import ENDED, PLAYING, RAISE, TRUNCATED, blend, derive_seed
from parlour_envs.engine.referee import Rules, referee
from parlour_envs.errors import InputError

REFUSED, OVER = -1, -2  # `step_one` returns these in place of the next seat to move.
# A batch that is larger than this would wait for memory, so `step` fetches each game a little before it is needed.
_PROCESSOR_CACHE_BYTES = 16 << 20

_INTS = array_of(np.int64)
_INT_ROWS = array_of(np.int64, 2)
_FLAGS = array_of(np.bool_)
_VIEWS = (_INT_ROWS, array_of(np.float32, 3), array_of(np.int8, 3))  # seats, observations and masks


class Drivers:
    """The kernels of one game. Each kernel is a property, which compiles on first use.

    A kernel that takes `first` and `stop` works only on `tables[first:stop]`, so that threads can share a batch. No
    kernel checks its arguments, so callers must check shapes and ranges first.
    """

    def __init__(self, game: Game) -> None:
        self.game = game
        frozen = freeze([getattr(game, name) for name in Rules._fields], game.bounds_checks)
        self.rules = Rules(*frozen.value)
        self.referee = referee(game, self.rules)
        self._frozen = frozen
        self.interpreted = False  # If this is set before first use, the kernels stay plain Python, with tracebacks.

    def fingerprint(self) -> str | None:
        """Return a hash that changes whenever the rules change, or None if the rules cannot be hashed.

        The hash may also change with the version of Python or of Parlour.
        """
        if self._frozen.unknown:
            return None
        game = self.game
        layout = game.layout
        shapes = (game.dtype, game.actions, game.row, game.simultaneous, game.horizon, layout.describe())
        with np.printoptions(threshold=sys.maxsize):
            items = repr(layout.items)
        return digest_of(self._frozen.digest, shapes, items)[:24]

    def compile(self, function: Kernel, *arguments: Any, hot: bool = False) -> Kernel:
        """Compile a function that takes an array of this game's tables, and then `arguments` of these types."""
        if self.interpreted:
            return function
        game = self.game
        signature = (array_of(game.dtype), *arguments)
        return kernel(function, signature, game.title, checked=game.bounds_checks, hot=hot and not game.bounds_checks)

    def compile_all(self, *unwanted: str) -> None:
        """Compile every kernel that the game supports, except those named in `unwanted`."""
        skipped = set(unwanted)
        skipped.update(name for name in ("resample", "heuristic") if not getattr(self.rules, name))
        for name, member in vars(Drivers).items():
            if isinstance(member, functools.cached_property) and name not in skipped:
                getattr(self, name)

    @functools.cached_property
    def reset(self) -> Kernel:
        """The kernel that starts a new game in each table for which `where` is True."""
        begin = self.referee.begin

        def reset(tables: Tables, blanks: Tables, seeds: Ints, where: Flags) -> None:
            for index in range(len(tables)):
                if where[index]:
                    begin(tables, index, blanks, seeds[index])

        return self.compile(reset, array_of(self.game.dtype), _INTS, _FLAGS)

    @functools.cached_property
    def step_one(self) -> Kernel:
        """The kernel that steps a single table. It returns the next seat to move, `OVER` or `REFUSED`."""
        step = self.referee.step
        offenders = self.referee.offenders

        def step_one(tables: Tables, actions: Ints, rewards: Doubles) -> int:
            table = tables[0]
            if table.on_illegal == RAISE and offenders(table, actions):
                return REFUSED
            wipe(rewards)
            step(table, actions, rewards)
            return table.turn if table.status == PLAYING else OVER

        return self.compile(step_one, _INTS, array_of(np.float64))

    @functools.cached_property
    def observe_one(self) -> Kernel:
        """The kernel that writes one seat's observation and mask, for a single table."""
        show = self.referee.show

        def observe_one(tables: Tables, seat: int, observation: Floats, mask: Bytes) -> None:
            show(tables[0], seat, observation, mask)

        return self.compile(observe_one, INT, array_of(np.float32), array_of(np.int8))

    @functools.cached_property
    def observe(self) -> Kernel:
        """The kernel that writes the observations and masks of `seats`, in each table for which `where` is True."""
        show = self.referee.show

        def observe(tables: Tables, where: Flags, seats: Ints, observations: Floats, masks: Bytes) -> None:
            for index in range(len(tables)):
                if where[index]:
                    for column in range(seats.shape[1]):
                        show(tables[index], seats[index, column], observations[index, column], masks[index, column])

        return self.compile(observe, _FLAGS, *_VIEWS)

    @functools.cached_property
    def first_refused(self) -> Kernel:
        """The kernel that returns the index of the first table whose actions must raise an error, or -1."""
        offenders = self.referee.offenders
        action_count = self.game.actions

        def first_refused(tables: Tables, actions: Ints, active: Flags, first: int, stop: int) -> int:
            for index in range(first, stop):
                table = tables[index]
                if active[index] and table.status == PLAYING and offenders(table, actions[index]):
                    for action in actions[index]:
                        if table.on_illegal == RAISE or not 0 <= action < action_count:
                            return index
            return -1

        return self.compile(first_refused, _INT_ROWS, _FLAGS, INT, INT, hot=True)

    @functools.cached_property
    def step(self) -> Kernel:
        """The kernel that steps each `active` table, and writes its rewards, its flags and its next observations.

        With `autoreset`, a finished game starts again. With `skip_forced`, steps that offer no choice are played at
        once. With `show_all`, the tables that did not move are observed too.
        """
        begin = self.referee.begin
        advance = self.referee.step
        show = self.referee.show
        is_forced = self.referee.is_forced
        simultaneous = self.game.simultaneous

        def step(
            tables: Tables,
            blanks: Tables,
            actions: Ints,
            active: Flags,
            autoreset: bool,
            skip_forced: bool,
            show_all: bool,
            seats: Ints,
            observations: Floats,
            masks: Bytes,
            rewards: Floats,
            terminated: Flags,
            truncated: Flags,
            first: int,
            stop: int,
        ) -> None:
            wipe(rewards[first:stop])
            outgrows_cache = tables.nbytes + observations.nbytes > _PROCESSOR_CACHE_BYTES
            for index in range(first, stop):
                if outgrows_cache and active[index]:
                    fetch_ahead(tables, index + 2)
                    fetch_ahead(observations, index + 2)
                table = tables[index]
                is_moving = active[index] and table.status == PLAYING
                while is_moving:
                    advance(table, actions[index], rewards[index])
                    if not (skip_forced and is_forced(table, actions[index])):
                        break
                terminated[index] = table.status == ENDED
                truncated[index] = table.status == TRUNCATED
                if autoreset and table.status != PLAYING:
                    begin(tables, index, blanks, derive_seed(table.seed, 0))
                if is_moving or show_all:
                    for mover in range(seats.shape[1] if simultaneous else 1):
                        seat = mover if simultaneous else table.turn
                        seats[index, mover] = seat
                        show(table, seat, observations[index, mover], masks[index, mover])

        inputs = (array_of(self.game.dtype), _INT_ROWS, _FLAGS, FLAG, FLAG, FLAG)
        return self.compile(step, *inputs, *_VIEWS, array_of(np.float32, 2), _FLAGS, _FLAGS, INT, INT, hot=True)

    @functools.cached_property
    def random_actions(self) -> Kernel:
        """The kernel that chooses a uniformly random legal action for each mover of each table."""
        random_action = self.referee.random_action
        simultaneous = self.game.simultaneous

        def random_actions(tables: Tables, seed: int, actions: Ints, first: int, stop: int) -> None:
            movers = actions.shape[1] if simultaneous else 1
            for index in range(first, stop):
                for mover in range(movers):
                    actions[index, mover] = random_action(tables[index], mover, seed + index * movers + mover)

        return self.compile(random_actions, INT, _INT_ROWS, INT, INT, hot=True)

    @functools.cached_property
    def resample(self) -> Kernel:
        """The kernel that turns each table into a world that looks the same to one of its seats."""
        if not self.rules.resample:
            raise InputError(f"{self.game.title} has no `resample`, which search and resampled worlds need.")
        resample_world = self.referee.resample_world

        def resample(tables: Tables, seats: Ints, seeds: Ints) -> None:
            for index in range(len(tables)):
                resample_world(tables[index], seats[index], seeds[index])

        return self.compile(resample, _INTS, _INTS)

    @functools.cached_property
    def standings(self) -> Kernel:
        """The kernel that writes each seat's payoff as if the game ended now."""
        return self._compile_standings(self.rules.standing)

    @functools.cached_property
    def prospects(self) -> Kernel:
        """The kernel that writes a search's estimate of each seat's payoff."""
        return self._compile_standings(self.rules.prospects or self.rules.standing)

    def _compile_standings(self, standing: Kernel) -> Kernel:
        def standings(tables: Tables, payoffs: Doubles) -> None:
            for index in range(len(tables)):
                table = tables[index]
                if table.status == PLAYING:
                    standing(table, payoffs[index])
                else:
                    for seat in range(table.players):
                        payoffs[index, seat] = table.payoffs[seat]

        return self.compile(standings, array_of(np.float64, 2))

    @functools.cached_property
    def play_out(self) -> Kernel:
        """The kernel that plays each game to its end, with random legal actions."""
        play = self.referee.play
        random_action = self.referee.random_action
        simultaneous = self.game.simultaneous
        most_seats = self.game.table.SEATS

        def play_out(tables: Tables, seed: int, first: int, stop: int) -> None:
            actions = scratch(most_seats)
            for index in range(first, stop):
                table = tables[index]
                noise = blend(seed, index)
                while table.status == PLAYING:
                    for mover in range(table.players if simultaneous else 1):
                        noise += 1
                        actions[mover] = random_action(table, mover, noise)
                    play(table, actions)

        return self.compile(play_out, INT, INT, INT, hot=True)

    @functools.cached_property
    def heuristic(self) -> Kernel:
        """The kernel that asks the game's heuristic for an action for each row of observations."""
        choose = self.rules.heuristic
        view_dtype = self.game.layout.dtype

        def heuristic(observations: Floats, masks: Bytes, seeds: Ints, actions: Ints) -> None:
            for row in range(len(actions)):
                mask = masks[row]
                legal_count = 0
                chosen = 0
                # Arithmetic on the flag, in place of a branch, lets the compiler vectorise this loop.
                for action in range(len(mask)):
                    is_legal = mask[action] != 0
                    legal_count += is_legal
                    chosen = max(chosen, action * is_legal)
                if legal_count > 1:
                    chosen = choose(as_record(observations[row], view_dtype), mask, seeds[row])
                if chosen < 0 or not mask[chosen]:
                    raise IndexError("the heuristic chose an action that is not legal")
                actions[row] = chosen

        if self.interpreted:
            return heuristic
        # A caller can pass any observation, even an impossible one, so this kernel always checks its indices.
        signature = (array_of(np.float32, 2), array_of(np.int8, 2), _INTS, _INTS)
        return kernel(heuristic, signature, f"the heuristic of {self.game.title}", checked=True, hot=True)


@functools.cache
def drivers(game: Game) -> Drivers:
    """Return the kernels of `game`. The first call freezes the game's rules."""
    return Drivers(game)


def observe_seats(game: Game, tables: Tables, seats: Ints) -> tuple[Floats, Bytes]:
    """Return the observations and masks of `seats`, which has one row of seats for each table. Nothing is checked."""
    observations = np.empty((*seats.shape, game.layout.size), np.float32)
    masks = np.empty((*seats.shape, game.actions), np.int8)
    every_table = np.ones(len(tables), bool)
    drivers(game).observe(tables, every_table, np.ascontiguousarray(seats, np.int64), observations, masks)
    return observations, masks
