"""The shapes that both SVG and RGB frames draw, and the cards and dice that are made of those shapes."""

import math
from dataclasses import dataclass
from typing import Literal

from parlour_envs.core.packs import COLOUR_LETTERS, ROOK, STANDARD

FELT = "#17503a"
PANEL = "#11402e"  # the darker green behind a seat
INK = "#1b1b1f"
PAPER = "#fdfbf5"
CHALK = "#f3f1e7"  # text on the felt
FADED = "#a9c7b8"  # less important text on the felt
GOLD = "#ffd257"
RED = "#c5221f"
BACK = "#2d4b8e"  # the back of a card
ROOK_INKS = dict(zip(COLOUR_LETTERS, (RED, "#a87400", "#1a7a36", INK), strict=True))
ROOK_DISCS = ROOK_INKS | {"Y": "#f2c21a"}
CARD_ASPECT = 1.4  # height over width


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    fill: str
    radius: float = 0
    stroke: str = ""
    stroke_width: float = 1


@dataclass(frozen=True)
class Text:
    x: float
    y: float  # of the baseline
    text: str
    size: float
    fill: str
    anchor: Literal["start", "middle", "end"] = "start"
    bold: bool = False


@dataclass(frozen=True)
class Pip:
    """A suit's symbol. It is an outline, so that it needs no font."""

    x: float
    y: float
    suit: str
    size: float
    fill: str


Shape = Box | Text | Pip


@dataclass(frozen=True)
class Picture:
    width: float
    height: float
    shapes: list[Shape]


def _outlines() -> dict[str, list[list[tuple[float, float]]]]:
    """Each suit as polygons in a unit square about the origin."""
    angles = [2 * math.pi * step / 32 for step in range(32)]
    curve = [13 * math.cos(a) - 5 * math.cos(2 * a) - 2 * math.cos(3 * a) - math.cos(4 * a) for a in angles]
    heart = [(0.48 * math.sin(a) ** 3, -(y + 2.5) / 30) for a, y in zip(angles, curve, strict=True)]
    stem = [(0.0, 0.0), (0.06, 0.32), (0.2, 0.5), (-0.2, 0.5), (-0.06, 0.32)]
    centres = ((0, -0.26), (-0.25, 0.1), (0.25, 0.1))
    leaves = [[(x + 0.235 * math.cos(a), y + 0.235 * math.sin(a)) for a in angles[::2]] for x, y in centres]
    return {
        "C": [*leaves, stem, list(centres)],
        "D": [[(0, -0.5), (0.4, 0), (0, 0.5), (-0.4, 0)]],
        "H": [heart],
        "S": [[(x * 0.95, -y * 0.86 - 0.09) for x, y in heart], stem],
    }


SUIT_OUTLINES = _outlines()


def card(name: str | None, x: float, y: float, width: float, marked: bool = False) -> list[Shape]:
    """A card with its top left corner at (x, y). A card with no name is face down.

    Its rank and suit are in a strip down the left side, which stays in sight when cards overlap in a fan.
    """
    height = width * CARD_ASPECT
    strip_x = x + 0.25 * width
    blank = Box(x, y, width, height, "#fff0b8" if marked else PAPER, 0.1 * width, INK, 3 if marked else 0.8)
    if name is None:
        edge = 0.07 * width
        return [blank, Box(x + edge, y + edge, width - 2 * edge, height - 2 * edge, BACK, 0.06 * width)]
    symbols: list[Shape]
    if name in ROOK.names:
        colour, rank = name[0], name[1:]
        ink = ROOK_INKS[colour]
        letter_ink = INK if colour == "Y" else PAPER
        symbols = [
            Box(x + 0.38 * width, y + 0.57 * height, 0.54 * width, 0.54 * width, ROOK_DISCS[colour], 0.27 * width),
            Text(x + 0.65 * width, y + 0.86 * height, colour, 0.4 * width, letter_ink, "middle", bold=True),
            Text(strip_x, y + 0.66 * width, colour, 0.26 * width, ink, "middle", bold=True),
        ]
    elif name[1:] == "?":  # a rank that was only glimpsed
        rank = name[0]
        ink = "#5b5f6b"
        symbols = [Text(x + 0.6 * width, y + 0.85 * height, "?", 0.7 * width, ink, "middle", bold=True)]
    elif name in STANDARD.names:
        rank, suit = name[0], name[1]
        ink = RED if suit in "DH" else INK
        symbols = [
            Pip(strip_x, y + 0.58 * width, suit, 0.28 * width, ink),
            Pip(x + 0.66 * width, y + 0.73 * height, suit, 0.48 * width, ink),
        ]
    else:  # a card from a game's own pack, which shows only its name
        size = min(0.36, 1.3 / max(1, len(name))) * width
        return [blank, Text(x + 0.1 * width, y + 0.37 * width, name, size, INK)]
    rank = "10" if rank == "T" else rank
    size = (0.36 if len(rank) == 1 else 0.31) * width
    return [blank, Text(strip_x, y + 0.37 * width, rank, size, ink, "middle", bold=True), *symbols]


# The spots on each face of a die, as cells of a three by three grid that are numbered row by row.
_SPOTS = {1: (4,), 2: (0, 8), 3: (0, 4, 8), 4: (0, 2, 6, 8), 5: (0, 2, 4, 6, 8), 6: (0, 2, 3, 5, 6, 8)}


def die(number: int, x: float, y: float, width: float) -> list[Shape]:
    """A die with its top left corner at (x, y). A number that has no pattern of spots is written in digits."""
    shapes: list[Shape] = [Box(x, y, width, width, PAPER, width / 6, INK)]
    if number not in _SPOTS:
        return [*shapes, Text(x + width / 2, y + 0.68 * width, str(number), width / 2, INK, "middle", bold=True)]
    for cell in _SPOTS[number]:
        row, column = divmod(cell, 3)
        left = x + width * (0.16 + column / 4)
        top = y + width * (0.16 + row / 4)
        shapes.append(Box(left, top, width * 0.18, width * 0.18, INK, width * 0.09))
    return shapes
