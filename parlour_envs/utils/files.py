"""Write files atomically, and find Parlour's cache and the data files that are installed with it."""

import contextlib
import errno
import os
import stat
import sys
import uuid
from pathlib import Path

import platformdirs

DRAFTS = ".*.tmp"  # the temporary files of `write_atomically`, which a killed process may leave behind


def _replace(path: Path, content: bytes, old: os.stat_result | None, keep_links: bool) -> None:
    """Write a temporary file beside `path`, and rename it to `path`. `old` is the status of any existing file."""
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
            # Renaming would break the hard links. Writing the draft has at least shown that the disk has room.
            draft.unlink()
            path.write_bytes(content)
        else:
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_standard_output(found: os.stat_result) -> bool:
    with contextlib.suppress(OSError):
        return os.path.samestat(found, os.fstat(1))
    return False


def write_atomically(path: str | Path, content: str | bytes, keep_links: bool = False) -> None:
    """Write a file so that no reader sees it half written, and a crash leaves the old file whole.

    A symbolic link is followed, and an existing file keeps its permissions. A pipe or a device is simply written to.

    Args:
        path: The file. Any missing folders are made.
        content: What to write. Text is encoded as UTF-8.
        keep_links: Whether a file that has hard links is written in place, which keeps the links but is not atomic.
            Use this for a file that the user named.

    Raises:
        OSError: If the file cannot be written. The error names `path`, and never the temporary file.
    """
    path = Path(path)
    data = content.encode() if isinstance(content, str) else content
    try:
        old = None
        with contextlib.suppress(FileNotFoundError):
            old = path.stat()
        if old and _is_standard_output(old):
            sys.stdout.flush()
            with open(1, "wb", closefd=False) as output:
                output.write(data)
        elif old and not stat.S_ISREG(old.st_mode):
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data, old, keep_links)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def expand_home(path: str | Path) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, this does not raise for `~runs/mine`, which names no user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_folder() -> Path:
    """The folder for compiled code and other files that can be made again.

    It is never inside the installed package, which may be read-only.
    """
    if chosen := os.environ.get("PARLOUR_CACHE_DIR"):
        return Path(chosen)
    if numba_cache := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(numba_cache) / "parlour"
    return platformdirs.user_cache_path("parlour", appauthor=False)


def shipped(folder: str) -> Path:
    """Find a folder of data files, such as `configs`: inside an installed wheel, or else at the root of a checkout."""
    package = Path(__file__).parents[1]
    return package / "shipped" / folder if (package / "shipped").is_dir() else package.parent / folder
