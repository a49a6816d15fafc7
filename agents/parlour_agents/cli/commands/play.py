"""`parlour play`: play against agents in the terminal."""

import argparse
import sys
from typing import Any

from parlour_agents.base import Agent
from parlour_agents.cli.flags import SEVERAL, add_command, add_game_flags, add_llm_flag, add_table_seed_flag, parse_seat
from parlour_agents.evaluation.run_folders import warn_if_unfinished
from parlour_agents.formats.documents import parse_assignments
from parlour_agents.llm.language_agent import LanguageAgent
from parlour_agents.loading import load, names_language_model, opponent_name, search
from parlour_agents.play.lineups import lineup_for
from parlour_agents.play.table_game import TableGame
from parlour_agents.play.terminal import play_in_terminal
from parlour_envs import Lineup, find_game
from parlour_envs.core.game import Game
from parlour_envs.errors import InputError
from parlour_envs.seating.lineup import agents_in, map_agents


def add_to(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "play",
        run,
        "Play a game against agents, in the terminal.",
        examples=["--game gofish", "--game gofish --opponents runs/mine", "--game gofish --lineup ppo random"],
        takes_agents=True,
    )
    add_game_flags(parser)
    parser.add_argument(
        "--opponents",
        metavar="AGENT",
        help="The one agent that plays all the other seats (default: ppo, if the game has a trained agent).",
        **SEVERAL,
    )
    parser.add_argument(
        "--partner",
        metavar="AGENT",
        help="In a game with teams, the agent that plays on your side (default: the same agent as your opponents).",
    )
    parser.add_argument(
        "--lineup",
        metavar="AGENT",
        help="One agent for each of the other seats, starting on your left. This sets the number of players.",
        **SEVERAL,
    )
    parser.add_argument(
        "--seat", type=parse_seat, default=0, metavar="N", help="Your seat, counting from 0 (default: 0)."
    )
    add_table_seed_flag(parser)
    add_llm_flag(parser)


def run(arguments: argparse.Namespace) -> int:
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
    table_game = open_table(game, opponents, arguments.seat, arguments, arguments.partner)
    play_in_terminal(table_game, _adviser(table_game))
    report_usage(table_game)
    return 0


def open_table(
    game: Game, names: str | Lineup, seat: int | None, arguments: argparse.Namespace, partner: str | None = None
) -> TableGame:
    """Load the named agents and deal. `seat` is the person's seat, or None if the agents play alone."""
    options = parse_assignments(arguments.option, "--option")
    settings = parse_assignments(arguments.llm, "--llm")
    all_names = agents_in(names) if partner is None else [*agents_in(names), partner]
    if settings and not any(map(names_language_model, all_names)):
        raise InputError("--llm is for a language model, but no agent is named as llm:MODEL.")

    def load_named(name: str) -> Agent:
        warn_if_unfinished(name)
        return load(name, game, llm=settings if names_language_model(name) else None)

    partner_agent = None if partner is None else load_named(partner)
    return TableGame(game, options, map_agents(load_named, names), seat, arguments.seed, partner_agent)


def _adviser(table_game: TableGame) -> Agent:
    """The agent that gives hints: the first opponent, strengthened by a search where that is possible."""
    opponent = next(agent for seat, agent in table_game.agents.items() if seat not in table_game.partners)
    can_guide_search = opponent.game.resample and not (opponent.remembers or opponent.searches)
    return search(opponent) if can_guide_search else opponent


def report_usage(table_game: TableGame) -> None:
    for agent in dict.fromkeys(table_game.agents.values()):
        if isinstance(agent, LanguageAgent):
            print(f"{agent.name} gave {agent.usage}.", file=sys.stderr)
