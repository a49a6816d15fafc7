"""Whole training commands, timed. A run that is in its folder already is not made again."""

import json
import resource
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

_COMMAND = "import sys; from parlour_train.cli import main; sys.exit(main())"


class Run(NamedTuple):
    folder: Path
    seconds: float  # from starting Python to its exit
    processor_seconds: float

    @property
    def training(self) -> dict[str, Any]:
        return json.loads((self.folder / "agent.json").read_text(encoding="utf-8"))["training"]


def _processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def train(python: str, folder: Path, flags: Sequence[object]) -> Run:
    timing = folder / "timing.json"
    if not timing.exists():
        shutil.rmtree(folder, ignore_errors=True)
        command = [python, "-I", "-c", _COMMAND, *map(str, flags), "--out", str(folder)]
        began, used = time.perf_counter(), _processor_seconds()
        subprocess.run(command, check=True, capture_output=True)
        timing.write_text(json.dumps([time.perf_counter() - began, _processor_seconds() - used]))
    return Run(folder, *json.loads(timing.read_text()))


def warm(python: str, root: Path, game: str) -> None:
    """Fill the cache of compiled code."""
    shutil.rmtree(root / "warm", ignore_errors=True)
    train(python, root / "warm", ["--game", game, "--steps", 1000, "--set", "eval_deals=2", "evaluations=1"])
