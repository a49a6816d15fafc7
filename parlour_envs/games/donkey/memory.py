"""Donkey, Pig and Spoons: what each seat remembers of this deal, and what it makes of its cues."""

from parlour_envs.core.cards import NO_CARD, RANKS, only
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import wipe
from parlour_envs.games.donkey.table import REMEMBERED, Table

HAZARD = 0.05  # the chance of a first claim on any tick, as `suspicion` assumes it


@rule
def forget(table: Table, seat: int) -> None:
    table.passed[seat] = table.received[seat] = NO_CARD
    table.cues[seat] = table.watched[seat] = 0
    table.suspicion[seat] = 0
    wipe(table.arrivals[seat])


@rule
def note_arrival(table: Table, seat: int, card: int) -> None:
    table.received[seat] = card
    table.arrivals[seat, card % RANKS] = min(8, table.arrivals[seat, card % RANKS] + 1)


@rule
def note_cue(table: Table, seat: int, watching: bool, cue: bool) -> None:
    table.cues[seat] = (table.cues[seat] << 1 | cue) & (only(REMEMBERED) - 1)
    table.watched[seat] = (table.watched[seat] << 1 | watching) & (only(REMEMBERED) - 1)
    # Bayes' rule, on nothing but the seat's own choice and cue.
    prior = table.suspicion[seat] + (1 - table.suspicion[seat]) * HAZARD
    quiet_if_claimed = (1 - table.false_alarm) * (1 - (table.notice_watching if watching else table.notice_passing))
    claimed = prior * (1 - quiet_if_claimed if cue else quiet_if_claimed)
    either = claimed + (1 - prior) * (table.false_alarm if cue else 1 - table.false_alarm)
    table.suspicion[seat] = claimed / either if either > 0 else 1.0
