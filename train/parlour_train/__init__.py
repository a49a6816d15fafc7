"""Train agents with Parlour's algorithms (`train`), with your own (`Run`), or with stable-baselines3 (`vec_env`).

Importing this package does not import torch, and `collector` works without it.
"""

import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed
from parlour_envs.envs.factory import read_keywords
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.registry import find_game
from parlour_envs.seating.lineup import with_num_players
from parlour_envs.seating.opponent_mix import OpponentMix
from parlour_envs.utils.checks import as_list
from parlour_envs.utils.extras import require

if TYPE_CHECKING:
    from parlour_agents.policies.trained_agent import TrainedAgent
    from parlour_train.models.attention import EventEmbedding
    from parlour_train.rollouts.collector import Collector, Rollout
    from parlour_train.rollouts.vec_env import SeatVecEnv
    from parlour_train.runs.report import Result
    from parlour_train.runs.run import Run

__all__ = [
    "Collector",
    "EventEmbedding",
    "Result",
    "Rollout",
    "Run",
    "SeatVecEnv",
    "collector",
    "export",
    "resume",
    "train",
    "vec_env",
]

# Each class is imported when it is first used, because most of them import torch.
_MODULE_OF_CLASS = {
    "Collector": "rollouts.collector",
    "EventEmbedding": "models.attention",
    "Result": "runs.report",
    "Rollout": "rollouts.collector",
    "Run": "runs.run",
    "SeatVecEnv": "rollouts.vec_env",
}

if not TYPE_CHECKING:  # A type checker that saw `__getattr__` would accept any misspelled name.

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF_CLASS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name not in ("Collector", "Rollout"):
            require_torch()
        return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF_CLASS[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


def require_torch() -> None:
    """Say how to install the `train` extra, if any of its packages is missing."""
    learning = ("torch", "stable_baselines3", "sb3_contrib")
    files = ("safetensors", "tomli_w", "filelock")
    logs = ("tensorboard", "matplotlib", "scipy", "tqdm")
    require("train", "Training", *learning, *files, *logs, "loky", "psutil")


def train(
    game: str | Game | None = None,
    *,
    config: str | Path | None = None,
    out: str | Path | None = None,
    options: dict[str, Any] | None = None,
    quiet: bool = False,
    callback: Any = None,
    on_evaluation: Callable[[dict[str, Any]], object] | None = None,
    **settings: Any,
) -> "Result":
    """Train an agent with one of Parlour's algorithms. This is the command `parlour-train` as a function.

    Args:
        game: The game's name, such as `"gofish"`, or a `Game`. It may be left out if `config` names the game.
        config: A TOML file of settings, to use in place of the game's preset.
        out: The folder for the run, which must be new or empty. By default it is a new folder under `runs/`.
        options: The game's options, for both training and evaluation.
        quiet: Whether to leave out the progress bar.
        callback: A stable-baselines3 callback, or a list of them.
        on_evaluation: A function that is called after each evaluation, with that row of `progress.csv` as a dict. It
            may return False to stop the run.
        **settings: Training settings, which override those of the preset or `config`. `parlour-train --help` lists
            them. `opponents` takes `"self"`, any agent or a `Lineup`, a list of those with equal weights, or a dict of
            their weights. `exploit` takes agents in the same forms, and trains a best response to them. `policy` takes
            the name of a network, or your own torch module or its class. `track` takes the name of a track of the
            benchmark, such as `"features-v1"`, and makes the run follow its rules. `init` takes a trained agent to
            start from, such as `"ppo"` or an earlier run's folder.

    Returns:
        The trained agent, its folder and the results of its final evaluation. If Ctrl-C, a callback or
        `on_evaluation` stops the run early, the run is saved, and the result has `interrupted` set.

    Raises:
        InputError: If an argument or a setting is not valid, if `out` is in use, or if training diverges.
    """
    require_torch()
    from parlour_train.launch.compiling import compiling_ahead
    from parlour_train.runs.config import load_config

    loaded = load_config(game, config, options or {}, settings)
    with compiling_ahead(loaded):
        from parlour_train.launch.single_run import start_run

        return start_run(loaded, out, quiet, callback, on_evaluation)


def resume(
    folder: str | Path,
    game: str | Game | None = None,
    quiet: bool = False,
    callback: Any = None,
    on_evaluation: Callable[[dict[str, Any]], object] | None = None,
    **settings: Any,
) -> "Result":
    """Carry on a run of `train` or `parlour-train` from its last checkpoint.

    Args:
        folder: The run's folder.
        game: The game. It is needed only if it is not registered, because a run's files never import code.
        quiet: Whether to leave out the progress bar.
        callback: A stable-baselines3 callback, or a list of them.
        on_evaluation: A function that is called after each new evaluation, as for `train`.
        **settings: New values for `steps`, `device` or `threads`. If `policy`, `opponents` or `exploit` was your own
            code, give it again here.

    Returns:
        The same as `train`.

    Raises:
        InputError: If the folder is not such a run, if another process is using it, or if another setting is given.
    """
    require_torch()
    from parlour_train.launch.single_run import resume_run

    return resume_run(Path(folder), game, settings, quiet, callback, on_evaluation)


def vec_env(
    game: str | Game, opponents: Any = "random", num_envs: int = 256, seed: int | None = None, **options: Any
) -> "SeatVecEnv":
    """Make a stable-baselines3 `VecEnv` with action masks, in which your model plays one seat of each game.

    Args:
        game: The game's name, such as `"gofish"`, or a `Game`.
        opponents: One agent for all the other seats, or a `Lineup` with an agent for each. Given a list of those, or a
            dict of their weights, each game draws one. An agent is anything that `parlour_agents.load` takes. In a
            game with teams, a single agent plays your partner too, so use a `Lineup` to choose your partner.
        num_envs: The number of games.
        seed: Fixes the deals and the opponents' choices.
        **options: The game's options. `events` and `memory` change only what the learner's seat sees.

    Returns:
        The env.

    Raises:
        InputError: If an argument is not valid, or if `"self"` is among the opponents.
    """
    require_torch()
    from parlour_train.rollouts.vec_env import SeatVecEnv

    mix = OpponentMix(opponents)
    keywords = with_num_players({"on_illegal": "raise"} | options, mix.num_players)
    found, rules, observation_options = read_keywords(game, keywords)
    return SeatVecEnv(found, [rules], mix, num_envs, seed, observation_options=observation_options)


def collector(
    game: str | Game,
    num_envs: int = 256,
    seed: int | None = None,
    *,
    opponents: Any = "self",
    players: Sequence[int] = (),
    **options: Any,
) -> "Collector":
    """Make a collector, which plays games with your policy and returns its decisions with their rewards.

    It is for writing a learner of your own, and it needs no torch.

    Args:
        game: The game's name, such as `"gofish"`, or a `Game`.
        num_envs: The number of games that are played side by side.
        seed: Fixes the deals and every random choice.
        opponents: As for `vec_env`, and `"self"` puts your policy in the other seats too. A weight is a share of your
            policy's episodes, where an episode is one seat's part in one game. In a game with teams, your policy takes
            one whole team against a single agent, and a `Lineup` seats exactly the agents that it names.
        players: The numbers of players to mix, such as `[2, 3, 4]`. By default every game has `num_players`.
        **options: The game's options. `events` and `memory` change only what your policy sees.

    Returns:
        The collector. Call its `collect` for each rollout.

    Raises:
        InputError: If an argument is not valid.
    """
    from parlour_train.rollouts.collector import Collector

    found = find_game(game)
    mix = OpponentMix(opponents)
    observation_options, options = ObservationOptions.split_keywords(found, options)
    counts = as_list(players)
    if counts and "num_players" in options:
        raise InputError("Give players or num_players, not both.")
    sizes = [{"num_players": count} for count in counts] or [with_num_players(options, mix.num_players)]
    rules = [found.configure({"on_illegal": "raise"} | options | size) for size in sizes]
    return Collector(found, rules, mix, num_envs, seed, observation_options=observation_options)


def export(
    model: Any,
    game: str | Game,
    folder: str | Path,
    normalizer: Any = None,
    greedy: bool | None = None,
    events: int | None = None,
    memory: bool | None = None,
) -> "TrainedAgent":
    """Save a torch module or a stable-baselines3 model as an agent that plays without torch or your code.

    Args:
        model: An SB3 model, or a module that returns logits, or logits and values. A module that has a `memory_size`
            is recurrent. It takes that many floats for each row as its last argument, and returns their next values as
            its last output.
        game: The game's name, such as `"gofish"`, or a `Game`.
        folder: Where to write `agent.json` and `policy.onnx`.
        normalizer: As for `parlour_agents.from_sb3`. The normalisation becomes part of the agent.
        greedy: Whether the agent always takes its best action. By default only a DQN model does.
        events: The `events` with which a module was trained in your own loop. The default is none.
        memory: The `memory` with which a module was trained in your own loop. The default is True. For an SB3 model,
            it is as for `parlour_agents.from_sb3`.

    Returns:
        The saved agent.

    Raises:
        InputError: If the model cannot be exported, if the agent would not play as the model does, or if the folder
            holds a run.
    """
    require_torch()
    from parlour_agents.loading import path_name
    from parlour_train.models.onnx_export import as_agent
    from parlour_train.runs.folders import is_run

    if is_run(Path(folder)):
        raise InputError(f"{folder} holds a run, and a run is never overwritten. Choose another folder.")
    greedy = Allowed("", bool, optional=True).check("greedy", greedy)
    agent = as_agent(model, find_game(game), normalizer, greedy, events, memory)
    agent.save(folder)
    agent.name = path_name(folder)
    return agent
