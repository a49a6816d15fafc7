"""My Ship Sails: moves and positions, for people."""

from typing import Any

from parlour_envs.core.packs import STANDARD, SUIT_LETTERS, SUIT_WORDS
from parlour_envs.core.scene import Scene, Seat, Viewer, hand_pile, plural, sentences
from parlour_envs.games.myshipsails.table import Options, Table


def position(table: Table) -> dict[str, Any]:
    return {"hands": [STANDARD.named(hand) for hand in table.hands]}


def action_name(table: Table, suit: int) -> str:
    return f"pass a {SUIT_WORDS[suit][:-1]}"


def gesture(table: Table, suit: int) -> tuple[str, ...]:
    return (f"suit:{SUIT_LETTERS[suit]}",)


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = [
        Seat([hand_pile(hand, seat, viewer, "suit", by_suit=True)], ["seven of a suit"] * bool(table.scores[seat]))
        for seat, hand in enumerate(table.hands[: table.players])
    ]
    return Scene(seats, note=f"Tick {table.tick} of {table.max_ticks}.")


def briefing(options: Options) -> str:
    call = "My Bird Sings" if options.bird_sings else "My Ship Sails"
    packs = {3: "the eight to the ace of clubs, diamonds and hearts", 4: "the eight to the ace of every suit"}
    return sentences(
        [
            f"Each player is dealt seven cards, from {packs.get(options.num_players, 'the whole pack')}",
            "On each tick, everyone passes one card to the left at the same time",
            "Ranks do not matter, so you name a suit, and your lowest card of it is passed",
            f'Whoever holds seven of one suit calls "{call}", and wins',
            f"If nobody does in {plural(options.max_ticks, 'tick')}, the longest suit wins. Several may share a win",
        ]
    )
