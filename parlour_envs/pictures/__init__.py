"""Draw a game's `Scene` as text, as SVG, as an RGB frame or in a window.

`arrange.py` lays a scene out as the shapes of `shapes.py`, and `svg.py` and `raster.py` each draw those shapes.
"""

import os
import sys
from typing import Any

from parlour_envs.core.scene import Scene
from parlour_envs.utils.extras import require


class Renderer:
    """Draws scenes in any render mode, and owns the window that `"human"` opens."""

    def __init__(self) -> None:
        self._window: Any = None

    def render(self, scene: Scene, mode: str) -> Any:
        """Each drawer is imported only when it is used, so that an env needs neither Pillow nor pygame."""
        from parlour_envs.pictures.plain_text import as_text
        from parlour_envs.pictures.svg import as_svg

        if mode == "ansi":
            return as_text(scene)
        if mode == "svg":
            return as_svg(scene)
        if mode == "human" and sys.platform == "linux" and not _has_screen():
            print(as_text(scene), end="\n\n")
            return None
        packages = ["PIL", "pygame"] if mode == "human" else ["PIL"]
        require("play", f"render_mode={mode!r}", *packages)
        from parlour_envs.pictures.raster import as_frame

        if mode == "rgb_array":
            return as_frame(scene)
        from parlour_envs.pictures.window import Window

        self._window = self._window or Window(scene.title)
        self._window.show(as_frame(scene))
        return None

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None


def _has_screen() -> bool:
    return any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"))
