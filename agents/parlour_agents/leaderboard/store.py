"""Results on disk: one small file for each block of deals, named by its rules and its agents' content.

Files are written atomically, and two runs that play the same block write the same scores. So no lock is needed.
"""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.evaluation.duplicate import Scores
from parlour_agents.evaluation.schedule import Pairing
from parlour_agents.formats.documents import read_json
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.engine.drivers import drivers
from parlour_envs.errors import InputError
from parlour_envs.registry import OURS
from parlour_envs.utils.files import write_atomically

RESULTS_FORMAT = 1
_FIRST_KEYS = {"format", "seconds", "decisions", "payoffs", "wins"}  # all that release 0.1.0 wrote
_ROUNDING = 1e-6


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


@functools.cache
def _rules_folder(game: Game, options: BaseOptions) -> str | None:
    """Our games never change under one id. Anyone else's may, so their rules count too, where those can be known."""
    rules: list[Any] = [game.id, options.as_json()]
    if game not in OURS:
        if (fingerprint := drivers(game).fingerprint()) is None:
            return None
        rules += [fingerprint, game.blank(options).tobytes().hex()]
    return f"{game.id}-{_digest(json.dumps(rules, sort_keys=True), 12)}"


def _name(block: Pairing) -> str | None:
    """None if nothing says that the rules and the agents will be the same next time."""
    rules, versions = _rules_folder(block.game, block.options), [entrant.version for entrant in block.entrants]
    if rules is None or None in versions:
        return None
    one, other = (_digest(str(version), 16) for version in versions)
    return f"{rules}/{one}/{other}-{block.seeds[0]}-{len(block.seeds)}.json"


def _checksum(name: str, content: dict[str, Any]) -> str:
    return _digest(json.dumps([name, content], sort_keys=True), 16)


def _is_plausible(scores: Scores, options: BaseOptions) -> bool:
    """The best that can be done for a block with no checksum."""
    worst, payoffs, wins = options.worst_payoff(), scores.payoffs, scores.wins
    best = -worst * (options.num_players - 1)
    in_range = (worst - _ROUNDING <= payoffs) & (payoffs <= best + _ROUNDING) & (wins >= 0) & (wins <= 1)
    # Payoffs sum to zero, so the highest is never below it.
    agrees = (wins == 0) | (payoffs >= -_ROUNDING)
    return bool((in_range & agrees).all()) and 0 <= scores.seconds < np.inf and scores.decisions >= 0


class ResultStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, block: Pairing, scores: Scores) -> None:
        if name := _name(block):
            content = {"format": RESULTS_FORMAT, **vars(scores)}
            content |= {"payoffs": scores.payoffs.tolist(), "wins": scores.wins.tolist()}
            write_atomically(self.folder / name, json.dumps(content | {"checksum": _checksum(name, content)}))

    def load(self, block: Pairing) -> Scores | None:
        """None if the block must be played, because its file is missing or damaged."""
        if (name := _name(block)) is None:
            return None
        try:
            content = read_json(self.folder / name)
            version = content["format"]
            if not (type(version) is int and version > RESULTS_FORMAT):
                return self._checked(content, name, block) if version == RESULTS_FORMAT else None
        except (ValueError, KeyError, TypeError, OverflowError):
            return None
        raise InputError(
            f"{self.folder / name} has format version {version}, but this Parlour reads {RESULTS_FORMAT}. Is it newer?"
        )

    def _checked(self, content: dict[str, Any], name: str, block: Pairing) -> Scores | None:
        unsigned = set(content) == _FIRST_KEYS
        if not unsigned and content.pop("checksum") != _checksum(name, content):
            return None
        payoffs, wins = (np.array(content[key], np.float64) for key in ("payoffs", "wins"))
        if not payoffs.shape == wins.shape == (len(block.seeds), block.options.num_players):
            return None
        counts = (int(content.get(key, 0)) for key in ("decisions", "illegal", "field_decisions", "field_illegal"))
        scores = Scores(payoffs, wins, float(content["seconds"]), *counts)
        return None if unsigned and not _is_plausible(scores, block.options) else scores
