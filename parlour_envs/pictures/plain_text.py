"""A scene as plain text."""

from parlour_envs.core.scene import Pile, Scene, Track, seat_label

_LEAST_NAME_WIDTH = 16


def as_text(scene: Scene) -> str:
    """A scene with one line for each seat. The seat that is to move is marked with `>`."""
    lines = [f"{scene.title}. {scene.note}"]
    labels = [seat_label(scene, number) for number in range(len(scene.seats))]
    width = max(_LEAST_NAME_WIDTH, *(len(label) + 1 for label in labels))
    for number, seat in enumerate(scene.seats):
        marker = ">" if number == scene.mover else " "
        lines.append(f"{marker} {labels[number]:<{width}}" + " | ".join([*map(_pile, seat.piles), *seat.notes]))
    if scene.centre:
        lines.append(f"  {'centre':<{width}}" + " | ".join(map(_pile, scene.centre)))
    if scene.track:
        lines += _track(scene.track)
    if scene.dice:
        lines.append("dice: " + " and ".join(map(str, scene.dice)))
    return "\n".join(line.rstrip() for line in [*lines, scene.last, scene.result] if line)


def _pile(pile: Pile) -> str:
    hidden = sum(card is None for card in pile.cards)
    shown = [f"*{card}*" if card in pile.marked else card for card in pile.cards if card]
    if not pile.counted:
        words = "face down"
    elif pile.squared and shown:
        words = f"{shown[0]} on {len(shown) - 1} more" if len(shown) > 1 else shown[0]
    elif hidden:
        words = " ".join([*shown, f"[{hidden} face down]"])
    else:
        words = " ".join(shown) or "no cards"
    return f"{pile.label}: {words}" if pile.label else words


def _track(track: Track) -> list[str]:
    """A ruler, a line for each path with an `o` on its safe spaces, and a line that shows where the pieces are."""
    spaces = range(track.length)
    lines = ["        " + "".join(f"{space:<10}" for space in spaces[::10])]
    for number, path in enumerate(track.paths):
        note = ""
        if number == track.chosen:
            note = "chosen"
        elif number not in track.possible:
            note = "ruled out"
        marks = "".join("o" if space in path else "." for space in spaces)
        lines.append(f"path {number}  {marks} {note}")
    return [*lines, "pieces  " + "".join(_pieces_on(track, space) for space in spaces)]


def _pieces_on(track: Track, space: int) -> str:
    seats = [seat for seat, position in enumerate(track.pieces) if position == space]
    if len(seats) > 1:
        return "+"
    return str(seats[0]) if seats else " "
