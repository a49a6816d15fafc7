"""Go Fish: at the browser table."""

from parlour_envs.core.hosting import Host, Wording, book_tokens, earns, rank_picked
from parlour_envs.core.packs import RANK_LETTERS, RANK_PLURALS
from parlour_envs.core.scene import Scene, Viewer, player, plural
from parlour_envs.core.table import NOBODY
from parlour_envs.games.gofish.rules import decode_ask
from parlour_envs.games.gofish.table import Table


def dress(table: Table, viewer: Viewer, scene: Scene) -> None:
    for seat, place in enumerate(scene.seats):
        place.notes, place.tokens = [], book_tokens(table.books[seat])


def clicks(table: Table, seat: int, action: int) -> tuple[str, ...]:
    asked, rank = decode_ask(table, action)
    return f"rank:{RANK_LETTERS[rank]}", f"seat:{asked}|Ask {player(asked)} for {RANK_PLURALS[rank]}"


def prompt(table: Table, seat: int, picks: tuple[str, ...]) -> str:
    if picks:
        return f"Whom will you ask for {RANK_PLURALS[rank_picked(picks[0])]}?"
    return "Pick one of your cards, to ask someone for more of its rank."


def because(table: Table) -> str:
    if table.went_out != NOBODY:
        return "The first to lay down a book and have no cards left wins."
    return f"Most books wins, and that took {plural(table.scores.max(), 'book')}."


HOST = Host(
    line="Ask for the ranks that you hold, and remember what the others ask for.",
    emblem=("7C", "7D", "7H", "7S"),
    goal="Collect books, which are all four cards of a rank.",
    how="Pick a card in your hand, and then the player to ask for that rank.",
    options={
        "ending": Wording(
            "The game ends",
            {
                "first_out": "when someone goes out",
                "stock_out": "when the stock runs out",
                "all_books": "when every book is made",
            },
        ),
        "again_on_asked": "Go again on drawing what you asked for",
        "again_on_book": "Go again on drawing a book",
        "ranks": "Ranks in the pack",
        "hand": "Cards dealt to each",
    },
    dress=dress,
    scoring={"book": earns("Books")},
    unit=lambda options: "book",
    because=because,
    clicks=clicks,
    prompt=prompt,
)
