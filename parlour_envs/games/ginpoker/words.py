"""Gin Poker: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import CARDS, has, size
from parlour_envs.core.machine import count
from parlour_envs.core.packs import STANDARD, members
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, face_down, hand_pile, plural, sees, sentences
from parlour_envs.games.ginpoker.poker import CATEGORIES
from parlour_envs.games.ginpoker.table import DECLARING, DRAW, IN, OUT, TAKE, Options, Table, is_shown_down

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


def scene(table: Table, viewer: Viewer) -> Scene:
    shown_down = is_shown_down(table)
    seats = []
    for seat in range(table.players):
        shown = shown_down and has(table.playing, seat)
        piles = [hand_pile(table.hands[seat], seat, None if shown else viewer, "card")]
        if not shown and not sees(viewer, seat):
            piles[0].cards = [*STANDARD.named(table.taken[seat]), *piles[0].cards[count(table.taken[seat]) :]]
            piles[0].recalled = True
        notes = [plural(round(table.scores[seat], 2), "chip")] + ["knocked"] * bool(seat == table.knocker)
        if table.guts and table.phase != DECLARING:
            notes.append("In" if has(table.playing, seat) else "Out")
        seats.append(Seat(piles, notes))
    centre = [
        face_down("stock", size(table.stock), "pile:draw"),
        Pile("discards", STANDARD.stacked(table.discards), squared=True, target="pile:take"),
    ]
    if table.kitty:
        visible = viewer is None or shown_down
        centre.append(Pile("kitty", [STANDARD.names[card] if visible else None for card in members(table.kitty_cards)]))
    return Scene(seats, centre, note=f"Deal {table.deal + 1} of {table.deals}. Pot: {table.pot:.4g}.")


def briefing(options: Options) -> str:
    guts = [
        "After the deal, each secretly declares In or Out. Only those In play on. A lone one draws nothing",
        f"Each who is In and wins no share pays what the pot held, up to {options.max_match}, into the next pot",
        "With nobody In, the pot stays",
    ]
    return sentences(
        [
            f"The game lasts {plural(options.deal_count(), 'deal')}. In each, all ante a chip and get five cards",
            *guts * options.guts,
            "On your turn, take the face-up card or draw blind from the stock, and then discard one of your six",
            "You may knock as you discard. Everyone else then has one last turn, and hands are shown",
            f"They are also shown once everyone has had {plural(options.max_rounds, 'turn')}. There is no betting",
            "The best poker hand takes half of the pot, and the best low the other half. One hand may win both"
            if options.high_low
            else "The best poker hand takes the pot",
            "In a low, aces are low, and straights and flushes do not count, so 5-4-3-2-A is best" * options.high_low,
            f"From the lowest, hands rank: {', '.join(CATEGORIES)}. Equal hands split what they win",
            "Five unseen cards, the kitty, compete too. Whatever it alone is best for stays in the pot" * options.kitty,
            "After the last deal, anything left in the pot is shared out equally. Your payoff is your net chips",
        ]
    )
