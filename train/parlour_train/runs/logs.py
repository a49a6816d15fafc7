"""Shows a run's progress to people: the progress bar, progress.csv, curve.png and the TensorBoard log."""

import contextlib
import csv
import io
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter, Logger, TensorBoardOutputFormat
from tqdm.auto import tqdm

from parlour_agents.evaluation.curves import run_figure
from parlour_envs.seating.opponent_mix import SELF
from parlour_envs.utils.files import write_atomically
from parlour_train.runs.config import Config
from parlour_train.runs.evaluation import Row

PROGRESS = "progress.csv"
CURVE = "curve.png"
TENSORBOARD = "tensorboard"
LOG_FILES = (PROGRESS, CURVE, TENSORBOARD)
_DRAWING_SECONDS = 20  # The least time between drawings of the curve, since drawing is slow.


class Logs:
    """The logs of one run.

    Attributes:
        logger: A stable-baselines3 logger that writes to the run's TensorBoard log.
    """

    def __init__(self, folder: Path, config: Config, rivals: Sequence[str], steps: int, quiet: bool) -> None:
        self._folder = folder
        self._rivals = rivals
        self._total = config.settings.steps
        self._title = config.game.title
        if not config.is_script:
            self._title += f", {config.settings.algo.upper()}"
        self._next_drawing = time.monotonic() + _DRAWING_SECONDS
        self.logger = Logger(None, [_TensorBoardWriter(folder)])
        if not quiet:
            opening = f"Carrying on from step {steps:,} of" if steps else "Training for"
            print(f"{opening} {self._total:,} steps. A step is one decision by the learner.", file=sys.stderr)
        self._bar = tqdm(
            desc=config.game.title,
            total=self._total,
            initial=min(steps, self._total),
            unit=" steps",
            unit_scale=True,
            disable=quiet,
            mininterval=0.5,
        )

    def show_status(self, text: str) -> None:
        """Show a few words at the end of the progress bar."""
        self._bar.set_postfix_str(text)

    def show_steps(self, steps: int) -> None:
        self._bar.update(min(steps, self._total) - self._bar.n)

    def show_evaluation(self, rows: Sequence[Row]) -> None:
        """Show the evaluation that has just been added to `rows`."""
        row = rows[-1]
        win_rates = []
        for name in self._rivals:
            self.logger.record(f"eval/payoff_{name}", row[f"payoff_{name}"])
            if name != SELF:
                self.logger.record(f"eval/wins_{name}", row[f"wins_{name}"])
                win_rates.append(f"{row[f'wins_{name}']:.0%} vs {name}")
        status = "wins " + ", ".join(win_rates) if win_rates else f"mean payoff {row[f'payoff_{SELF}']:+.3f}"
        if "exploitability" in row:
            self.logger.record("eval/exploitability", row["exploitability"])
            status += f", exploitability {row['exploitability']:.3f}"
        self.show_status(status)
        self.write_table(rows)
        if time.monotonic() > self._next_drawing:
            self.draw_curve(rows)

    def draw_curve(self, rows: Sequence[Row]) -> None:
        if rows:
            picture = run_figure(rows, self._rivals, self._title)
            with warn_if_unwritable():
                write_atomically(self._folder / CURVE, picture)
        self._next_drawing = time.monotonic() + _DRAWING_SECONDS

    def close(self) -> None:
        self._bar.close()
        self.logger.close()

    def write_table(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        columns: dict[str, Any] = {}
        for row in rows:
            columns |= row
        text = io.StringIO()
        writer = csv.DictWriter(text, list(columns))
        writer.writeheader()
        writer.writerows(rows)
        with warn_if_unwritable():
            write_atomically(self._folder / PROGRESS, text.getvalue())


@contextlib.contextmanager
def warn_if_unwritable() -> Iterator[None]:
    """A log is not worth ending a run for. On Windows, writing fails whenever a spreadsheet has the file open."""
    try:
        yield
    except OSError as error:
        warnings.warn(f"The run goes on, but a curve or log could not be written: {error}", stacklevel=1)


class _TensorBoardWriter(KVWriter):
    """TensorBoard's own writer does not recover from a failure, so after one failure the run goes on without it."""

    def __init__(self, folder: Path) -> None:
        self._writer: KVWriter | None = None
        with warn_if_unwritable():
            self._writer = TensorBoardOutputFormat(str(folder / TENSORBOARD))

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        writer = self._writer
        if writer is None:
            return
        self._writer = None
        with warn_if_unwritable():
            writer.write(key_values, key_excluded, step)
            self._writer = writer

    def close(self) -> None:
        if self._writer is not None:
            with warn_if_unwritable():
                self._writer.close()
