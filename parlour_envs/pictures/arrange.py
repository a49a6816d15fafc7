"""Lay a scene out as shapes. Every picture has the same width, and is as tall as it needs to be."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from parlour_envs.core.scene import Pile, Scene, Track, seat_label
from parlour_envs.pictures.shapes import (
    BACK,
    CARD_ASPECT,
    CHALK,
    FADED,
    FELT,
    GOLD,
    INK,
    PANEL,
    PAPER,
    RED,
    Box,
    Picture,
    Shape,
    Text,
    card,
    die,
)

WIDTH = 960
GAP = 10
SMALL_CARD = 40  # a card's width
LARGE_CARD = 58
_INNER_WIDTH = WIDTH - 2 * GAP
_SEATS_IN_A_ROW = 5
_SPACES_IN_A_ROW = 10
_SPACE_HEIGHT = 58
_DIE_SIZE = 40
_LETTER_WIDTH = 0.6  # a generous guess at a letter's width, as a share of the font's size
_CAPTION_SIZE = 12


def arrange(scene: Scene) -> Picture:
    """Put the other seats at the top, going left from the viewer, then the centre, and then the viewer's own seat.

    Each `_add` function below appends its shapes, starting at the height `y`, and returns the height where it ended.
    """
    shapes: list[Shape] = [Text(GAP, 26, scene.title, 20, CHALK, bold=True)]
    y = _add_paragraph(shapes, scene.note, GAP, 32, _INNER_WIDTH, 13, FADED) + 6
    y = _add_other_seats(shapes, scene, y)
    y = _add_piles(shapes, scene.centre, GAP, y, _INNER_WIDTH, LARGE_CARD)
    if scene.track:
        y = _add_track(shapes, scene.track, y)
    for index, number in enumerate(scene.dice):
        shapes += die(number, (WIDTH + GAP) / 2 + 50 * index - 25 * len(scene.dice), y, _DIE_SIZE)
    if scene.track or scene.dice:
        y += _DIE_SIZE + GAP
    if scene.viewer is not None:
        y = _add_row_of_seats(shapes, scene, [scene.viewer], y, LARGE_CARD)
    bottom = _add_paragraph(shapes, scene.last, GAP, y, _INNER_WIDTH, 14, CHALK)
    bottom = _add_paragraph(shapes, scene.result, GAP, bottom, _INNER_WIDTH, 16, GOLD)
    height = math.ceil(max(bottom, y + 19) + GAP)
    return Picture(WIDTH, height, [Box(0, 0, WIDTH, height, FELT, 10), *shapes])


def _add_paragraph(shapes: list[Shape], text: str, x: float, y: float, width: float, size: float, fill: str) -> float:
    for line in textwrap.wrap(text, int(width / (size * _LETTER_WIDTH))):
        shapes.append(Text(x, y + size, line, size, fill))
        y += size * 1.35
    return y


def _add_other_seats(shapes: list[Shape], scene: Scene, y: float) -> float:
    count = len(scene.seats)
    if scene.viewer is None:
        others = list(range(count))
    else:
        others = [(scene.viewer + places) % count for places in range(1, count)]
    rows = math.ceil(len(others) / _SEATS_IN_A_ROW)
    per_row = math.ceil(len(others) / rows)
    card_width = LARGE_CARD if scene.viewer is None and count <= 3 else SMALL_CARD
    for first in range(0, len(others), per_row):
        y = _add_row_of_seats(shapes, scene, others[first : first + per_row], y, card_width)
    return y


def _add_row_of_seats(shapes: list[Shape], scene: Scene, seats: Sequence[int], y: float, card_width: float) -> float:
    """Each seat gets a panel. The panels have equal heights, so their contents are laid out first."""
    width = (WIDTH - GAP) / len(seats) - GAP
    panels = []
    bottom = y
    for column, number in enumerate(seats):
        x = GAP + column * (width + GAP)
        seat = scene.seats[number]
        name = seat_label(scene, number)
        contents: list[Shape] = [Text(x + 8, y + 19, name, 14, CHALK, bold=True)]
        if number == scene.mover:
            contents.append(Text(x + width - 8, y + 19, "to move", 11, GOLD, "end"))
        below_notes = _add_paragraph(contents, ", ".join(seat.notes), x + 8, y + 23, width - 16, 12, CHALK)
        below_piles = _add_piles(contents, seat.piles, x + 8, below_notes + 5, width - 16, card_width)
        bottom = max(bottom, below_piles + 2)
        panels.append((x, number, contents))
    for x, number, contents in panels:
        shapes.append(Box(x, y, width, bottom - y, PANEL, 8, GOLD if number == scene.mover else "", 1.5))
        shapes += contents
    return bottom + GAP


class _Fan(NamedTuple):
    """A pile that is spread out: where each visible card goes from the pile's corner, and the size of the whole."""

    pile: Pile
    offsets: list[tuple[float, float]]
    width: float
    height: float


def _add_piles(shapes: list[Shape], piles: Sequence[Pile], x: float, y: float, room: float, card_width: float) -> float:
    """The piles go in centred rows, each no wider than `room`."""
    rows: list[list[_Fan]] = []
    for pile in piles:
        fan = _fan(pile, room, card_width)
        if not rows or _row_width(rows[-1]) + fan.width > room:
            rows.append([])
        rows[-1].append(fan)
    for row in rows:
        left = x + (room + GAP - _row_width(row)) / 2
        for fan in row:
            shapes += _draw_fan(fan, left, y, card_width)
            left += fan.width + GAP
        y += max(fan.height for fan in row) + 6
    return y


def _row_width(row: Sequence[_Fan]) -> float:
    return sum(fan.width + GAP for fan in row)


def _fan(pile: Pile, room: float, card_width: float) -> _Fan:
    cards = min(1, len(pile.cards)) if pile.squared else len(pile.cards)
    least_step, most_step = _step_range(pile, card_width)
    most_in_a_row = 1 + int((room - card_width) / least_step)
    rows = max(1, math.ceil(cards / most_in_a_row))
    per_row = max(1, math.ceil(cards / rows))
    step = min(most_step, (room - card_width) / max(1, per_row - 1))
    cards_width = card_width + (per_row - 1) * step
    caption = _caption(pile)
    width = max(cards_width, len(caption) * _CAPTION_SIZE * _LETTER_WIDTH)
    offsets = []
    for index in range(cards):
        row, column = divmod(index, per_row)
        offsets.append(((width - cards_width) / 2 + column * step, row * 0.85 * card_width))
    height = card_width * CARD_ASPECT + (rows - 1) * 0.85 * card_width
    return _Fan(pile, offsets, width, height + 16 if caption else height)


def _step_range(pile: Pile, card_width: float) -> tuple[float, float]:
    """The least and the greatest distance from one card of a fan to the next."""
    shows_rank = 0.52 * card_width
    if pile.picks:  # A player chooses among these cards, so they do not overlap if there is room.
        return shows_rank, card_width + 4
    least, most = (shows_rank, 0.8 * card_width) if any(pile.cards) else (2, 0.3 * card_width)
    return least, least if pile.target else most  # A pile that is chosen as a whole stays tight.


def _caption(pile: Pile) -> str:
    """The pile's label, with its size if that cannot be seen at a glance."""
    is_hard_to_count = pile.squared or None in pile.cards
    if not (pile.counted and is_hard_to_count):
        return pile.label
    if pile.label:
        return f"{pile.label}: {len(pile.cards)}"
    return f"{len(pile.cards)} cards" if len(pile.cards) > 1 else ""


def _draw_fan(fan: _Fan, x: float, y: float, card_width: float) -> list[Shape]:
    shapes: list[Shape] = []
    if not fan.offsets:  # An empty pile is an outline.
        left = x + (fan.width - card_width) / 2
        shapes.append(Box(left, y, card_width, card_width * CARD_ASPECT, PANEL, 0.1 * card_width, FADED, 0.6))
    for (across, down), name in zip(fan.offsets, fan.pile.cards, strict=False):
        shapes += card(name, x + across, y + down, card_width, name in fan.pile.marked)
    caption = _caption(fan.pile)
    if caption:
        shapes.append(Text(x + fan.width / 2, y + fan.height - 2, caption, _CAPTION_SIZE, FADED, "middle"))
    return shapes


def _add_track(shapes: list[Shape], track: Track, y: float) -> float:
    width = (_INNER_WIDTH + 3) / _SPACES_IN_A_ROW
    for space in range(track.length):
        row, column = divmod(space, _SPACES_IN_A_ROW)
        shapes += _draw_space(track, space, GAP + column * width, y + row * _SPACE_HEIGHT, width)
    y += math.ceil(track.length / _SPACES_IN_A_ROW) * _SPACE_HEIGHT
    key = f"Small numbers: the paths, of those still possible, on which a space is safe. {track.note}"
    return _add_paragraph(shapes, key, GAP, y, _INNER_WIDTH, 12, FADED) + GAP / 2


def _draw_space(track: Track, space: int, x: float, y: float, width: float) -> list[Shape]:
    safe_paths = [path for path in track.possible if space in track.paths[path]]
    is_safe = len(safe_paths) == len(track.possible) if track.chosen is None else track.chosen in safe_paths
    if is_safe:
        fill, ink = PAPER, INK
    elif safe_paths and track.chosen is None:
        fill, ink = "#9db8aa", INK
    else:
        fill, ink = PANEL, FADED
    shapes: list[Shape] = [
        Box(x, y, width - 3, _SPACE_HEIGHT - 3, fill, 5),
        Text(x + 4, y + 14, str(space), 12, ink, bold=True),
        Text(x + width - 7, y + 13, "".join(map(str, safe_paths)) or "x", 10, ink, "end"),
    ]
    seats_here = [seat for seat, position in enumerate(track.pieces) if position == space]
    step = min(23, (width - 33) / max(1, len(seats_here) - 1))
    label_offset = 11 if len(seats_here) < 4 else 6  # Crowded pieces overlap, so their numbers move to the left.
    top = y + _SPACE_HEIGHT - 29
    for index, seat in enumerate(seats_here):
        left = x + 4 + index * step
        colour, radius = (RED, 4) if seat in track.marked else (BACK, 11)
        shapes.append(Box(left, top, 22, 22, colour, radius, PAPER))
        shapes.append(Text(left + label_offset, top + 16, str(seat), 12, PAPER, "middle", bold=True))
    return shapes
