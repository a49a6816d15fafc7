"""A saved game as a file to look at: GIF, SVG, HTML or JSON."""

import base64
import gzip
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from parlour_agents.play.frames import FrameBuilder, Json, name_of
from parlour_envs.core.scene import Scene
from parlour_envs.envs.replays import from_replay, replay_steps
from parlour_envs.errors import InputError
from parlour_envs.pictures.arrange import arrange
from parlour_envs.pictures.svg import as_svg
from parlour_envs.utils.extras import require
from parlour_envs.utils.files import write_atomically

FORMATS = (".gif", ".svg", ".html", ".json")
MOST_HTML_STEPS = 20_000
DEFAULT_FRAMES = 300
_FRAME_MS, _LAST_FRAME_MS = 900, 3000


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot tell what to write from the name {path.name!r}. End it with {', '.join(FORMATS)}.")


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


def _asset(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def replay_script() -> str:
    """The table's own drawing, and the replay's controls."""
    return _asset("static/draw.js") + _asset("replay.js")


def _players(replay: dict[str, Any], seats: int) -> list[str | None]:
    """A replay need not say who played."""
    players = replay.get("players", [None] * seats)
    if not isinstance(players, list) or len(players) != seats or not all(isinstance(p, str | None) for p in players):
        raise InputError(f"The replay's 'players' must be a list of {seats} names.")
    return players


def replay_page(replay: dict[str, Any], viewer: int | None, views: Sequence[int | None] = ()) -> str:
    """One file of HTML, which opens in the view of `viewer`. By default it holds every view."""
    require("play", "An HTML replay", "jinja2")
    import jinja2

    if (steps := replay["steps"]) > MOST_HTML_STEPS:
        raise InputError(f"An HTML replay holds up to {MOST_HTML_STEPS:,} steps, and this game has {steps:,}.")
    pieces: dict[str, int] = {}  # most of a scene is the same from one step to the next
    builders: dict[FrameBuilder, list[Json]] = {}

    def piece(part: Any) -> int:
        return pieces.setdefault(json.dumps(part), len(pieces))

    for step, env in enumerate(replay_steps(replay)):
        seats = range(env.options.num_players)
        builders = builders or {FrameBuilder(env, each): [] for each in views or (None, *seats)}
        for builder, frames in builders.items():
            builder.has_moved()
            for frame in builder.follow():
                scene = frame["scene"] | {"seats": list(map(piece, frame["scene"]["seats"]))}
                frames.append(frame | {"step": step, "scene": {name: piece(part) for name, part in scene.items()}})
    game = {"seed": replay["seed"], "unit": env.game.host.unit(env.options), "pieces": list(pieces)}
    game["seats"] = [{"name": name_of(s), "agent": agent} for s, agent in enumerate(_players(replay, len(seats)))]
    game["views"] = [{"seat": builder.viewer, "frames": frames} for builder, frames in builders.items()]
    packed = base64.b64encode(gzip.compress(json.dumps(game | {"viewer": viewer}).encode(), 6, mtime=0)).decode()
    page = jinja2.Template(_asset("replay.html"), autoescape=True)
    return page.render(title=env.game.title, data=packed, style=_asset("static/table.css"), script=replay_script())


def write_recording(
    replay: dict[str, Any], path: Path, viewer: int | None = None, frames: int = DEFAULT_FRAMES
) -> None:
    """Write the kind of file that the path's suffix names. An SVG is the last position."""
    check_format(path)
    end, kind = from_replay(replay).scene(viewer), path.suffix.lower()
    if kind == ".gif":
        write_atomically(path, _gif(replay, viewer, frames), keep_links=True)
    elif kind == ".html":
        write_atomically(path, replay_page(replay, viewer), keep_links=True)
    else:
        write_atomically(path, as_svg(end) if kind == ".svg" else json.dumps(replay) + "\n", keep_links=True)
