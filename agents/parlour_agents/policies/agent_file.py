"""Write and read `agent.json`, the file that describes a saved agent.

A saved agent is a folder that holds `agent.json` and one policy file: the weights of our own network, or an ONNX graph.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

from parlour_agents.formats.documents import read_json
from parlour_agents.policies.network_inputs import FieldNames, parse_summary_fields
from parlour_agents.policies.old_formats import OLD_FORMATS, migrate
from parlour_agents.policies.trained_agent import AGENT_FILE, GRAPH, LARGEST_WEIGHTS, WEIGHTS, TrainedAgent, ValueHead
from parlour_envs.core.columns import EVENTS_VERSION
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, brief
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.registry import is_changed_copy, is_name_of, stored_game
from parlour_envs.utils.files import write_atomically

AGENT_FORMAT = 5
MOST_AFTERSTATE_WORLDS = 256
_WORLDS = Allowed("", int, 1, MOST_AFTERSTATE_WORLDS)
_ABOUT_KEYS = ("options", "trained_on", "training")


class AgentFile(NamedTuple):
    """The checked contents of an `agent.json`."""

    policy: str  # The name of the policy's file: `WEIGHTS` or `GRAPH`.
    game: Game
    greedy: bool
    about: dict[str, Any]  # How the agent was trained.
    observation_options: ObservationOptions
    summary_fields: FieldNames | None  # Stored as `reads`. An ONNX graph has none.
    value: ValueHead | None
    worlds: int | None  # Only an agent that looks one move ahead has this.


def write_agent_file(
    folder: Path,
    agent: TrainedAgent,
    policy: str,
    summary_fields: FieldNames | None = None,
    value: ValueHead | None = None,
    worlds: int | None = None,
) -> None:
    """Write the `agent.json` of an agent whose policy is in the file called `policy`."""
    game = agent.game
    contents = {
        "format": AGENT_FORMAT,
        "policy": policy,
        "game": game.name,
        "game_version": game.version,
        "greedy": agent.greedy,
        **agent.observation_options.as_json(),
        "events_version": EVENTS_VERSION,
        **agent.about,
        "reads": summary_fields,
        "value": value.as_json() if value else None,
        "event_layout": game.event_layout.describe() if agent.observation_options.events else None,
        "layout": game.layout.describe(),
    }
    if worlds is not None:
        contents |= {"worlds": worlds, "afterstate_layout": afterstate_layout(game)}
    if is_changed_copy(game):
        contents["variant"] = True
    write_atomically(folder / AGENT_FILE, json.dumps(contents, indent=1) + "\n")


def read_agent_file(folder: Path, game: Game | None) -> AgentFile:
    """Read and check the `agent.json` in a folder. If `game` is given, the agent must be for that game or its base.

    Users may write this file by hand, so only `format`, `policy`, `game` and `game_version` are required, with `reads`
    if the policy is our own network.
    """
    path = folder / AGENT_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a saved agent: it has no {AGENT_FILE}.")
    stored = read_json(path)
    if not isinstance(stored, dict) or not {"format", "game", "game_version"} <= set(stored):
        raise InputError(f"{path} does not describe an agent: it needs format, game and game_version.")
    if stored["format"] not in (*OLD_FORMATS, AGENT_FORMAT):
        raise InputError(
            f"{path} has format version {brief(stored['format'])}, but this Parlour reads 1 to {AGENT_FORMAT}. "
            "Was it saved by a newer Parlour?"
        )
    game = _read_game(stored, path, game)
    if "layout" in stored and stored["layout"] != game.layout.describe():
        raise InputError(f"The agent in {folder} was trained on another observation layout of {game.id}.")
    try:
        if stored["format"] in OLD_FORMATS:
            stored = migrate(stored, game)
        agent_file = _parse(stored, game)
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None
    _check_events(stored, path, agent_file)
    return agent_file


def _read_game(stored: dict[str, Any], path: Path, expected: Game | None) -> Game:
    if not isinstance(stored["game"], str) or not str(stored["game_version"]).isdecimal():
        raise InputError(f"{path} must give game as a name, and game_version as a whole number such as 0.")
    game_id = f"{stored['game'].strip()}_v{stored['game_version']}"
    game = stored_game(game_id) if expected is None else expected
    agent = f"The agent in {path.parent}"
    trained_for = next((each for each in game.lineage if is_name_of(game_id, each)), None)
    if trained_for is None:
        raise InputError(f"{agent} was trained for the game {game_id}, not {game.id}.")
    if is_for_changed_copy(stored) and not is_changed_copy(trained_for):
        raise InputError(f"{agent} was trained for a changed copy of {game_id}. In Python, pass that Game as `game=`.")
    if not trained_for.shares_agents_with(game):
        raise InputError(f"{agent} was trained for {game_id}, and {game.id} has other observations or actions.")
    return game


def is_for_changed_copy(stored: dict[str, Any]) -> bool:
    """Say whether an `agent.json` is for a changed copy of one of our games. In an old file, only its config says."""
    match stored:
        case {"variant": True} | {"training": {"config": {"variant": True}}}:
            return True
    return False


def _parse(stored: dict[str, Any], game: Game) -> AgentFile:
    policy = stored.get("policy")
    if policy not in (WEIGHTS, GRAPH):
        raise InputError(f"policy must be {WEIGHTS!r} or {GRAPH!r}, not {brief(policy)}.")
    worlds = _WORLDS.check("worlds", stored["worlds"]) if "worlds" in stored else None
    if worlds and (policy != WEIGHTS or stored.get("value") is None):
        raise InputError(f"An agent with `worlds` looks one move ahead, so it needs {WEIGHTS} and `value`.")
    if worlds and stored.get("afterstate_layout") != afterstate_layout(game):
        raise InputError(f"The agent was trained on another view of the afterstates of {game.id}.")
    has_reads = policy == WEIGHTS and not worlds
    if has_reads and stored.get("reads") is None:
        raise InputError(f"An agent with {WEIGHTS} needs `reads`, the list of its network's summary fields.")
    greedy = stored.get("greedy", False)
    if not isinstance(greedy, bool):
        raise InputError(f"greedy must be true or false, not {brief(greedy)}.")
    value = stored.get("value")
    if value is not None and not isinstance(value, dict):
        raise InputError('value must be an object with the keys "reward" and "scale".')
    observation_options = {key: stored[key] for key in ObservationOptions.allowed() if key in stored}
    return AgentFile(
        policy=policy,
        game=game,
        greedy=greedy,
        about={key: stored[key] for key in _ABOUT_KEYS if isinstance(stored.get(key), dict)},
        observation_options=ObservationOptions(**observation_options),
        summary_fields=parse_summary_fields(game, stored["reads"]) if has_reads else None,
        value=None if value is None else ValueHead.parse(value, "key of value"),
        worlds=worlds,
    )


def afterstate_layout(game: Game) -> list[dict[str, Any]] | None:
    """Describe the game's own view of an afterstate, if it has such a view."""
    return game.afterstate.layout.describe() if game.afterstate else None


def _check_events(stored: dict[str, Any], path: Path, agent_file: AgentFile) -> None:
    """Refuse an agent that reads events, if the events do not mean what they meant in training."""
    game = agent_file.game
    if not agent_file.observation_options.events:
        return
    events_version = stored.get("events_version", EVENTS_VERSION)
    if events_version != EVENTS_VERSION:
        raise InputError(f"{path} has events_version {brief(events_version)}, but this Parlour has {EVENTS_VERSION}.")
    if "event_layout" in stored and stored["event_layout"] != game.event_layout.describe():
        raise InputError(f"The agent in {path.parent} was trained on other events than those that {game.id} has.")


def read_limited(path: Path, limit: int = LARGEST_WEIGHTS) -> bytes:
    """Return the bytes of a file, unless the file is missing or has more than `limit` bytes."""
    if not path.is_file():
        raise InputError(f"{path} is missing.")
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit >> 20:,} MB.")
    return path.read_bytes()
