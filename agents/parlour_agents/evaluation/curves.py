"""Draws learning curves: a run's own curve.png, and the figures of `parlour curves`, which compare methods."""

import contextlib
import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from parlour_agents.evaluation.comparisons import payoff_range
from parlour_agents.evaluation.statistics import margin_over_runs
from parlour_agents.formats.documents import read_json
from parlour_agents.formats.figures import STYLE, add_legend, line_style, saved
from parlour_agents.leaderboard.exploits import UNREADABLE, rules_key
from parlour_agents.policies.trained_agent import AGENT_FILE
from parlour_envs.core.game import Game
from parlour_envs.core.options import unknown
from parlour_envs.core.records import Doubles
from parlour_envs.errors import InputError
from parlour_envs.registry import stored_game
from parlour_envs.seating.opponent_mix import SELF

KINDS = (".pdf", ".svg", ".png")
EXPLOITABILITY = "exploitability"
_MOST_MARKERS = 25
_X_LABELS = {"steps": "steps (decisions by the learner)", "seconds": "seconds of training"}
_Y_LABELS = {"payoff": "mean payoff", "wins": "win rate", EXPLOITABILITY: "exploitability"}
_SELF_LABEL = "mean payoff, playing every seat"  # The progress in a game that is not zero-sum.
_UNBOUNDED = (-math.inf, math.inf)

Columns = dict[str, Doubles]  # The columns of a run's progress.csv, by name.


class History(NamedTuple):
    """The evaluations of one run.

    Attributes:
        folder: The run's folder.
        rules: The game and the options under which the run was evaluated.
        target: The agents that the run exploited, as its config names them, or None.
        target_version: The version of the exploited agent, if there was just one and the run has finished.
        columns: The results of the evaluations.
        possible_payoffs: The lowest and highest payoffs under those rules, as far as they are known.
    """

    folder: Path
    rules: str
    target: Any
    target_version: str | None
    columns: Columns
    possible_payoffs: tuple[float, float] = _UNBOUNDED


class Curve(NamedTuple):
    """A line with a band. `x` holds steps or seconds."""

    x: Doubles
    mean: Doubles
    low: Doubles
    high: Doubles


class _Panel(NamedTuple):
    measure: str  # One of the keys of `_Y_LABELS`, or `SELF`.
    label: str
    curves: dict[str, Curve]  # Each curve by its text in the legend. A lone curve with no text gets no legend.


def run_figure(rows: Sequence[Mapping[str, Any]], rivals: Sequence[str], title: str) -> bytes:
    """Draw one run's payoff against each rival as a PNG, with its exploitability below if that was measured."""
    columns = _columns(rows)
    if SELF in rivals:
        curve = _own_curve(columns, "steps", f"payoff_{SELF}")
        panels = [_Panel(SELF, f"{_SELF_LABEL}\n(with 95% interval)", {"": curve})]
    else:
        payoffs = {f"against {rival}": _own_curve(columns, "steps", f"payoff_{rival}") for rival in rivals}
        panels = [_Panel("payoff", "mean payoff, with 95% interval\n(equal players average 0)", payoffs)]
    solved_rows = [row for row in rows if EXPLOITABILITY in row]
    if solved_rows:
        curve = _own_curve(_columns(solved_rows), "steps", EXPLOITABILITY)
        panels.append(_Panel(EXPLOITABILITY, "exploitability\n(0 is an equilibrium)", {"": curve}))
    return _draw(panels, "steps", title, "png", dpi=140)


def curves_figure(
    methods: Mapping[str, Sequence[History]], x_axis: str, measure: str, against: str | None, kind: str
) -> bytes:
    """Draw one curve for each method, as the mean of its runs.

    Args:
        methods: The runs of each method, by the method's text in the legend.
        x_axis: `"steps"` or `"seconds"`.
        measure: `"payoff"`, `"wins"` or `"exploitability"`.
        against: The rival for a payoff or a win rate. By default it is the strongest that all the runs played.
        kind: One of `KINDS`.

    Returns:
        The bytes of the file.

    Raises:
        InputError: If the runs cannot be compared, or if one of them lacks the measure.
    """
    all_runs = list(itertools.chain.from_iterable(methods.values()))
    _check_comparable(all_runs)
    if measure == EXPLOITABILITY:
        _check_has_exploitability(all_runs, against)
        column = measure
        label = _Y_LABELS[measure]
    else:
        rival = _choose_rival(all_runs, against)
        column = f"{measure}_{rival}"
        label = f"{_Y_LABELS[measure]} against {rival}"
        if rival == SELF:
            if measure == "wins":
                raise InputError("These runs have no win rate, because their game is not zero-sum. Use --y payoff.")
            measure = SELF
            label = _SELF_LABEL
    curves = {name: mean_curve(runs, x_axis, column) for name, runs in methods.items()}
    return _draw([_Panel(measure, label, curves)], x_axis, None, kind.removeprefix("."), dpi=200)


def learning_curve(agents: Sequence[Any], baseline: str) -> list[list[float]]:
    """For a leaderboard, return rows of steps, mean, low and high. There are none unless every agent kept its curve."""
    with contextlib.suppress(*UNREADABLE, IndexError):
        runs = []
        for agent in agents:
            columns = _columns(agent.about["training"]["progress"])
            possible = _possible_payoffs(agent.game, agent.about.get("options", {}))
            runs.append(History(Path(), "", None, None, columns, possible))
        curve = mean_curve(runs, "steps", f"payoff_{baseline}")
        return np.column_stack(curve).round(4).tolist()
    return []


def read_history(folder: Path) -> History:
    """Read a run's evaluations from its agent.json."""
    if not (folder / AGENT_FILE).is_file():
        raise InputError(f"{folder} is not a run: it has no {AGENT_FILE}. For a sweep's runs, write '{folder / '*'}'.")
    stored = read_json(folder / AGENT_FILE)
    try:
        training = stored["training"]
        game_id = f"{stored['game']}_v{stored['game_version']}"
        possible = _UNBOUNDED
        with contextlib.suppress(InputError):  # A curve can be drawn even if its game is not installed.
            game = stored_game(game_id, variant=training["config"].get("variant"))
            possible = _possible_payoffs(game, stored["options"])
        if training["config"].get("variant"):
            game_id = f"a changed copy of {game_id}"
        return History(
            folder=folder,
            rules=f"{game_id} {rules_key(stored['options'])}",
            target=training["config"].get("exploit"),
            target_version=training.get("final", {}).get("target_version"),
            columns=_columns(training["progress"]),
            possible_payoffs=possible,
        )
    except (KeyError, TypeError, IndexError, ValueError, AttributeError):
        raise InputError(
            f"{folder} has no learning curve. Only a folder made by parlour-train or parlour_train.Run has one."
        ) from None


def mean_curve(runs: Sequence[History], x_axis: str, column: str) -> Curve:
    """Average some runs over the stretch that all of them cover.

    The band is a 95% confidence interval. It allows for the spread between the runs, and for the luck of the deals on
    which they were all evaluated. A single run has no spread, so its band shows only that luck.
    """
    curve = _own_curve(runs[0].columns, x_axis, column) if len(runs) == 1 else _pooled_curve(runs, x_axis, column)
    ranges = {"payoff": runs[0].possible_payoffs, "wins": (0, 1), EXPLOITABILITY: (0, math.inf)}
    least, most = ranges[column.partition("_")[0]]
    if curve.mean.min() < least or curve.mean.max() > most:  # A user's game may not have declared its worst payoff.
        return curve
    return curve._replace(low=np.maximum(curve.low, least), high=np.minimum(curve.high, most))


def _pooled_curve(runs: Sequence[History], x_axis: str, column: str) -> Curve:
    xs = [run.columns[x_axis] for run in runs]
    first = max(x[0] for x in xs)
    last = min(x[-1] for x in xs)
    if first > last:
        raise InputError(f"{runs[0].folder} and the other runs of its method have no {x_axis} in common.")
    grid = np.unique(max(xs, key=len).clip(first, last))
    means = []
    own_margins = []
    for run in runs:
        own = _own_curve(run.columns, x_axis, column)
        means.append(np.interp(grid, own.x, own.mean))
        # One end of an interval may have been cut off at the last possible value.
        own_margins.append(np.interp(grid, own.x, np.maximum(own.high - own.mean, own.mean - own.low)))
    mean = np.mean(means, axis=0)
    margin = margin_over_runs(np.array(means), np.array(own_margins))
    return Curve(grid, mean, mean - margin, mean + margin)


def _possible_payoffs(game: Game, options: Mapping[str, Any]) -> tuple[float, float]:
    rules = game.configure(options)
    return payoff_range(rules, {("worst", None): np.array(rules.worst_payoff())}, game)


def _columns(rows: Sequence[Mapping[str, Any]]) -> Columns:
    names = ["steps", "seconds", *rows[0]]
    if not all(EXPLOITABILITY in row for row in rows):  # A resumed run may have it for only part of the way.
        names = [name for name in names if name != EXPLOITABILITY]
    return {name: np.array([row[name] for row in rows], float) for name in names}


def _own_curve(columns: Columns, x_axis: str, column: str) -> Curve:
    """Exploitability is exact, so it has no columns for a band."""
    mean = columns[column]
    return Curve(columns[x_axis], mean, columns.get(f"{column}_low", mean), columns.get(f"{column}_high", mean))


def _check_comparable(runs: Sequence[History]) -> None:
    first = runs[0]
    for run in runs:
        has_same_version = run.target_version is not None and run.target_version == first.target_version
        has_same_target = run.target == first.target or has_same_version  # One agent can have several names.
        if run.rules != first.rules or not has_same_target:
            raise InputError(f"{first.folder} and {run.folder} were measured on different games, rules or targets.")


def _check_has_exploitability(runs: Sequence[History], against: str | None) -> None:
    if against:
        raise InputError("Exploitability is measured against a best response, so it takes no --against.")
    for run in runs:
        if EXPLOITABILITY not in run.columns:
            raise InputError(
                f"{run.folder} did not measure exploitability at every evaluation. Only the runs of a small game do."
            )


def _choose_rival(runs: Sequence[History], against: str | None) -> str:
    rivals = []
    for column in runs[0].columns:
        is_payoff = column.startswith("payoff_") and f"{column}_low" in runs[0].columns
        if is_payoff and all(column in run.columns for run in runs):
            rivals.append(column.removeprefix("payoff_"))
    if not rivals:
        raise InputError("These runs were not evaluated against any opponent in common.")
    rival = against.strip().lower() if against else rivals[-1]
    if rival not in rivals:
        raise InputError(unknown("opponent", rival, rivals))
    return rival


@matplotlib.rc_context(STYLE)
def _draw(panels: Sequence[_Panel], x_axis: str, title: str | None, kind: str, dpi: int) -> bytes:
    """Draw the panels one above another. The first panel is twice as tall as any other, and has the legend."""
    heights = [2] + [1] * (len(panels) - 1)
    figure = Figure(figsize=(5.2, 1.7 * sum(heights)), layout="constrained")
    all_axes = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, panel in zip(all_axes, panels, strict=True):
        _draw_panel(axes, panel)
    names = list(panels[0].curves)
    if any(names):
        add_legend(figure, all_axes[0].lines[: len(names)], names)
    if title:
        all_axes[0].set_title(title)
    all_axes[-1].set_xlabel(_X_LABELS[x_axis])
    if x_axis == "steps":
        all_axes[-1].xaxis.set_major_formatter(EngFormatter())
    return saved(figure, kind, dpi)


def _draw_panel(axes: Axes, panel: _Panel) -> None:
    for number, (name, curve) in enumerate(panel.curves.items()):
        style = line_style(number)
        if not name:
            style["color"] = "black"  # It must not look like a curve of another panel, which the legend names.
        axes.plot(curve.x, curve.mean, markersize=3.5, markevery=math.ceil(len(curve.x) / _MOST_MARKERS), **style)
        axes.fill_between(curve.x, curve.low, curve.high, alpha=0.18, linewidth=0, color=style["color"])
    axes.grid(axis="y", linewidth=0.4, alpha=0.5)
    axes.set_ylabel(panel.label)
    if panel.measure == "payoff":
        axes.axhline(0, color="grey", linewidth=0.8, linestyle="--")
    elif panel.measure == "wins":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif panel.measure == EXPLOITABILITY:
        axes.set_ylim(bottom=0)
