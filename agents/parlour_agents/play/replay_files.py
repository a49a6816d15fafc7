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
_FRAME_MS = 900
_LAST_FRAME_MS = 3000
_GIF_COLOURS = 96


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot tell what to write from the name {path.name!r}. End it with {', '.join(FORMATS)}.")


def write_recording(
    replay: dict[str, Any], path: Path, viewer: int | None = None, frames: int = DEFAULT_FRAMES
) -> None:
    """Write a game as the kind of file that the path's suffix names.

    Args:
        replay: The game, as `env.replay()` gives it.
        path: A `.gif` is an animation, an `.svg` is the last position, an `.html` is a page that steps through the
            game, and a `.json` is the replay itself.
        viewer: The seat whose view is shown. The default shows every card.
        frames: The largest number of frames in a GIF.

    Raises:
        InputError: If the suffix is unknown, the replay is damaged, or there is no such seat.
    """
    check_format(path)
    last_scene = from_replay(replay).scene(viewer)  # This also checks the replay and the seat.
    kind = path.suffix.lower()
    content: str | bytes
    if kind == ".gif":
        content = _gif(replay, viewer, frames)
    elif kind == ".html":
        content = replay_page(replay, viewer)
    elif kind == ".svg":
        content = as_svg(last_scene)
    else:
        content = json.dumps(replay) + "\n"
    write_atomically(path, content, keep_links=True)


def scenes(replay: dict[str, Any], viewer: int | None) -> Iterator[Scene]:
    """Each scene of a game that differs from the scene before."""
    previous = None
    for env in replay_steps(replay):
        scene = env.scene(viewer)
        if scene != previous:
            yield scene
            previous = scene


def _gif(replay: dict[str, Any], viewer: int | None, most_frames: int) -> bytes:
    """A game that is too long shows its opening, and then how it ended."""
    require("play", "A GIF", "PIL")
    from PIL import Image

    from parlour_envs.pictures.raster import as_frame

    shown: list[Scene] = []
    for scene in scenes(replay, viewer):
        if len(shown) == most_frames:
            shown.pop()
        shown.append(scene)
    height = int(max(arrange(scene).height for scene in shown))
    images = (Image.fromarray(as_frame(scene)[:height]) for scene in shown)
    first, *rest = (image.quantize(_GIF_COLOURS, Image.Quantize.FASTOCTREE) for image in images)
    file = io.BytesIO()
    durations = [_FRAME_MS] * len(rest) + [_LAST_FRAME_MS]
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return file.getvalue()


def replay_script() -> str:
    """The JavaScript of a replay page: the live table's drawing code, and then the replay's controls."""
    return _read_asset("static/draw.js") + _read_asset("replay.js")


def replay_page(replay: dict[str, Any], viewer: int | None, views: Sequence[int | None] = ()) -> str:
    """A replay as one self-contained page of HTML.

    The page opens in the view of `viewer`, and offers the other `views`. By default it offers the view of every seat.
    """
    require("play", "An HTML replay", "jinja2")
    import jinja2

    steps = replay["steps"]
    if steps > MOST_HTML_STEPS:
        raise InputError(f"An HTML replay holds up to {MOST_HTML_STEPS:,} steps, and this game has {steps:,}.")
    pieces: dict[str, int] = {}
    frames: dict[FrameBuilder, list[Json]] = {}
    for step, env in enumerate(replay_steps(replay)):
        if not frames:
            frames = {FrameBuilder(env, seat): [] for seat in views or (None, *range(env.options.num_players))}
        for builder, own_frames in frames.items():
            builder.clear_new_cards()
            for frame in builder.follow():
                own_frames.append(frame | {"step": step, "scene": _share_pieces(frame["scene"], pieces)})
    players = _players(replay, env.options.num_players)
    data = {
        "seed": replay["seed"],
        "unit": env.game.host.unit(env.options),
        "pieces": list(pieces),
        "seats": [{"name": name_of(seat), "agent": agent} for seat, agent in enumerate(players)],
        "teams": env.game.teams_for(env.options),
        "views": [{"seat": builder.viewer, "frames": own_frames} for builder, own_frames in frames.items()],
        "viewer": viewer,
    }
    compressed = gzip.compress(json.dumps(data).encode(), compresslevel=6, mtime=0)
    return jinja2.Template(_read_asset("replay.html"), autoescape=True).render(
        title=env.game.title,
        data=base64.b64encode(compressed).decode(),
        style=_read_asset("static/table.css"),
        script=replay_script(),
    )


def _share_pieces(scene: Json, pieces: dict[str, int]) -> Json:
    """Replace each part of a scene with its index in `pieces`, since most parts are the same from step to step."""

    def index_of(part: Any) -> int:
        return pieces.setdefault(json.dumps(part), len(pieces))

    scene = scene | {"seats": list(map(index_of, scene["seats"]))}
    return {name: index_of(part) for name, part in scene.items()}


def _players(replay: dict[str, Any], seats: int) -> list[str | None]:
    """Who sat in each seat. A replay need not say."""
    players = replay.get("players", [None] * seats)
    is_list = isinstance(players, list) and len(players) == seats
    if not is_list or not all(isinstance(player, str | None) for player in players):
        raise InputError(f"The replay's 'players' must be a list of {seats} names.")
    return list(players)


def _read_asset(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")
