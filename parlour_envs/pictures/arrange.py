"""Lay a scene out as shapes, at any width. The picture is as tall as it needs to be."""

import math
import textwrap
from collections.abc import Sequence

from parlour_envs.core.scene import Pile, Scene, Track, player
from parlour_envs.pictures.shapes import (
    BACK,
    CARD_SHAPE,
    CHALK,
    FADED,
    FELT,
    GOLD,
    INK,
    PANEL,
    PAPER,
    RED,
    Box,
    Group,
    Picture,
    Shape,
    Text,
    card,
    die,
)

WIDE, NARROW = 960, 380
GAP = 10
SMALL_CARD, LARGE_CARD = 40, 58
_LETTER = 0.6  # a generous guess at a letter's width over its size
_CAPTION = 12


def _paragraph(shapes: list[Shape], text: str, x: float, y: float, width: float, size: float, fill: str) -> float:
    """Add wrapped text whose top is at `y`, and return its bottom."""
    for line in textwrap.wrap(text, int(width / (size * _LETTER))):
        shapes.append(Text(x, y + size, line, size, fill))
        y += size * 1.35
    return y


def _caption(pile: Pile) -> str:
    needs_count = pile.counted and (pile.squared or None in pile.cards) and (pile.label or len(pile.cards) > 1)
    if not needs_count:
        return pile.label
    return f"{pile.label}: {len(pile.cards)}" if pile.label else f"{len(pile.cards)} cards"


def _fan(pile: Pile, room: float, size: float) -> tuple[list[tuple[float, float]], float, float]:
    """Where each card in sight goes, and the width and height that the pile takes."""
    cards = min(1, len(pile.cards)) if pile.squared else len(pile.cards)
    readable = pile.picks or any(pile.cards)
    least = 0.52 * size if readable else 2
    most = size + 4 if pile.picks else least if pile.target else 0.8 * size if readable else 0.3 * size
    rows = max(1, math.ceil(cards / (1 + int((room - size) / least))))
    per_row = max(1, math.ceil(cards / rows))
    step = min(most, (room - size) / max(1, per_row - 1))
    fanned = size + (per_row - 1) * step
    width = max(fanned, len(_caption(pile)) * _CAPTION * _LETTER)
    places = [((width - fanned) / 2 + index % per_row * step, index // per_row * 0.85 * size) for index in range(cards)]
    return places, width, size * CARD_SHAPE + (rows - 1) * 0.85 * size + 16 * bool(_caption(pile))


def _pile(pile: Pile, x: float, y: float, room: float, size: float) -> list[Shape]:
    places, width, height = _fan(pile, room, size)
    vacancy = Box(x + (width - size) / 2, y, size, size * CARD_SHAPE, PANEL, 0.1 * size, FADED, 0.6)
    shapes: list[Shape] = [] if places else [vacancy]
    for index, ((across, down), name) in enumerate(zip(places, pile.cards, strict=False)):
        face = card(name, x + across, y + down, size, name in pile.marked)
        meanings = {"card": name, "rank": (name or " ")[0], "suit": (name or " ")[-1], "place": index}
        target = f"{pile.picks}:{meanings[pile.picks]}" if pile.picks else pile.target
        shapes.append(Group(target, face))
    caption = Text(x + width / 2, y + height - 2, _caption(pile), _CAPTION, FADED, "middle")
    return shapes + [caption] * bool(caption.text)


def _flow(shapes: list[Shape], piles: Sequence[Pile], x: float, y: float, room: float, size: float) -> float:
    """Add piles in centred rows, and return the bottom of the last."""
    rows: list[list[tuple[Pile, float, float]]] = []
    for pile in piles:
        _, width, height = _fan(pile, room, size)
        if not rows or sum(each[1] + GAP for each in rows[-1]) + width > room:
            rows.append([])
        rows[-1].append((pile, width, height))
    for row in rows:
        left = x + (room + GAP - sum(width + GAP for _, width, _ in row)) / 2
        for pile, width, _ in row:
            shapes += _pile(pile, left, y, room, size)
            left += width + GAP
        y += max(height for _, _, height in row) + 6
    return y


def _seats(shapes: list[Shape], scene: Scene, seats: Sequence[int], y: float, width: float, size: float) -> float:
    """Add one row of seats, as panels of equal height, and return its bottom."""
    each, panels, bottom = (width - GAP) / len(seats) - GAP, [], y
    for column, number in enumerate(seats):
        x, seat = GAP + column * (each + GAP), scene.seats[number]
        name = player(number) + " (you)" * (number == scene.viewer)
        inside: list[Shape] = [Text(x + 8, y + 19, name, 14, CHALK, bold=True)]
        if number == scene.mover:
            inside.append(Text(x + each - 8, y + 19, "to move", 11, GOLD, "end"))
        below = _paragraph(inside, ", ".join(seat.notes), x + 8, y + 23, each - 16, 12, CHALK)
        bottom = max(bottom, _flow(inside, seat.piles, x + 8, below + 5, each - 16, size) + 2)
        panels.append((x, number, inside))
    for x, number, inside in panels:
        frame = Box(x, y, each, bottom - y, PANEL, 8, GOLD if number == scene.mover else "", 1.5)
        shapes += [Group(f"seat:{number}", [frame]), *inside]
    return bottom + GAP


def _track(shapes: list[Shape], track: Track, y: float, width: float) -> float:
    columns, height = (10, 58) if width > 2 * NARROW else (5, 46)
    each = (width - 2 * GAP + 3) / columns
    for space in range(track.length):
        x, top = GAP + space % columns * each, y + space // columns * height
        paths = [path for path in track.possible if space in track.paths[path]]
        safe = track.chosen in paths if track.chosen is not None else len(paths) == len(track.possible)
        fill, ink = (PAPER, INK) if safe else ("#9db8aa", INK) if paths and track.chosen is None else (PANEL, FADED)
        cell: list[Shape] = [Box(x, top, each - 3, height - 3, fill, 5)]
        cell.append(Text(x + 4, top + 14, str(space), 12, ink, bold=True))
        cell.append(Text(x + each - 7, top + 13, "".join(map(str, paths)) or "x", 10, ink, "end"))
        here = [seat for seat, at in enumerate(track.pieces) if at == space]
        for index, seat in enumerate(here):
            left, disc = x + 4 + index * min(23, (each - 33) / max(1, len(here) - 1)), top + height - 29
            cell.append(Box(left, disc, 22, 22, *((RED, 4) if seat in track.marked else (BACK, 11)), PAPER))
            cell.append(Text(left + (11 if len(here) < 4 else 6), disc + 16, str(seat), 12, PAPER, "middle", True))
        shapes.append(Group(track.targets.get(space, ""), cell))
    y += math.ceil(track.length / columns) * height
    key = f"Small numbers: the paths, of those still possible, on which a space is safe. {track.note}"
    return _paragraph(shapes, key, GAP, y, width - 2 * GAP, 12, FADED) + GAP / 2


def arrange(scene: Scene, width: float = WIDE) -> Picture:
    """The other seats at the top, going left from the viewer; then the centre; then the viewer's own seat."""
    shapes: list[Shape] = [Text(GAP, 26, scene.title, 20, CHALK, bold=True)]
    y = _paragraph(shapes, scene.note, GAP, 32, width - 2 * GAP, 13, FADED) + 6
    count, viewer = len(scene.seats), scene.viewer
    others = list(range(count)) if viewer is None else [(viewer + places) % count for places in range(1, count)]
    rows = math.ceil(len(others) / (5 if width > 2 * NARROW else 2))
    per_row = math.ceil(len(others) / rows)
    size = LARGE_CARD if viewer is None and per_row <= 3 and rows == 1 and width > 2 * NARROW else SMALL_CARD
    for first in range(0, len(others), per_row):
        y = _seats(shapes, scene, others[first : first + per_row], y, width, size)
    y = _flow(shapes, scene.centre, GAP, y, width - 2 * GAP, LARGE_CARD)
    if scene.track:
        y = _track(shapes, scene.track, y, width)
    for index, number in enumerate(scene.dice):
        shapes += die(number, (width + GAP) / 2 + 50 * index - 25 * len(scene.dice), y, 40)
    if scene.track or scene.dice:
        y += 40 + GAP
    if viewer is not None:
        y = _seats(shapes, scene, [viewer], y, width, LARGE_CARD)
    bottom = _paragraph(shapes, scene.last, GAP, y, width - 2 * GAP, 14, CHALK)
    bottom = _paragraph(shapes, scene.result, GAP, bottom, width - 2 * GAP, 16, GOLD)
    height = math.ceil(max(bottom, y + 19) + GAP)
    return Picture(width, height, [Box(0, 0, width, height, FELT, 10), *shapes])
