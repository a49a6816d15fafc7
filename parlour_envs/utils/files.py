"""Atomic writes, the folder for files that can be made again, and the folders that the wheel carries."""

import contextlib
import errno
import os
import stat
import sys
import uuid
from pathlib import Path

import platformdirs

DRAFTS = ".*.tmp"  # what a process that was killed as it wrote may leave


def _replace(path: Path, content: bytes, old: os.stat_result | None, keep_links: bool) -> None:
    if old and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(DRAFTS.replace("*", uuid.uuid4().hex))
    try:
        with draft.open("wb") as file:
            if old:
                with contextlib.suppress(OSError, AttributeError):  # only root may give a file away
                    os.chown(draft, old.st_uid, old.st_gid)
                with contextlib.suppress(OSError):  # some drives have no modes
                    draft.chmod(stat.S_IMODE(old.st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if old and old.st_nlink > 1 and keep_links:
            draft.unlink()  # it has shown that there is room
            path.write_bytes(content)
        else:
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_our_output(found: os.stat_result) -> bool:
    with contextlib.suppress(OSError):
        return os.path.samestat(found, os.fstat(1))
    return False


def write_atomically(path: str | Path, content: str | bytes, keep_links: bool = False) -> None:
    """Replace a file in one move, so that a reader or a crash never meets half of it.

    A symbolic link is followed, a file keeps its mode, and a pipe or a device is written to. `keep_links` is for a
    file that the user named: if it has hard links, it is written in place.
    """
    path, data = Path(path), content.encode() if isinstance(content, str) else content
    try:
        old = None
        with contextlib.suppress(FileNotFoundError):
            old = path.stat()
        if old and _is_our_output(old):
            sys.stdout.flush()
            with open(1, "wb", closefd=False) as output:
                output.write(data)
        elif old and not stat.S_ISREG(old.st_mode):
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data, old, keep_links)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def cache_folder() -> Path:
    """`PARLOUR_CACHE_DIR`, or else the user's cache. Never the install, which may be read-only."""
    if chosen := os.environ.get("PARLOUR_CACHE_DIR"):
        return Path(chosen)
    if numbas := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(numbas) / "parlour"
    return platformdirs.user_cache_path("parlour", appauthor=False)


def shipped(folder: str) -> Path:
    """One of the folders that the wheel carries. In a checkout it is the checkout's own, which is never stale."""
    package = Path(__file__).parents[1]
    return package / "shipped" / folder if (package / "shipped").is_dir() else package.parent / folder
