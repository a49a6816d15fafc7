"""Authors: at the browser table."""

from parlour_envs.core.cards import RANKS, of_rank
from parlour_envs.core.hosting import Event, Gains, Host, Scoring, book_tokens, chip_token, rank_picked
from parlour_envs.core.packs import RANK_LETTERS, RANK_PLURALS, STANDARD, card_words
from parlour_envs.core.scene import Scene, Viewer, player, plural
from parlour_envs.games.authors.rules import decode_ask
from parlour_envs.games.authors.table import Table, proper_asks


def dress(table: Table, viewer: Viewer, scene: Scene) -> None:
    for seat, place in enumerate(scene.seats):
        place.notes = []
        place.tokens = [chip_token(table.scores[seat])] * bool(table.stakes) + book_tokens(table.books[seat])


def collects(seat: int, table: Table, chips: int) -> Gains:
    return {other: chips * (table.players - 1) if other == seat else -chips for other in range(table.players)}


def book_gains(event: Event, before: Table, after: Table) -> Gains:
    return collects(event["seat"], after, 1) if after.stakes else {event["seat"]: 1}


def clicks(table: Table, seat: int, action: int) -> tuple[str, ...]:
    asked, card = decode_ask(table, action)
    name, rank, foul = STANDARD.names[card], card % RANKS, not proper_asks(table.hands[seat]) >> card & 1
    is_unheld = not table.hands[seat] & of_rank(rank)
    return (
        f"rank:{RANK_LETTERS[rank]}" + f"|{RANK_PLURALS[rank].capitalize()} (a foul)" * is_unheld,
        f"want:{name}|{card_words(name).capitalize()}" + " (a foul)" * bool(foul),
        f"seat:{asked}|Ask {player(asked)}",
    )


def prompt(table: Table, seat: int, picks: tuple[str, ...]) -> str:
    if len(picks) == 2:
        return f"Whom will you ask for the {card_words(picks[1].removeprefix('want:'))}?"
    if picks:
        return f"Which of the {RANK_PLURALS[rank_picked(picks[0])]} will you ask for?"
    return "Pick one of your cards, to ask for another of its rank."


def because(table: Table) -> str:
    if table.stakes:
        return f"Every book is made. The best result is {table.scores[: table.players].max():+g} in chips."
    return f"Most books wins, and that took {plural(table.scores.max(), 'book')}."


HOST = Host(
    line="Go Fish with no luck of the draw: ask for one exact card, and work out who has the rest.",
    emblem=("QC", "QD", "QH", "QS"),
    goal="Collect the most books, which are all four cards of a rank.",
    how="Pick a card in your hand, then the card of that rank that you want, and then the player to ask.",
    options={
        "ranks": "Ranks in the pack",
        "stakes": "Play for chips",
        "fouls": "Allow bluffing asks, at a cost in chips (needs chips)",
    },
    lengths={"Short: seven books (up to five players)": {"ranks": 7}, "Full: all thirteen books": {"ranks": 13}},
    dress=dress,
    scoring={
        "book": Scoring("Books", book_gains),
        "foul": Scoring("Fouls", lambda event, before, after: collects(event["seat"], after, -1)),
    },
    unit=lambda options: "chip" if options.stakes else "book",
    because=because,
    is_out=lambda table, seat: not table.hands[seat],
    clicks=clicks,
    prompt=prompt,
)
