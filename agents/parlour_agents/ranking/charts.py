"""The site's charts."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from parlour_agents.formats.tables import one_line
from parlour_agents.loading import baseline_name
from parlour_agents.ranking.boards import Board
from parlour_agents.ranking.figures import STYLE, saved

GREEN, GREY = "#17503a", "#7a8580"


def _short(name: str) -> str:
    return textwrap.fill(one_line(name) if len(name) <= 36 else "…" + one_line(name)[-35:], 18)


def _draw_ranking(axes: Any, board: Board) -> None:
    for row, standing in enumerate(board.standings):
        colour = GREEN if standing.rank == 1 else GREY
        axes.plot(standing.score[1:], [row, row], color=colour, linewidth=2, marker="|", markersize=9)
        axes.plot(standing.score.mean, row, "o" if standing.rank == 1 else "s", color=colour, markersize=5)
    axes.axvline(0, color=GREY, linewidth=0.6, linestyle=":")
    axes.set_yticks(range(len(board.standings)), [f"{_short(each.name)}  {each.place}" for each in board.standings])
    axes.set_ylim(len(board.standings) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(3))


@matplotlib.rc_context(STYLE)
def ranking_chart(board: Board) -> bytes:
    figure = Figure(figsize=(5.2, 0.9 + 0.42 * len(board.standings)), layout="constrained")
    axes = figure.subplots()
    _draw_ranking(axes, board)
    axes.set_xlabel("mean payoff against the panel")
    return saved(figure, "svg")


@matplotlib.rc_context(STYLE)
def curves_chart(board: Board) -> bytes:
    figure = Figure(figsize=(5.2, 3), layout="constrained")
    axes, lines, learners = figure.subplots(), [], [each for each in board.standings if each.curve]
    for number, standing in enumerate(learners):
        steps = [point["steps"] for point in standing.curve]
        means, lows, highs = zip(*(point["payoff"] for point in standing.curve), strict=True)
        lines += axes.plot(steps, means, marker="os^Dv"[number % 5], markersize=4)
        axes.fill_between(steps, lows, highs, alpha=0.15)
    axes.axhline(0, color=GREY, linewidth=0.6, linestyle=":")
    axes.set(xlabel="learner steps", ylabel=f"payoff against {baseline_name(board.suite.game)}")
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.legend(lines, [_short(each.name) for each in learners], frameon=False)
    return saved(figure, "svg")


@matplotlib.rc_context(STYLE)
def overview_chart(boards: Sequence[Board]) -> bytes:
    columns, tallest = min(4, len(boards)), max(len(board.standings) for board in boards)
    rows = math.ceil(len(boards) / columns)
    figure = Figure(figsize=(max(6, 2.9 * columns), 0.4 + rows * (0.6 + 0.25 * tallest)), layout="constrained")
    for number, board in enumerate(boards, 1):
        axes = figure.add_subplot(rows, columns, number)
        _draw_ranking(axes, board)
        axes.set_title(board.suite.game.title, loc="left", fontweight="bold", fontsize=11)
    figure.supxlabel("Mean payoff against the panel, with 95% intervals. = marks a tie.", fontsize=10)
    return saved(figure, "png")


def heat(value: float, largest: float) -> str:
    """A background that is blue for gains and red for losses, and light enough for dark text."""
    shade = 0.5 + 0.3 * value / max(largest, 1e-9)
    return matplotlib.colors.to_hex(matplotlib.colormaps["RdBu"](shade))
