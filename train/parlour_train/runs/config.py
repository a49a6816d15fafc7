"""A config holds all that decides a run. It is read from a preset or a config file, with the caller's changes."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from parlour_agents.base import Agent
from parlour_agents.evaluation.duplicate import match_options
from parlour_agents.formats.documents import read_toml
from parlour_agents.loading import baseline_name, is_built_in, load, names_language_model
from parlour_agents.policies.network_inputs import FieldNames, default_summary_fields
from parlour_agents.policies.trained_agent import TrainedAgent
from parlour_agents.tracks.definition import Track, find_track
from parlour_envs.core.game import Game
from parlour_envs.core.options import NONE, BaseOptions, as_json_value, brief, unknown
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.registry import file_of, find_game, is_changed_copy, is_installed, is_name_of, stored_game
from parlour_envs.seating.lineup import with_num_players
from parlour_envs.seating.opponent_mix import OpponentMix
from parlour_envs.utils.checks import as_list
from parlour_envs.utils.imports import names_code
from parlour_train.learners import learner_names
from parlour_train.rollouts.mixed_rules import checked_variations, mixed_rules
from parlour_train.runs import changed_games, track_rules
from parlour_train.runs.old_formats import OLD_FORMATS, migrate_config
from parlour_train.runs.opponent_names import (
    AGENT_KEYS,
    agent_name,
    choice_as_json,
    resolve_choices,
    separate_weights,
    with_newest_version,
)
from parlour_train.runs.settings import MOST_USEFUL_THREADS, UNUSED_BY, Settings
from parlour_train.runs.warm_starts import settings_for_start, warm_start_of, with_starting_agent

FORMAT = 3  # The format of both config.toml and the checkpoint.
KEPT = "opponents"  # This folder, beside a run's config, holds a copy of each saved agent that the config names.

SHARED = "shared"  # Parlour's own network, whose layers are shared by all cards or ranks.
MLP = "mlp"
TRACES = "traces"  # The same network, which also reads the traces of events.
ATTENTION = "attention"  # A slower network that reads events, and learns how long to remember each.
OUR_NETWORKS = (SHARED, TRACES)
POLICIES = (SHARED, MLP, TRACES, ATTENTION)

# The settings that `Run` itself uses. A script's run stores only these, since the script decides everything else.
SCRIPT_SETTINGS = ("steps", "seed", "events", "memory", "evaluations", "eval_deals", "exploitability")
# A best response that is given one of these does not start as its target by default.
_CHOOSES_OWN_START = {"from_target", "width", "item_width", "reads", "memory", "imitate"}


@dataclass(frozen=True)
class Config:
    """All that decides a run.

    Attributes:
        game: The game.
        settings: The training settings.
        options: The game's options, for both training and evaluation.
        shaping: Options for training only.
        vary: For training only, the values to mix for some options.
        policy: The network to train: one of `POLICIES`, `module:attribute`, or a torch module or its class.
        device: The name of the torch device.
        exploits: Whether the run trains a best response to the agents in `settings.opponents`.
        is_script: Whether a user's script drives the run, in place of the algorithm `settings.algo`.
        track: The track of the benchmark whose rules the run follows, if any.
        init: The agent that the run starts from, as the user named it, if any. With `from_target` it is the target.
        init_version: The exact version of that agent.
        starting_agent: That agent, loaded. A run that carries on from a checkpoint does not load it.
        kept: The saved agents among the opponents, loaded already, by name.
        game_code: The `module:attribute` by which the user named the game, if any.
        is_installed: Whether the game's name finds it in any process. A worker has only a copy, and cannot tell.
    """

    game: Game
    settings: Settings
    options: dict[str, Any]
    shaping: dict[str, Any] = field(default_factory=dict)
    vary: dict[str, list[Any]] = field(default_factory=dict)
    policy: Any = SHARED
    device: str = "cpu"
    exploits: bool = False
    is_script: bool = False
    track: Track | None = None
    init: Any = None
    init_version: str | None = None
    starting_agent: Agent | None = field(default=None, compare=False)
    kept: Mapping[str, TrainedAgent] = field(default_factory=dict, compare=False)
    game_code: str | None = field(default=None, compare=False)
    is_installed: bool = field(default=False, compare=False)

    def with_settings(self, **changes: Any) -> "Config":
        return replace(self, settings=replace(self.settings, **changes))

    def with_threads(self, runs_at_once: int = 1) -> "Config":
        """Settle the number of threads, so that the number is stored with the run."""
        from loky import cpu_count

        cores = max(1, cpu_count() // runs_at_once)
        return self.with_settings(threads=self.settings.threads or min(MOST_USEFUL_THREADS, cores))

    # The rules of the game

    @property
    def rules(self) -> BaseOptions:
        """The options of the game that the run is about."""
        return self.game.configure(self._fixed_options)

    @property
    def eval_rules(self) -> BaseOptions:
        """The options of the games in an evaluation. On a track they are the suite's, whatever training uses."""
        if self.track is not None:
            return self.track.suite(self.game).options
        return match_options(self.game, self._fixed_options)

    @functools.cached_property
    def mix(self) -> list[BaseOptions]:
        """The options of the games in training.

        An option that is set in `options` is not varied. A best response is for one set of rules, so it varies nothing.
        """
        fixed = self._fixed_options
        players = self.settings.players
        vary = {name: values for name, values in self.vary.items() if name not in fixed}
        if self.exploits:
            vary = {}
        if self.exploits or "num_players" in fixed:
            players = ()
        options = {"on_illegal": "raise"} | self.shaping | fixed | {"render_mode": None}
        return mixed_rules(self.game, options, players, vary, self.settings.n_envs)

    @property
    def _fixed_options(self) -> dict[str, Any]:
        return with_num_players(self.options, self.opponents.num_players)

    # What the policy sees

    @property
    def observation_options(self) -> ObservationOptions:
        return ObservationOptions(self.settings.events, self.settings.memory)

    @property
    def reads(self) -> FieldNames:
        """The fields of the observation for the layers that see the whole table."""
        fields = self.game.layout.fields
        extra = [str(name).strip().lower() for name in self.settings.reads]
        for name in extra:
            if name not in map(str.lower, fields):
                raise InputError(unknown("field to read", name, fields))
        usual = default_summary_fields(self.game)
        return tuple(name for name in fields if name in usual or name.lower() in extra)

    # The opponents

    @property
    def opponents(self) -> OpponentMix:
        """The opponents as they were listed. Nothing is loaded."""
        return OpponentMix(self.settings.opponents, self.settings.weights)

    @property
    def stand_in(self) -> str:
        """The agent whose play scales a new network's inputs, and who holds a seat until a snapshot can take it."""
        return baseline_name(self.game) if self.track is None else "random"

    def load_opponents(self) -> OpponentMix:
        """Load the opponents. An opponent that is listed twice is loaded once, with the sum of its weights."""
        listed = self.opponents
        choices: list[Any] = []
        shares: list[float] = []
        for choice, share in zip(listed.choices, listed.shares, strict=True):
            if choice in choices:
                shares[choices.index(choice)] += share
            else:
                choices.append(choice)
                shares.append(share)
        return OpponentMix(choices, shares).loaded(self.load_agent)

    def load_agent(self, agent: Any) -> Agent:
        if names_language_model(agent):
            raise InputError(f"Training cannot play against {agent}: it would make millions of requests.")
        return self.kept.get(agent_name(agent)) or load(agent, self.game)

    def with_agents_kept(self) -> "Config":
        """Load the saved agents among the opponents now, so that the run does not depend on their folders."""
        others = [agent for agent in self.opponents.agents if not is_built_in(agent)]
        loaded = {agent_name(agent): self.load_agent(agent) for agent in others}
        return replace(self, kept={name: agent for name, agent in loaded.items() if isinstance(agent, TrainedAgent)})

    # Storing it

    def as_json(self) -> dict[str, Any]:
        """Return the config with the keys of a config file, apart from `format`."""
        values: dict[str, Any] = {"game": self.game.id}
        if is_changed_copy(self.game):
            values["variant"] = True
        if self.track is not None:
            values["track"] = self.track.name
        if self.is_script:
            values["script"] = True
            values |= {name: getattr(self.settings, name) for name in SCRIPT_SETTINGS}
            return values | {"options": self.options}
        opponents = [choice_as_json(choice) for choice in self.settings.opponents]
        unused = UNUSED_BY.get(self.settings.algo, ())
        values |= {name: value for name, value in self.settings.as_json().items() if name not in unused}
        values["opponents"] = opponents
        values["policy"] = policy_name(self.policy)
        if self.exploits:
            values["exploit"] = opponents if len(opponents) > 1 else opponents[0]
        if self.init is not None and not self.settings.from_target:
            values["init"] = agent_name(self.init)
        if self.init_version is not None:
            values["init_version"] = self.init_version
        return values | {"device": self.device, "options": self.options, "shaping": self.shaping, "vary": self.vary}

    def as_stored(self) -> dict[str, Any]:
        """Return the config as `config.toml` and the checkpoint hold it."""
        return {"format": FORMAT} | self.as_json()

    def as_toml(self) -> str:
        """Return the text of a config file that repeats this run."""
        import tomli_w

        return tomli_w.dumps(_without_none(self.as_stored()))


def load_config(
    game: str | Game | None, path: str | Path | None, options: Mapping[str, Any], settings: Mapping[str, Any]
) -> Config:
    """Read the config file at `path`, or else the game's preset, and apply these options and settings on top."""
    if game is None and path is None:
        raise InputError("Say which game to train, with --game or --config.")
    for name in ("format", "game", "variant", "script", "options", "shaping"):
        if name in settings:
            raise InputError(f"{name} is not a training setting. Use --game or --option, or a config file.")
    exploits = settings.get("exploit") is not None
    if "opponents" in settings and exploits:
        raise InputError("Give opponents or exploit, not both.")
    names_agents = "opponents" in settings or exploits

    found = None if game is None else find_game(game)
    track = None if settings.get("track") is None else find_track(settings["track"])
    source = Path(path) if path else None
    if source is None and found is not None:
        source = file_of(found, "preset")
        changed_games.warn_if_preset_is_lost(found)
    values = read_toml(source, AGENT_KEYS) if source else {}
    algo = Settings.allowed()["algo"].check("algo", settings["algo"]) if "algo" in settings else None
    if found is not None and (not path or _is_for_original(values, found)):
        values.pop("game", None)
    is_inherited = not path and found is not None and changed_games.inherits_preset(found)
    if found is not None and is_inherited:
        values = changed_games.fitted_preset(values, found)
    if not path:
        if track is not None:
            values = track_rules.preset_for_track(values, settings.get("algo", Settings.algo))
        if exploits:
            values.pop("ent_kept", None)  # A best response has no need to keep its play random.
    try:
        # The file is checked alone first, so that a mistake in it is reported with the file's name.
        found, values = _in_current_format(values, found)
        values = _for_algorithm(values, algo)
        on_track = {"track": track.name} if path and track else {}
        file_options = parse_config(values | on_track, found).options
    except InputError as error:
        advice = " Give your game a `preset` of its own, or train it with --config." if is_inherited else ""
        raise InputError(f"{source}: {error}{advice}" if source else str(error)) from None

    if names_agents:
        for key in (*AGENT_KEYS, "weights"):
            values.pop(key, None)
    # A start that the caller names replaces the file's. So does a new target, if the file starts from its target.
    replaces_target = values.get("from_target") and (names_agents or "from_target" in settings)
    is_file_start = not ("init" in settings or settings.get("from_target") or replaces_target)
    if not is_file_start:
        values.pop("init", None)
        values.pop("init_version", None)
    if "init" in settings:
        values.pop("from_target", None)
    stated = {*settings, *values} if path else set(settings)
    values |= settings
    values["options"] = file_options | dict(options)
    config = parse_config(values, game)
    if source is not None and not names_agents:
        config = replace(config, kept=load_kept_agents(source.parent, config))

    if config.init is not None:
        config = with_starting_agent(config, source.parent if source and is_file_start else None)
        config = _fitted_to_start(config, values, stated, uses_preset=not path)
    elif exploits and not path and _CHOOSES_OWN_START.isdisjoint(settings):
        config = _from_target_if_possible(config, values, stated)
    _refuse_unused_settings(config.policy, settings)
    return config


def parse_config(values: Mapping[str, Any], game: str | Game | None = None) -> Config:
    """Check a whole config, which has the keys of a config file. `game` is the caller's own word for the game."""
    found, settings = _in_current_format(values, game)
    settings.pop("game", None)
    settings.pop("variant", None)
    track_name = settings.pop("track", None)
    track = None if track_name is None else find_track(track_name)
    if track is not None:
        settings = track_rules.default_settings(track, found) | settings
    options = check_options(found, _pop_table(settings, "options"))
    shaping = _check_shaping(found, _pop_table(settings, "shaping"))
    vary = checked_variations(found, _pop_table(settings, "vary"))
    device = str(settings.pop("device", "cpu")).strip().lower()
    policy = settings.pop("policy", None)
    init = settings.pop("init", None)
    init_version = settings.pop("init_version", None)
    targets = settings.pop("exploit", None)
    if targets is not None:
        settings["opponents"] = targets
    if "opponents" in settings:
        settings["opponents"] = resolve_choices(settings["opponents"], found)
    for key in ("players", "weights", "reads"):
        if key in settings:
            settings[key] = as_list(settings[key])
    parsed = Settings.parse(settings, "setting")
    if track is not None:
        if targets is not None:
            raise InputError("A learner on a track starts from nothing, so it cannot exploit another agent.")
        if init is not None:
            raise InputError("A learner on a track starts from nothing, so it cannot take init.")
        track_rules.check_settings(track, found, parsed)
        track_rules.check_opponents(OpponentMix(parsed.opponents))
    if parsed.from_target:
        if init is not None:
            raise InputError("Give init or from_target, not both.")
        if targets is None or len(parsed.opponents) > 1:
            raise InputError("from_target needs one agent to exploit. To start from any other agent, give it as init.")
        init = parsed.opponents[0]
    if init_version is not None and init is None:
        raise InputError("init_version is the version of the agent that the run starts from, so it needs init.")

    config = Config(
        game=found,
        settings=parsed,
        options=options,
        shaping=shaping,
        vary=vary,
        policy=_check_policy(policy, parsed.events, found),
        device=device,
        exploits=targets is not None,
        track=track,
        init=with_newest_version(init, found),
        init_version=init_version,
        game_code=game.strip() if isinstance(game, str) and names_code(game) else None,
        is_installed=is_installed(found),
    )
    if config.exploits:
        _check_targets(config)
    _ = config.mix, config.reads  # Working these out is what checks them.
    if parsed.imitate and not found.heuristic:
        raise InputError(f"imitate copies the heuristic, and {found.title} has none. Set imitate=0.")
    return config


def check_format(stored_format: object, subject: str) -> None:
    if stored_format not in (*OLD_FORMATS, FORMAT):
        raise InputError(f"{subject} has format version {brief(stored_format)}, but this Parlour reads 1 to {FORMAT}.")


def check_options(game: Game, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the same options, with each value in the form in which it is stored."""
    checked = game.configure(options).as_json(whole=True)
    return {name: checked[name] for name in options}


def policy_name(policy: Any) -> str:
    """Return the name that makes this network again. If no name would make it, the result is in angle brackets."""
    if isinstance(policy, str):
        return policy
    return f"<{getattr(policy, '__name__', type(policy).__name__)}>"


def kept_folder(folder: Path, name: str) -> Path:
    """Where the run in `folder` keeps its copy of the opponent with this name."""
    return folder / KEPT / hashlib.sha256(os.fsencode(name)).hexdigest()[:12]


def load_kept_agents(folder: Path, config: Config) -> dict[str, Any]:
    """Load the copies that a run's folder holds of this config's opponents."""
    kept = {}
    for name in map(agent_name, config.opponents.agents):
        if kept_folder(folder, name).is_dir():
            kept[name] = load(kept_folder(folder, name), config.game)
            kept[name].name = name
    return kept


def _in_current_format(values: Mapping[str, Any], game: str | Game | None) -> tuple[Game, dict[str, Any]]:
    """Find a config's game, and migrate the config if it is old. A config that states no format is a current one."""
    current = separate_weights(values)
    stored_format = current.pop("format", FORMAT)
    check_format(stored_format, "It")
    if current.get("script"):
        raise InputError("It was made by a script that uses parlour_train.Run. Run that script again to carry on.")
    if "game" in current:
        found = stored_game(current["game"], game, current.get("variant", False))
    elif game is not None:
        found = find_game(game)
    else:
        raise InputError("It names no game, so pass --game.")
    if stored_format in OLD_FORMATS:
        current = migrate_config(current, stored_format, found)
    return found, current


def _for_algorithm(values: Mapping[str, Any], algo: str | None) -> dict[str, Any]:
    """Return a file's values for this algorithm, or else for the file's own. A table such as `[td]` overrides them."""
    shared = dict(values)
    tables = {name: _pop_table(shared, name) for name in learner_names()}
    own_algo = Settings.allowed()["algo"].check("algo", shared.get("algo", Settings.algo))
    if algo not in (None, own_algo):
        shared = {name: value for name, value in shared.items() if name not in UNUSED_BY.get(algo, ())}
    chosen = algo or own_algo
    return shared | tables[chosen] | {"algo": chosen}


def _is_for_original(values: Mapping[str, Any], game: Game) -> bool:
    """A new run of a variant or of a changed copy may take its settings from a config of the original game."""
    return not values.get("variant") and any(is_name_of(values.get("game"), each) for each in game.lineage)


def _pop_table(values: dict[str, Any], key: str) -> dict[str, Any]:
    table = values.pop(key, {})
    if not isinstance(table, dict):
        raise InputError(f"{key} must be a table, written [{key}], not {brief(table)}.")
    return table


def _check_shaping(game: Game, shaping: Mapping[str, Any]) -> dict[str, Any]:
    """Check each value alone. Unknown names and bad combinations are refused when the mix of rules is made."""
    checked = dict(shaping)
    for name, allowed in game.options.allowed().items():
        if name in shaping:
            checked[name] = as_json_value(allowed.check(name, shaping[name]))
    return checked


def _check_policy(policy: Any, events: int, game: Game) -> Any:
    if policy is None and events:
        return TRACES if game.events else ATTENTION
    if policy is None:
        return SHARED
    if not isinstance(policy, str):
        return policy
    name = policy.strip().lower()
    if name in (TRACES, ATTENTION) and not events:
        raise InputError(f"The policy {name} needs events, such as events=64.")
    if name == TRACES and not game.events:  # The default events are whole observations, which leave no traces.
        raise InputError(f"{game.title} declares no events, which the policy {name} needs. Use {ATTENTION}.")
    if name in (SHARED, MLP) and events:
        raise InputError(f"The policy {name} reads no events. Use {TRACES}, {ATTENTION} or your own network.")
    if name in POLICIES:
        return name
    if not names_code(policy) and not policy.startswith("<"):
        raise InputError(unknown("policy", policy, [*POLICIES, "module:attribute"]))
    return policy.strip()


def _check_targets(config: Config) -> None:
    config.game.require_zero_sum("Training a best response with exploit")
    targets = config.opponents
    if targets.num_players is not None:
        raise InputError(
            "exploit cannot take a Lineup, because exploitability is measured with the same agent in all the other "
            "seats. To train against a Lineup, give it as opponents."
        )
    if targets.has_self:
        raise InputError("exploit needs agents that stay as they are, so it cannot take `self`.")
    if len(targets.choices) > 1 and config.settings.exploitability == "always":
        raise InputError("A mixture of agents has no exploitability. Exploit one agent, or set exploitability=auto.")


def _refuse_unused_settings(policy: Any, settings: Mapping[str, Any]) -> None:
    unused = []
    if policy not in OUR_NETWORKS:
        unused += ["item_width", "reads"]
    if policy not in POLICIES:
        unused.append("width")
    for name in unused:
        if name in settings:
            raise InputError(f"{name} means nothing to the policy {policy_name(policy)}.")


def _fitted_to_start(config: Config, values: Mapping[str, Any], stated: Collection[str], uses_preset: bool) -> Config:
    """Give a config, which was parsed from `values`, the settings for its warm start. The `stated` ones are kept."""
    changes = settings_for_start(config, stated)
    if uses_preset:
        defaults = warm_start_of(config).defaults(config)
        changes |= {name: value for name, value in defaults.items() if name not in stated}
    # The default policy depends on the settings, so the values are parsed again.
    fitted = parse_config({**values, **changes}, config.game)
    return replace(config, settings=fitted.settings, policy=fitted.policy)


def _from_target_if_possible(config: Config, values: Mapping[str, Any], stated: Collection[str]) -> Config:
    """By default a best response starts as its target, unless it cannot, or that would change what it is shown."""
    with contextlib.suppress(InputError):
        values = {**values, "from_target": True}
        started = with_starting_agent(replace(config, init=parse_config(values, config.game).init), None)
        return _fitted_to_start(started, values, {*stated, "events"}, uses_preset=True)
    return config


def _without_none(value: Any) -> Any:
    """TOML has no null, so a file writes None as a word."""
    if isinstance(value, dict):
        return {name: _without_none(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_none(item) for item in value]
    return NONE if value is None else value
