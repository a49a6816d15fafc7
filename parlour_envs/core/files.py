"""Atomic writes, and the folder for files that can be made again."""

import os
import sys
import uuid
from pathlib import Path


def write_atomically(path: str | Path, content: str | bytes) -> None:
    """Replace `path` in one move, so that a reader or a crash never meets half a file."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def cache_folder() -> Path:
    """`PARLOUR_CACHE_DIR`, or else the user's cache. Never the install, which may be read-only."""
    if chosen := os.environ.get("PARLOUR_CACHE_DIR"):
        return Path(chosen)
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get(
        "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    )
    return Path(base or Path("~/.cache").expanduser()) / "parlour"
