"""Whole training commands, timed. A run that is in its folder already is not made again."""

import json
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

    @property
    def training(self) -> dict[str, Any]:
        return json.loads((self.folder / "agent.json").read_text(encoding="utf-8"))["training"]


def train(python: str, folder: Path, flags: Sequence[object], prelude: str = "") -> Run:
    timing = folder / "timing.json"
    if not timing.exists():
        shutil.rmtree(folder, ignore_errors=True)
        command = [python, "-I", "-c", f"{prelude}\n{_COMMAND}", *map(str, flags), "--out", str(folder)]
        began = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        timing.write_text(json.dumps(time.perf_counter() - began))
    return Run(folder, json.loads(timing.read_text()))


def warm(python: str, root: Path, game: str) -> None:
    """Fill the cache of compiled code."""
    shutil.rmtree(root / "warm", ignore_errors=True)
    train(python, root / "warm", ["--game", game, "--steps", 1000, "--set", "eval_deals=2", "evaluations=1"])
