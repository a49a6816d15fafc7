"""A run's settings: declared once, and read from a preset or config file and the command line."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlour_agents.documents import read_toml, shipped
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions, Checked, brief, option
from parlour_envs.registry import find_game

SELF = "self"
_MANY = 10**12
MOST_KEPT = 1 << 22  # decisions held in memory at once


@dataclass(frozen=True)
class Settings(Checked):
    algo: str = option("ppo", "the learner", choices=("ppo", "dqn"))
    steps: int = option(2_000_000, "decisions by the learner, rounded up to whole rollouts", 1, _MANY)
    seed: int = option(0, "fixes the deals, the first weights and every choice", 0, 2**32 - 1)
    players: tuple[int, ...] = option((), "player counts to mix, each as often as it is listed")
    opponents: tuple[Any, ...] = option((SELF,), "`self` or any agents, each as often as it is listed")
    past_share: float = option(0.2, "the share of self-play against past snapshots", 0, 1)
    reward_scale: float = option(1.0, "rewards are divided by this", 1e-6, 1e6)
    imitate: int = option(0, "first copy this many of the heuristic's decisions", 0, _MANY)
    width: int = option(64, "the width of the layers that see the whole table", 1, 1024)
    item_width: int = option(32, "the width of the layers shared across cards or ranks", 1, 1024)
    n_envs: int = option(2048, "games played at once", 1, 100_000)
    n_steps: int = option(8, "decisions in each game between updates", 1, 100_000)
    batch_size: int = option(1024, "decisions in a minibatch", 2, 1_000_000)
    n_epochs: int = option(2, "PPO: passes over each rollout", 1, 1000)
    learning_rate: float = option(0.002, "at the start; it falls linearly to a fiftieth", 1e-9, 1)
    gamma: float = option(1.0, "the discount", 0, 1)
    gae_lambda: float = option(0.8, "PPO: the bias and variance of advantages", 0, 1)
    ent_coef: float = option(0.02, "PPO: the entropy bonus at the start; it falls linearly to a tenth", 0, 10)
    clip_range: float = option(0.2, "PPO: the clipping", 1e-6, 10)
    buffer_size: int = option(65_536, "DQN: decisions kept for replay", 1000, MOST_KEPT)
    exploration: float = option(0.05, "DQN: the chance of a random move, once the first fifth is over", 0, 1)
    evaluations: int = option(10, "how often to measure progress", 1, 10_000)
    eval_deals: int = option(200, "deals in each measurement; the final one has five times as many", 2, 1_000_000)
    threads: int = option(1, "torch's threads; the networks are too small to gain much from more", 1, 1024)

    def check(self) -> None:
        rollout = self.n_envs * self.n_steps
        if rollout > MOST_KEPT:
            raise ValueError(f"n_envs times n_steps is {rollout:,}, and the limit is {MOST_KEPT:,}.")
        if self.algo == "ppo" and rollout % self.batch_size == 1:
            raise ValueError(
                f"n_envs times n_steps is {rollout:,}, which leaves a minibatch of one decision. "
                "PPO cannot normalise that: change one of them, or batch_size."
            )


@dataclass(frozen=True)
class Config:
    """All that decides a run. `shaping` is options for training alone; evaluation uses `options`."""

    game: Game
    settings: Settings
    options: dict[str, Any]
    shaping: dict[str, Any]
    exploit: Any = None
    device: str = "cpu"

    @property
    def rules(self) -> BaseOptions:
        return self.game.configure(self.options)

    @property
    def mix(self) -> list[BaseOptions]:
        """The options of the games that are trained on. Setting `num_players` turns the mix off."""
        shaped = self.shaping | self.options | {"on_illegal": "raise"}
        counts = () if "num_players" in self.options or self.exploit is not None else self.settings.players
        mix, refusals = [], []
        for options in [shaped | {"num_players": players} for players in counts] or [shaped]:
            try:
                mix.append(self.game.configure(options))
            except ValueError as refusal:  # a rule may suit only some player counts
                if options.get("num_players") not in self.game.player_counts:
                    raise
                refusals.append(refusal)
        if not mix:
            raise refusals[0]
        return mix

    def as_json(self) -> dict[str, Any]:
        settings = self.settings.as_json() | {"opponents": [agent_name(each) for each in self.settings.opponents]}
        exploit = {} if self.exploit is None else {"exploit": agent_name(self.exploit)}
        tables = {"options": self.options, "shaping": self.shaping}
        return {"game": self.game.id, **settings, **exploit, "device": self.device, **tables}

    def as_toml(self) -> str:
        """A config file that repeats this run."""

        def lines(table: Mapping[str, Any]) -> str:
            plain = {key: value for key, value in table.items() if value is not None and not isinstance(value, dict)}
            return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in plain.items())

        return f"{lines(self.as_json())}\n[options]\n{lines(self.options)}\n[shaping]\n{lines(self.shaping)}"


def agent_name(agent: Any) -> str:
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent)
    return str(getattr(agent, "name", type(agent).__name__))


def parse_config(values: Mapping[str, Any]) -> Config:
    """Check a whole config, with the keys of a config file."""
    settings = dict(values)
    game = find_game(settings.pop("game"))
    options, shaping = settings.pop("options", {}), settings.pop("shaping", {})
    exploit, device = settings.pop("exploit", None), settings.pop("device", "cpu")
    for name in ("players", "opponents"):
        if name in settings and not isinstance(settings[name], list | tuple):
            settings[name] = [settings[name]]
    if exploit is not None:
        settings["opponents"] = [exploit]
    if settings.get("opponents") in ([], ()):
        raise ValueError("opponents must name `self` or at least one agent.")
    checked = game.configure(options).as_json()
    options = {name: checked[name] for name in options}
    config = Config(game, Settings.parse(settings, "setting"), options, dict(shaping), exploit, str(device).lower())
    _ = config.mix
    return config


def _read_config(path: Path, game: Game | None) -> dict[str, Any]:
    values = read_toml(path)
    try:
        for table in ("options", "shaping"):
            if not isinstance(values.get(table, {}), dict):
                raise ValueError(f"{table} must be a table, written [{table}], not {brief(values[table])}.")
        if "game" not in values and game is None:
            raise ValueError("it names no game, so pass --game.")
        named = find_game(values.get("game", game or ""))
        if game not in (None, named):
            raise ValueError(f"it is for the game {named.name}, not {game.name}.")
        parse_config(values | {"game": named})
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return values | {"game": named}


def load_config(
    game: str | Game | None, path: str | Path | None, options: Mapping[str, Any], settings: Mapping[str, Any]
) -> Config:
    """The config file, or else the game's preset, with these options and settings on top."""
    if game is None and path is None:
        raise ValueError("Say which game to train, with --game or --config.")
    found = None if game is None else find_game(game)
    preset = shipped("configs") / f"{found.name if found else ''}.toml"
    values: dict[str, Any] = _read_config(Path(path or preset), found) if path or preset.is_file() else {"game": found}
    if reserved := {"game", "options", "shaping"} & set(settings):
        raise ValueError(f"{reserved.pop()} is not a training setting. Use --game or --option, or a config file.")
    return parse_config(values | dict(settings) | {"options": values.get("options", {}) | dict(options)})
