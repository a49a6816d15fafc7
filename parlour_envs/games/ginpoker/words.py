"""Gin Poker: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import (
    CARDS,
    has,
    size,
)
from parlour_envs.core.machine import count
from parlour_envs.core.packs import STANDARD, members
from parlour_envs.core.scene import (
    Pile,
    Scene,
    Seat,
    Viewer,
    face_down,
    hand_pile,
    player,
    players_in,
    plural,
    sees,
    sentences,
)
from parlour_envs.core.table import (
    NOBODY,
    PLAYING,
)
from parlour_envs.games.ginpoker.poker import CATEGORIES, category_of, high_strength
from parlour_envs.games.ginpoker.rules import DECLARING, DRAW, IN, OUT, TAKE, Table

WORDS = {TAKE: "take the face-up card", DRAW: "draw blind", IN: "declare In", OUT: "declare Out"}


def position(table: Table) -> dict[str, Any]:
    return {
        "hands": [STANDARD.named(hand) for hand in table.hands],
        "stock": STANDARD.stacked(table.stock),
        "discards": STANDARD.stacked(table.discards),
        "kitty": STANDARD.named(table.kitty_cards),
        "pot": float(table.pot),
    }


def action_name(table: Table, action: int) -> str:
    return WORDS.get(action) or f"discard {STANDARD.names[action % CARDS]}" + " and knock" * (action >= CARDS)


def gesture(table: Table, action: int) -> tuple[str, ...]:
    if action in WORDS:
        return ({TAKE: "pile:take", DRAW: "pile:draw", IN: "say:in", OUT: "say:out"}[action],)
    return f"card:{STANDARD.names[action % CARDS]}", "say:knock" if action >= CARDS else "say:discard"


def last_move(table: Table) -> str:
    if table.last_seat == NOBODY:
        return ""
    action = int(table.last_action)
    verbs = {TAKE: f"takes {STANDARD.names[table.last_card]}", DRAW: "draws blind", IN: "declares"}
    verb = verbs.get(action) or f"discards {STANDARD.names[action % CARDS]}" + " and knocks" * (action >= CARDS)
    parts = [f"{player(table.last_seat)} {verb}"]
    if table.last_declared >= 0:
        parts.append(f"In: {players_in(table.last_declared) or 'nobody'}")
    if table.last_settled:
        shown = [(player(seat), hand) for seat, hand in enumerate(table.last_shown)] + [("The kitty", table.last_kitty)]
        parts += [f"{who} shows {CATEGORIES[category_of(high_strength(hand))]}" for who, hand in shown if hand]
        parts.append(f"The pot goes to {players_in(table.last_winners)}" if table.last_winners else "The pot stays")
    return sentences(parts)


def scene(table: Table, viewer: Viewer) -> Scene:
    over = table.status != PLAYING and table.last_settled and table.pot == 0
    seats = []
    for seat in range(table.players):
        shown = over and table.last_shown[seat]
        piles = [hand_pile(table.hands[seat], seat, None if shown else viewer, "card")]
        if not shown and not sees(viewer, seat):
            piles[0].cards = [*STANDARD.named(table.taken[seat]), *piles[0].cards[count(table.taken[seat]) :]]
        notes = [plural(round(table.scores[seat], 2), "chip")] + ["knocked"] * bool(seat == table.knocker)
        if table.guts and table.phase != DECLARING:
            notes.append("In" if has(table.playing, seat) else "Out")
        seats.append(Seat(piles, notes))
    centre = [
        face_down("stock", size(table.stock), "pile:draw"),
        Pile("discards", STANDARD.stacked(table.discards), squared=True, target="pile:take"),
    ]
    if table.kitty:
        visible = viewer is None or (over and table.last_kitty)
        centre.append(Pile("kitty", [STANDARD.names[card] if visible else None for card in members(table.kitty_cards)]))
    return Scene(seats, centre, last_move(table), f"Deal {table.deal + 1} of {table.deals}. Pot: {table.pot:.4g}.")
