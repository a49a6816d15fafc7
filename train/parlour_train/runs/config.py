"""All that decides a run, read from a preset or config file and the command line."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlour_agents import load
from parlour_agents.evaluation.duplicate import arena_options
from parlour_agents.base import Agent, ExternalAgent, RandomAgent
from parlour_agents.formats.documents import read_toml
from parlour_agents.loading import is_built_in, names_model
from parlour_agents.policies.heuristic import HeuristicAgent
from parlour_agents.planning.ismcts import IsmctsAgent
from parlour_agents.policies.neural_agent import NeuralAgent
from parlour_agents.planning.guided_search import GuidedSearch
from parlour_agents.policies.trained_agent import TrainedAgent
from parlour_agents.policies.network_inputs import Reads, declared_reads
from parlour_envs.core.game import Game
from parlour_envs.core.options import NONE, BaseOptions, as_json_value, brief, unknown
from parlour_envs.core.records import Doubles
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.utils.imports import names_code
from parlour_envs.utils.checks import as_list
from parlour_envs.seating.opponent_mix import as_shares
from parlour_envs.registry import file_of, find_game, is_variant, stored_game
from parlour_train.runs.mixed_rules import checked_variations, mixed_rules
from parlour_train.runs.settings import MOST_USEFUL_THREADS, SELF, Settings
from parlour_envs.errors import InputError

# The policies that have names: our own network, a plain one, and one that reads events.
SHARED, MLP, ATTENTION = POLICIES = "shared", "mlp", "attention"
TABLES = ("options", "shaping", "vary")
AGENT_KEYS = ("opponents", "exploit")
CONFIG, CONFIG_FORMAT = "config.toml", 2
KEPT = "opponents"  # beside a run's config: copies of the saved agents that it names
_OWN_START = {"width", "item_width", "reads", "memory", "imitate"}  # settings that ask for a fresh network


@dataclass(frozen=True)
class Config:
    """All that decides a run. `shaping` and `vary` are options for training alone; evaluation uses `options`.

    `kept` holds the saved agents among the opponents, by name. `game_code` is the game's `module:attribute`, if any.
    """

    game: Game
    settings: Settings
    options: dict[str, Any]
    shaping: dict[str, Any]
    exploit: Any = None
    device: str = "cpu"
    kept: Mapping[str, TrainedAgent] = dataclasses.field(default_factory=dict, compare=False)
    game_code: str | None = dataclasses.field(default=None, compare=False)
    policy: Any = SHARED
    vary: dict[str, list[Any]] = dataclasses.field(default_factory=dict)

    @property
    def shares(self) -> Doubles:
        return as_shares(self.settings.opponents, self.settings.weights)

    @property
    def observation_options(self) -> ObservationOptions:
        return ObservationOptions(self.settings.events, self.settings.memory)

    @property
    def reads(self) -> Reads:
        fields, usual = self.game.layout.fields, declared_reads(self.game)
        wanted = [str(name).strip().lower() for name in self.settings.reads]
        for name in set(wanted) - set(map(str.lower, fields)):
            raise InputError(unknown("field to read", name, fields))
        return tuple(name for name in fields if name in usual or name.lower() in wanted)

    def with_threads(self, runs_at_once: int = 1) -> "Config":
        """Settle the number of threads, so that it is recorded."""
        from loky import cpu_count

        threads = self.settings.threads or min(MOST_USEFUL_THREADS, max(1, cpu_count() // runs_at_once))
        return dataclasses.replace(self, settings=dataclasses.replace(self.settings, threads=threads))

    def opponent(self, agent: Any) -> Agent:
        if names_model(agent):
            raise InputError(f"Training cannot play against {agent}: it would make millions of requests.")
        return self.kept.get(agent_name(agent)) or load(agent, self.game)

    def with_agents_kept(self) -> "Config":
        """Load the saved agents now, so that the run no longer depends on their folders."""
        others = [each for each in self.settings.opponents if not is_self(each) and not is_built_in(each)]
        loaded = {agent_name(each): self.opponent(each) for each in others}
        return dataclasses.replace(self, kept={name: a for name, a in loaded.items() if isinstance(a, TrainedAgent)})

    def target_network(self) -> NeuralAgent | None:
        """The one agent that is exploited, if it has our own network."""
        if self.exploit is None or len(self.settings.opponents) > 1 or self.policy != SHARED:
            return None
        (target,) = self.settings.opponents
        found = None if names_code(target) and agent_name(target) not in self.kept else self.opponent(target)
        return found if isinstance(found, NeuralAgent) and not found.greedy and self.settings.algo == "ppo" else None

    def starting_agent(self) -> NeuralAgent:
        if not (target := self.target_network()):
            raise InputError("from_target needs one agent to exploit, and PPO with our own network on both sides.")
        for name, value in _shape_of(target).items():
            if getattr(self.settings, name) != value:
                raise InputError(f"from_target needs the target's own {name}={value}. Set that, or from_target=false.")
        return target

    @property
    def rules(self) -> BaseOptions:
        return self.game.configure(self.options)

    @property
    def trial_rules(self) -> BaseOptions:
        return arena_options(self.game, self.options)

    @functools.cached_property
    def mix(self) -> list[BaseOptions]:
        """The options of the games that are trained on. One that is set in `options` is not mixed, and nor is any
        when exploiting.
        """
        fixed = {"on_illegal": "raise"} | self.shaping | self.options | {"render_mode": None}
        players = () if "num_players" in self.options or self.exploit is not None else self.settings.players
        vary = {name: each for name, each in self.vary.items() if name not in self.options and self.exploit is None}
        return mixed_rules(self.game, fixed, players, vary, self.settings.n_envs)

    def as_json(self) -> dict[str, Any]:
        settings = self.settings.as_json() | {"opponents": [agent_name(each) for each in self.settings.opponents]}
        targets = settings["opponents"]
        exploit = {} if self.exploit is None else {"exploit": targets if len(targets) > 1 else targets[0]}
        settings["policy"] = policy_name(self.policy)
        tables = {"options": self.options, "shaping": self.shaping, "vary": self.vary}
        variant = {"variant": True} if is_variant(self.game) else {}
        return {"game": self.game.id, **variant, **settings, **exploit, "device": self.device, **tables}

    def as_toml(self) -> str:
        """A config file that repeats this run."""
        import tomli_w

        values: dict[str, Any] = {"format": CONFIG_FORMAT} | self.as_json()
        values = {name: NONE if value is None else value for name, value in values.items()}
        for table in ("options", "shaping"):
            values[table] = {name: NONE if value is None else value for name, value in values[table].items()}
        values["vary"] = {name: [NONE if v is None else v for v in each] for name, each in self.vary.items()}
        return tomli_w.dumps(values)


def _shape_of(agent: NeuralAgent) -> dict[str, Any]:
    widths = {"width": agent.weights["table_in"].shape[1], "item_width": agent.weights["item_in"].shape[1]}
    return {name: width for name, width in widths.items() if width} | {"memory": agent.observation_options.memory}


def is_self(agent: Any) -> bool:
    return isinstance(agent, str) and agent.strip().lower() == SELF


def agent_name(agent: Any) -> str:
    """The name that loads this agent again. One that no name would load gets angle brackets."""
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent)
    if type(agent) in (RandomAgent, HeuristicAgent):
        return type(agent).name
    if type(agent) is IsmctsAgent:
        return f"ismcts:{agent.simulations}"
    if type(agent) is GuidedSearch and agent.version == load(f"search:{agent.worlds}", agent.game).version:
        return f"search:{agent.worlds}"
    if isinstance(agent, ExternalAgent) and agent.imported_from:
        return agent.imported_from
    return f"<{agent.version if isinstance(agent, TrainedAgent) else getattr(agent, 'name', type(agent).__name__)}>"


def policy_name(policy: Any) -> str:
    """As `agent_name`."""
    return policy if isinstance(policy, str) else f"<{getattr(policy, '__name__', type(policy).__name__)}>"


def _as_policy(policy: Any, events: int) -> Any:
    if not isinstance(policy, str):
        return (ATTENTION if events else SHARED) if policy is None else policy
    if (name := policy.strip().lower()) in POLICIES:
        if (name == ATTENTION) != (events > 0):
            raise InputError(
                f"The policy {name} "
                + (f"reads no events. Use {ATTENTION}, or your own." if events else "needs events, such as events=64.")
            )
        return name
    if not names_code(policy) and not policy.startswith("<"):
        raise InputError(unknown("policy", policy, [*POLICIES, "module:attribute"]))
    return policy.strip()


def with_weights_apart(values: Mapping[str, Any]) -> dict[str, Any]:
    """The same settings, with a table of agents and their weights as two lists."""
    settings = dict(values)
    for key in AGENT_KEYS:
        if isinstance(table := settings.get(key), Mapping):
            if settings.get("weights"):
                raise InputError(f"The weights are given twice: in {key}, and as weights.")
            settings |= {key: list(table), "weights": list(table.values())}
    return settings


def as_first_release(agents: Any) -> list[Any]:
    """In files of version 1, `ppo` is `ppo-v0`."""
    return ["ppo-v0" if isinstance(each, str) and each.strip().lower() == "ppo" else each for each in as_list(agents)]


def upgraded(values: Mapping[str, Any]) -> dict[str, Any]:
    """A config of any version as one of the newest, with no `format`."""
    settings = dict(values)
    if (found := settings.pop("format", CONFIG_FORMAT)) not in (1, CONFIG_FORMAT):
        raise InputError(f"It has format version {brief(found)}, but this Parlour reads 1 and {CONFIG_FORMAT}.")
    for key in settings.keys() & AGENT_KEYS if found == 1 else ():
        names = as_first_release(list(given) if isinstance(given := settings[key], Mapping) else given)
        settings[key] = dict(zip(names, given.values(), strict=True)) if isinstance(given, Mapping) else names
    return settings


def kept_folder(folder: Path, name: str) -> Path:
    return folder / KEPT / hashlib.sha256(os.fsencode(name)).hexdigest()[:12]


def kept_agents(folder: Path, config: Config) -> dict[str, Any]:
    """The copies that a folder holds of this config's opponents."""
    kept = {}
    for name in map(agent_name, config.settings.opponents):
        if kept_folder(folder, name).is_dir():
            kept[name] = load(kept_folder(folder, name), config.game)
            kept[name].name = name
    return kept


def parse_config(values: Mapping[str, Any], game: str | Game | None = None) -> Config:
    """Check a whole config, with the keys of a config file. `game` is the caller's word for the game that it names."""
    settings = with_weights_apart(upgraded(values))
    if "game" not in settings and game is None:
        raise InputError("It names no game, so pass --game.")
    name, variant = settings.pop("game", None), settings.pop("variant", False)
    named = find_game(game) if name is None and game else stored_game(name, game, variant)
    options, shaping, vary = (settings.pop(key, {}) for key in TABLES)
    for key, table in zip(TABLES, (options, shaping, vary), strict=True):
        if not isinstance(table, dict):
            raise InputError(f"{key} must be a table, written [{key}], not {brief(table)}.")
    exploit, device = settings.pop("exploit", None), str(settings.pop("device", "cpu")).strip().lower()
    policy = settings.pop("policy", None)
    for key in ("players", "opponents", "weights", "reads"):
        if key in settings:
            settings[key] = as_list(settings[key])
    if exploit is not None:
        settings["opponents"] = as_list(exploit)
        if any(map(is_self, settings["opponents"])):
            raise InputError("exploit needs agents that stay as they are, so it cannot take `self`.")
    if settings.get("opponents") == []:
        raise InputError("opponents must name `self` or at least one agent.")
    checked, known = named.configure(options).as_json(whole=True), named.options.allowed()
    options = {key: checked[key] for key in options}
    shaping = {
        key: as_json_value(known[key].check(key, each)) if key in known else each for key, each in shaping.items()
    }
    code = game.strip() if isinstance(game, str) and names_code(game) else None
    parsed = Settings.parse(settings, "setting")
    policy, vary = _as_policy(policy, parsed.events), checked_variations(named, vary)
    config = Config(named, parsed, options, shaping, exploit, device, game_code=code, policy=policy, vary=vary)
    _ = config.mix, config.reads
    if exploit is not None and parsed.exploitability == "always" and len(parsed.opponents) > 1:
        raise InputError("A mixture of agents has no exploitability. Exploit one agent, or set exploitability=auto.")
    if config.settings.imitate and not named.heuristic:
        raise InputError(f"imitate copies the heuristic, and {named.title} has none. Set imitate=0.")
    return config


def _from_target(config: Config, given: Mapping[str, Any]) -> Config:
    """Where it can, a best response starts as its target, and moves more gently than a preset that starts afresh."""
    if not (target := config.target_network()):
        return config
    usual: dict[str, Any] = _shape_of(target) | {
        "from_target": True,
        "imitate": 0,
        "learning_rate": 0.0005,
        "ent_coef": 0.005,
    }
    changes = {name: value for name, value in usual.items() if name not in given}
    return dataclasses.replace(config, settings=dataclasses.replace(config.settings, **changes))


def load_config(
    game: str | Game | None, path: str | Path | None, options: Mapping[str, Any], settings: Mapping[str, Any]
) -> Config:
    """The config file, or else the game's preset, with these options and settings on top."""
    if game is None and path is None:
        raise InputError("Say which game to train, with --game or --config.")
    found = None if game is None else find_game(game)
    source = Path(path) if path else file_of(found, "preset") if found else None
    values = read_toml(source, AGENT_KEYS) if source else {}
    if not path:
        values.pop("game", None)  # a preset is for whichever game brings it
        if settings.get("exploit") is not None:
            values.pop("ent_kept", None)  # a best response gains nothing by staying mixed
    try:
        config = parse_config(values := upgraded(values), found)
    except ValueError as error:
        raise InputError(f"{source}: {error}" if source else str(error)) from None
    if reserved := {"format", "game", "variant", "options", "shaping"} & set(settings):
        raise InputError(f"{reserved.pop()} is not a training setting. Use --game or --option, or a config file.")
    if "opponents" in settings and settings.get("exploit") is not None:
        raise InputError("Give opponents or exploit, not both.")
    if "opponents" in settings or settings.get("exploit") is not None:
        values = {key: value for key, value in values.items() if key not in (*AGENT_KEYS, "weights")}
    config = parse_config(values | dict(settings) | {"options": config.options | dict(options)}, game)
    if not path and config.exploit is not None and settings.get("from_target", not _OWN_START & set(settings)):
        config = _from_target(config, settings)
    unused = set() if config.policy == SHARED else {"item_width", "reads"}
    unused |= set() if config.policy in POLICIES else {"width"}
    if unused & set(settings):
        raise InputError(f"{min(unused & set(settings))} means nothing to the policy {policy_name(config.policy)}.")
    # A run's own config finds its copies of the saved agents, unless others were asked for.
    if source is None or {"opponents", "exploit"} & set(settings):
        return config
    return dataclasses.replace(config, kept=kept_agents(source.parent, config))
