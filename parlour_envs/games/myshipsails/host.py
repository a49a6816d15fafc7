"""My Ship Sails: at the browser table."""

from parlour_envs.core.cards import RANKS, of_suit
from parlour_envs.core.hosting import Host, earns
from parlour_envs.core.machine import lowest
from parlour_envs.core.packs import STANDARD, card_words
from parlour_envs.core.scene import Scene, Viewer
from parlour_envs.games.myshipsails.table import Table


def dress(table: Table, viewer: Viewer, scene: Scene) -> None:
    if viewer is not None:
        scene.seats[viewer].piles[0].picks = "card"
    scene.note = f"{table.tick} of {table.max_ticks} passes"


def passed_card(table: Table, seat: int, suit: int) -> str:
    return STANDARD.names[lowest(table.hands[seat] & of_suit(suit))]


def why_not(table: Table, seat: int, name: str) -> str:
    first = card_words(passed_card(table, seat, STANDARD.names.index(name) // RANKS))
    return f"Ranks do not matter, and of that suit the {first} goes first."


def because(table: Table) -> str:
    return (
        "The first to hold seven of a suit wins." if table.scores.any() else "Time ran out, so the longest suit wins."
    )


HOST = Host(
    line="Everyone passes a card at once, until someone holds seven of a suit.",
    emblem=("8H", "9H", "TH", "JH", "QH"),
    goal="Be the first to hold seven cards of one suit.",
    how="Click a bright card to pass it left. The suits that reach you are those that your neighbour does not want.",
    options={"max_ticks": "Passes before the longest suit wins", "bird_sings": 'Call "My Bird Sings" instead'},
    dress=dress,
    scoring={"sail": earns("Seven of a suit")},
    because=because,
    clicks=lambda table, seat, suit: (f"card:{passed_card(table, seat, suit)}",),
    prompt=lambda table, seat, picks: "Click a card to pass it left.",
    why_not=why_not,
)
