"""Rewrite the parts of the docs that come from the code and from the leaderboard. `--pictures` redraws those too."""

import argparse
import ast
import json
import re
import shutil
import textwrap
from pathlib import Path
from typing import Any

from parlour_agents import load
from parlour_agents.cli import main as parlour
from parlour_agents.formats.tables import as_markdown, markdown_table
from parlour_agents.leaderboard.downloads import overall_rows
from parlour_agents.llm.endpoint import LlmSettings
from parlour_agents.loading import baseline_name, shipped_folders
from parlour_agents.play.table_game import TableGame
from parlour_agents.policies.onnx_graphs import OPERATORS
from parlour_agents.policies.trained_agent import WEIGHTS
from parlour_envs.core.events import ENGINE_KINDS
from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS
from parlour_envs.core.scene import listed
from parlour_envs.history.sentences import pattern
from parlour_envs.pictures.svg import as_svg
from parlour_envs.registry import OURS, find_game
from parlour_envs.utils.files import write_atomically
from parlour_train.runs.settings import Settings

DOCS = Path(__file__).resolve().parent.parent / "docs"
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def options(game: Game) -> str:
    defaults, rows = game.configure({}), [["option", "default", "meaning", "values"]]
    for name, allowed in game.options.allowed().items():
        if name not in COMMON_OPTIONS:
            rows.append([f"`{name}`", f"`{getattr(defaults, name)!r}`", allowed.meaning, str(allowed)])
    return markdown_table(rows)


def observation(game: Game) -> str:
    rows = [["places", "field", "runs over", "meaning", "remembers or infers"]]
    for field in game.layout.fields.values():
        places = f"{field.start}-{field.stop - 1}" if field.axes else str(field.start)
        axes = ", ".join(f"{axis} ({size})" for axis, size in zip(field.axes, field.shape, strict=True))
        rows.append([places, f"`{field.name}`", axes, field.meaning, "yes" * field.remembers])
    return markdown_table(rows)


def events(game: Game) -> str:
    rows = [["kind", "told as", "seen by", "details"]]
    for kind in game.told.kinds[len(ENGINE_KINDS) :]:
        secrets = [f"`{each.name}`" for each in kind.details if each.secret]
        seen = (
            "its seat" if kind.private else "all" + f", but {listed(secrets)} only by the seats named" * bool(secrets)
        )
        details = (
            f"`{each.name}`" + f" ({', '.join(dict(each.choices))})" * (0 < len(each.choices) < 5)
            for each in kind.details
        )
        rows.append([f"`{kind.name}`", pattern(kind), seen, ", ".join(details)])
    return markdown_table(rows)


def games() -> str:
    rows = [["game", "module", "API", "players (default)", "actions", "observation"]]
    for game in OURS:
        players = f"{game.player_counts[0]}-{game.player_counts[-1]} ({game.configure({}).num_players})"
        api = "Parallel" if game.simultaneous else "AEC"
        rows.append(
            [f"[{game.title}]({game.short_id}.md)", f"`{game.id}`", api, players, game.actions, game.layout.size]
        )
    return markdown_table(rows)


def settings() -> str:
    defaults = Settings().as_json()
    rows = [[f"`{name}`", f"`{json.dumps(defaults[name])}`", each.meaning] for name, each in Settings.allowed().items()]
    return markdown_table([["setting", "default", "meaning"], *rows])


def llm() -> str:
    defaults = LlmSettings().as_json()
    rows = [[f"`{name}`", f"`{defaults[name]}`", each.meaning] for name, each in LlmSettings.allowed().items()]
    return markdown_table([["setting", "default", "meaning"], *rows])


def recipes() -> str:
    rows = [["game", "steps", "widths", "options varied", "kB", "seconds on one core"]]
    for game in [game for game in OURS if len(shipped_folders(game)) > 1]:
        agent = load("ppo-v1", game)
        run, size = agent.about["training"], (shipped_folders(game)[1] / WEIGHTS).stat().st_size // 1000
        widths = " and ".join(str(width) for name in ("table_in", "item_in") if (width := agent.weights[name].shape[1]))
        varied = ", ".join(f"`{name}`" for name in run["config"]["vary"])
        rows.append([game.title, f"{run['steps']:,}", widths, varied, size, round(run["seconds"])])
    return markdown_table(rows)


def operators() -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in OPERATORS) + ".", 120) + "\n"


def kuhn() -> str:
    return f"```python\n{(DOCS.parent / 'examples/poker/parlour_poker/kuhn.py').read_text(encoding='utf-8')}```\n"


def vocabulary() -> str:
    """What `parlour_envs.core` offers, under the module that each name comes from."""
    source = (DOCS.parent / "parlour_envs/core/__init__.py").read_text(encoding="utf-8")
    modules = [node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom)]
    block = "::: {}\n    options:\n      show_if_no_docstring: true\n      members: [{}]\n"
    return "\n".join(block.format(each.module, ", ".join(name.name for name in each.names)) for each in modules)


def board() -> dict[str, Any]:
    return json.loads((DOCS / "board/results.json").read_text(encoding="utf-8"))


def overall() -> str:
    return as_markdown(overall_rows(board()))


def conclusions() -> str:
    return as_markdown([["game", "conclusion"], *([each["title"], each["conclusion"]] for each in board()["games"])])


def savings() -> str:
    worths = {each["title"]: each["duplication_saving"] for each in board()["games"]}
    rows = [[title, f"{worth:.2f}", f"{1 - 1 / worth:.0%}"] for title, worth in worths.items()]
    return as_markdown([["game", "fresh games that one duplicate game is worth", "games saved"], *rows])


def refreshed(page: Path) -> str:
    """The page, with each of its generated blocks as it should be."""

    def block(found: re.Match[str]) -> str:
        if found[2] in (of_a_game := {each.__name__: each for each in (options, observation, events)}):
            content = of_a_game[found[2]](find_game(page.stem))
        else:
            writers = (
                games,
                llm,
                kuhn,
                vocabulary,
                settings,
                recipes,
                operators,
                overall,
                conclusions,
                savings,
            )
            content = {each.__name__: each for each in writers}[found[2]]()
        return f"{found[1]}\n{content}\n{found[3]}"

    return _BLOCK.sub(block, page.read_text(encoding="utf-8"))


def draw_pictures() -> None:
    for game in OURS:
        table_game, player = (
            TableGame(game, {}, load(baseline_name(game), game), seat=0, seed=3),
            load(baseline_name(game), game, seed=0),
        )
        list(table_game.play())
        for _ in range(4):
            scene = table_game.scene
            list(table_game.play(player.choose(table_game.env, "player_0")))
            if table_game.over:
                break
        write_atomically(DOCS / f"pictures/{game.short_id}.svg", as_svg(scene))
    animation = ["--game", "tuxedo", "--option", "deals=1", "--seed", "3", "--seat", "0", "--frames", "24"]
    parlour(["watch", *animation, "--out", str(DOCS / "pictures/tuxedo.gif")])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", action="store_true")
    parser.add_argument("--board", type=Path, metavar="SITE", help="take the official results from this leaderboard")
    given = parser.parse_args()
    if given.pictures:
        draw_pictures()
    for name in ("results.json", "overview.png") if given.board else ():
        shutil.copy(given.board / name, DOCS / "board")
    for page in [DOCS.parent / "README.md", *DOCS.rglob("*.md")]:
        write_atomically(page, refreshed(page))
