"""What the `parlour` and `parlour-train` commands share: some flags, and how errors are shown."""

import argparse
import errno
import io
import os
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from parlour_agents.formats.tables import wrap_paragraph
from parlour_agents.jobs import stopping
from parlour_agents.jobs.dispatch import MOST_WORKERS
from parlour_envs import __version__
from parlour_envs.errors import InputError
from parlour_envs.utils.extras import MissingExtra


class Parser(argparse.ArgumentParser):
    """An argument parser that has `--version`, keeps the line breaks of its description, and takes no abbreviations."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **keywords)
        self.add_argument("--version", action="version", version=f"Parlour {__version__}")


def add_option_flag(parser: argparse.ArgumentParser, several: bool = True) -> None:
    """Add `--option`.

    With `several`, one flag takes many assignments. A command with positional arguments must turn that off, or the
    flag would swallow those arguments.
    """
    keywords: dict[str, Any] = {"nargs": "+", "action": "extend"} if several else {"action": "append"}
    meaning = "Set an option of the game, such as num_players=4. `parlour games` lists the options."
    parser.add_argument("--option", default=[], metavar="NAME=VALUE", help=meaning, **keywords)


def _parse_workers(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 1 <= int(text) <= MOST_WORKERS):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {MOST_WORKERS}, not {text!r}")
    return int(text)


def add_workers_flag(parser: argparse.ArgumentParser, workers: int = 1) -> None:
    """Add `--workers`, with this default."""
    meaning = f"Share the work among N processes on this machine (default: {workers})."
    parser.add_argument("--workers", type=_parse_workers, default=workers, metavar="N", help=meaning)


def add_scale_flags(parser: argparse.ArgumentParser, workers: int = 1) -> None:
    """Add the flags that spread work over processes or machines: `--workers` and `--ray`."""
    add_workers_flag(parser, workers)
    meaning = "Do the work on the Ray cluster at ADDRESS. With no address, start Ray on this machine."
    parser.add_argument("--ray", nargs="?", const="", metavar="ADDRESS", help=meaning)


def check_writable(path: str | Path, is_folder: bool = False) -> None:
    """Refuse a file or a folder that a command could not write, before the command does its work. Nothing is made.

    Raises:
        InputError: If `path` cannot be written.
    """
    try:
        _try_writing(Path(path), is_folder)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _try_writing(path: Path, is_folder: bool) -> None:
    if path.exists():
        if path.is_dir() != is_folder:
            code = errno.ENOTDIR if is_folder else errno.EISDIR
            raise OSError(code, os.strerror(code))
        if not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if not is_folder and not path.is_file():
            return  # A pipe or a device is written in place.
    # A file is first written under another name in its folder, and any missing folders are made.
    target = Path(os.path.realpath(path))
    folders = [target, *target.parents] if is_folder else target.parents
    nearest = next(folder for folder in folders if folder.exists())
    tempfile.TemporaryFile(dir=nearest).close()


def print_paragraph(text: str) -> None:
    print(f"\n{wrap_paragraph(text)}")


def run_command(parser: argparse.ArgumentParser, command: Callable[[], int]) -> int:
    """Run a command and return its exit status.

    A user's mistake, a failure of the system or a missing package is shown as one line. Any other exception is a fault
    in a program, so it keeps its traceback.
    """

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        print(f"{parser.prog}: warning: {message}", file=sys.stderr)

    def fail(message: object) -> int:
        print(f"{parser.prog}: error: {message}", file=sys.stderr)
        return 2

    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, redirected output has an encoding such as cp1252, which lacks most letters that a name may hold.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # SIGTERM unwinds as Ctrl-C does, so that workers are ended too.
        with stopping.handling(signal.default_int_handler, signal.SIGTERM), warnings.catch_warnings():
            warnings.showwarning = show_warning
            return command()
    except BrokenPipeError:
        # A reader such as `head` has gone. Without this, Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError, MissingExtra) as error:
        return fail(error)
    except MemoryError as error:
        return fail(str(error) or "There is not enough memory.")
    except KeyboardInterrupt:
        print("\nStopped.", file=sys.stderr)
        return 130
