"""`parlour leaderboard`: enter the agents, play, rank, and write the site."""

from collections.abc import Sequence
from pathlib import Path

from parlour_agents.arena.schedule import Entrant, distinct_names
from parlour_agents.formats.shell import command_line
from parlour_agents.loading import built_in_names, load, load_for_games, names_model, shipped_folders, split_label
from parlour_agents.ranking.boards import Board, rank
from parlour_agents.ranking.histories import find_exploits
from parlour_agents.ranking.site import write_site
from parlour_agents.ranking.suites import official_suite, read_suite
from parlour_agents.ranking.tournament import Tournament, play
from parlour_envs.imports import names_code
from parlour_envs.registry import GAMES, find_game


def _command(flags: Sequence[tuple[str, object]]) -> str:
    return command_line(["parlour", "leaderboard", "--out", "site", *(str(word) for flag in flags for word in flag)])


def build_leaderboard(
    out: Path,
    games: Sequence[str] = (),
    suite_files: Sequence[Path] = (),
    agents: Sequence[str] = (),
    store: Path | None = None,
    workers: int = 1,
    ray: str | None = None,
) -> tuple[list[Board], int, int]:
    """Returns the boards, and how many blocks of deals were played and were found in the store."""
    if any(names_model(split_label(spec)[1]) for spec in agents):
        raise ValueError("A leaderboard would ask a language model about thousands of deals. Use `parlour match`.")
    chosen = {find_game(name): name for name in games or ([] if suite_files else GAMES)}  # a suite may need these
    own = [read_suite(path) for path in suite_files]
    official = [official_suite(game) for game in chosen if game not in [suite.game for suite in own]]
    named = {game: [("--game", name if names_code(name) else game.short_id)] for game, name in chosen.items()}
    choices = [named[suite.game] for suite in official] + [
        [*(named[suite.game] if names_code(chosen.get(suite.game)) else []), ("--suite", str(path))]
        for suite, path in zip(own, suite_files, strict=True)
    ]
    suites = official + own
    guests = [
        (spec, agent) for spec in agents for agent in load_for_games(spec, list(dict.fromkeys(s.game for s in suites)))
    ]
    tournaments, commands = [], []
    for suite, choice in zip(suites, choices, strict=True):
        entered = [(spec, agent) for spec, agent in guests if agent.game is suite.game]
        ours = [name for name in built_in_names(suite.game) if name != "search"]  # it is entered like any other
        ours += [f"ppo-v{version}" for version in range(len(shipped_folders(suite.game)) - 1)]
        players = [load(name, suite.game) for name in ours] + [agent for _, agent in entered]
        names = distinct_names([member.name for member in suite.panel] + [agent.name for agent in players])
        tournaments.append(Tournament(suite, list(map(Entrant.of, players, names[len(suite.panel) :]))))
        commands.append(_command([*choice, *(("--agent", spec) for spec, _ in entered)]))
    out.mkdir(parents=True, exist_ok=True)
    played, stored = play(tournaments, store or out / "results", workers, ray)
    folders = [Path(source).parent for _, source in map(split_label, agents) if Path(source).is_dir()]
    exploits = find_exploits([*folders, *(each for suite in suites for each in shipped_folders(suite.game))])
    boards = [rank(tournament, command, exploits) for tournament, command in zip(tournaments, commands, strict=True)]
    flags = [flag for choice in choices for flag in choice] if games or own else []
    write_site(boards, out, _command([*flags, *(("--agent", spec) for spec in agents)]))
    return boards, played, stored
