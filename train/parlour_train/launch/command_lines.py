"""Writes the commands that repeat a run and that resume it, for a person to paste."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parlour_agents.evaluation.run_folders import CONFIG
from parlour_agents.formats.shell import command_line
from parlour_agents.loading import is_built_in, path_name
from parlour_envs.errors import InputError
from parlour_envs.seating.lineup import Lineup
from parlour_envs.utils.imports import names_code
from parlour_train.runs.config import POLICIES, Config, load_config, policy_name
from parlour_train.runs.opponent_names import LINEUP_KEY, agent_name
from parlour_train.runs.settings import Settings
from parlour_train.runs.warm_starts import warm_start_of

_SETTINGS_WITH_FLAGS = ("track", "algo", "steps", "seed", "device", "init")


def repeat_command(config: Config) -> str:
    """Return the command that repeats a run. It states everything in which the run differs from the game's preset.

    If no command can name the run's game, the result is a shell comment that says so.
    """
    if not config.is_installed and config.game_code is None:
        return (
            f"# No command repeats this run, because its game was made in Python. "
            f"Pass that Game to parlour_train.train, with the run's {CONFIG} as `config`."
        )
    own = config.as_json()
    on_track = {} if config.track is None else {"track": config.track.name}
    preset = _preset_of(config, {"algo": config.settings.algo} | on_track)
    if preset is None or not _flags_can_say(own, preset):
        game_flag = ["--game", config.game_code] if config.game_code else []
        return command_line(["parlour-train", "--config", CONFIG, *game_flag])
    preset["algo"] = Settings.algo if on_track else (_preset_of(config, {}) or {}).get("algo")
    if on_track:  # With no seed, the command would train several.
        preset |= {"track": None, "seed": None}
    # A best response and a warm start have defaults of their own, so those settings are always stated.
    always_stated = ["from_target", "ent_kept", "opponents"] if config.exploits else []
    if config.init is not None:
        always_stated += warm_start_of(config).defaults(config)
    preset = {name: value for name, value in preset.items() if name not in always_stated}

    words = ["parlour-train", "--game", config.game_code or config.game.short_id]
    for name, value in own.items():
        if name in ("options", "exploit") or value == preset.get(name):
            continue
        if name == "opponents":
            words += opponent_flags(config)
        elif name in _SETTINGS_WITH_FLAGS:
            words += [f"--{name}", str(value)]
        elif name in ("policy", "init_version"):
            words += ["--set", f"{name}={value}"]
        else:
            words += ["--set", f"{name}={_compact(value)}"]
    for name, value in config.options.items():
        words += ["--option", f"{name}={_compact(value)}"]
    return command_line(words)


def _preset_of(config: Config, settings: dict[str, Any]) -> dict[str, Any] | None:
    """The preset that a variant inherits may not fit it. The run then came from a config file."""
    try:
        with warnings.catch_warnings(action="ignore"):  # The run may not use the preset at all.
            return load_config(config.game, None, {}, settings).as_json()
    except InputError:
        return None


def _flags_can_say(own: dict[str, Any], preset: dict[str, Any]) -> bool:
    """No flag changes a preset's tables for training, or drops one of its options."""
    has_same_tables = own["shaping"] == preset["shaping"] and own["vary"] == preset["vary"]
    return has_same_tables and set(preset["options"]) <= set(own["options"])


def resume_command(folder: Path, configs: Sequence[Config], flags: Sequence[object] = ()) -> str:
    """Return the command that carries on the run or the sweep in this folder.

    A run's files import nothing, so the command must name any game, opponent or network that is the user's own code.
    If one of those has no name, the result is a call in Python.
    """
    config = configs[0]
    names = map(agent_name, config.opponents.agents)
    own_agents = [name for name in names if name not in config.kept and not is_built_in(name)]
    own_policy = None if config.policy in POLICIES else policy_name(config.policy)
    game_has_name = config.is_installed or config.game_code is not None
    policy_has_name = own_policy is None or names_code(own_policy)

    if not (game_has_name and policy_has_name and all(map(names_code, own_agents))):
        arguments = [repr(path_name(folder))]
        if not game_has_name:
            arguments.append("game=...")
        if own_agents:
            arguments.append(f"{opponents_key(config)}=...")
        if own_policy:
            arguments.append("policy=...")
        return f"parlour_train.resume({', '.join(arguments)})"

    words: list[object] = ["parlour-train", "--resume", path_name(folder)]
    game_codes = dict.fromkeys(each.game_code for each in configs if each.game_code)
    if game_codes:
        words += ["--game", *game_codes]
    if own_agents:
        words += opponent_flags(config.with_settings(opponents=_shared_opponents(configs)))
    if own_policy:
        words += ["--set", f"policy={own_policy}"]
    return command_line([*words, *flags])


def _shared_opponents(configs: Sequence[Config]) -> list[Any]:
    """Name the opponents so that the names suit every run of a sweep. `ppo` may be another version in each game."""

    def shared(*agents: Any) -> Any:
        if isinstance(agents[0], Lineup):
            return Lineup(*map(shared, *agents))
        if is_built_in(agents[0]) and len(set(agents)) > 1:
            return agents[0].partition("-v")[0]
        return agents[0]

    return list(map(shared, *(config.settings.opponents for config in configs)))


def opponents_key(config: Config) -> str:
    """The keyword, and the flag, under which a run's opponents are given."""
    return "exploit" if config.exploits else "opponents"


def opponent_flags(config: Config) -> list[str]:
    """Return the words that name a run's opponents on the command line, without their weights."""
    choices = config.settings.opponents
    if config.opponents.num_players is None:
        return [f"--{opponents_key(config)}", *map(agent_name, choices)]
    if len(choices) == 1:
        return ["--lineup", *map(agent_name, choices[0])]
    return ["--set", f"opponents=[{','.join(map(_as_toml, choices))}]"]


def _as_toml(choice: Any) -> str:
    if isinstance(choice, Lineup):
        return f"{{{LINEUP_KEY}={_compact(list(map(agent_name, choice)))}}}"
    return _compact(agent_name(choice))


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
