"""Authors: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import CARDS, RANKS
from parlour_envs.core.machine import count
from parlour_envs.core.packs import RANK_LETTERS, RANK_PLURALS, STANDARD, SUIT_LETTERS, members
from parlour_envs.core.scene import Scene, Seat, Viewer, hand_pile, player, plural, sentences
from parlour_envs.games.authors.rules import decode_ask
from parlour_envs.games.authors.table import Options, Table


def position(table: Table) -> dict[str, Any]:
    return {"hands": [STANDARD.named(hand) for hand in table.hands]}


def action_name(table: Table, action: int) -> str:
    whom = "an empty seat" if action // CARDS >= table.players - 1 else player(decode_ask(table, action)[0])
    return f"ask {whom} for {STANDARD.names[action % CARDS]}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    asked, card = decode_ask(table, action)
    return f"rank:{RANK_LETTERS[card % RANKS]}", f"suit:{SUIT_LETTERS[card // RANKS]}", f"seat:{asked}"


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        books = " ".join(RANK_LETTERS[rank] for rank in members(table.books[seat]))
        notes = [plural(count(table.books[seat]), "book") + (f": {books}" if books else "")]
        notes += [plural(table.scores[seat], "chip")] if table.stakes else []
        seats.append(Seat([hand_pile(table.hands[seat], seat, viewer, "rank")], notes))
    return Scene(seats)


def briefing(options: Options) -> str:
    return sentences(
        [
            f"The pack runs from the {RANK_PLURALS[-options.ranks]} up to the aces, and all of it is dealt",
            "A book is all four cards of a rank, and is laid down as soon as it is complete",
            "On your turn, ask a player who has cards for one exact card that you lack, of a rank that you hold",
            "If they have it, they give it to you, and you go again. If not, the turn passes left",
            "Everyone hears every ask. Players with no cards are skipped",
            "You may also ask for a card that you hold, or a rank that you do not, but that is a foul" * options.fouls,
            "A foul moves no card, costs you a chip to every other player, and passes the turn" * options.fouls,
            "The game ends when every book is made",
            "Each book collects a chip from every other player, and your payoff is your net chips"
            if options.stakes
            else "Most books wins",
        ]
    )
