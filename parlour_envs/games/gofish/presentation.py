"""Go Fish: what people and language models see and read. None of it is a rule."""

from typing import Any

from parlour_envs.core.cards import RANKS, size
from parlour_envs.core.hosting import Host, Wording, book_tokens, earns, rank_picked
from parlour_envs.core.packs import RANK_LETTERS, RANK_PLURALS, STANDARD, members
from parlour_envs.core.scene import Scene, Seat, Viewer, face_down, hand_pile, player, plural, sentences
from parlour_envs.core.table import NOBODY
from parlour_envs.games.gofish.rules import decode_ask
from parlour_envs.games.gofish.table import Options, Table


def position(table: Table) -> dict[str, Any]:
    return {"hands": [STANDARD.named(hand) for hand in table.hands], "stock": STANDARD.stacked(table.stock)}


def action_name(table: Table, action: int) -> str:
    if action // RANKS >= table.players - 1:
        return f"ask an empty seat for {RANK_PLURALS[action % RANKS]}"
    asked, rank = decode_ask(table, action)
    return f"ask {player(asked)} for {RANK_PLURALS[rank]}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    asked, rank = decode_ask(table, action)
    return f"rank:{RANK_LETTERS[rank]}", f"seat:{asked}"


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        books = " ".join(RANK_LETTERS[rank] for rank in members(table.books[seat]))
        notes = [plural(table.scores[seat], "book") + (f": {books}" if books else "")]
        seats.append(Seat([hand_pile(table.hands[seat], seat, viewer, "rank")], notes))
    return Scene(seats, [face_down("stock", size(table.stock))])


def briefing(options: Options) -> str:
    ending = {
        "first_out": "The first to lay a book and have no cards left wins. If the stock runs out, most books wins",
        "stock_out": "The game ends when the stock runs out, and most books wins",
        "all_books": "The game ends when every book is made, and most books wins. With no stock, a miss ends your turn",
    }
    return sentences(
        [
            f"The pack runs from the {RANK_PLURALS[-options.ranks]} up to the aces" if options.ranks < RANKS else "",
            f"Each player is dealt {plural(options.dealt, 'card')}, and the rest are the stock",
            "A book is all four cards of a rank, and is laid down as soon as it is complete. Suits do not matter",
            "On your turn, ask a player who has cards for a rank that you hold",
            "If they have any, they give you them all, and you go again",
            "If not, you draw from the stock, and the turn passes left",
            "But you go again if you draw the rank that you asked for" if options.again_on_asked else "",
            "But you go again if you draw another rank and it completes a book" if options.again_on_book else "",
            "If your turn comes and you have no cards, you draw one first, or with no stock you are skipped",
            ending[options.ending],
        ]
    )


# The rest is for the browser table. `Host` says when each function is called.


def dress(table: Table, viewer: Viewer, scene: Scene) -> None:
    for seat, place in enumerate(scene.seats):
        place.notes = []
        place.tokens = book_tokens(table.books[seat])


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
