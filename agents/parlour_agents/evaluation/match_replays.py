"""Write the games of a match as replays."""

import json
from collections.abc import Container, Mapping, Sequence
from pathlib import Path

from parlour_agents.evaluation.duplicate import KeptGames
from parlour_agents.evaluation.schedule import Pairing, Place
from parlour_envs.errors import InputError
from parlour_envs.utils.files import write_atomically

_PATTERN = "deal-*-game-*.json"


def prepare_folder(folder: Path) -> None:
    """Make the folder before the match is played. Replays of two matches must not be mixed, or overwrite each other."""
    if any(folder.glob(_PATTERN)):
        raise InputError(f"{folder} already holds the replays of a match. Choose another folder, or delete them.")
    folder.mkdir(parents=True, exist_ok=True)


def write_replays(
    folder: Path, pairings: Sequence[Pairing], blocks: Mapping[Place, KeptGames], left_out: Container[str]
) -> None:
    """Write the games of the agents that are not `left_out`.

    A file's name holds its deal, as in the match's CSV, and then its number among the games of that deal.
    """
    for place, kept in blocks.items():
        pairing = pairings[place.pairing]
        if any(entrant.name in left_out for entrant in pairing.entrants):
            continue
        digits = len(str(len(pairing.seeds) - 1))
        for index in range(len(kept.log.seeds)):
            deal, rotation = divmod(index, len(kept.seatings))
            players = [pairing.entrants[agent].name for agent in kept.seatings[rotation]]
            name = f"deal-{place.first + deal:0{digits}}-game-{place.pairing * len(kept.seatings) + rotation}.json"
            write_atomically(folder / name, json.dumps(kept.log.replay(index) | {"players": players}) + "\n")
