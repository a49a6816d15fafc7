"""`parlour games`: list the games and their options."""

import argparse
from typing import Any

from parlour_agents.cli.flags import add_command
from parlour_agents.cli.shared import print_paragraph
from parlour_envs import GAMES
from parlour_envs.core.options import COMMON_OPTIONS


def add_to(subparsers: Any) -> None:
    add_command(subparsers, "games", run, "List the games and their options.")


def run(arguments: argparse.Namespace) -> int:
    for game in GAMES.values():
        defaults = game.configure({}).as_json(whole=True)
        counts = game.player_counts
        kind = "simultaneous" if game.simultaneous else "turn-based"
        if game.teams is not None:
            kind += ", in teams"
        if not game.zero_sum:
            kind += ", not zero-sum"
        players = f"{counts[0]}-{counts[-1]}" if len(counts) > 1 else counts[0]
        print(f"{game.short_id}: {game.title}, {kind}, {players} players (default {defaults['num_players']})")
        for name, allowed in game.options.allowed().items():
            if name not in (*COMMON_OPTIONS, "num_players"):
                default = f"{name}={defaults[name]}"
                choices = f" ({', '.join(allowed.choices)})" if allowed.choices else ""
                print(f"    {default:27} {allowed.meaning}{choices}")
    print_paragraph(
        "Each game's own options are listed under it, with their defaults. Change an option with --option NAME=VALUE. "
        f"Every game also has these options: num_players, {', '.join(COMMON_OPTIONS)}."
    )
    return 0
