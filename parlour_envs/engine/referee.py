"""The rules that surround any game's own: starting, masks, illegal actions, truncation and rewards."""

from collections.abc import Callable
from typing import Any, NamedTuple

from parlour_envs.compiler.intrinsics import as_blank_record
from parlour_envs.core.cards import has, nth, only
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, scramble, spread, wipe
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.core.table import ENDED, FORFEIT, PLAYING, TRUNCATED, BaseTable, blend, pick_below, seat_mean
from parlour_envs.errors import InputError

_MOST_REDEALS = 100_000


class Rules(NamedTuple):
    """The compiled functions of a `Game`, frozen."""

    start: Callable[..., None]
    legal: Callable[..., None]
    apply: Callable[..., None]
    observe: Callable[..., None]
    standing: Callable[..., None]
    resample: Any
    prospects: Any
    heuristic: Any


class Referee(NamedTuple):
    """Functions for compiled code, specialised to one game. A *mover* is a column of actions."""

    deal: Callable[..., None]
    begin: Callable[..., None]
    play: Callable[..., None]
    is_forced: Callable[..., bool]
    offenders: Callable[..., int]
    step: Callable[..., None]
    show: Callable[..., None]
    random_action: Callable[..., int]
    reimagine: Callable[..., None]


@rule
def forfeit(table: BaseTable, offenders: int, rewards: Any) -> None:
    """Each offender gets the worst payoff, and the others share the opposite. If all offend, all get 0."""
    others = table.players - count(offenders)
    for seat in range(table.players):
        share = 1.0 if has(offenders, seat) else -count(offenders) / max(others, 1)
        table.payoffs[seat] = rewards[seat] = table.worst_payoff * share if others else 0.0
    table.status, table.offenders = ENDED, offenders
    wipe(table.legal)


@rule
def score_lead(table: BaseTable, seat: int) -> float:
    """A seat's score less the table's mean, counted so that more is better."""
    return (table.scores[seat] - seat_mean(table, table.scores)) * table.score_sign


def referee(game: Game, rules: Rules) -> Referee:
    start, legal, apply, observe, standing, resample, _, _ = rules
    view_dtype = game.layout.dtype
    simultaneous, action_count, width = game.simultaneous, game.actions, game.row
    full_rows, last_width = divmod(action_count - 1, width)[0], (action_count - 1) % width + 1
    rows = full_rows + 1

    if simultaneous:
        apply_actions = apply
    else:

        @rule
        def apply_actions(table: BaseTable, actions: Ints) -> None:
            apply(table, actions[0])

    @rule
    def deal(table: BaseTable, seed: int, redeals: int) -> None:
        table.seed, table.redeals, table.rng = seed, redeals, blend(seed, redeals << 32)
        start(table)
        if table.status == PLAYING:
            legal(table)

    @rule
    def begin(tables: Tables, index: int, blanks: Tables, seed: int) -> None:
        """Start a game. A first deal that ends it at once is dealt again, unless it was stacked."""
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
        """Make a legal move."""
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
        return has(table.legal[mover], action) if rows == 1 else has(table.legal[action // width], action % width)

    @rule
    def lowest_legal(table: BaseTable, mover: int) -> int:
        for row in range(rows):
            if table.legal[mover + row]:
                return width * row + lowest(table.legal[mover + row])
        return 0

    @rule
    def is_forced(table: BaseTable, actions: Ints) -> bool:
        """Whether the game goes on with no choice for anyone. The move is then in `actions`."""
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
        """The seats whose actions are not legal."""
        if not simultaneous:
            return 0 if is_legal(table, 0, actions[0]) else only(table.turn)
        seats = 0
        for seat in range(table.players):
            seats |= (not is_legal(table, seat, actions[seat])) << seat
        return seats

    @rule
    def step(table: BaseTable, actions: Ints, rewards: Doubles) -> None:
        """Make a move, legal or not, and add to each seat's reward. Substitutes are written into `actions`."""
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
            moving = seat == table.turn
            for row in range(full_rows):
                spread(mask, width * row, table.legal[row] * moving, width)
            spread(mask, width * full_rows, table.legal[full_rows] * moving, last_width)

    @rule
    def random_action(table: BaseTable, mover: int, luck: int) -> int:
        """Any legal action, each as likely as another, or 0 if there is none."""
        choices = 0
        for row in range(rows):
            choices += count(table.legal[mover + row])
        if choices == 0:
            return 0
        index, row = pick_below(scramble(luck), choices), 0
        for _ in range(rows - 1):  # always the same number of rounds, so there is no branch to mispredict
            in_row = count(table.legal[row])
            beyond = index >= in_row
            index, row = index - in_row * beyond, row + beyond
        return width * row + nth(table.legal[mover + row], index)

    @rule
    def reimagine(table: BaseTable, seat: int, seed: int) -> None:
        """Turn the table into another that looks the same to `seat`, with a future of its own."""
        table.seed = blend(seed, -1)  # not `seed` itself, which may happen to be the true one
        table.redeals, table.rng = 0, scramble(seed)
        resample(table, seat)
        wipe(table.legal)
        if table.status == PLAYING:
            legal(table)

    return Referee(deal, begin, play, is_forced, offenders, step, show, random_action, reimagine)
