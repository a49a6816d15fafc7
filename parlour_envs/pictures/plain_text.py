"""A scene as plain text."""

from parlour_envs.core.scene import Pile, Scene, Track, player


def _pile(pile: Pile) -> str:
    hidden = sum(card is None for card in pile.cards)
    shown = [f"*{card}*" if card in pile.marked else card for card in pile.cards if card]
    if not pile.counted:
        words = "face down"
    elif pile.squared and shown:
        words = shown[0] + (f" on {len(shown) - 1} more" if len(shown) > 1 else "")
    else:
        words = " ".join(shown + [f"[{hidden} face down]"] * (hidden > 0)) or "no cards"
    return f"{pile.label}: {words}" if pile.label else words


def _track(track: Track) -> list[str]:
    lines = ["        " + "".join(f"{space:<10}" for space in range(0, track.length, 10)).rstrip()]
    for number, path in enumerate(track.paths):
        note = "chosen" if number == track.chosen else "" if number in track.possible else "ruled out"
        lines.append(f"path {number}  {''.join('.o'[space in path] for space in range(track.length))} {note}".rstrip())
    here = [[seat for seat, at in enumerate(track.pieces) if at == space] for space in range(track.length)]
    return [*lines, ("pieces  " + "".join("+" if seats[1:] else str(*seats) or " " for seats in here)).rstrip()]


def as_text(scene: Scene) -> str:
    lines = [f"{scene.title}. {scene.note}".rstrip()]
    for number, seat in enumerate(scene.seats):
        name = f"{'>' if number == scene.mover else ' '} {player(number)}{' (you)' if number == scene.viewer else ''}"
        lines.append(f"{name:<18}" + " | ".join([*map(_pile, seat.piles), *seat.notes]))
    if scene.centre:
        lines.append(f"{'  centre':<18}" + " | ".join(map(_pile, scene.centre)))
    if scene.track:
        lines += _track(scene.track)
    if scene.dice:
        lines.append("dice: " + " and ".join(map(str, scene.dice)))
    return "\n".join(line.rstrip() for line in [*lines, scene.last, scene.result] if line)
