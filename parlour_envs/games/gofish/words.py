"""Go Fish: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import RANKS, size
from parlour_envs.core.packs import RANK_LETTERS, RANK_PLURALS, STANDARD, members
from parlour_envs.core.scene import Scene, Seat, Viewer, face_down, hand_pile, player, plural, sentences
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
            f"The pack runs from the {RANK_PLURALS[-options.ranks]} up to the aces" * (options.ranks < RANKS),
            f"Each player is dealt {plural(options.dealt, 'card')}, and the rest are the stock",
            "A book is all four cards of a rank, and is laid down as soon as it is complete. Suits do not matter",
            "On your turn, ask a player who has cards for a rank that you hold",
            "If they have any, they give you them all, and you go again",
            "If not, you draw from the stock, and the turn passes left",
            "But you go again if you draw the rank that you asked for" * options.again_on_asked,
            "But you go again if you draw another rank and it completes a book" * options.again_on_book,
            "If your turn comes and you have no cards, you draw one first, or with no stock you are skipped",
            ending[options.ending],
        ]
    )
