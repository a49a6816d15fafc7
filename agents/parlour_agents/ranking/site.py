"""Write leaderboards as a static site, with the same results as JSON, CSV, Markdown and LaTeX."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

import parlour_envs
from parlour_agents.arena.schedule import distinct_names
from parlour_agents.formats.tables import as_csv, as_latex, as_markdown
from parlour_agents.ranking import charts
from parlour_agents.ranking.boards import Board
from parlour_agents.ranking.store import RESULTS_FORMAT
from parlour_envs.core.options import COMMON_OPTIONS
from parlour_envs.files import write_atomically

_TEMPLATES = Path(__file__).parent / "templates"


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def summary_rows(boards: Sequence[Board]) -> list[list[Any]]:
    """Each agent's payoff against a table of each panel member, for every game."""
    members = list(dict.fromkeys(member.name for board in boards for member in board.suite.panel))
    rows: list[list[Any]] = [["game", "rank", "agent", *(f"against {name}" for name in members), "deals"]]
    for board in boards:
        for each in board.standings:
            against = [each.against.get(name, "") for name in members]
            rows.append([board.suite.game.title, each.place, each.name, *against, f"{each.deals:,}"])
    return rows


def _csv_rows(boards: Sequence[Board]) -> list[list[Any]]:
    rows: list[list[Any]] = [["game", "suite", "agent", "rank", "tied", "mean", "low", "high", "rating", "deals"]]
    for board in boards:
        about = [board.suite.game.id, board.suite.name]
        rows += [[*about, s.name, s.rank, bool(s.tied_with), *s.score, s.rating, s.deals] for s in board.standings]
    return rows


def write_site(boards: Sequence[Board], out: Path, command: str) -> None:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.globals |= {"heat": charts.heat, "duration": _duration, "version": parlour_envs.__version__}
    names = distinct_names(["index", *(board.suite.game.short_id for board in boards)])
    stems = [name.replace(" #", "-") for name in names[1:]]
    files: dict[str, str | bytes] = {
        ".nojekyll": "",
        "style.css": (_TEMPLATES / "style.css").read_bytes(),
        "overview.png": charts.overview_chart(boards),
        "results.json": json.dumps(
            {"format": RESULTS_FORMAT, "games": [board.as_json() for board in boards]}, indent=1
        ),
        "results.csv": as_csv(_csv_rows(boards)),
        "results.md": as_markdown(summary_rows(boards)),
        "results.tex": as_latex(summary_rows(boards)),
    }
    for stem, board in zip(stems, boards, strict=True):
        files[f"{stem}-ranking.svg"] = charts.ranking_chart(board)
        if has_curves := any(standing.curve for standing in board.standings):
            files[f"{stem}-curves.svg"] = charts.curves_chart(board)
        rules = {name: value for name, value in board.suite.options.as_json().items() if name not in COMMON_OPTIONS}
        largest = max((abs(each.mean) for standing in board.standings for each in standing.cross.values()), default=0)
        page = pages.get_template("game.html")
        files[f"{stem}.html"] = page.render(board=board, stem=stem, rules=rules, largest=largest, has_curves=has_curves)
    files["index.html"] = pages.get_template("index.html").render(
        boards=list(zip(stems, boards, strict=True)), command=command
    )
    for name, content in files.items():
        write_atomically(out / name, content)
