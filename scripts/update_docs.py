"""Rewrite the parts of the manual that are generated from the code and from the official leaderboard.

A page marks such a part with `<!-- generated: NAME -->` and `<!-- end -->`. NAME is one of the functions below.
"""

import argparse
import ast
import importlib
import io
import itertools
import json
import re
import shutil
import tempfile
import textwrap
from pathlib import Path
from typing import Any

from PIL import Image

from parlour_agents import load
from parlour_agents.cli import main as parlour
from parlour_agents.cli.parser import make_parser
from parlour_agents.formats.tables import as_markdown, markdown_table
from parlour_agents.leaderboard.downloads import gain_in_words, overall_rows
from parlour_agents.leaderboard.results import migrated
from parlour_agents.leaderboard.results import overall as overall_scores
from parlour_agents.leaderboard.site import write_site
from parlour_agents.leaderboard.suites import official_suite
from parlour_agents.llm.endpoint import LlmSettings
from parlour_agents.loading import baseline_name, shipped_folders
from parlour_agents.play.table_game import TableGame
from parlour_agents.policies.onnx_graphs import OPERATORS
from parlour_agents.policies.trained_agent import WEIGHTS
from parlour_agents.tracks import charts, tables
from parlour_agents.tracks.definition import find_track
from parlour_agents.tracks.report import load_baselines
from parlour_agents.tracks.summary import PANEL_POINTS, summarize
from parlour_envs.core.events import ENGINE_KINDS
from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS
from parlour_envs.core.scene import listed
from parlour_envs.history.sentences import pattern
from parlour_envs.pictures.svg import as_svg
from parlour_envs.registry import OURS, find_game
from parlour_envs.utils.files import write_atomically
from parlour_train.cli import make_parser as make_train_parser
from parlour_train.runs.settings import Settings

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
PUBLIC_PACKAGES = (
    "parlour_envs",
    "parlour_agents",
    "parlour_train",
    "parlour_agents.solving",
    "parlour_envs.openspiel",
    "parlour_envs.testing",
)
MOST_CHOICES_SHOWN = 4
# Headings for the modules of `parlour_envs.core` whose names would not do.
CORE_HEADINGS = {"hidden": "Hidden cards", "hosting": "The browser table", "jit": "Rules", "machine": "Bits and arrays"}
# Saved agents store each field's meaning, so a game cannot reword one. The manual shows these in place of the tersest.
PLAINER_MEANINGS = {
    ("gofish", "my_might_be"): "how many of your unknown cards the opponents think could have the rank, divided by 39",
    ("gofish", "might_be"): "how many of an opponent's unknown cards could have the rank, divided by 39",
    ("gofish", "last_draw"): "who would get the stock's last card if each turn drew one, starting with your turn",
    ("gofish", "open_ranks"): "`1 / (1 + n)`, where `n` counts the ranks in your hand that have unplaced cards",
    ("tuxedo", "risk"): "an estimate of what opponents could score if you lay this card, or remove this pile",
    ("tuxedo", "risk_after"): "the estimate of `risk` after this card of yours has captured all that it can",
    ("tuxedo", "risk_now"): "an estimate of the points that opponents could score from the piles not picked",
    ("tuxedo", "sweeps"): "the total of the piles not yet picked, which is the value that would sweep them",
    ("tuxedo", "last_deal"): "this is the last deal that the option `deals` allows",
    ("authors", "chance"): "the number of an opponent's unknown cards, divided by the number of cards they could be",
    ("ginpoker", "high_without"): "when you have six cards to choose from, the strength of the hand without this card",
    ("ginpoker", "low_without"): "the strength of the low hand without this card, with the option `high_low`",
    ("ginpoker", "spare"): "discarding this card leaves the best category of hand that your six cards allow",
    ("donkey", "longest"): "the size of your largest set of one rank, as a 1 in one of four places",
    ("pig", "longest"): "the size of your largest set of one rank, as a 1 in one of four places",
    ("spoons", "longest"): "the size of your largest set of one rank, as a 1 in one of four places",
    ("slapjack", "clarity"): "the values of the option `clarity`, followed by zeros",
    ("snap", "clarity"): "the values of the option `clarity`, followed by zeros",
}
EXAMPLE_GAMES = 3
EXAMPLE_STEPS = 400


def options(game: Game) -> str:
    defaults = game.configure({})
    rows = [["Option", "Default", "Meaning", "Values"]]
    for name, allowed in game.options.allowed().items():
        if name not in COMMON_OPTIONS:
            rows.append([f"`{name}`", f"`{getattr(defaults, name)!r}`", allowed.meaning, str(allowed)])
    return markdown_table(rows)


def spelled_out(meaning: str) -> str:
    """A field's meaning without its shorthand."""
    if meaning == "the option":
        return "the value of this option"
    meaning = meaning.replace("one over ", "1 divided by ")
    return re.sub(r"(,|^totals) over ", r"\1 divided by ", meaning)


def observation(game: Game) -> str:
    rows = [["Indices", "Field", "Axes", "Meaning", "Memory"]]
    for field in game.layout.fields.values():
        indices = f"{field.start}-{field.stop - 1}" if field.axes else str(field.start)
        axes = ", ".join(f"{axis} ({size})" for axis, size in zip(field.axes, field.shape, strict=True))
        meaning = PLAINER_MEANINGS.get((game.name, field.name)) or spelled_out(field.meaning)
        rows.append([indices, f"`{field.name}`", axes, meaning, "yes" if field.remembers else ""])
    return markdown_table(rows)


def example_sentences(game: Game) -> dict[str, str]:
    """The first sentence of each kind of event, from a few seeded games."""
    found: dict[str, str] = {}
    for agent, seed in itertools.product((baseline_name(game), "random"), range(EXAMPLE_GAMES)):
        table = TableGame(game, {}, load(agent, game), seat=None, seed=seed)
        for _ in range(EXAMPLE_STEPS):
            if not table.over:
                table.move()
        for event in table.env.history():
            found.setdefault(event["kind"], event["text"])
    return found


def events(game: Game) -> str:
    examples = example_sentences(game)
    rows = [["Kind", "Example", "Seen by", "Details"]]
    for kind in game.told.kinds[len(ENGINE_KINDS) :]:
        secrets = [f"`{detail.name}`" for detail in kind.details if detail.secret]
        if kind.private:
            seen_by = "only the seat that it names"
        elif secrets:
            seen_by = f"everyone, but only the seats that it names see {listed(secrets)}"
        else:
            seen_by = "everyone"
        details = []
        for detail in kind.details:
            shows_choices = 0 < len(detail.choices) <= MOST_CHOICES_SHOWN
            choices = f" ({', '.join(dict(detail.choices))})" if shows_choices else ""
            details.append(f"`{detail.name}`{choices}")
        rows.append([f"`{kind.name}`", examples.get(kind.name) or pattern(kind), seen_by, ", ".join(details)])
    return markdown_table(rows)


def games() -> str:
    rows: list[list[Any]] = [["Game", "Module", "API", "Players (default)", "Actions", "Observation size"]]
    for game in OURS:
        link = f"[{game.title}]({game.short_id}.md)"
        players = f"{game.player_counts[0]}-{game.player_counts[-1]} ({game.configure({}).num_players})"
        api = "Parallel" if game.simultaneous else "AEC"
        rows.append([link, f"`{game.id}`", api, players, game.actions, game.layout.size])
    return markdown_table(rows)


def help_as_markdown(text: str) -> str:
    """Help text on one line, with each flag that it names set as code so that the flag cannot break across lines."""
    text = " ".join(text.split()).replace("|", "\\|").replace("%%", "%")
    parts = text.split("`")
    for index in range(0, len(parts), 2):  # The odd parts are code already.
        parts[index] = re.sub(r"--[a-z][a-z-]*|'[^' ]*\*[^' ]*'", r"`\g<0>`", parts[index])
    return "`".join(parts)


def argument_usage(action: argparse.Action) -> str:
    """A flag or a positional argument as a user writes it, such as `--game NAME ...`."""
    if action.nargs == 0:
        return action.option_strings[-1]
    value = str(action.metavar or action.dest.upper())
    if action.choices and not action.metavar:
        value = "{" + ",".join(action.choices) + "}"
    shapes = {"+": f"{value} ...", "*": f"[{value} ...]", "?": f"[{value}]"}
    return " ".join([*action.option_strings[-1:], shapes.get(str(action.nargs), value)])


def command_section(name: str, parser: argparse.ArgumentParser) -> str:
    rows = []
    for action in parser._actions:
        if action.dest not in ("help", "version") and action.help != argparse.SUPPRESS:
            meaning = (action.help or "").replace("%(default)s", str(action.default))
            if (name, action.dest) == ("parlour leaderboard", "workers"):  # Its default depends on the machine.
                meaning = re.sub(r"default: \d+", "default: one for each core, up to 8", meaning)
            rows.append([f"`{argument_usage(action)}`", help_as_markdown(meaning)])
    section = f"## {name}\n"
    for paragraph in (parser.description or "").split("\n\n"):
        is_example = paragraph.startswith(" ")
        section += f"\nFor example: `{paragraph.strip()}`\n" if is_example else f"\n{help_as_markdown(paragraph)}\n"
    if rows:
        section += "\n" + markdown_table([["Argument", "Meaning"], *rows])
    return section


def commands() -> str:
    (subcommands,) = (action for action in make_parser()._actions if isinstance(action, argparse._SubParsersAction))
    sections = [command_section(f"parlour {name}", parser) for name, parser in subcommands.choices.items()]
    return "\n".join([*sections, command_section("parlour-train", make_train_parser(None))])


def settings_table(kind: type[Settings] | type[LlmSettings]) -> str:
    defaults = kind().as_json(whole=True)
    rows = [["Setting", "Default", "Meaning"]]
    for name, allowed in kind.allowed().items():
        default = "not set" if defaults[name] is None else f"`{json.dumps(defaults[name])}`"
        rows.append([f"`{name}`", default, help_as_markdown(allowed.meaning)])
    return markdown_table(rows)


def settings() -> str:
    return settings_table(Settings)


def llm() -> str:
    return settings_table(LlmSettings)


def recipes() -> str:
    """How each ppo-v1 was trained."""
    rows: list[list[Any]] = [["Game", "Steps", "Widths", "Options that were varied", "kB", "Seconds"]]
    for game in OURS:
        folders = shipped_folders(game)
        if len(folders) < 2:
            continue
        agent = load("ppo-v1", game)
        run = agent.about["training"]
        widths = [agent.weights[layer].shape[1] for layer in ("table_in", "item_in")]
        used_widths = " and ".join(str(width) for width in widths if width)
        varied = ", ".join(f"`{name}`" for name in run["config"]["vary"])
        kilobytes = (folders[1] / WEIGHTS).stat().st_size // 1000
        rows.append([game.title, f"{run['steps']:,}", used_widths, varied, kilobytes, round(run["seconds"])])
    return markdown_table(rows)


def operators() -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in OPERATORS) + ".", 120) + "\n"


def kuhn() -> str:
    source = (ROOT / "examples/poker/parlour_poker/kuhn.py").read_text(encoding="utf-8")
    return f"```python\n{source}```\n"


def api() -> str:
    """The functions and then the classes that each package exports."""
    lines = []
    for package in PUBLIC_PACKAGES:
        exported = importlib.import_module(package).__all__
        names = set(exported) - {"GAMES", *(game.id for game in OURS)}
        lines.append(f"## {package}\n")
        lines += [f"::: {package}.{name}\n" for name in sorted(names, key=str.swapcase)]
    return "\n".join(lines)


def core_api() -> str:
    """The names in `parlour_envs.core`, in one group for each module that defines some of them."""
    source = (ROOT / "parlour_envs/core/__init__.py").read_text(encoding="utf-8")
    lines = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and node.module:
            module = node.module.rpartition(".")[2]
            subject = CORE_HEADINGS.get(module, module.replace("_", " ").capitalize())
            summary = (importlib.import_module(node.module).__doc__ or "").partition("\n\n")[0]
            lines.append(f"### {subject}\n\n{summary.strip()}\n")
            for alias in node.names:
                lines.append(f"::: parlour_envs.core.{alias.name}\n    options: {{heading_level: 4}}\n")
    return "\n".join(lines)


def official_results() -> dict[str, Any]:
    return json.loads((DOCS / "board/results.json").read_text(encoding="utf-8"))


def overall() -> str:
    _, *rows = overall_rows(official_results())
    return as_markdown([["Agent", "Overall score"], *rows])


def conclusions() -> str:
    rows = [[board["title"], board["conclusion"]] for board in official_results()["games"]]
    return as_markdown([["Game", "Conclusion"], *rows])


def gains() -> str:
    rows = [["Game", "Against ppo-v0", "Against ppo-v1"]]
    for board in official_results()["games"]:
        agents = {agent["name"]: agent for agent in board["agents"]}
        if "ppo-v0" in agents:
            rows.append([board["title"], gain_in_words(agents["ppo-v0"]), gain_in_words(agents["ppo"])])
    return as_markdown(rows)


def savings() -> str:
    rows = [["Game", "Independent games that one duplicate game is worth", "Games saved"]]
    for board in official_results()["games"]:
        worth = board["duplication_saving"]
        rows.append([board["title"], f"{worth:.2f}", f"{1 - 1 / worth:.0%}"])
    return as_markdown(rows)


def baseline_results(track_name: str) -> dict[str, Any]:
    track = find_track(track_name)
    complete = [each for each in load_baselines(track) if each.complete_games(track) == list(track.games)]
    return {"track": track.name, "seeds": track.seeds, **summarize(complete, track)}


def baseline_scores(track_name: str) -> str:
    """The baselines' scores in each game, beside the score of the best agent on the official leaderboard."""
    results = baseline_results(track_name)
    boards = {board["page"]: board for board in official_results()["games"]}
    header, *by_game, overall_row = tables.game_rows(results)
    rows = [["Game", *header[1:], "Best known agent", "Gap"]]
    for row, game in zip(by_game, results["games"], strict=True):
        # An agent that played few deals may have the highest mean by luck, so the lower ends are compared.
        best = max(boards[game["name"]]["agents"], key=lambda agent: agent["low"])
        points = PANEL_POINTS + find_track(track_name).games[game["name"]].points_per_payoff * best["mean"]
        gap = points - max(method["games"][game["name"]]["mean"] for method in results["methods"])
        rows.append([*row, f"{points:.0f} ({best['name']})", f"{gap:z.0f}"])
    seconds = [row[-1] for row in tables.overall_rows(results)[1:]]
    rows += [["Overall", *overall_row[1:], "", ""], ["CPU seconds for one run", *seconds, "", ""]]
    comparisons = [[*row[:2], *row[3:]] for row in tables.comparison_rows(results)]
    comparisons[0] = [cell[0].upper() + cell[1:] for cell in comparisons[0]]
    return f"{as_markdown(rows)}\n{as_markdown(comparisons)}"


def features_baselines() -> str:
    return baseline_scores("features-v1")


def events_baselines() -> str:
    return baseline_scores("events-v1")


def baselines_machine() -> str:
    (ppo,) = (each for each in load_baselines(find_track("features-v1")) if each.name == "ppo")
    return ppo.machine + "\n"


# These blocks are on a game's page, and describe that game.
GAME_BLOCKS = {write.__name__: write for write in (options, observation, events)}
OTHER_BLOCKS = {
    write.__name__: write
    for write in (
        games,
        commands,
        settings,
        llm,
        recipes,
        operators,
        kuhn,
        api,
        core_api,
        overall,
        conclusions,
        gains,
        savings,
        features_baselines,
        events_baselines,
        baselines_machine,
    )
}


def refreshed(page: Path) -> str:
    """The text of the page, with each of its generated blocks brought up to date."""

    def replacement(found: re.Match[str]) -> str:
        opening, name, closing = found.groups()
        content = GAME_BLOCKS[name](find_game(page.stem)) if name in GAME_BLOCKS else OTHER_BLOCKS[name]()
        return f"{opening}\n{content}\n{closing}"

    return BLOCK.sub(replacement, page.read_text(encoding="utf-8"))


def draw_game(game: Game) -> None:
    """Draw the table as player_0 sees it, a few moves into a game."""
    table_game = TableGame(game, {}, load(baseline_name(game), game), seat=0, seed=3)
    player = load(baseline_name(game), game, seed=0)
    list(table_game.play())
    for _ in range(4):
        scene = table_game.scene
        list(table_game.play(player.choose(table_game.env, "player_0")))
        if table_game.over:
            break
    write_atomically(DOCS / f"pictures/{game.short_id}.svg", as_svg(scene))


def draw_review() -> None:
    """Take a screenshot of a reviewed deal of Tuxedo, at its second mistake. This needs Chromium."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        replay, reviewed = Path(folder, "game.json"), Path(folder, "game.html")
        deal = ["--game", "tuxedo", "--option", "deals=1", "--seed", "3"]
        parlour(["watch", *deal, "--out", str(replay), "random", "ppo"])
        parlour(["review", str(replay), "--out", str(reviewed)])
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
        page.goto(reviewed.as_uri())
        page.click("#next-mark")
        page.add_style_tag(content=".cloth { background: var(--felt); }")  # A gradient would need too many colours.
        screenshot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    screenshot.quantize(256, Image.Quantize.MAXCOVERAGE).save(DOCS / "pictures/review.png", optimize=True)


def draw_baselines() -> None:
    figures = charts.figure_files(baseline_results("features-v1"))
    write_atomically(DOCS / "pictures/baselines.svg", figures["curves.svg"])


def draw_pictures() -> None:
    draw_baselines()
    draw_review()
    for game in OURS:
        draw_game(game)
    animation = ["--game", "tuxedo", "--option", "deals=1", "--seed", "3", "--seat", "0", "--frames", "24"]
    parlour(["watch", *animation, "--out", str(DOCS / "pictures/tuxedo.gif")])


def adopt_results(site: Path) -> None:
    """Take the official results from a leaderboard. A game that is not on that leaderboard keeps its results."""
    results = migrated(official_results())
    new = json.loads((site / "results.json").read_text(encoding="utf-8"))
    boards = {board["game"]: board for board in [*results["games"], *new["games"]]}
    if len(new["games"]) == len(boards):
        results = new
    else:
        of_skill = [boards[game.id] for game in OURS if official_suite(game).skill]
        results |= {"date": new["date"], "games": list(boards.values()), "overall": overall_scores(of_skill)}
    with tempfile.TemporaryDirectory() as folder:
        write_site(results, Path(folder))
        for name in ("results.json", "overview.png"):
            shutil.copy(Path(folder, name), DOCS / "board")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", action="store_true", help="also draw the pictures of the games again")
    parser.add_argument("--board", type=Path, metavar="SITE", help="take the official results from this leaderboard")
    arguments = parser.parse_args()
    if arguments.pictures:
        draw_pictures()
    if arguments.board:
        adopt_results(arguments.board)
    for page in [ROOT / "README.md", *DOCS.rglob("*.md")]:
        write_atomically(page, refreshed(page))


if __name__ == "__main__":
    main()
