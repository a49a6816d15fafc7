"""Scores on disk: one small file for each block of deals, named by hashes of its rules and its agents.

Files are written atomically, and two processes that play the same block write the same scores, so no lock is needed.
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
_COUNTS = ("decisions", "illegal", "field_decisions", "field_illegal")
_KEYS_WITHOUT_CHECKSUM = {"format", "seconds", "decisions", "payoffs", "wins"}
_ROUNDING = 1e-6


class ResultStore:
    """A folder of scores. It keeps a block only if the block's rules and agents will be the same next time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, block: Pairing, scores: Scores) -> None:
        name = _file_name(block)
        if name is None:
            return
        content = {"format": RESULTS_FORMAT, **vars(scores)}
        content |= {"payoffs": scores.payoffs.tolist(), "wins": scores.wins.tolist()}
        write_atomically(self.folder / name, json.dumps(_with_checksum(name, content)))

    def load(self, block: Pairing) -> Scores | None:
        """The block's stored scores, or None if it must be played because its file is missing or damaged.

        Raises:
            InputError: If the file has a newer format. Playing the block again would overwrite that file.
        """
        name = _file_name(block)
        if name is None:
            return None
        try:
            content = read_json(self.folder / name)
        except InputError:
            return None
        version = content.get("format") if isinstance(content, dict) else None
        if type(version) is int and version > RESULTS_FORMAT:
            raise InputError(
                f"{self.folder / name} has format version {version}, but this Parlour reads version {RESULTS_FORMAT}. "
                "Upgrade Parlour, or keep its results in another folder with --results."
            )
        if version != RESULTS_FORMAT:
            return None
        try:
            return _parse(_migrate(content, name, block.options), name, block)
        except (ValueError, KeyError, TypeError, OverflowError):  # A damaged file may hold any JSON at all.
            return None


def _parse(content: dict[str, Any], name: str, block: Pairing) -> Scores | None:
    if content.pop("checksum", None) != _checksum(name, content):
        return None
    payoffs = np.array(content["payoffs"], np.float64)
    wins = np.array(content["wins"], np.float64)
    if not payoffs.shape == wins.shape == (len(block.seeds), block.options.num_players):
        return None
    return Scores(payoffs, wins, float(content["seconds"]), **{key: int(content[key]) for key in _COUNTS})


def _migrate(content: dict[str, Any], name: str, options: BaseOptions) -> dict[str, Any]:
    """Read the earliest form of format 1, which has no checksum and does not count illegal moves.

    Such a block is given a checksum if its values are plausible, since nothing better can be checked. Otherwise it is
    left without one, and so counts as damaged.
    """
    if set(content) != _KEYS_WITHOUT_CHECKSUM or not _is_plausible(content, options):
        return content
    return _with_checksum(name, dict.fromkeys(_COUNTS, 0) | content)


def _is_plausible(content: dict[str, Any], options: BaseOptions) -> bool:
    payoffs = np.array(content["payoffs"], np.float64)
    wins = np.array(content["wins"], np.float64)
    worst = options.worst_payoff()
    best = -worst * (options.num_players - 1)
    return bool(
        np.all((payoffs >= worst - _ROUNDING) & (payoffs <= best + _ROUNDING))
        and np.all((wins >= 0) & (wins <= 1))
        and np.all((wins == 0) | (payoffs >= -_ROUNDING))  # Payoffs sum to zero, so a winner's is never negative.
        and 0 <= content["seconds"] < np.inf
        and content["decisions"] >= 0
    )


# Stored results are found by the names and checksums below, so the text that is hashed must not change.


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def _checksum(name: str, content: dict[str, Any]) -> str:
    return _digest(json.dumps([name, content], sort_keys=True), 16)


def _with_checksum(name: str, content: dict[str, Any]) -> dict[str, Any]:
    return content | {"checksum": _checksum(name, content)}


def _file_name(block: Pairing) -> str | None:
    """The block's path inside the store, or None if its rules or one of its agents have no version."""
    folder = _rules_folder(block.game, block.options)
    versions = [entrant.version for entrant in block.entrants]
    if folder is None or None in versions:
        return None
    agent, opponent = (_digest(str(version), 16) for version in versions)
    return f"{folder}/{agent}/{opponent}-{block.seeds[0]}-{len(block.seeds)}.json"


@functools.cache
def _rules_folder(game: Game, options: BaseOptions) -> str | None:
    """Our games never change under one id. Anyone else's may, so a fingerprint of their code is hashed too."""
    rules: list[Any] = [game.id, options.as_json()]
    if game not in OURS:
        fingerprint = drivers(game).fingerprint()
        if fingerprint is None:
            return None
        rules += [fingerprint, game.blank(options).tobytes().hex()]
    if game.teams is not None:  # The teams decide which seats an agent takes.
        rules.append(game.teams_for(options))
    return f"{game.id}-{_digest(json.dumps(rules, sort_keys=True), 12)}"
