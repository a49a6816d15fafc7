"""Measuring a run as it goes, and the files that show it."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from stable_baselines3.common.logger import KVWriter, TensorBoardOutputFormat

from parlour_agents.evaluation.duplicate import deal_seeds, play_duplicate
from parlour_agents.evaluation.statistics import Estimate, estimate
from parlour_agents.base import Agent
from parlour_agents.formats.figures import saved
from parlour_agents.solving.sequence_form import Tree, tree_of
from parlour_envs.core.options import BaseOptions
from parlour_envs.engine.chance_enumerator import Unsolvable
from parlour_envs.utils.files import write_atomically
from parlour_envs.trees.walking import survey, tree_options
from parlour_train.runs.config import Config
from parlour_train.runs.folders import CURVE, PROGRESS, TENSORBOARD, tolerantly

Row = dict[str, Any]
Rival = Sequence[tuple[Agent, float]]  # agents, each with its share of the tables
QUICK_POSITIONS = 2_000_000  # a tree this size takes a few seconds


def tree_for(config: Config) -> Tree | None:
    """The tree on which the run's exploitability is measured, if it is."""
    game, rules, when = config.game, tree_options(config.trial_rules), config.settings.exploitability
    if when != "auto":
        return tree_of(game, rules) if when == "always" else None
    try:
        survey(game, rules, QUICK_POSITIONS)
        return tree_of(game, rules)
    except Unsolvable:
        return None


def measure(agent: Agent, rivals: Mapping[str, Rival], rules: BaseOptions, deals: int, purpose: str) -> Row:
    """The agent's payoff and win rate against a table of each rival, on deals that training never meets."""
    row: Row = {}
    for name, rival in rivals.items():
        played = [(play_duplicate(agent, each, rules, deal_seeds(deals, purpose)), share) for each, share in rival]
        for what, field in (("payoff", "payoffs"), ("wins", "wins")):
            values = np.sum([share * getattr(scores, field) for scores, share in played], axis=0)
            columns = (f"{what}_{name}", f"{what}_{name}_low", f"{what}_{name}_high")
            found = estimate(values).within(0, 1) if what == "wins" else estimate(values)
            row |= {column: round(value, 5) for column, value in zip(columns, found, strict=True)}
    return row


class TolerantLog(KVWriter):
    """TensorBoard's log. Its writer does not recover from a failure, so after one the run goes on without it."""

    def __init__(self, folder: Path) -> None:
        self._writer: KVWriter | None = None
        with tolerantly():
            self._writer = TensorBoardOutputFormat(str(folder / TENSORBOARD))

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        writer, self._writer = self._writer, None
        with tolerantly():
            if writer:
                writer.write(key_values, key_excluded, step)
                self._writer = writer

    def close(self) -> None:
        with tolerantly():
            if self._writer:
                self._writer.close()


def read_estimate(row: Row, column: str) -> Estimate:
    return Estimate(row[column], row[f"{column}_low"], row[f"{column}_high"])


def write_progress(folder: Path, rows: Sequence[Row]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(rows)
    with tolerantly():
        write_atomically(folder / PROGRESS, text.getvalue())


def draw_progress(folder: Path, rows: Sequence[Row], rivals: Sequence[str], title: str) -> None:
    solved = [(row["steps"], row["exploitability"]) for row in rows if "exploitability" in row]
    figure, steps = Figure(figsize=(7, 6 if solved else 4), layout="constrained"), [row["steps"] for row in rows]
    axes, *below = figure.subplots(2, sharex=True, height_ratios=[2, 1]) if solved else [figure.subplots()]
    for lower in below:
        lower.plot(*zip(*solved, strict=True), marker="D", markersize=4, color="C3")
        lower.set(ylabel="exploitability (0 is perfect)", ylim=(0, None))
    for name, marker in zip(rivals, "os", strict=False):
        means, lows, highs = zip(*(read_estimate(row, f"payoff_{name}") for row in rows), strict=True)
        axes.plot(steps, means, marker=marker, markersize=4, label=f"against {name}")
        axes.fill_between(steps, lows, highs, alpha=0.2)
    axes.axhline(0, color="grey", linewidth=0.8, linestyle="--")
    axes.set_title(title, parse_math=False)
    axes.set_ylabel("mean payoff, with 95% interval (0 is parity)")
    figure.axes[-1].set_xlabel("learner steps")
    axes.legend()
    picture = saved(figure, "png")
    with tolerantly():
        write_atomically(folder / CURVE, picture)
