"""The site's charts."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from parlour_agents.formats.figures import STYLE, saved
from parlour_agents.formats.tables import one_line
from parlour_agents.leaderboard.downloads import rank_in_words
from parlour_agents.leaderboard.results import Json

GREEN = "#17503a"
GREY = "#7a8580"
_LONGEST_NAME = 36


def _label(name: str) -> str:
    """A name on up to two lines. A long name is usually a path, so its end is kept."""
    name = one_line(name)
    if len(name) > _LONGEST_NAME:
        name = "…" + name[-(_LONGEST_NAME - 1) :]
    return textwrap.fill(name, _LONGEST_NAME // 2)


def _draw_ranking(axes: Any, agents: Sequence[Json]) -> None:
    for row, agent in enumerate(agents):
        colour = GREEN if agent["rank"] == 1 else GREY
        axes.plot([agent["low"], agent["high"]], [row, row], color=colour, linewidth=2, marker="|", markersize=9)
        axes.plot(agent["mean"], row, "o" if agent["rank"] == 1 else "s", color=colour, markersize=5)
    axes.axvline(0, color=GREY, linewidth=0.6, linestyle=":")
    axes.set_yticks(range(len(agents)), [f"{_label(each['name'])}  {rank_in_words(each)}" for each in agents])
    axes.set_ylim(len(agents) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(3))


@matplotlib.rc_context(STYLE)
def curves_chart(board: Json) -> bytes:
    """One game's learning curves, as SVG. The chart is about as wide as a phone, so that its words stay legible."""
    figure = Figure(figsize=(3.9, 3), layout="constrained")
    axes = figure.subplots()
    learners = [agent for agent in board["agents"] if agent["curve"]]
    lines = []
    for number, agent in enumerate(learners):
        steps, means, lows, highs = zip(*agent["curve"], strict=True)
        lines += axes.plot(steps, means, marker="os^Dv"[number % 5], markersize=4)
        axes.fill_between(steps, lows, highs, alpha=0.15)
    axes.axhline(0, color=GREY, linewidth=0.6, linestyle=":")
    axes.set(xlabel="learner steps", ylabel=f"payoff against {board['baseline']}")
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.legend(lines, [_label(each["name"]) for each in learners], frameon=False)
    return saved(figure, "svg")


@matplotlib.rc_context(STYLE)
def overview_chart(boards: Sequence[Json]) -> bytes:
    """Every game's ranking, as one PNG. Where `random` is clearly last it is left out, or it would squeeze the rest."""
    columns = min(3, len(boards))
    tallest = max(len(board["agents"]) for board in boards)
    rows = math.ceil(len(boards) / columns)
    figure = Figure(figsize=(max(7, 3.1 * columns), 0.6 + rows * (0.5 + 0.21 * tallest)), layout="constrained")
    for number, board in enumerate(boards, 1):
        axes = figure.add_subplot(rows, columns, number)
        *others, last = board["agents"]
        is_trailing = len(others) > 1 and last["version"] == "random-v0" and not last["tied_with"]
        _draw_ranking(axes, others if is_trailing else board["agents"])
        axes.set_title(board["title"], loc="left", fontweight="bold", fontsize=11)
    words = (
        "Mean payoff against the panel, with 95% intervals and ranks.\nWhere random is clearly last, it is left out."
    )
    figure.supxlabel(words, fontsize=10)
    return saved(figure, "png")


def heat_colour(value: float, largest: float) -> str:
    """A cell's background in the cross-table: blue for a gain, red for a loss, and light enough for dark text."""
    shade = 0.5 + 0.2 * value / max(largest, 1e-9)
    return matplotlib.colors.to_hex(matplotlib.colormaps["RdBu"](shade))
