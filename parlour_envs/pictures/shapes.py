"""The shapes that SVG, RGB frames and the browser all draw, and the cards and dice made of them."""

import math
from dataclasses import dataclass
from typing import Literal

from parlour_envs.core.packs import COLOUR_LETTERS, ROOK, STANDARD

FELT, PANEL, INK, PAPER, CHALK, FADED, GOLD = (
    "#17503a",
    "#11402e",
    "#1b1b1f",
    "#fdfbf5",
    "#f3f1e7",
    "#a9c7b8",
    "#ffd257",
)
RED, BACK = "#c5221f", "#2d4b8e"
ROOK_INKS = dict(zip(COLOUR_LETTERS, (RED, "#a87400", "#1a7a36", INK), strict=True))
ROOK_BANDS = ROOK_INKS | {"Y": "#f2c21a"}
CARD_SHAPE = 1.4  # height over width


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


@dataclass(frozen=True)
class Group:
    """Shapes that can be clicked together. The first is the box that shows when they may be."""

    target: str
    shapes: list["Shape"]


Shape = Box | Text | Pip | Group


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
    """A card, whose index is in a strip down its left side that stays in sight in a fan."""
    height, corner = width * CARD_SHAPE, x + 0.25 * width
    blank = Box(x, y, width, height, "#fff0b8" if marked else PAPER, 0.1 * width, INK, 3 if marked else 0.8)
    if name is None:
        edge = 0.07 * width
        return [blank, Box(x + edge, y + edge, width - 2 * edge, height - 2 * edge, BACK, 0.06 * width)]
    if name in ROOK.names:
        colour, index = name[0], name[1:]
        letter = Text(
            x + 0.65 * width, y + 0.86 * height, colour, 0.4 * width, INK if colour == "Y" else PAPER, "middle", True
        )
        disc = Box(x + 0.38 * width, y + 0.57 * height, 0.54 * width, 0.54 * width, ROOK_BANDS[colour], 0.27 * width)
        ink = ROOK_INKS[colour]
        signs: list[Shape] = [disc, letter]
        signs.append(Text(corner, y + 0.66 * width, colour, 0.26 * width, ink, "middle", True))
    elif name[1:] == "?":
        index, ink = name[0], "#5b5f6b"
        signs = [Text(x + 0.6 * width, y + 0.85 * height, "?", 0.7 * width, ink, "middle", True)]
    elif name not in STANDARD.names:  # from a pack of the game's own
        return [blank, Text(x + 0.1 * width, y + 0.37 * width, name, min(0.36, 1.3 / len(name or " ")) * width, INK)]
    else:
        index, ink = name[0], RED if name[1] in "DH" else INK
        signs = [Pip(corner, y + 0.58 * width, name[1], 0.28 * width, ink)]  # type: ignore[list-item]
        signs.append(Pip(x + 0.66 * width, y + 0.73 * height, name[1], 0.48 * width, ink))  # type: ignore[arg-type]
    index = "10" if index == "T" else index
    size = (0.36 if len(index) == 1 else 0.31) * width
    return [blank, Text(corner, y + 0.37 * width, index, size, ink, "middle", True), *signs]


_SPOTS = {1: "4", 2: "08", 3: "048", 4: "0268", 5: "02468", 6: "023568"}  # places in a three by three grid


def die(number: int, x: float, y: float, width: float) -> list[Shape]:
    spots = [divmod(int(place), 3) for place in _SPOTS.get(number, "")]
    return [
        Box(x, y, width, width, PAPER, width / 6, INK),
        *([] if spots else [Text(x + width / 2, y + 0.68 * width, str(number), width / 2, INK, "middle", True)]),
        *(
            Box(x + width * (0.16 + i / 4), y + width * (0.16 + j / 4), width * 0.18, width * 0.18, INK, width * 0.09)
            for j, i in spots
        ),
    ]
