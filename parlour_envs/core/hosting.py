"""How a game is put to a person at the browser table. All of it is optional, and none of it is a rule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from parlour_envs.core.packs import RANK_LETTERS, RANK_PLURALS, members
from parlour_envs.core.scene import Pile, Scene, Token, Viewer, plural

Event = dict[str, Any]  # an item of a seat's history
Gains = Mapping[int, float]  # by seat


class Scoring(NamedTuple):
    """One kind of event that changes scores. `gains` is given it, and the table before and after its step."""

    heading: str  # on the score sheet
    gains: Callable[[Event, Any, Any], Gains]


def earns(heading: str, detail: str | None = None, times: float = 1) -> Scoring:
    """The event's `seat` gains this detail, or else 1."""
    return Scoring(heading, lambda event, *_: {event["seat"]: times * (event[detail] if detail else 1)})


class Wording(NamedTuple):
    """An option in a player's words."""

    label: str
    choices: Mapping[str, str] = {}
    example: str = ""  # of a list


@dataclass(frozen=True, kw_only=True)
class Host:
    """The functions that take a table may look only at what the seat knows. Seats are written as `player_2`."""

    line: str = ""  # what the game is
    emblem: Sequence[str | Token] = ()  # cards and tokens for its picture
    goal: str = ""
    how: str = ""  # what to click
    rules: Callable[[Any], str] | None = None  # (options): in place of the `briefing`
    options: Mapping[str, str | Wording] = field(default_factory=dict)
    lengths: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # named sets of options, the shortest first

    # What is shown.
    dress: Callable[[Any, Viewer, Scene], None] | None = None  # (table, viewer, scene): change it for this table
    # (scene, event): change the scene to how it looks as that happens. True gives it a moment of its own.
    enact: Callable[[Scene, Event], bool | None] | None = None
    quiet: Callable[[Event], bool] = lambda event: False  # not worth a line of the log
    dealing: str = ""  # the kind of event that opens a deal
    scoring: Mapping[str, Scoring] = field(default_factory=dict)  # by kind of event; only for public scores
    unit: Callable[[Any], str] = lambda options: "point"
    because: Callable[[Any], str] | None = None  # (table): why the game ended as it did
    is_out: Callable[[Any, int], bool] | None = None  # (table, seat): it will move no more. By default, `eliminated`.

    # What to do. A click is a target, with `|` and the words for its button if it is to have one: a `say:` needs none.
    # `picks` are the targets that have been clicked so far.
    clicks: Callable[[Any, int, int], tuple[str, ...]] | None = None  # (table, seat, action): in place of `gesture`
    prompt: Callable[[Any, int, tuple[str, ...]], str] | None = None  # (table, seat, picks)
    why_not: Callable[[Any, int, str], str] | None = None  # (table, seat, card): why it cannot be clicked
    unfinished: Callable[[Any], bool] | None = None  # (table): in the midst of a move that nobody else has seen
    idle: int | None = None  # the action of a player who lets the clock run
    tick: float = 0  # seconds on the clock, unless the player chooses. With none, each tick waits.


def show_cards(scene: Scene, seat: int, cards: Sequence[str]) -> None:
    """Turn a seat's hand face up."""
    scene.seats[seat].piles[:1] = [Pile("", list(cards))]


def take_card(scene: Scene, seat: int, card: str) -> None:
    """Take a card out of a seat's hand, whether or not the viewer could see it there."""
    hand = scene.seats[seat].piles[0]
    hand.cards = cards = list(hand.cards)
    if card in cards or None in cards:
        cards.remove(card if card in cards else None)


def chip_token(chips: float) -> Token:
    return Token("chip", f"{round(chips, 2):+g}" if round(chips, 2) else "0", plural(round(chips, 2), "chip"))


def book_tokens(ranks: int) -> list[Token]:
    return [
        Token("book", RANK_LETTERS[rank].replace("T", "10"), f"a book of {RANK_PLURALS[rank]}")
        for rank in members(ranks)
    ]


def rank_picked(target: str) -> int:
    return RANK_LETTERS.index(target.removeprefix("rank:"))
