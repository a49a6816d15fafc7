"""`parlour watch`: let agents play one game."""

import argparse
from typing import Any

from parlour_agents.cli.commands.play import open_table, report_usage
from parlour_agents.cli.commands.replay import check_recording_flags, show_replay
from parlour_agents.cli.flags import add_command, add_game_flags, add_llm_flag, add_recording_flags, add_table_seed_flag
from parlour_agents.loading import opponent_name
from parlour_agents.play.lineups import lineup_for
from parlour_envs import Lineup, find_game


def add_to(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "watch",
        run,
        "Let agents play one game, and print it or save it.",
        examples=["--game snap --out snap.gif", "--game tuxedo --out game.json ppo heuristic"],
        takes_agents=True,
    )
    parser.add_argument(
        "agents",
        nargs="*",
        metavar="AGENT",
        help="A single agent plays every seat. Several agents take one seat each, starting at seat 0, and set the "
        "number of players (default: ppo, if the game has a trained agent).",
    )
    add_game_flags(parser)
    add_recording_flags(parser)
    add_table_seed_flag(parser)
    add_llm_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    check_recording_flags(arguments)
    game = find_game(arguments.game)
    if len(arguments.agents) > 1:
        agents: str | Lineup = lineup_for(game, arguments.agents, with_person=False)
    else:
        agents = arguments.agents[0] if arguments.agents else opponent_name(game)
    table_game = open_table(game, agents, None, arguments)
    table_game.env.scene(arguments.seat)  # This checks the seat before any play.
    while not table_game.over:
        table_game.move(None)
    report_usage(table_game)
    show_replay(table_game.replay(), arguments)
    return 0
