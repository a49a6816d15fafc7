"""Results on disk: one small file for each block of deals, named by its suite and its agents' content.

Files are written atomically, and two runs that play the same block write the same scores. So no lock is needed.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

from parlour_agents.arena import Scores
from parlour_agents.documents import read_json
from parlour_agents.pairings import Entrant
from parlour_agents.ranking.suites import Suite
from parlour_envs.core.files import write_atomically
from parlour_envs.core.records import Ints

RESULTS_FORMAT = 1


def block_path(folder: Path, suite: Suite, agent: Entrant, field: Entrant, seeds: Ints) -> Path | None:
    """None if either agent has no version: nothing then says that it is the same agent next time."""
    if agent.version is None or field.version is None:
        return None
    one, other = (hashlib.sha256(str(each.version).encode()).hexdigest()[:16] for each in (agent, field))
    return folder / suite.key / one / f"{other}-{seeds[0]}-{len(seeds)}.json"


def save_block(path: Path, scores: Scores) -> None:
    content = {"format": RESULTS_FORMAT, "seconds": scores.seconds, "decisions": scores.decisions}
    write_atomically(path, json.dumps(content | {"payoffs": scores.payoffs.tolist(), "wins": scores.wins.tolist()}))


def load_block(path: Path, shape: tuple[int, int]) -> Scores | None:
    """None if the block must be played, because its file is missing or damaged."""
    try:
        content = read_json(path)
        version = content["format"]
        if version == RESULTS_FORMAT:
            payoffs, wins = (np.array(content[key], np.float64).reshape(shape) for key in ("payoffs", "wins"))
            return Scores(payoffs, wins, float(content["seconds"]), int(content["decisions"]))
    except (ValueError, KeyError, TypeError):
        return None
    raise ValueError(f"{path} has format version {version!r}, but this Parlour reads {RESULTS_FORMAT}. Is it newer?")
