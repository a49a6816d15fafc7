"""Learning curves for a paper: each method's mean over its runs, with a band."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from parlour_agents.evaluation.statistics import student_margin
from parlour_agents.formats.documents import read_json
from parlour_agents.formats.figures import STYLE, saved
from parlour_agents.formats.tables import one_line
from parlour_agents.leaderboard.exploits import UNREADABLE, rules_key
from parlour_agents.policies.trained_agent import AGENT_FILE
from parlour_envs.core.options import unknown
from parlour_envs.core.records import Doubles
from parlour_envs.errors import InputError

KINDS = (".pdf", ".svg", ".png")
SOLVED = "exploitability"
_MOST_MARKERS = 25


class History(NamedTuple):
    folder: Path
    contest: str  # the game and the rules under which it was measured
    target: Any
    columns: dict[str, Doubles]


class Curve(NamedTuple):
    along: Doubles
    mean: Doubles
    low: Doubles
    high: Doubles


def _columns(card: Mapping[str, Any]) -> dict[str, Doubles]:
    rows = card["training"]["progress"]
    # A run that was resumed may have its exploitability for only part of the way.
    names = [name for name in rows[0] if name != SOLVED or all(SOLVED in row for row in rows)]
    return {name: np.array([row[name] for row in rows], float) for name in ["steps", "seconds", *names]}


def read_history(folder: Path) -> History:
    if not (folder / AGENT_FILE).is_file():
        raise InputError(f"{folder} is not a run: it has no {AGENT_FILE}. For a sweep's runs, write '{folder / '*'}'.")
    card = read_json(folder / AGENT_FILE)
    try:
        columns, target = _columns(card), card["training"]["config"].get("exploit")
        return History(folder, f"{card['game']}_v{card['game_version']} {rules_key(card['options'])}", target, columns)
    except (KeyError, TypeError, IndexError, ValueError, AttributeError):
        raise InputError(f"{folder} has no learning curve. Only a run of parlour-train keeps one.") from None


def mean_curve(runs: Sequence[History], along: str, column: str) -> Curve:
    """Over the stretch that all the runs cover. The band is Student's over runs, or a lone run's own over deals."""
    places = [run.columns[along] for run in runs]
    if len(runs) == 1:
        own = runs[0].columns
        return Curve(places[0], *(own.get(column + ending, own[column]) for ending in ("", "_low", "_high")))
    first, last = max(each[0] for each in places), min(each[-1] for each in places)
    if first > last:
        raise InputError(f"{runs[0].folder} and the other runs of its method have no {along} in common.")
    grid = np.unique(max(places, key=len).clip(first, last))
    values = np.array([np.interp(grid, each, run.columns[column]) for each, run in zip(places, runs, strict=True)])
    mean, margin = values.mean(axis=0), student_margin(values)
    return Curve(grid, mean, mean - margin, mean + margin)


def learning_curve(runs: Sequence[Any], baseline: str) -> list[list[float]]:
    """For a leaderboard: the steps, mean, low and high against the baseline, if all these agents have kept that."""
    with contextlib.suppress(*UNREADABLE, IndexError):
        histories = [History(Path(), "", None, _columns(run.about)) for run in runs]
        return np.column_stack(mean_curve(histories, "steps", f"payoff_{baseline}")).round(4).tolist()  # type: ignore[no-any-return]
    return []


def _rival(runs: Sequence[History], against: str | None) -> str:
    first = runs[0]
    for run in runs:
        if (run.contest, run.target) != (first.contest, first.target):
            raise InputError(f"{first.folder} and {run.folder} were measured on different games, rules or targets.")
    rivals = [name.removeprefix("payoff_") for name in first.columns if f"{name}_low" in first.columns]
    rivals = [name for name in rivals if all(f"payoff_{name}" in run.columns for run in runs)]
    if (rival := (against or "".join(rivals[-1:])).strip().lower()) not in rivals:
        raise InputError(unknown("opponent", rival, rivals))
    return rival


def _column(runs: Sequence[History], measure: str, against: str | None) -> tuple[str, str]:
    """Its name in a run's progress, and its label."""
    if measure == SOLVED and against:
        raise InputError("Exploitability is against a best response, so it takes no --against.")
    rival = _rival(runs, against)
    if measure != SOLVED:
        return f"{measure}_{rival}", f"{'mean payoff' if measure == 'payoff' else 'win rate'} against {rival}"
    for run in runs:
        if SOLVED not in run.columns:
            raise InputError(f"{run.folder} did not measure exploitability all along. Only a small game's runs do.")
    return SOLVED, SOLVED


@matplotlib.rc_context(STYLE)
def curves_figure(
    methods: Mapping[str, Sequence[History]], along: str, measure: str, against: str | None, kind: str
) -> bytes:
    everyone = [run for runs in methods.values() for run in runs]
    (column, label), figure = _column(everyone, measure, against), Figure(figsize=(5.2, 3.4), layout="constrained")
    axes, lines = figure.subplots(), []
    for number, runs in enumerate(methods.values()):
        curve = mean_curve(runs, along, column)
        every = math.ceil(len(curve.mean) / _MOST_MARKERS)
        lines += axes.plot(curve.along, curve.mean, marker="os^Dv"[number % 5], markersize=3.5, markevery=every)
        axes.fill_between(curve.along, curve.low, curve.high, alpha=0.18, linewidth=0, color=lines[-1].get_color())
    labels = [f"{one_line(name)} ({len(runs)} run{'s' * (len(runs) > 1)})" for name, runs in methods.items()]
    axes.legend(lines, labels, frameon=False)
    axes.grid(axis="y", linewidth=0.4, alpha=0.5)
    axes.set_xlabel("learner steps" if along == "steps" else "seconds")
    axes.set_ylabel(label)
    if along == "steps":
        axes.xaxis.set_major_formatter(EngFormatter())
    if measure == SOLVED:
        axes.set_ylim(bottom=0)
    if measure == "wins":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return saved(figure, kind[1:], dpi=200)
