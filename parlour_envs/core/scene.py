"""What there is to see at a table, for one viewer or for all. Every picture is drawn from this alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from parlour_envs.core.packs import STANDARD, Pack, members

Viewer = int | None  # None sees every card


@dataclass
class Pile:
    """Some cards that lie together. A card is its name, or None if it is face down."""

    label: str
    cards: Sequence[str | None]
    squared: bool = False  # only the first card shows
    counted: bool = True  # whether the viewer may know how many there are
    picks: Literal["", "card", "rank", "suit", "place"] = ""  # what a click on one of its cards stands for
    target: str = ""  # what a click on the whole pile stands for
    marked: Sequence[str] = ()  # cards that are part of the move being made
    recalled: bool = False  # any faces are known only from memory, so a prompt leaves them to the history


@dataclass(frozen=True)
class Token:
    """Something on the browser table that is not a card."""

    shape: Literal["chip", "book", "spoon", "letter", "piece", "die", "badge"]
    text: str = ""
    meaning: str = ""  # for whoever cannot see it
    faint: bool = False  # a place for one, as a letter that is yet to be earned


@dataclass
class Seat:
    """What lies in front of one player, and a few words about them."""

    piles: list[Pile]
    notes: list[str]
    tokens: Sequence[Token] = ()


@dataclass
class Track:
    """A race track: each path's safe spaces, the paths that may still be the true one, and the pieces."""

    length: int
    paths: list[list[int]]
    possible: list[int]
    chosen: int | None
    pieces: list[int]
    targets: dict[int, str]  # what a click on a space stands for
    marked: Sequence[int] = ()  # seats whose pieces stand out from the rest
    note: str = ""


@dataclass
class Scene:
    """The table as one viewer sees it. It must hold nothing that the viewer could not see."""

    seats: list[Seat]
    centre: list[Pile] = field(default_factory=list)
    last: str = ""  # the last move, in words; by default, the last step's events
    note: str = ""
    track: Track | None = None
    dice: Sequence[int] = ()
    tokens: Sequence[Token] = field(default=(), kw_only=True)  # in the centre
    # The engine fills in the rest.
    title: str = ""
    viewer: Viewer = None
    mover: int | None = None
    result: str = ""


def player(seat: Any) -> str:
    """A seat's name."""
    return f"player_{seat}"


def listed(words: Iterable[str]) -> str:
    """Words as in `a, b and c`."""
    *most, last = list(words) or [""]
    return f"{', '.join(most)} and {last}" if most else last


def players_in(seats: Any) -> str:
    """The names of a set of seats, as a list in words."""
    return listed(map(player, members(seats)))


def plural(number: Any, noun: str) -> str:
    """Such as `1 chip` or `2 chips`."""
    return f"{number:g} {noun}" + ("" if abs(number) == 1 else "es" if noun.endswith("s") else "s")


def sentences(parts: Iterable[str]) -> str:
    """Each part that is not empty, with a full stop."""
    return " ".join(part + "." for part in parts if part)


def sees(viewer: Viewer, seat: int) -> bool:
    """Whether the viewer may see this seat's cards."""
    return viewer is None or viewer == seat


def hand_pile(cards: Any, seat: int, viewer: Viewer, picks: Any, pack: Pack = STANDARD, by_suit: bool = False) -> Pile:
    """A hand as the viewer sees it: sorted and face up, or face down."""
    if not sees(viewer, seat):
        return Pile("", [None] * len(members(cards)))
    order = members(cards) if by_suit else sorted(members(cards), key=lambda card: card % max(1, len(pack.names) // 4))
    return Pile("", [pack.names[card] for card in order], picks=picks if viewer == seat else "")


def face_down(label: str, cards: Any, target: str = "") -> Pile:
    """A squared pile of this many unseen cards."""
    return Pile(label, [None] * int(cards), squared=True, target=target)
