"""Migrate an `agent.json` of format 1, 2, 3 or 4 to the current format, as the file is loaded.

The old formats leave these things unsaid:

- Format 1 always holds our own network, and format 2 an ONNX graph. Formats 3 and 4 name the file in `policy`.
- Format 4 always has a value head, and the others never have one.
- Any of them may lack `reads` and `trained_on`.
"""

import contextlib
from typing import Any

from parlour_agents.policies.trained_agent import GRAPH, WEIGHTS
from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS
from parlour_envs.errors import InputError

OLD_FORMATS = (1, 2, 3, 4)


def migrate(stored: dict[str, Any], game: Game) -> dict[str, Any]:
    """Return the contents of an old `agent.json`, with everything that its format implied spelled out."""
    current = dict(stored)
    if stored["format"] == 1:
        current["policy"] = WEIGHTS
    elif stored["format"] == 2:
        current["policy"] = GRAPH
    if stored["format"] != 4:
        current["value"] = None
    elif stored.get("value") is None:
        raise InputError("Format 4 needs `value`, which describes the value head.")
    if stored.get("reads") is None:
        current["reads"] = list(implied_summary_fields(game))
    if isinstance(stored.get("options"), dict) and not isinstance(stored.get("trained_on"), dict):
        current["trained_on"] = _implied_trained_on(stored, game)
    return current


def implied_summary_fields(game: Game) -> tuple[str, ...]:
    """Return the summary fields of a network whose `agent.json` or checkpoint has no `reads`.

    Such a network chose its fields by the names of their axes. Agents' versions depend on this result too, so it must
    never change.
    """
    skipped_axes = {"card", "rank", "value", "space"}
    if game.layout.items and game.layout.items.axes == ("suit",):
        skipped_axes.add("suit")
    return tuple(name for name, field in game.layout.fields.items() if skipped_axes.isdisjoint(field.axes))


def _implied_trained_on(stored: dict[str, Any], game: Game) -> dict[str, list[Any]]:
    """Work out the values that each option took in training, from the agent's options and its training config."""
    options = game.configure({}).as_json(whole=True) | stored["options"]
    values = {name: [value] for name, value in options.items()}
    # The result is used only for a warning, so a missing or hand-edited config must not stop the agent from loading.
    with contextlib.suppress(KeyError, TypeError, AttributeError):
        config = stored["training"]["config"]
        if "num_players" not in config["options"] and "exploit" not in config:
            values["num_players"] += [count for count in config["players"] if count != options["num_players"]]
        for name, value in config["shaping"].items():
            if value not in values[name] and name not in config["options"]:
                values[name].append(value)
    return {name: listed for name, listed in values.items() if name not in COMMON_OPTIONS}
