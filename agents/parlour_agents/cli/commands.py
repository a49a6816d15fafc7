"""What each of the `parlour` commands does."""

import argparse
import json
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parlour_agents.cli.precompile import compile_game
from parlour_agents.evaluation.matches import match, runs_of
from parlour_agents.evaluation.schedule import Fault
from parlour_agents.formats.documents import parse_assignments, read_json
from parlour_agents.formats.tables import as_plain
from parlour_agents.jobs.dispatch import run_jobs
from parlour_agents.llm.language_agent import LanguageAgent
from parlour_agents.loading import is_built_in, load, names_model, opponent_name, search, split_label
from parlour_agents.play import replay_files
from parlour_agents.play.table_game import TableGame
from parlour_agents.play.terminal import play_in_terminal
from parlour_agents.policies.trained_agent import AGENT_FILE
from parlour_agents.solving.exact_exploitability import Estimated, exploitability, solved_options
from parlour_envs import GAMES, Lineup, find_game, from_replay
from parlour_envs.core.options import COMMON_OPTIONS, Allowed
from parlour_envs.errors import InputError
from parlour_envs.pictures.plain_text import as_text
from parlour_envs.testing import Unchecked, check_game
from parlour_envs.utils.extras import require
from parlour_envs.utils.files import write_atomically
from parlour_envs.utils.imports import names_code

_TABLES = ("markdown", "latex", "csv")


def run_games(arguments: argparse.Namespace) -> int:
    for game in GAMES.values():
        defaults, counts = game.configure({}).as_json(whole=True), game.player_counts
        kind = "simultaneous" if game.simultaneous else "turn-based"
        players = f"{counts[0]}-{counts[-1]}" if len(counts) > 1 else counts[0]
        print(f"{game.short_id}: {game.title}, {kind}, {players} players (default {defaults['num_players']})")
        for name, allowed in game.options.allowed().items():
            if name not in (*COMMON_OPTIONS, "num_players"):
                choices = f" ({', '.join(allowed.choices)})" if allowed.choices else ""
                print(f"    {f'{name}={defaults[name]}':28}{allowed.meaning}{choices}")
    print(f"Every game also takes num_players, {', '.join(COMMON_OPTIONS)}.")
    return 0


def run_check(arguments: argparse.Namespace) -> int:
    games, failed = [find_game(name) for name in arguments.game], False
    options = parse_assignments(arguments.option, "--option")
    for game in games:
        try:
            with warnings.catch_warnings(action="ignore", category=Unchecked):
                print(check_game(game, [options] if options else [], chance=False if arguments.no_chance else None))
        except AssertionError as fault:
            print(fault)
            failed = True
    return int(failed)


def run_compile(arguments: argparse.Namespace) -> int:
    games = list(dict.fromkeys(map(find_game, arguments.game or GAMES)))
    for index, _ in run_jobs(compile_game, games, arguments.workers):
        print(f"{games[index].title} is ready.", flush=True)
    return 0


def _check_not_an_agent(flag: str, word: str | None) -> None:
    """The file is optional, so the flag would swallow an agent that came straight after it."""
    if word is None or word.lower().endswith((".csv", ".md", ".tex", ".txt")):
        return
    source = split_label(word)[1]
    if (
        is_built_in(source)
        or names_model(source)
        or names_code(source)
        or "*" in source
        or Path(source, AGENT_FILE).is_file()
    ):
        raise InputError(
            f"--{flag} took {word!r} for its file, but that looks like an agent. Put --{flag} after the agents, "
            f"or name a file, or write --{flag} - to print it."
        )


def run_match(arguments: argparse.Namespace) -> int:
    require("agents", "A match", "scipy", "tqdm")
    for kind in _TABLES:
        _check_not_an_agent(kind, getattr(arguments, kind))
    options, scale = parse_assignments(arguments.option, "--option"), (arguments.workers, arguments.ray)
    if arguments.transcript and not any(names_model(split_label(each)[1]) for each in arguments.agents):
        raise InputError("--transcript is of a language model's replies, and no agent is named as llm:MODEL.")
    settings = parse_assignments(arguments.llm, "--llm")
    result = match(
        arguments.game,
        arguments.agents,
        arguments.deals,
        arguments.seed,
        options,
        *scale,
        sys.stderr.isatty(),
        settings,
    )
    for fault in result.faults:
        print(f"{fault} It is left out.", file=sys.stderr)
    to_screen = [kind for kind in _TABLES if getattr(arguments, kind) == "-"]
    if arguments.json or not to_screen:
        print(json.dumps(result.as_json(), indent=1) if arguments.json else result)
    for kind in _TABLES:
        if kind in to_screen:
            print(getattr(result, f"as_{kind}")().replace("\r\n", "\n"), end="")  # `print` adds the system's own
        elif getattr(arguments, kind):
            write_atomically(getattr(arguments, kind), getattr(result, f"as_{kind}")(), keep_links=True)
    if arguments.transcript:
        write_atomically(arguments.transcript, result.as_jsonl(), keep_links=True)
    return 0


def run_exploitability(arguments: argparse.Namespace) -> int:
    game, options = find_game(arguments.game), parse_assignments(arguments.option, "--option")
    solved_options(game, options)
    agents, results = [], []
    for label, spec in map(split_label, arguments.agents):
        runs = runs_of(spec)
        agents += [(f"{label} ({run})" if label and len(runs) > 1 else label or run, load(run, game)) for run in runs]
    for name, agent in agents:
        if agent.searches:
            print(f"{name} must search many times in every state. That can take minutes.", file=sys.stderr)
        with warnings.catch_warnings(action="ignore", category=Estimated):
            result = exploitability(game, agent, options, arguments.samples, arguments.seed)
        results.append({"agent": name} | result.as_json())
        if not arguments.json:
            print(f"{name}: {result.in_words()}", flush=True)
    if arguments.json:
        print(json.dumps({"game": game.id, "options": game.configure(options).as_json(), "agents": results}, indent=1))
    return 0


def run_leaderboard(arguments: argparse.Namespace) -> int:
    require("site", "The leaderboard", "scipy", "choix", "jinja2", "matplotlib", "tqdm")
    from parlour_agents.leaderboard.build import build_leaderboard
    from parlour_agents.leaderboard.downloads import overall_rows, summary_rows

    entries = (arguments.game, arguments.suite, arguments.agent)
    results, played, stored = build_leaderboard(
        arguments.out, *entries, arguments.results, arguments.workers, arguments.ray
    )
    print(as_plain(summary_rows(results["games"])))
    if results["overall"]:
        print(f"\n{as_plain(overall_rows(results))}")
    for board in results["games"]:
        for fault in board["faults"]:
            print(f"{board['title']}: {Fault(**fault)} It is not ranked.", file=sys.stderr)
    print(f"Played {played} blocks of deals, and found {stored} stored. Open {arguments.out / 'index.html'}")
    return 0


def run_curves(arguments: argparse.Namespace) -> int:
    require("site", "A chart", "scipy", "matplotlib")
    from parlour_agents.evaluation.curves import KINDS, curves_figure, read_history

    if (kind := arguments.out.suffix.lower()) not in KINDS:
        raise InputError(f"--out must end in {', '.join(KINDS)}, which {arguments.out} does not.")
    methods: dict[str, list[Any]] = {}
    for label, spec in map(split_label, arguments.agents):
        methods.setdefault(label or spec, []).extend(read_history(Path(run).expanduser()) for run in runs_of(spec))
    figure = curves_figure(methods, arguments.x, arguments.y, arguments.against, kind)
    write_atomically(arguments.out, figure, keep_links=True)
    print(f"Wrote {arguments.out}")
    return 0


def _sitting(arguments: argparse.Namespace, names: Sequence[str], seat: int | None) -> TableGame:
    game, options = find_game(arguments.game), parse_assignments(arguments.option, "--option")
    game.configure(options)
    if (settings := parse_assignments(arguments.llm, "--llm")) and not any(map(names_model, names)):
        raise InputError("--llm is for a language model, and no agent is named as llm:MODEL.")
    agents = [load(name, game, llm=settings if names_model(name) else None) for name in names or [opponent_name(game)]]
    opponents = agents[0] if len(agents) == 1 else Lineup(*agents)
    return TableGame(game, options, opponents, seat, arguments.seed)


def _report_usage(table_game: TableGame) -> None:
    for agent in dict.fromkeys(table_game.agents.values()):
        if isinstance(agent, LanguageAgent):
            print(f"{agent.name} gave {agent.usage}.", file=sys.stderr)


def run_play(arguments: argparse.Namespace) -> int:
    table_game = _sitting(arguments, arguments.opponents, arguments.seat)
    opponent = next(iter(table_game.agents.values()))
    can_guide = opponent.game.resample and not (opponent.remembers or opponent.searches)
    play_in_terminal(table_game, search(opponent) if can_guide else opponent)
    _report_usage(table_game)
    return 0


def run_serve(arguments: argparse.Namespace) -> int:
    require("play", "The browser table", "starlette", "uvicorn", "markdown")
    from parlour_agents.play.server import serve

    serve(Allowed("", int, 0, 65535).check("--port", arguments.port), arguments.agent, arguments.game)
    return 0


def _show(replay: Any, arguments: argparse.Namespace) -> int:
    if arguments.out:
        frames = Allowed("", int, 2, 10_000).check("--frames", arguments.frames)
        replay_files.write_recording(replay, arguments.out, arguments.seat, frames)
        print(f"{from_replay(replay).scene().result} Wrote {arguments.out}".strip())
    else:
        from_replay(replay)  # so that a bad one prints its error and nothing else
        for scene in replay_files.scenes(replay, arguments.seat):
            print(as_text(scene), end="\n\n")
    return 0


def run_watch(arguments: argparse.Namespace) -> int:
    if arguments.out:
        replay_files.check_format(arguments.out)
    table_game = _sitting(arguments, arguments.agents, None)
    for _ in table_game.play():
        pass
    _report_usage(table_game)
    return _show(table_game.replay(), arguments)


def run_replay(arguments: argparse.Namespace) -> int:
    if arguments.file.suffix.lower() in set(replay_files.FORMATS) - {".json"}:
        raise InputError(f"{arguments.file} is for a browser or a picture viewer. `replay` reads a .json replay.")
    replay = read_json(arguments.file)
    if arguments.game:
        from_replay(replay, game=arguments.game)  # which registers it, and checks that it is the replay's
    return _show(replay, arguments)
