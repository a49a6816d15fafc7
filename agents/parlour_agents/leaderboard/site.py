"""Write a leaderboard's results as a static site, with the same results as JSON, CSV, Markdown and LaTeX."""

import json
from collections.abc import Sequence
from pathlib import Path

import jinja2

from parlour_agents.evaluation.schedule import distinct_names
from parlour_agents.formats.tables import as_csv, as_latex, as_markdown
from parlour_agents.leaderboard import charts, downloads
from parlour_agents.leaderboard.results import Json, as_estimate
from parlour_agents.leaderboard.tournament import FEWEST_DEALS
from parlour_envs.core.options import COMMON_OPTIONS
from parlour_envs.utils.files import write_atomically

_TEMPLATES = Path(__file__).parent / "templates"


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def _bar(row: Json, rows: Sequence[Json], parity: float) -> str:
    """Where its interval and parity lie, on a line that holds all these rows."""
    least, most = min(parity, *(each["low"] for each in rows)), max(parity, *(each["high"] for each in rows))
    marks = as_estimate(row)._asdict() | {"parity": parity}
    return "; ".join(f"--{name}: {(each - least) / (most - least):.1%}" for name, each in marks.items())


def site_files(results: Json) -> dict[str, str | bytes]:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.globals |= {"heat": charts.heat, "duration": _duration, "bar": _bar, "results": results}
    pages.globals["fewest"] = FEWEST_DEALS
    pages.globals |= {"words": downloads, "span": lambda row: as_estimate(row).span()}
    boards = results["games"]
    stems = [name.replace(" #", "-") for name in distinct_names(["index", *(board["page"] for board in boards)])[1:]]
    files: dict[str, str | bytes] = {
        ".nojekyll": "",
        "style.css": (_TEMPLATES / "style.css").read_bytes(),
        "overview.png": charts.overview_chart(boards),
        "results.json": json.dumps(results) + "\n",
        "results.csv": as_csv(downloads.whole_rows(results, exact=True)),
        "results.md": as_markdown(downloads.whole_rows(results, exact=False)),
        "results.tex": as_latex(downloads.whole_rows(results, exact=False)),
    }
    for stem, board in zip(stems, boards, strict=True):
        if has_curves := any(agent["curve"] for agent in board["agents"]):
            files[f"{stem}-curves.svg"] = charts.curves_chart(board)
        rules = {name: value for name, value in board["options"].items() if name not in COMMON_OPTIONS}
        largest = max((abs(each["mean"]) for agent in board["agents"] for each in agent["cross"].values()), default=0)
        page = pages.get_template("game.html")
        files[f"{stem}.html"] = page.render(board=board, stem=stem, rules=rules, largest=largest, has_curves=has_curves)
    agents = {agent["name"]: agent["about"] for board in reversed(boards) for agent in board["agents"]}
    front = pages.get_template("index.html")
    return files | {"index.html": front.render(boards=list(zip(stems, boards, strict=True)), agents=agents)}


def write_site(results: Json, out: Path) -> None:
    for name, content in site_files(results).items():
        write_atomically(out / name, content)
