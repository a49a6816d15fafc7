"""What the `parlour` and `parlour-train` commands share."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Any

from parlour_agents.jobs import stopping
from parlour_agents.jobs.dispatch import MOST_WORKERS
from parlour_envs import __version__
from parlour_envs.utils.extras import MissingExtra


class Parser(argparse.ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **keywords)
        self.add_argument("--version", action="version", version=f"Parlour {__version__}")


def add_option_flag(parser: argparse.ArgumentParser, several: bool = True) -> None:
    """`several` lets one flag take many assignments, which a command with positional arguments cannot."""
    keywords: dict[str, Any] = {"nargs": "+", "action": "extend"} if several else {"action": "append"}
    parser.add_argument("--option", default=[], metavar="NAME=VALUE", help="a rule of the game", **keywords)


def _workers(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 1 <= int(text) <= MOST_WORKERS):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {MOST_WORKERS}, not {text!r}")
    return int(text)


def add_workers_flag(parser: argparse.ArgumentParser, workers: int = 1) -> None:
    parser.add_argument("--workers", type=_workers, default=workers, metavar="N", help="processes on this machine")


def add_scale_flags(parser: argparse.ArgumentParser, workers: int = 1) -> None:
    add_workers_flag(parser, workers)
    parser.add_argument("--ray", nargs="?", const="", metavar="ADDRESS", help="use a Ray cluster, or start a local one")


def run_command(parser: argparse.ArgumentParser, command: Callable[[], int]) -> int:
    """Run a command, and turn a user's mistake into one message with no traceback."""

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        print(f"{parser.prog}: warning: {message}", file=sys.stderr)

    try:
        # SIGTERM unwinds as Ctrl-C does, so that workers are ended too.
        with stopping.handling(signal.default_int_handler, signal.SIGTERM), warnings.catch_warnings():
            warnings.showwarning = show_warning
            return command()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ValueError, OSError, MemoryError, MissingExtra) as mistake:
        print(f"{parser.prog}: error: {str(mistake) or 'There is not enough memory.'}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nStopped.", file=sys.stderr)
        return 130
