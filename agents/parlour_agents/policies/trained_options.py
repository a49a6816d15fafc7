"""Record the rule options that an agent trained on, and find those that it did not train on."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS, BaseOptions

_MOST_COMPARISONS = 20  # Each comparison builds two tables, and a hand-written file could list any number of values.


class UntrainedRules(UserWarning):
    """The warning that a saved agent gives when it plays with a rule option that it was not trained on.

    The agent still plays, but it may play badly. It warns once for each such value of an option. A direct call of
    `act` gives no warning, because `act` is not told the rules. To hide the warning, call
    `warnings.simplefilter("ignore", parlour_agents.UntrainedRules)`.
    """


def values_among(mix: Sequence[BaseOptions]) -> dict[str, list[Any]]:
    """Return the distinct values that each rule option takes in `mix`. An agent stores this as `trained_on`."""
    stored = [options.as_json(whole=True) for options in mix]
    values = {}
    for name in stored[0]:
        if name not in COMMON_OPTIONS:
            distinct = {repr(options[name]): options[name] for options in stored}  # A list cannot be a key itself.
            values[name] = list(distinct.values())
    return values


def untrained_options(game: Game, trained_on: Mapping[str, Any], mix: Sequence[BaseOptions]) -> set[str]:
    """Return the option values in `mix` that are not in `trained_on`, each as a user would type it: `name=value`."""
    untrained: set[str] = set()
    if not trained_on:
        return untrained
    for options in mix:
        for name, value in options.as_json(whole=True).items():
            known = trained_on.get(name)
            if not isinstance(known, list) or not known or value in known:
                continue
            if not any(_is_same_game(game, options, name, other) for other in known[:_MOST_COMPARISONS]):
                untrained.add(f"{name}={json.dumps(value, separators=(',', ':'))}")
    return untrained


def _is_same_game(game: Game, options: BaseOptions, name: str, value: Any) -> bool:
    """Say whether setting one option to `value` changes nothing, as when a default of None is spelled out."""
    try:
        changed = game.configure(options.as_json() | {name: value})
        return game.blank(changed).tobytes() == game.blank(options).tobytes()
    except ValueError:  # The options of a user's own game may refuse the value with a plain ValueError.
        return False
