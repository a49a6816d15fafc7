"""Whole training commands, timed. A run that is in its folder already is not made again."""

import itertools
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

_COMMAND = "import sys; from parlour_train.cli import main; sys.exit(main())"


class Run(NamedTuple):
    folder: Path
    seconds: float  # from starting Python to its exit

    @property
    def rate(self) -> float:
        """Steps a second from one update to the next. The median leaves out the measurements of progress."""
        log = EventAccumulator(str(self.folder / "tensorboard")).Reload().Scalars("train/learning_rate")
        return statistics.median((b.step - a.step) / (b.wall_time - a.wall_time) for a, b in itertools.pairwise(log))


def train(python: str, folder: Path, flags: Sequence[object], prelude: str = "") -> Run:
    timing = folder / "timing.json"
    if not timing.exists():
        shutil.rmtree(folder, ignore_errors=True)
        command = [python, "-I", "-c", f"{prelude}\n{_COMMAND}", *map(str, flags), "--out", str(folder)]
        began = time.perf_counter()
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise SystemExit(done.stderr[-2000:])
        timing.write_text(json.dumps(time.perf_counter() - began))
    return Run(folder, json.loads(timing.read_text()))


def warm(python: str, game: str) -> None:
    """Fill the cache of compiled code."""
    flags = ["--game", game, "--steps", 1000, "--set", "eval_deals=2", "evaluations=1"]
    with tempfile.TemporaryDirectory() as folder:
        train(python, Path(folder) / "run", flags)
