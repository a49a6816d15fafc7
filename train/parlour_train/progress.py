"""Measuring a run as it goes, and the files that show it."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from parlour_agents.arena import deal_seeds, play_duplicate
from parlour_agents.base import Agent
from parlour_agents.statistics import Estimate, estimate
from parlour_envs.core.files import write_atomically
from parlour_envs.core.options import BaseOptions

Row = dict[str, Any]


def measure(agent: Agent, rivals: Mapping[str, Agent], rules: BaseOptions, deals: int, purpose: str) -> Row:
    """The agent's payoff and win rate against a table of each rival, on deals that training never meets."""
    row: Row = {}
    for name, rival in rivals.items():
        scores = play_duplicate(agent, rival, rules, deal_seeds(deals, purpose))
        for what, values in (("payoff", scores.payoffs), ("wins", scores.wins)):
            columns = (f"{what}_{name}", f"{what}_{name}_low", f"{what}_{name}_high")
            row |= {column: round(value, 5) for column, value in zip(columns, estimate(values), strict=True)}
    return row


def read_estimate(row: Row, column: str) -> Estimate:
    return Estimate(row[column], row[f"{column}_low"], row[f"{column}_high"])


def write_progress(folder: Path, rows: Sequence[Row], rivals: Sequence[str], title: str) -> None:
    """Write `progress.csv` and `curve.png`."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(folder / "progress.csv", text.getvalue())

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes, steps = figure.subplots(), [row["steps"] for row in rows]
    for name, marker in zip(rivals, "os", strict=False):
        means, lows, highs = zip(*(read_estimate(row, f"payoff_{name}") for row in rows), strict=True)
        axes.plot(steps, means, marker=marker, markersize=4, label=f"against {name}")
        axes.fill_between(steps, lows, highs, alpha=0.2)
    axes.axhline(0, color="grey", linewidth=0.8, linestyle="--")
    axes.set(title=title, xlabel="learner steps", ylabel="mean payoff, with 95% interval (0 is parity)")
    axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_atomically(folder / "curve.png", picture.getvalue())
