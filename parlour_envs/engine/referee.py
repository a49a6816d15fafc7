"""The referee, which wraps a game's rules in what all games share: masks, illegal actions, truncation and rewards.

A *mover* is a position in the array of actions for one step. A simultaneous game has one mover for each seat. A game of
turns has only mover 0, which is the seat whose turn it is.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from parlour_envs.compiler.intrinsics import as_blank_record
from parlour_envs.core.cards import has, nth, only
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, scramble, spread, wipe
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.core.table import ENDED, FORFEIT, PLAYING, TRUNCATED, BaseTable, blend, pick_below
from parlour_envs.engine.payments import payments
from parlour_envs.errors import InputError

_MOST_REDEALS = 100_000


class Rules(NamedTuple):
    """Frozen copies of the functions of a `Game` that are compiled. The last three may be None."""

    start: Callable[..., None]
    legal: Callable[..., None]
    apply: Callable[..., None]
    observe: Callable[..., None]
    standing: Callable[..., None]
    resample: Any
    prospects: Any
    heuristic: Any


class Referee(NamedTuple):
    """The rules that kernels call to run one game. The function `referee` defines and describes each of them."""

    deal: Callable[..., None]
    begin: Callable[..., None]
    play: Callable[..., None]
    is_forced: Callable[..., bool]
    offenders: Callable[..., int]
    step: Callable[..., None]
    show: Callable[..., None]
    random_action: Callable[..., int]
    resample_world: Callable[..., None]


def referee(game: Game, rules: Rules) -> Referee:
    """Return the referee of `game`, built around these frozen `rules`."""
    # Numba treats the variables of a closure as constants, so the functions below are specialised to this game.
    start, legal, apply, observe, standing, resample, _, _ = rules
    view_dtype = game.layout.dtype
    simultaneous = game.simultaneous
    action_count = game.actions
    width = game.row
    full_rows = (action_count - 1) // width  # These are the rows of `table.legal` before the last row.
    last_width = action_count - full_rows * width
    rows = full_rows + 1
    forfeit, score_lead = payments(game, standing)

    if simultaneous:
        apply_actions = apply
    else:

        @rule
        def apply_actions(table: BaseTable, actions: Ints) -> None:
            apply(table, actions[0])

    @rule
    def deal(table: BaseTable, seed: int, redeals: int) -> None:
        """Seed a blank table, and make its first deal."""
        table.seed = seed
        table.redeals = redeals
        table.rng = blend(seed, redeals << 32)
        start(table)
        if table.status == PLAYING:
            legal(table)

    @rule
    def begin(tables: Tables, index: int, blanks: Tables, seed: int) -> None:
        """Start a game in `tables[index]`. A deal that ends the game at once is dealt again, unless it was stacked."""
        table = tables[index]
        for redeals in range(_MOST_REDEALS):
            tables[index] = blanks[index % len(blanks)]
            stacked = table.stock[0] > 0
            deal(table, seed, redeals)
            if table.status == PLAYING or stacked:
                return
        raise InputError("With these options, every deal ends the game before anyone has moved.")

    @rule
    def play(table: BaseTable, actions: Ints) -> None:
        """Play one step, whose actions must be legal. Then work out the next legal actions, or the payoffs."""
        apply_actions(table, actions)
        table.steps += 1
        if table.status == PLAYING and table.steps >= table.max_cycles:
            table.status = TRUNCATED
        wipe(table.legal)
        if table.status == PLAYING:
            legal(table)
        else:
            standing(table, table.payoffs)

    @rule
    def is_legal(table: BaseTable, mover: int, action: int) -> bool:
        if not 0 <= action < action_count:
            return False
        if rows == 1:
            return has(table.legal[mover], action)
        return has(table.legal[action // width], action % width)

    @rule
    def lowest_legal(table: BaseTable, mover: int) -> int:
        for row in range(rows):
            if table.legal[mover + row]:
                return width * row + lowest(table.legal[mover + row])
        return 0

    @rule
    def is_forced(table: BaseTable, actions: Ints) -> bool:
        """Return whether every mover has exactly one legal action. If so, `actions` then holds those actions."""
        for mover in range(table.players if simultaneous else 1):
            choices = 0
            for row in range(rows):
                choices += count(table.legal[mover + row])
            if choices != 1:
                return False
            actions[mover] = lowest_legal(table, mover)
        return True

    @rule
    def offenders(table: BaseTable, actions: Ints) -> int:
        """Return the set of the seats whose actions are not legal."""
        if not simultaneous:
            return 0 if is_legal(table, 0, actions[0]) else only(table.turn)
        seats = 0
        for seat in range(table.players):
            seats |= (not is_legal(table, seat, actions[seat])) << seat
        return seats

    @rule
    def step(table: BaseTable, actions: Ints, rewards: Doubles) -> None:
        """Play one step, whose actions may be illegal, and add to each seat's reward.

        If an illegal action is replaced with a legal action, the replacement is written to `actions`.
        """
        at_fault = offenders(table, actions)
        if at_fault and table.on_illegal == FORFEIT:
            forfeit(table, at_fault, rewards)
            return
        if at_fault:
            for mover in range(table.players if simultaneous else 1):
                if not is_legal(table, mover, actions[mover]):
                    actions[mover] = lowest_legal(table, mover)
        if table.rewards_score:
            for seat in range(table.players):
                rewards[seat] -= score_lead(table, seat)
        play(table, actions)
        if table.rewards_score:
            for seat in range(table.players):
                rewards[seat] += score_lead(table, seat)
        elif table.status == ENDED:
            for seat in range(table.players):
                rewards[seat] += table.payoffs[seat]

    @rule
    def show(table: BaseTable, seat: int, observation: Floats, mask: Bytes) -> None:
        """Write a seat's observation and mask. A seat that is not at this table gets zeros."""
        view = as_blank_record(observation, view_dtype)
        if seat < table.players:
            observe(table, seat, view)
        if simultaneous:
            spread(mask, 0, table.legal[seat], action_count)
        else:
            moving = seat == table.turn  # Multiplying by this flag empties the mask of a waiting seat.
            for row in range(full_rows):
                spread(mask, width * row, table.legal[row] * moving, width)
            spread(mask, width * full_rows, table.legal[full_rows] * moving, last_width)

    @rule
    def random_action(table: BaseTable, mover: int, noise: int) -> int:
        """Return a uniformly random legal action, chosen by the integer `noise`, or 0 if no action is legal."""
        choices = 0
        for row in range(rows):
            choices += count(table.legal[mover + row])
        if choices == 0:
            return 0
        index = pick_below(scramble(noise), choices)
        row = 0
        # This loop has a fixed length and multiplies by a flag, so the processor has no branch to mispredict.
        for _ in range(rows - 1):
            in_row = count(table.legal[row])
            beyond = index >= in_row
            index -= in_row * beyond
            row += beyond
        return width * row + nth(table.legal[mover + row], index)

    @rule
    def resample_world(table: BaseTable, seat: int, seed: int) -> None:
        """Turn the table into another world that looks the same to `seat`, and that has its own future chance."""
        table.seed = blend(seed, -1)  # `seed` itself might happen to be the seed of the true game.
        table.redeals = 0
        table.rng = scramble(seed)
        resample(table, seat)
        wipe(table.legal)
        if table.status == PLAYING:
            legal(table)

    return Referee(deal, begin, play, is_forced, offenders, step, show, random_action, resample_world)
