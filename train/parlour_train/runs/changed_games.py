"""What a run does for a game that is not exactly one of ours: it fits an inherited preset, and records the rules."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from parlour_envs.core.game import Game
from parlour_envs.engine.drivers import drivers
from parlour_envs.registry import OURS, file_of
from parlour_envs.utils.checks import as_list


def inherits_preset(game: Game) -> bool:
    """Whether the game's preset was written for another game, of which this is a variant or a changed copy."""
    if game.base is not None:
        return game.preset == game.base.preset
    return game not in OURS and game.preset is None


def fitted_preset(preset: Mapping[str, Any], game: Game) -> dict[str, Any]:
    """Leave out of an inherited preset what the game no longer has: a heuristic, options or numbers of players."""
    values = dict(preset)
    if game.heuristic is None:
        values.pop("imitate", None)
    if "players" in values:
        values["players"] = [count for count in as_list(values["players"]) if count in game.player_counts]
    for key in ("options", "shaping", "vary"):
        if isinstance(values.get(key), dict):
            values[key] = {name: value for name, value in values[key].items() if name in game.options.allowed()}
    return values


def warn_if_preset_is_lost(game: Game) -> None:
    """`dataclasses.replace` with a new name makes a game that looks like one of ours, but has none of its files."""
    if game.base is not None or file_of(game, "preset") is not None:
        return
    originals = [ours for ours in OURS if ours.table is game.table and ours.options is game.options]
    if originals:
        warnings.warn(
            f"{game.id} is a renamed copy of {originals[0].title}, so it trains without that game's preset. To keep "
            f"the preset and the agents, make it with find_game({originals[0].short_id!r}).variant(...).",
            stacklevel=1,
        )


def fingerprints_played(game: Game, before: Sequence[str | None]) -> list[str | None]:
    """Return a hash of each set of rules that a run has played, and warn if the rules have just changed.

    This is not an error, because a new version of Python or of Parlour may change the hash too.
    """
    now = drivers(game).fingerprint()
    if before and before[-1] == now:
        return list(before)
    if before:
        warnings.warn(
            f"The rules of {game.title} have changed since this run was saved, unless Python or Parlour was upgraded. "
            "The run goes on under the new rules, and its agent.json lists both.",
            stacklevel=1,
        )
    return [*before, now]


def rules_record(game: Game, fingerprints: Sequence[str | None]) -> dict[str, Any]:
    """Return what agent.json holds under `training.rules`."""
    return {
        "variant_of": [each.id for each in game.lineage[1:]],
        "house_rules": list(game.house_rules),
        "fingerprints": list(fingerprints),
    }
