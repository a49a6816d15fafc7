"""What each of the `parlour` commands does. Each function takes the parsed flags, and returns the exit status."""

import argparse
import json
import sys
import warnings
from pathlib import Path
from typing import Any

from parlour_agents.base import Agent
from parlour_agents.cli.precompile import compile_game
from parlour_agents.evaluation.match_result import Match
from parlour_agents.evaluation.matches import match, runs_of
from parlour_agents.evaluation.schedule import Fault
from parlour_agents.formats.documents import parse_assignments, read_json
from parlour_agents.formats.tables import as_plain, wrap_paragraph
from parlour_agents.jobs.dispatch import run_jobs
from parlour_agents.llm.language_agent import LanguageAgent
from parlour_agents.loading import is_built_in, load, names_language_model, opponent_name, search, split_label
from parlour_agents.play import replay_files
from parlour_agents.play.lineups import lineup_for
from parlour_agents.play.table_game import TableGame
from parlour_agents.play.terminal import play_in_terminal
from parlour_agents.policies.trained_agent import AGENT_FILE
from parlour_agents.solving.exact_exploitability import Estimated, exploitability, solved_options
from parlour_envs import GAMES, Lineup, find_game, from_replay
from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS, Allowed
from parlour_envs.errors import InputError
from parlour_envs.pictures.plain_text import as_text
from parlour_envs.seating.lineup import agents_in, map_agents
from parlour_envs.testing import Unchecked, check_game
from parlour_envs.utils.extras import require
from parlour_envs.utils.files import expand_home, write_atomically
from parlour_envs.utils.imports import names_code

_TABLE_FORMATS = ("markdown", "latex", "csv")


def _print_paragraph(text: str) -> None:
    print(f"\n{wrap_paragraph(text)}")


def run_games(arguments: argparse.Namespace) -> int:
    for game in GAMES.values():
        defaults = game.configure({}).as_json(whole=True)
        counts = game.player_counts
        kind = "simultaneous" if game.simultaneous else "turn-based"
        players = f"{counts[0]}-{counts[-1]}" if len(counts) > 1 else counts[0]
        print(f"{game.short_id}: {game.title}, {kind}, {players} players (default {defaults['num_players']})")
        for name, allowed in game.options.allowed().items():
            if name not in (*COMMON_OPTIONS, "num_players"):
                default = f"{name}={defaults[name]}"
                choices = f" ({', '.join(allowed.choices)})" if allowed.choices else ""
                print(f"    {default:27} {allowed.meaning}{choices}")
    _print_paragraph(
        "Each game's own options are listed under it, with their defaults. Change an option with --option NAME=VALUE. "
        f"Every game also has these options: num_players, {', '.join(COMMON_OPTIONS)}."
    )
    return 0


def run_play(arguments: argparse.Namespace) -> int:
    game = find_game(arguments.game)
    if arguments.lineup and arguments.opponents:
        raise InputError("Give either --opponents, for one agent in all the other seats, or --lineup, but not both.")
    if len(arguments.opponents) > 1:
        raise InputError(
            "--opponents takes one agent, which plays all the other seats. To put a different agent in each seat, "
            f"write --lineup {' '.join(arguments.opponents)}"
        )
    if arguments.lineup:
        opponents: str | Lineup = lineup_for(game, arguments.lineup, with_person=True)
    else:
        opponents = arguments.opponents[0] if arguments.opponents else opponent_name(game)
    table_game = _open_table(game, opponents, arguments.seat, arguments)
    play_in_terminal(table_game, _adviser(table_game))
    _report_usage(table_game)
    return 0


def _open_table(game: Game, names: str | Lineup, seat: int | None, arguments: argparse.Namespace) -> TableGame:
    """Load the named agents and deal. `seat` is the person's seat, or None if the agents play alone."""
    options = parse_assignments(arguments.option, "--option")
    settings = parse_assignments(arguments.llm, "--llm")
    if settings and not any(map(names_language_model, agents_in(names))):
        raise InputError("--llm is for a language model, but no agent is named as llm:MODEL.")

    def load_named(name: str) -> Agent:
        return load(name, game, llm=settings if names_language_model(name) else None)

    return TableGame(game, options, map_agents(load_named, names), seat, arguments.seed)


def _adviser(table_game: TableGame) -> Agent:
    """The agent that gives hints: the first opponent, strengthened by a search where that is possible."""
    opponent = next(iter(table_game.agents.values()))
    can_guide_search = opponent.game.resample and not (opponent.remembers or opponent.searches)
    return search(opponent) if can_guide_search else opponent


def _report_usage(table_game: TableGame) -> None:
    for agent in dict.fromkeys(table_game.agents.values()):
        if isinstance(agent, LanguageAgent):
            print(f"{agent.name} gave {agent.usage}.", file=sys.stderr)


def run_serve(arguments: argparse.Namespace) -> int:
    require("play", "The browser table", "starlette", "uvicorn", "markdown")
    from parlour_agents.play.server import serve

    port = Allowed("", int, 0, 65535).check("--port", arguments.port)
    serve(port, arguments.agent, arguments.game)
    return 0


def run_watch(arguments: argparse.Namespace) -> int:
    if arguments.out:
        replay_files.check_format(arguments.out)
    game = find_game(arguments.game)
    if len(arguments.agents) > 1:
        agents: str | Lineup = lineup_for(game, arguments.agents, with_person=False)
    else:
        agents = arguments.agents[0] if arguments.agents else opponent_name(game)
    table_game = _open_table(game, agents, None, arguments)
    while not table_game.over:
        table_game.move(None)
    _report_usage(table_game)
    _show_replay(table_game.replay(), arguments)
    return 0


def run_replay(arguments: argparse.Namespace) -> int:
    if arguments.file.suffix.lower() in set(replay_files.FORMATS) - {".json"}:
        raise InputError(f"{arguments.file} is for a browser or a picture viewer. `replay` reads a .json replay.")
    replay = read_json(arguments.file)
    if arguments.game:
        from_replay(replay, game=arguments.game)  # This registers the game, and checks that the replay is of that game.
    _show_replay(replay, arguments)
    return 0


def _show_replay(replay: Any, arguments: argparse.Namespace) -> None:
    final = from_replay(replay)  # A damaged replay fails here, before anything is printed.
    if arguments.out:
        frames = Allowed("", int, 2, 10_000).check("--frames", arguments.frames)
        replay_files.write_recording(replay, arguments.out, arguments.seat, frames)
        print(f"{final.scene().result} Wrote {arguments.out}".strip())
        return
    for scene in replay_files.scenes(replay, arguments.seat):
        print(as_text(scene), end="\n\n")


def run_match(arguments: argparse.Namespace) -> int:
    require("agents", "A match", "scipy", "tqdm")
    for kind in _TABLE_FORMATS:
        _check_not_an_agent(kind, getattr(arguments, kind))
    game = find_game(arguments.game)
    agents = _match_agents(game, arguments)
    has_model = any(names_language_model(split_label(spec)[1]) for spec in agents)
    if arguments.transcript and not has_model:
        raise InputError("--transcript records a language model's replies, but no agent is named as llm:MODEL.")
    result = match(
        game,
        agents,
        deals=arguments.deals,
        seed=arguments.seed,
        options=parse_assignments(arguments.option, "--option"),
        workers=arguments.workers,
        ray=arguments.ray,
        progress=sys.stderr.isatty(),
        llm=parse_assignments(arguments.llm, "--llm"),
    )
    _report_match(result, arguments)
    return 0


def _match_agents(game: Game, arguments: argparse.Namespace) -> list[str] | Lineup:
    if arguments.lineup and arguments.agents:
        raise InputError(
            f"Give either a list of agents or --lineup, but not both. {arguments.agents[0]!r} is outside the lineup."
        )
    if arguments.lineup:
        return lineup_for(game, arguments.lineup, with_person=False)
    if len(arguments.agents) < 2:
        raise InputError("A match needs at least two agents. List them, or give --lineup with one agent for each seat.")
    return list(arguments.agents)


def _check_not_an_agent(flag: str, word: str | None) -> None:
    """The file after a flag such as `--csv` is optional, so the flag would swallow an agent that followed it."""
    if word is None or word.lower().endswith((".csv", ".md", ".tex", ".txt")):
        return
    source = split_label(word)[1]
    is_saved = "*" in source or Path(source, AGENT_FILE).is_file()
    if is_saved or is_built_in(source) or names_language_model(source) or names_code(source):
        raise InputError(
            f"--{flag} took {word!r} for its file, but that looks like an agent. Put --{flag} after the agents, "
            f"or name a file, or write --{flag} - to print it."
        )


def _report_match(result: Match, arguments: argparse.Namespace) -> None:
    for fault in result.faults:
        print(f"{fault} It is left out of the results.", file=sys.stderr)
    destinations = {kind: getattr(arguments, kind) for kind in _TABLE_FORMATS if getattr(arguments, kind)}
    if arguments.json:
        print(json.dumps(result.as_json(), indent=1))
    elif "-" not in destinations.values():
        print(result)
    for kind, destination in destinations.items():
        text = getattr(result, f"as_{kind}")()
        if destination == "-":
            print(text.replace("\r\n", "\n"), end="")  # `print` adds the system's own line endings.
        else:
            write_atomically(destination, text, keep_links=True)
    if arguments.transcript:
        write_atomically(arguments.transcript, result.as_jsonl(), keep_links=True)


def run_curves(arguments: argparse.Namespace) -> int:
    require("site", "A chart", "scipy", "matplotlib")
    from parlour_agents.evaluation.curves import KINDS, curves_figure, read_history

    kind = arguments.out.suffix.lower()
    if kind not in KINDS:
        raise InputError(f"--out must end in one of {', '.join(KINDS)}, but {arguments.out} does not.")
    methods: dict[str, list[Any]] = {}
    for label, spec in map(split_label, arguments.agents):
        histories = [read_history(expand_home(run)) for run in runs_of(spec)]
        methods.setdefault(label or spec, []).extend(histories)
    figure = curves_figure(methods, arguments.x, arguments.y, arguments.against, kind)
    write_atomically(arguments.out, figure, keep_links=True)
    print(f"Wrote {arguments.out}")
    return 0


def run_leaderboard(arguments: argparse.Namespace) -> int:
    require("site", "The leaderboard", "scipy", "choix", "jinja2", "matplotlib", "tqdm")
    from parlour_agents.leaderboard.build import build_leaderboard
    from parlour_agents.leaderboard.downloads import overall_rows, summary_rows

    results, played, stored = build_leaderboard(
        arguments.out,
        games=arguments.game,
        suite_files=arguments.suite,
        agents=arguments.agent,
        store=arguments.results,
        workers=arguments.workers,
        ray=arguments.ray,
    )
    print(as_plain(summary_rows(results["games"])))
    _print_paragraph(
        "A score is the agent's mean payoff per game against the panel, which is a fixed set of opponents. 0 means "
        "that the agent is as strong as the panel. A gap is how much higher the named agent scored. Ranges in brackets "
        "are 95% confidence intervals. Agents that cannot be told apart share a rank, which is marked with =."
    )
    if results["overall"]:
        print(f"\n{as_plain(overall_rows(results))}")
        _print_paragraph("The overall score is a mean over the games of skill, in which random is 0 and the panel 100.")
    for board in results["games"]:
        for fault in board["faults"]:
            print(f"{board['title']}: {Fault(**fault)} It is not ranked.", file=sys.stderr)
    print(f"\nPlayed {played} blocks of deals, and found {stored} stored from earlier runs.")
    print(f"Open {arguments.out / 'index.html'} in a browser to see the full results.")
    return 0


def run_exploitability(arguments: argparse.Namespace) -> int:
    game = find_game(arguments.game)
    options = parse_assignments(arguments.option, "--option")
    solved_options(game, options)  # A wrong option is refused before any agent is loaded.
    results = []
    for name, agent in _load_each_run(arguments.agents, game):
        if agent.searches:
            print(f"{name} must search many times in every state. That can take minutes.", file=sys.stderr)
        # The printed result already says that it is an estimate.
        with warnings.catch_warnings(action="ignore", category=Estimated):
            result = exploitability(game, agent, options, arguments.samples, arguments.seed)
        results.append({"agent": name} | result.as_json())
        if not arguments.json:
            print(f"{name}: {result.in_words()}", flush=True)
    if arguments.json:
        print(json.dumps({"game": game.id, "options": game.configure(options).as_json(), "agents": results}, indent=1))
    else:
        _print_paragraph(
            "Exploitability is the mean payoff of the best possible opponent, when the agent plays all the other "
            "seats. Lower is better, and 0 means that no strategy can gain anything against the agent."
        )
    return 0


def _load_each_run(specs: list[str], game: Game) -> list[tuple[str, Agent]]:
    """Load each `[NAME=]AGENT`, with the name to print for it. A pattern gives one agent for each run."""
    agents = []
    for label, spec in map(split_label, specs):
        runs = runs_of(spec)
        for run in runs:
            name = f"{label} ({run})" if label and len(runs) > 1 else label or run
            agents.append((name, load(run, game)))
    return agents


def run_check(arguments: argparse.Namespace) -> int:
    games = [find_game(name) for name in arguments.game]
    options = parse_assignments(arguments.option, "--option")
    status = 0
    for game in games:
        try:
            # The printed report already lists what could not be checked.
            with warnings.catch_warnings(action="ignore", category=Unchecked):
                print(check_game(game, [options] if options else [], chance=False if arguments.no_chance else None))
        except AssertionError as failure:
            print(failure)
            status = 1
    return status


def run_compile(arguments: argparse.Namespace) -> int:
    games = list(dict.fromkeys(map(find_game, arguments.game or GAMES)))
    for index, _ in run_jobs(compile_game, games, arguments.workers):
        print(f"{games[index].title} is ready.", flush=True)
    return 0
