"""A saved game as a file to look at: GIF, SVG, HTML or JSON."""

import base64
import gzip
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from parlour_envs.core.scene import Scene
from parlour_envs.extras import require
from parlour_envs.files import write_atomically
from parlour_envs.pictures.arrange import NARROW, WIDE, arrange
from parlour_envs.pictures.svg import as_svg, svg_pieces
from parlour_envs.replays import from_replay, replay_steps

FORMATS = (".gif", ".svg", ".html", ".json")
MOST_HTML_STEPS = 20_000
DEFAULT_FRAMES = 300
_FRAME_MS, _LAST_FRAME_MS = 900, 3000


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"Cannot tell what to write from the name {path.name!r}. End it with {', '.join(FORMATS)}.")


def scenes(replay: dict[str, Any], viewer: int | None) -> Iterator[Scene]:
    """Each scene of a game that differs from the one before."""
    last = None
    for env in replay_steps(replay):
        if (scene := env.scene(viewer)) != last:
            yield (last := scene)


def _gif(replay: dict[str, Any], viewer: int | None, most: int) -> bytes:
    """A game longer than `most` frames shows its opening, and then how it ended."""
    require("play", "A GIF", "PIL")
    from PIL import Image

    from parlour_envs.pictures.raster import as_frame

    shown: list[Scene] = []
    for scene in scenes(replay, viewer):
        shown[most - 1 :] = [scene]
    height = int(max(arrange(scene).height for scene in shown))
    frames = [Image.fromarray(as_frame(scene)[:height]).quantize(96, Image.Quantize.FASTOCTREE) for scene in shown]
    file, pauses = io.BytesIO(), [_FRAME_MS] * (len(frames) - 1) + [_LAST_FRAME_MS]
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=pauses, loop=0)
    return file.getvalue()


def _html(replay: dict[str, Any], viewer: int | None) -> str:
    require("play", "An HTML replay", "jinja2")
    import jinja2

    if replay["steps"] > MOST_HTML_STEPS:
        raise ValueError(
            f"An HTML replay holds up to {MOST_HTML_STEPS:,} steps, and this game has {replay['steps']:,}."
        )
    pieces: dict[str, int] = {}
    steps = []
    for env in replay_steps(replay):
        views = [env.scene(seat) for seat in (None, *env.possible_agents)]
        steps.append(
            [
                [
                    [pieces.setdefault(piece, len(pieces)) for piece in svg_pieces(view, width)]
                    for width in (WIDE, NARROW)
                ]
                for view in views
            ]
        )
    page = jinja2.Template((Path(__file__).parent / "replay.html").read_text(encoding="utf-8"), autoescape=True)
    packed = base64.b64encode(gzip.compress(json.dumps({"pieces": list(pieces), "steps": steps}).encode(), 6, mtime=0))
    return page.render(
        title=env.game.title, seats=env.possible_agents, viewer=viewer, last=len(steps) - 1, data=packed.decode()
    )


def write_recording(
    replay: dict[str, Any], path: Path, viewer: int | None = None, frames: int = DEFAULT_FRAMES
) -> None:
    """Write the kind of file that the path's suffix names. An SVG is the last position."""
    check_format(path)
    end, kind = from_replay(replay).scene(viewer), path.suffix.lower()
    if kind == ".gif":
        write_atomically(path, _gif(replay, viewer, frames), keep_links=True)
    elif kind == ".html":
        write_atomically(path, _html(replay, viewer), keep_links=True)
    else:
        write_atomically(path, as_svg(end) if kind == ".svg" else json.dumps(replay) + "\n", keep_links=True)
