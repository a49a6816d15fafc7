"""Build a leaderboard: load the agents, play the games, rank the agents and write the site."""

import datetime
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import parlour_envs
from parlour_agents.evaluation.run_folders import runs_of
from parlour_agents.evaluation.schedule import Entrant, distinct_names
from parlour_agents.formats.shell import command_line
from parlour_agents.formats.tables import wrap_paragraph
from parlour_agents.leaderboard.entries import Entry, choose_entries, load_competitors
from parlour_agents.leaderboard.exploits import Exploits, find_exploits, rules_key
from parlour_agents.leaderboard.language_models import RequestPlan, llm_flags
from parlour_agents.leaderboard.results import BOARD_FORMAT, Json, board_of, overall
from parlour_agents.leaderboard.site import write_site
from parlour_agents.leaderboard.suites import Suite, named_suites, official_suite
from parlour_agents.leaderboard.tournament import Rival, Tournament, play_tournaments
from parlour_agents.loading import TRAINED, load, names_language_model, search, shipped_folders, split_label
from parlour_envs.core.game import Game
from parlour_envs.errors import InputError
from parlour_envs.registry import GAMES, OURS, find_game
from parlour_envs.utils.imports import names_code

Flags = list[tuple[str, ...]]  # command-line flags with any values, such as ("--game", "gofish")


def build_leaderboard(
    out: Path,
    games: Sequence[str] = (),
    suite_files: Sequence[Path] = (),
    agents: Sequence[str] = (),
    store: Path | None = None,
    workers: int = 1,
    ray: str | None = None,
    only: bool = False,
    deals: int | None = None,
    include_unfinished: bool = False,
    requests: int | None = None,
    llm: Mapping[str, Any] | None = None,
) -> tuple[Json, int, int]:
    """Rank some agents beside our own, and write the site.

    Args:
        out: The folder for the site.
        games: The games to rank on their official suites. With no games and no suites, every game is ranked.
        suite_files: Suites, each as a file or as the name of an official suite.
        agents: The user's agents, each written as `[NAME=]AGENT`.
        store: The folder of stored results. The default is `results/` inside `out`.
        workers: The number of processes.
        ray: The address of a Ray cluster, or `""` to start one on this machine.
        only: Whether `agents` are ranked alone, without our own agents.
        deals: The number of deals, in place of each suite's own number.
        include_unfinished: Whether a method includes its unfinished runs.
        requests: The most requests that this call may send to language models, in all. It decides how many deals they
            play, which is printed before any request is sent.
        llm: The settings of each agent that is named as `llm:MODEL`.

    Returns:
        The results as JSON data, the number of blocks of deals that were played, and the number found in the store.

    Raises:
        InputError: If a game, a suite or an agent cannot be loaded, a named game is not zero-sum, or a language
            model needs more than `requests`.
        ConnectionError: If a language model's endpoint fails. Its replies so far are kept, as they are when it runs
            out of requests.
    """
    sources = [split_label(spec)[1] for spec in agents]
    has_model = any(map(names_language_model, sources))
    if not has_model and (requests is not None or llm):
        raise InputError("--requests and --llm are for a language model, but no agent is named as llm:MODEL.")
    if only and not agents:
        raise InputError("--only ranks only the agents that --agent names, so give at least one --agent.")
    chosen = _choose_suites(games, suite_files)
    ranked_games = list(dict.fromkeys(suite.game for suite, _ in chosen))
    entered = []
    unfinished = []
    for spec, source in zip(agents, sources, strict=True):
        runs = runs_of(source, include_unfinished)
        entered += load_competitors(spec, runs, ranked_games, llm)
        unfinished += runs.unfinished
    settings: Flags = [] if deals is None else [("--deals", str(deals))]
    settings += [("--only",)] if only else []
    settings += [("--include-unfinished",)] if include_unfinished else []
    settings += llm_flags(llm or {})

    # A best response counts if it is saved beside a user's agent, or beside one of ours.
    folders = [Path(source).parent for source in sources if Path(source).is_dir()]
    folders += [folder for game in ranked_games for kind in TRAINED for folder in shipped_folders(game, kind)]
    exploits = find_exploits(folders)

    tournaments = []
    selections = []  # the flags and the agents that reproduce each tournament
    for suite, flags in chosen:
        in_game = [each for each in entered if each.game is suite.game]
        entries = choose_entries(suite, in_game, only)
        if entries:
            to_play = suite if deals is None else suite.with_deals(deals)
            models = [entry for entry in entries if entry.is_model]
            others = [entry for entry in entries if not entry.is_model]
            tournaments.append(Tournament(to_play, others, models, _best_responses(suite, entries, exploits)))
            selections.append((flags + settings, [each.spec for each in in_game]))
        elif suite.game in map(find_game, games) or (suite_files and not suite.official_name):
            raise InputError(f"No --agent plays {suite.game.title}, so with --only it has nobody to rank.")
    plan = RequestPlan(tournaments, requests) if has_model else None
    if plan:
        print(wrap_paragraph(str(plan)), file=sys.stderr, flush=True)
    # The free games come first, so that nothing has been paid for if they fail.
    played, stored = play_tournaments(tournaments, store or out / "results", workers, ray)
    if plan:
        played += plan.play()

    boards = []
    for tournament, (flags, specs) in zip(tournaments, selections, strict=True):
        budget: Flags = [("--requests", str(plan.share_of(tournament)))] if plan else []
        boards.append(board_of(tournament, _command(flags + budget, specs)))
    settings += [("--requests", str(plan.budget))] if plan else []
    all_flags = [flag for _, flags in chosen for flag in flags] if games or suite_files else []
    results = {
        "format": BOARD_FORMAT,
        "parlour": parlour_envs.__version__,
        "date": str(datetime.date.today()),
        "command": _command(all_flags + settings, agents),
        "overall": _overall_if_complete([each.suite for each in tournaments], boards),
        "games": boards,
        "unfinished": [each._asdict() for each in dict.fromkeys(unfinished)],
    }
    write_site(results, out)
    return results, played, stored


def _command(flags: Flags, agents: Sequence[str]) -> str:
    """The command that the site shows, for a reader who wants to reproduce the results."""
    words = ["parlour", "leaderboard", "--out", "site"]
    for flag in flags:
        words += flag
    for spec in agents:
        words += ["--agent", spec]
    return command_line(words)


def _choose_suites(game_names: Sequence[str], suite_names: Sequence[Path]) -> list[tuple[Suite, Flags]]:
    """The suites to play, each with the flags that would choose that suite alone."""
    typed_names = {find_game(name): name for name in game_names}  # This registers games that a suite file may name.
    games = list(typed_names) or [game for game in GAMES.values() if game.zero_sum]

    def game_flag(game: Game) -> tuple[str, ...]:
        typed = typed_names.get(game, "")
        return "--game", typed if names_code(typed) else game.short_id

    named: list[tuple[Suite, Flags]] = []
    for name in suite_names:
        for suite in named_suites(name, games):
            flags: Flags = [("--suite", suite.official_name or str(name))]
            if names_code(typed_names.get(suite.game)):
                flags.insert(0, game_flag(suite.game))
            if (suite.game, flags) not in [(each.game, its_flags) for each, its_flags in named]:
                named.append((suite, flags))
    if named and not typed_names:
        return named
    covered = [suite.game for suite, _ in named]
    return [(official_suite(game), [game_flag(game)]) for game in games if game not in covered] + named


def _best_responses(suite: Suite, entries: Sequence[Entry], exploits: Exploits) -> dict[str, Rival]:
    """Load the best response that was trained against each entry under the suite's rules, by the entry's name."""
    rules = suite.game.id + rules_key(suite.options.as_json())
    found = {}
    for entry in entries:
        target, *other_runs = entry.runs
        if other_runs or (target.version, rules) not in exploits:
            continue
        gain, run = exploits[target.version, rules]
        try:
            agent = load(run.folder, suite.game)
            if run.with_search:
                agent = search(agent, others=target.source)
        except InputError as error:
            warnings.warn(f"The best response in {run.folder} is left out. {error}", stacklevel=1)
            continue
        name = "a best response with search" if run.with_search else "a best response"
        name = distinct_names([*(each.name for each in entries), name])[-1]
        found[entry.name] = Rival(Entry(name, [Entrant.of(agent, name)]), gain, run.deals)
    return found


def _overall_if_complete(suites: Sequence[Suite], boards: Sequence[Json]) -> list[Json]:
    """The overall scores, if the newest official suite of each of our games of skill was played.

    A mean over any other set of suites could not be compared with anyone else's, so it is not given.
    """
    if len(suites) < 2:
        return []
    wanted = {suite.official_name for suite in map(official_suite, OURS) if suite.skill}
    by_name = {suite.official_name: board for suite, board in zip(suites, boards, strict=True)}
    counted = [board for name, board in by_name.items() if name in wanted]
    return overall(counted) if len(counted) == len(wanted) else []
