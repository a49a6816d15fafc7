"""What saved runs tell of an agent: the best responses that were trained against it."""

import contextlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from parlour_agents.arena.statistics import Estimate
from parlour_agents.formats.documents import read_json
from parlour_agents.players.trained import CARD
from parlour_envs.core.options import COMMON_OPTIONS

Exploits = dict[tuple[str | None, str], tuple[Estimate, str]]  # by the target's version and rules: a gain, and whose
UNREADABLE = (ValueError, KeyError, TypeError, AttributeError)  # these extras never stop a leaderboard


def _estimate(row: Mapping[str, Any], column: str) -> Estimate:
    return Estimate(*(float(row[column + ending]) for ending in ("", "_low", "_high")))


def rules_key(options: Mapping[str, Any]) -> str:
    return json.dumps({name: value for name, value in options.items() if name not in COMMON_OPTIONS}, sort_keys=True)


def find_exploits(folders: Iterable[Path]) -> Exploits:
    """The greatest gain of any `--exploit` run in these folders."""
    gains: Exploits = {}
    paths = {path for folder in folders for pattern in (CARD, f"*/{CARD}") for path in folder.glob(pattern)}
    for path in sorted(paths):
        with contextlib.suppress(*UNREADABLE):
            card = read_json(path)
            if (final := card["training"]["final"])["target_version"]:
                key = (
                    f"{final['target_version']}",
                    f"{card['game']}_v{card['game_version']}{rules_key(card['options'])}",
                )
                by = "a best response" + " with search" * (final.get("gain_by") == "search")
                gain = _estimate(final, "gain" if "gain" in final else "payoff_target"), by
                gains[key] = max(gain, gains.get(key, gain))
    return gains
