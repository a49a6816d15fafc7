"""The rules that a saved agent trained on, and the warning when it is asked to play under others."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS, BaseOptions

Values = dict[str, list[Any]]


class UntrainedRules(UserWarning):
    """A saved agent is playing under rules that it never trained on."""


def values_among(mix: Sequence[BaseOptions]) -> Values:
    """Each rule's values, once each."""
    stored = [rules.as_json(whole=True) for rules in mix]
    names = [name for name in stored[0] if name not in COMMON_OPTIONS]
    return {name: list({repr(each[name]): each[name] for each in stored}.values()) for name in names}


def trained_on(game: Game, about: Mapping[str, Any]) -> Values:
    """From what `agent.json` says. An older one lists no values, but has its options and its config."""
    if "trained_on" in about or "options" not in about:
        return {name: each for name, each in about.get("trained_on", {}).items() if isinstance(each, list) and each}
    values = {name: [each] for name, each in (game.configure({}).as_json(whole=True) | about["options"]).items()}
    with contextlib.suppress(KeyError, TypeError, AttributeError):
        config = about["training"]["config"]
        if "num_players" not in config["options"] and "exploit" not in config:
            values["num_players"] += config["players"]
        for name, each in config["shaping"].items():
            values[name] += [each] * (name not in config["options"])
    return {name: each for name, each in values.items() if name not in COMMON_OPTIONS}


def _plays_alike(game: Game, rules: BaseOptions, name: str, value: Any) -> bool:
    """As when a default of None is spelled out."""
    try:
        return game.blank(game.configure(rules.as_json() | {name: value})).tobytes() == game.blank(rules).tobytes()
    except ValueError:
        return False


def untrained_options(game: Game, known: Values, rules: BaseOptions) -> list[str]:
    """Those that are not among the known, as they would be typed."""
    return [
        f"{name}={json.dumps(value, separators=(',', ':'))}"
        for name, value in rules.as_json(whole=True).items()
        if name in known
        and value not in known[name]
        and not any(_plays_alike(game, rules, name, each) for each in known[name][:20])
    ]
