"""The site's charts."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from parlour_agents.formats.figures import STYLE, add_legend, chart_label, line_style, saved
from parlour_agents.leaderboard.downloads import rank_in_words
from parlour_agents.leaderboard.results import Json

GREEN = "#17503a"
GREY = "#7a8580"
_NAME_WIDTH = 18  # letters in a line of a name
_LINE_HEIGHT = 0.21  # inches


def _label(agent: Json) -> str:
    return f"{chart_label(agent['name'], _NAME_WIDTH)}  {rank_in_words(agent)}"


def _title(board: Json) -> str:
    failed = [chart_label(f"failed: {fault['name']}", _NAME_WIDTH) for fault in board["faults"]]
    return "\n".join([board["title"], *failed])


def _lines_needed(board: Json) -> int:
    """The rows are evenly spaced, so each needs as many lines of text as the longest name has."""
    longest = max((len(_label(agent).splitlines()) for agent in board["agents"]), default=1)
    return longest * len(board["agents"]) + len(_title(board).splitlines()) - 1


def _charted(agents: Sequence[Json]) -> Sequence[Json]:
    """Where `random` is clearly last it is left out, or it would squeeze the rest."""
    is_trailing = len(agents) > 2 and agents[-1]["version"] == "random-v0" and not agents[-1]["tied_with"]
    return agents[:-1] if is_trailing else agents


def _draw_ranking(axes: Any, agents: Sequence[Json]) -> None:
    for row, agent in enumerate(agents):
        colour = GREEN if agent["rank"] == 1 else GREY
        axes.plot([agent["low"], agent["high"]], [row, row], color=colour, linewidth=2, marker="|", markersize=9)
        axes.plot(agent["mean"], row, "o" if agent["rank"] == 1 else "s", color=colour, markersize=5)
    axes.axvline(0, color=GREY, linewidth=0.6, linestyle=":")
    axes.set_yticks(range(len(agents)), list(map(_label, agents)))
    axes.set_ylim(max(1, len(agents)) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(3))


@matplotlib.rc_context(STYLE)
def curves_chart(board: Json) -> bytes:
    """One game's learning curves, as SVG. The chart is about as wide as a phone, so that its words stay legible."""
    figure = Figure(figsize=(3.9, 2.8), layout="constrained")
    axes = figure.subplots()
    learners = [agent for agent in board["agents"] if agent["curve"]]
    lines = []
    for number, agent in enumerate(learners):
        steps, means, lows, highs = zip(*agent["curve"], strict=True)
        lines += axes.plot(steps, means, markersize=4, **line_style(number))
        axes.fill_between(steps, lows, highs, color=lines[-1].get_color(), alpha=0.15)
    axes.axhline(0, color=GREY, linewidth=0.6, linestyle=":")
    axes.set(xlabel="learner steps", ylabel=f"payoff against {board['baseline']}")
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.xaxis.set_major_locator(MaxNLocator(4))
    add_legend(figure, lines, [each["name"] for each in learners])
    return saved(figure, "svg")


@matplotlib.rc_context(STYLE)
def overview_chart(boards: Sequence[Json]) -> bytes:
    """Every game's ranking, as one PNG."""
    columns = min(3, len(boards))
    tallest = max(map(_lines_needed, boards))
    rows = math.ceil(len(boards) / columns)
    figure = Figure(figsize=(max(7, 3.1 * columns), 0.6 + rows * (0.5 + _LINE_HEIGHT * tallest)), layout="constrained")
    for number, board in enumerate(boards, 1):
        axes = figure.add_subplot(rows, columns, number)
        _draw_ranking(axes, _charted(board["agents"]))
        axes.set_title(_title(board), loc="left", fontweight="bold", fontsize=11)
    words = (
        "Mean payoff against the panel, with 95% intervals and ranks.\nWhere random is clearly last, it is left out."
    )
    figure.supxlabel(words, fontsize=10)
    return saved(figure, "png")


def heat_colour(value: float, largest: float) -> str:
    """A cell's background in the cross-table: blue for a gain, red for a loss, and light enough for dark text."""
    shade = 0.5 + 0.2 * value / max(largest, 1e-9)
    return matplotlib.colors.to_hex(matplotlib.colormaps["RdBu"](shade))
