"""Donkey, Pig and Spoons: pass cards until someone has four of a rank, and do not be the last to notice."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import (
    ALL_CARDS,
    CARDS,
    NO_CARD,
    RANKS,
    SUITS,
    card_at,
    has,
    move_all,
    only,
    pop,
    push,
    push_all,
    remove_at,
    size,
)
from parlour_envs.core.game import Game
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Items, Layout, Seen
from parlour_envs.core.machine import count, lowest, scale, scratch, spread, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import RANK_LETTERS, RANK_WORDS, STANDARD, highest_ranks
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints, SeatDoubles, SeatInts, SeatSet, Stack, Stored
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, player, plural, sees, sentences
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    best_score_wins,
    by_lot,
    everyone,
    leaders,
    left,
    move_deal_on,
    next_among,
    places_left,
    random_below,
    random_fraction,
    seen_from,
    share_out,
    shuffle,
    shuffle_pack,
)

MOST_PLAYERS = 13
WATCH, CLAIM = RANKS, RANKS + 1
DONKEY_RULES, PIG_RULES, SPOONS_RULES = range(3)
REMEMBERED = 4  # ticks of cues in an observation
HAZARD = 0.05  # the chance of a first claim on any tick, as `suspicion` assumes it
LOSSES = "lost deals that lose the game"


@dataclass(frozen=True)
class DonkeyOptions(BaseOptions):
    num_players: int = player_count(5, 3, MOST_PLAYERS)
    losses: int = option(6, LOSSES, 1, 1000)
    max_ticks: int = option(200, "ticks after which a deal is thrown in", 1, 100_000)
    notice_passing: float = option(0.15, "the chance to notice each claimer while passing", 0, 1)
    notice_watching: float = option(0.6, "the chance to notice each claimer while watching", 0, 1)
    false_alarm: float = option(0.02, "the chance of a cue with no cause", 0, 1)

    def pack(self) -> int:
        return highest_ranks(self.num_players)

    def step_limit(self) -> int:
        # With few ticks to a deal, most deals are thrown in.
        return self.num_players * self.losses * (2 * self.max_ticks + 100_000 // self.max_ticks)

    def score_span(self) -> float:
        return self.losses


@dataclass(frozen=True)
class PigOptions(DonkeyOptions):
    losses: int = option(10, LOSSES, 1, 1000)

    def table_fields(self) -> dict[str, Any]:
        return {"rules": PIG_RULES}


@dataclass(frozen=True)
class SpoonsOptions(DonkeyOptions):
    num_players: int = player_count(4, 2, MOST_PLAYERS)
    losses: int = option(1, "lost deals that put a player out", 1, 1000)
    packs: int | None = option(None, "how many packs: 1, or 2 above eight players", 1, 2, int)

    def check(self) -> None:
        if self.packs == 1 and self.num_players > 10:
            raise ValueError(f"One pack serves at most ten players, so {self.num_players} need packs=2.")

    def pack(self) -> int:
        return ALL_CARDS

    def table_fields(self) -> dict[str, Any]:
        return {"rules": SPOONS_RULES, "packs": self.packs or (1 if self.num_players <= 8 else 2)}


class Table(BaseTable):
    SEATS = ROWS = MOST_PLAYERS
    STACK = 2 * CARDS + 1

    hands: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, 6))]  # stacks, since two packs repeat cards
    claimed: SeatSet
    tick: int
    waste: Stack
    rules: int
    losses: int
    max_ticks: int
    notice_passing: float
    notice_watching: float
    false_alarm: float
    # Each seat's own memory of this deal.
    passed: SeatInts
    received: SeatInts
    arrivals: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, RANKS))]  # cards received of each rank, up to 8
    cues: Annotated[Ints, Stored(np.int64, (MOST_PLAYERS,), "set", REMEMBERED)]  # member 0 is the latest tick
    watched: Annotated[Ints, Stored(np.int64, (MOST_PLAYERS,), "set", REMEMBERED)]
    suspicion: SeatDoubles
    last_loser: int
    last_false_start: bool


class View:
    hand: Annotated[Floats, Seen("your cards of each rank, over 5", "rank")]
    passed: Annotated[Floats, Seen("the rank that you passed on the last tick", "rank")]
    received: Annotated[Floats, Seen("the rank that reached you on the last tick", "rank")]
    arrivals: Annotated[
        Floats, Seen("cards of each rank that have reached you in this deal, over 8, at most 1", "rank")
    ]
    longest: Annotated[Floats, Seen("you hold at most one, two, three or four of a rank", "length")]
    cues: Annotated[Floats, Seen("your cues on the last four ticks, latest first", "tick")]
    watched: Annotated[Floats, Seen("whether you watched on those ticks", "tick")]
    suspicion: Annotated[float, Seen("the chance that someone has claimed, judged from your cues alone")]
    claimed: Annotated[float, Seen("you have claimed")]
    fifth_card: Annotated[float, Seen("you hold five cards")]
    tick: Annotated[float, Seen("ticks in this deal `t`, as `t / (t + 10)`")]
    time_used: Annotated[float, Seen("ticks in this deal, over `max_ticks`")]
    losses: Annotated[Floats, Seen("lost deals, over `losses`", "seat")]
    still_in: Annotated[Floats, Seen("who is in the game", "seat")]
    rivals: Annotated[float, Seen("one over the number of others in the game")]
    place: Annotated[float, Seen("how many places left of the dealer you sit, over 13")]
    pack: Annotated[float, Seen("cards in the game, over 104")]
    notice_passing: Annotated[float, Seen("the option")]
    notice_watching: Annotated[float, Seen("the option")]
    false_alarm: Annotated[float, Seen("the option")]


@rule
def still_in(table: Table) -> int:
    return everyone(table) & ~table.eliminated


@rule
def unclaimed(table: Table) -> int:
    return still_in(table) & ~table.claimed


@rule
def ranks_held(hand: Bytes) -> int:
    ranks = 0
    for place in range(size(hand)):
        ranks |= only(card_at(hand, place) % RANKS)
    return ranks


@rule
def longest_run(hand: Bytes) -> int:
    """The most cards of one rank."""
    tallies = longest = 0  # four bits for each rank
    for place in range(size(hand)):
        shift = 4 * (card_at(hand, place) % RANKS)
        tallies += 1 << shift
        longest = max(longest, (tallies >> shift) & 15)
    return longest


@rule
def holding_sets(table: Table, seats: int) -> int:
    holders = 0
    for seat in range(table.players):
        if has(seats, seat) and longest_run(table.hands[seat]) >= 4:
            holders |= only(seat)
    return holders


@rule
def may_pass(table: Table, seat: int) -> bool:
    return size(table.hands[seat]) == (5 if table.rules == SPOONS_RULES else 4)


@rule
def first_in_line(table: Table) -> int:
    return next_among(table, left(table, table.dealer, table.players - 1), unclaimed(table))


@rule
def receive(table: Table, seat: int, card: int) -> None:
    push(table.hands[seat], card)
    table.received[seat] = card
    table.arrivals[seat, card % RANKS] = min(8, table.arrivals[seat, card % RANKS] + 1)


@rule
def draw_for_line(table: Table) -> None:
    if table.rules == SPOONS_RULES and size(table.hands[first_in_line(table)]) == 4:
        if size(table.stock) == 0:
            move_all(table.waste, table.stock)
            shuffle(table, table.stock)
        receive(table, first_in_line(table), pop(table.stock))


@rule
def forget(table: Table, seat: int) -> None:
    table.passed[seat] = table.received[seat] = NO_CARD
    table.cues[seat] = table.watched[seat] = 0
    table.suspicion[seat] = 0
    wipe(table.arrivals[seat])


@rule
def deal(table: Table) -> None:
    shuffle_pack(table)
    wipe(table.hands)
    wipe(table.waste)
    table.claimed = table.tick = 0
    seat = table.dealer
    for _ in range(4 * count(still_in(table))):
        seat = next_among(table, seat, still_in(table))
        push(table.hands[seat], pop(table.stock))
    for seat in range(table.players):
        forget(table, seat)
    draw_for_line(table)


@rule
def judge_claims(table: Table, claimers: int) -> int:
    """Returns the loser of the deal, if these claims make one."""
    first, with_sets = table.claimed == 0, holding_sets(table, claimers)
    table.claimed |= claimers
    table.last_false_start = first and with_sets == 0
    if table.last_false_start or unclaimed(table) == 0:
        return by_lot(table, claimers & ~with_sets or claimers)
    return lowest(unclaimed(table)) if count(unclaimed(table)) == 1 else NOBODY


@rule
def take_out(table: Table, hand: Bytes, action: int) -> int:
    """The lowest suit of the chosen rank, or for a watcher any card."""
    if action == WATCH:
        return remove_at(hand, random_below(table, size(hand)))
    chosen, least = 0, CARDS
    for place in range(size(hand)):
        card = card_at(hand, place)
        if card % RANKS == action and card < least:
            chosen, least = place, card
    return remove_at(hand, chosen)


@rule
def receiver_from(table: Table, seat: int) -> int:
    """Who gets this seat's card. At the end of the line in Spoons it is nobody: the card goes to the waste."""
    receiver = next_among(table, seat, unclaimed(table))
    wraps = places_left(table, table.dealer, receiver) <= places_left(table, table.dealer, seat)
    return NOBODY if table.rules == SPOONS_RULES and wraps else receiver


@rule
def pass_cards(table: Table, actions: Ints) -> None:
    for seat in range(table.players):
        passes = has(unclaimed(table), seat) and may_pass(table, seat)
        table.passed[seat] = take_out(table, table.hands[seat], actions[seat]) if passes else NO_CARD
        table.received[seat] = NO_CARD
    for seat in range(table.players):
        if table.passed[seat] != NO_CARD:
            receiver = receiver_from(table, seat)
            if receiver == NOBODY:
                push(table.waste, table.passed[seat])
            else:
                receive(table, receiver, table.passed[seat])


@rule
def give_cue(table: Table, seat: int, watching: bool) -> None:
    notice = own_notice = table.notice_watching if watching else table.notice_passing
    if table.rules == PIG_RULES and has(table.claimed, left(table, seat, table.players - 1)):
        notice = table.notice_watching
    quiet = 1 - table.false_alarm
    for _ in range(count(table.claimed)):
        quiet *= 1 - notice
    cue = random_fraction(table) >= quiet
    table.cues[seat] = (table.cues[seat] << 1 | cue) & (only(REMEMBERED) - 1)
    table.watched[seat] = (table.watched[seat] << 1 | watching) & (only(REMEMBERED) - 1)
    # Bayes' rule, on nothing but the seat's own choice and cue.
    prior = table.suspicion[seat] + (1 - table.suspicion[seat]) * HAZARD
    quiet_if_claimed = (1 - table.false_alarm) * (1 - own_notice)
    claimed = prior * (1 - quiet_if_claimed if cue else quiet_if_claimed)
    either = claimed + (1 - prior) * (table.false_alarm if cue else 1 - table.false_alarm)
    table.suspicion[seat] = claimed / either if either > 0 else 1.0


@rule
def lose_deal(table: Table, loser: int) -> None:
    table.last_loser = loser
    table.scores[loser] -= 1
    if -table.scores[loser] == table.losses:
        if table.rules == SPOONS_RULES:
            table.eliminated |= only(loser)
        if table.rules != SPOONS_RULES or count(still_in(table)) == 1:
            table.status = ENDED


@rule
def start(table: Table) -> None:
    table.last_loser = NOBODY
    deal(table)


@rule
def legal(table: Table) -> None:
    for seat in range(table.players):
        table.legal[seat] = only(WATCH)
        if has(unclaimed(table), seat):
            table.legal[seat] |= only(CLAIM) | (ranks_held(table.hands[seat]) if may_pass(table, seat) else 0)


@rule
def apply(table: Table, actions: Ints) -> None:
    claimers = 0
    for seat in range(table.players):
        claimers |= (actions[seat] == CLAIM) << seat
    table.tick += 1
    table.last_loser = loser = judge_claims(table, claimers) if claimers else NOBODY
    if loser != NOBODY:
        lose_deal(table, loser)
    if table.status == ENDED:
        return
    if loser != NOBODY or table.tick == table.max_ticks:
        move_deal_on(table)
        deal(table)
        return
    pass_cards(table, actions)
    for seat in range(table.players):
        if has(unclaimed(table), seat):
            give_cue(table, seat, actions[seat] == WATCH)
        else:
            table.cues[seat] = 0
    draw_for_line(table)


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    if table.rules == SPOONS_RULES:
        best_score_wins(table, payoffs)
    else:
        losers = leaders(table, table.scores, -1)
        share_out(table, everyone(table) & ~losers, losers, payoffs)


@rule
def observe(table: Table, seat: int, view: View) -> None:
    hand = table.hands[seat]
    for place in range(size(hand)):
        view.hand[card_at(hand, place) % RANKS] += np.float32(0.2)
    if size(hand):
        view.longest[min(longest_run(hand), 4) - 1] = 1
    if table.passed[seat] != NO_CARD:
        view.passed[table.passed[seat] % RANKS] = 1
    if table.received[seat] != NO_CARD:
        view.received[table.received[seat] % RANKS] = 1
    scale(view.arrivals, table.arrivals[seat], 0.125, RANKS)
    spread(view.cues, 0, table.cues[seat], REMEMBERED)
    spread(view.watched, 0, table.watched[seat], REMEMBERED)
    view.suspicion, view.claimed, view.fifth_card = table.suspicion[seat], has(table.claimed, seat), size(hand) == 5
    view.tick, view.time_used = table.tick / (table.tick + 10), table.tick / table.max_ticks
    per_loss = 1 / table.losses
    for places in range(table.players):
        view.losses[places] = abs(table.scores[left(table, seat, places)]) * per_loss
    spread(view.still_in, 0, seen_from(table, seat, still_in(table)), MOST_PLAYERS)
    view.rivals = 1 / max(1, count(still_in(table)) - 1)
    view.place = places_left(table, table.dealer, seat) * (1 / MOST_PLAYERS)
    view.pack = count(table.pack) * table.packs * (1 / (2 * CARDS))
    view.notice_passing, view.notice_watching = table.notice_passing, table.notice_watching
    view.false_alarm = table.false_alarm


@rule
def take_from(pool: Bytes, card: int) -> int:
    for place in range(size(pool)):
        if card_at(pool, place) == card:
            return remove_at(pool, place)
    return NO_CARD


@rule
def imagine_claimer(table: Table, seat: int, pool: Bytes) -> None:
    """Give another seat a set and a claim, if the viewer's cues suggest one and the cards allow it."""
    mine, others = table.claimed, still_in(table) & ~only(seat)
    follower = mine != 0 and longest_run(table.hands[seat]) < 4
    believed = follower or (has(unclaimed(table), seat) and random_fraction(table) < table.suspicion[seat])
    tallies, ranks = scratch(RANKS), 0
    for place in range(size(pool)):
        tallies[card_at(pool, place) % RANKS] += 1
    for rank in range(RANKS):
        ranks |= (tallies[rank] >= 4) << rank
    if believed and ranks and count(unclaimed(table)) > 2:
        claimer, rank = by_lot(table, others), by_lot(table, ranks)
        table.claimed |= only(claimer)
        for place in range(size(pool) - 1, -1, -1):
            if card_at(pool, place) % RANKS == rank and size(table.hands[claimer]) < 4:
                push(table.hands[claimer], remove_at(pool, place))


@rule
def resample(table: Table, seat: int) -> None:
    pool, passed = table.stock, table.passed[seat]
    wipe(pool)
    wipe(table.waste)
    for _ in range(table.packs):
        push_all(pool, table.pack)
    for place in range(size(table.hands[seat])):
        take_from(pool, card_at(table.hands[seat], place))
    passed = take_from(pool, passed)
    shuffle(table, pool)
    table.claimed &= only(seat)
    for other in range(table.players):
        if other != seat:
            wipe(table.hands[other])
            forget(table, other)
    imagine_claimer(table, seat, pool)
    if passed != NO_CARD:
        receiver = receiver_from(table, seat)
        if receiver in (NOBODY, seat):
            push(table.waste, passed)
        else:
            receive(table, receiver, passed)
    in_line = 0
    for places in range(table.players):
        other = left(table, table.dealer, places)
        waiting = has(unclaimed(table), other)
        # In Spoons the fifth cards reach one more seat on each tick.
        cards = 5 if table.rules == SPOONS_RULES and waiting and in_line <= table.tick else 4
        in_line += waiting
        while other != seat and has(still_in(table), other) and size(table.hands[other]) < cards:
            push(table.hands[other], pop(pool))
        if other != seat and waiting and table.tick:
            give_cue(table, other, False)
    # All that has been drawn and is in no hand lies in the waste, which is remade as it runs round.
    spare = size(pool) + size(table.waste)
    for _ in range(min(size(pool), max(0, table.tick + 1 - in_line) % max(1, spare))):
        push(table.waste, pop(pool))


def flags(table: Table, seats: int) -> list[bool]:
    return [bool(has(seats, seat)) for seat in range(table.players)]


def hand_names(table: Table, seat: int) -> list[str]:
    return sorted(STANDARD.stacked(table.hands[seat]), key=STANDARD.names.index)


def position(table: Table) -> dict[str, Any]:
    keys: dict[str, Any] = {
        "hands": [hand_names(table, seat) for seat in range(table.players)],
        "claimed": flags(table, table.claimed),
        "cue": [bool(cues & 1) for cues in table.cues[: table.players]],
    }
    if table.rules == SPOONS_RULES:
        keys |= {"stock": STANDARD.stacked(table.stock), "waste": STANDARD.stacked(table.waste)}
        keys["out"] = flags(table, table.eliminated)
    return keys


def a_rank(rank: int) -> str:
    return f"{'an' if RANK_WORDS[rank][0] in 'ae' else 'a'} {RANK_WORDS[rank]}"


def action_name(table: Table, action: int) -> str:
    return {WATCH: "watch", CLAIM: "claim"}.get(action) or f"pass {a_rank(action)}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    return (f"rank:{RANK_LETTERS[action]}" if action < RANKS else f"say:{action_name(table, action)}",)


def last_move(table: Table, viewer: Viewer) -> str:
    if table.last_loser != NOBODY:
        why = "claims with no set" if table.last_false_start else "is last to claim"
        return f"{player(table.last_loser)} {why}, and loses the deal."
    if table.tick == 0:
        return "The deal is thrown in." if table.deal else ""
    if viewer is None:
        return "Cards move left."
    passed, received = table.passed[viewer], table.received[viewer]
    return sentences(
        [
            f"You pass {STANDARD.names[passed]}" if passed != NO_CARD else "",
            f"{STANDARD.names[received]} reaches you" if received != NO_CARD else "",
            "You think you saw someone claim" if table.cues[viewer] & 1 else "",
        ]
    )


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        notes = [plural(abs(table.scores[seat]), "loss")] + ["dealer"] * bool(seat == table.dealer)
        if has(table.eliminated, seat):
            seats.append(Seat([], [*notes, "out"]))
        elif sees(viewer, seat):
            names = sorted(hand_names(table, seat), key=lambda name: RANK_LETTERS.index(name[0]))
            notes += ["claimed"] * bool(has(table.claimed, seat)) + ["CUE"] * int(table.cues[seat] & 1)
            seats.append(Seat([Pile("", names, picks="rank" if viewer == seat else "")], notes))
        else:  # the size of another's hand could give a claim away
            seats.append(Seat([Pile("", [None], squared=True, counted=False)], notes))
    centre = []
    if table.rules == SPOONS_RULES:
        for label, stack in (("stock", table.stock), ("waste", table.waste)):
            centre.append(Pile(label, [None] * (size(stack) if viewer is None else 1), True, counted=viewer is None))
    return Scene(seats, centre, last_move(table, viewer), f"Deal {table.deal + 1}, tick {table.tick}.")


DONKEY = Game(
    name="donkey",
    title="Donkey",
    simultaneous=True,
    options=DonkeyOptions,
    table=Table,
    layout=Layout(
        View,
        {"rank": RANKS, "length": SUITS, "tick": REMEMBERED, "seat": MOST_PLAYERS},
        Items(("rank",), actions=(0,), in_play=("hand",)),
    ),
    actions=CLAIM + 1,
    row=CLAIM + 1,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    standing=standing,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
)
PIG = dataclasses.replace(DONKEY, name="pig", title="Pig", options=PigOptions)
SPOONS = dataclasses.replace(DONKEY, name="spoons", title="Spoons", options=SpoonsOptions)
