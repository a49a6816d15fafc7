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
from parlour_agents.leaderboard.downloads import place
from parlour_agents.leaderboard.results import Json

GREEN, GREY = "#17503a", "#7a8580"


def _short(name: str) -> str:
    return textwrap.fill(one_line(name) if len(name) <= 36 else "…" + one_line(name)[-35:], 18)


def _draw_ranking(axes: Any, agents: Sequence[Json]) -> None:
    for row, agent in enumerate(agents):
        colour = GREEN if agent["rank"] == 1 else GREY
        axes.plot([agent["low"], agent["high"]], [row, row], color=colour, linewidth=2, marker="|", markersize=9)
        axes.plot(agent["mean"], row, "o" if agent["rank"] == 1 else "s", color=colour, markersize=5)
    axes.axvline(0, color=GREY, linewidth=0.6, linestyle=":")
    axes.set_yticks(range(len(agents)), [f"{_short(each['name'])}  {place(each)}" for each in agents])
    axes.set_ylim(len(agents) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(3))


@matplotlib.rc_context(STYLE)
def curves_chart(board: Json) -> bytes:
    """About as wide as a phone, so that its words stay large enough there."""
    figure = Figure(figsize=(3.9, 3), layout="constrained")
    axes, lines, learners = figure.subplots(), [], [each for each in board["agents"] if each["curve"]]
    for number, agent in enumerate(learners):
        steps, means, lows, highs = zip(*agent["curve"], strict=True)
        lines += axes.plot(steps, means, marker="os^Dv"[number % 5], markersize=4)
        axes.fill_between(steps, lows, highs, alpha=0.15)
    axes.axhline(0, color=GREY, linewidth=0.6, linestyle=":")
    axes.set(xlabel="learner steps", ylabel=f"payoff against {board['baseline']}")
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.legend(lines, [_short(each["name"]) for each in learners], frameon=False)
    return saved(figure, "svg")


@matplotlib.rc_context(STYLE)
def overview_chart(boards: Sequence[Json]) -> bytes:
    """Where `random` is last and alone, it is left out, since it would squeeze the rest together."""
    columns, tallest = min(3, len(boards)), max(len(board["agents"]) for board in boards)
    rows = math.ceil(len(boards) / columns)
    figure = Figure(figsize=(max(7, 3.1 * columns), 0.6 + rows * (0.5 + 0.21 * tallest)), layout="constrained")
    for number, board in enumerate(boards, 1):
        axes, (*others, last) = figure.add_subplot(rows, columns, number), board["agents"]
        is_trailing = others[1:] and last["version"] == "random-v0" and not last["tied_with"]
        _draw_ranking(axes, others if is_trailing else board["agents"])
        axes.set_title(board["title"], loc="left", fontweight="bold", fontsize=11)
    words = (
        "Mean payoff against the panel, with 95% intervals and ranks.\nWhere random is clearly last, it is left out."
    )
    figure.supxlabel(words, fontsize=10)
    return saved(figure, "png")


def heat(value: float, largest: float) -> str:
    """A background that is blue for gains and red for losses, and light enough for dark text."""
    shade = 0.5 + 0.2 * value / max(largest, 1e-9)
    return matplotlib.colors.to_hex(matplotlib.colormaps["RdBu"](shade))
