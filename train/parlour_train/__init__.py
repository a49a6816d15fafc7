"""Self-play training on stable-baselines3. Importing this package does not import torch; using it does."""

from collections.abc import Sequence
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
    from parlour_train.rollouts.collector import Collector
    from parlour_train.rollouts.vec_env import SeatVecEnv
    from parlour_train.runs.launch import Result

__all__ = ["collector", "export", "resume", "train", "vec_env"]


def require_torch() -> None:
    modules = ("torch", "stable_baselines3", "sb3_contrib", "safetensors", "tensorboard", "matplotlib", "scipy", "tqdm")
    require("train", "Training", *modules, "tomli_w", "filelock", "loky")


def train(
    game: str | Game | None = None,
    *,
    config: str | Path | None = None,
    out: str | Path | None = None,
    options: dict[str, Any] | None = None,
    quiet: bool = False,
    callback: Any = None,
    **settings: Any,
) -> "Result":
    """Train an agent, and save it in `out` (by default a new folder under `runs/`).

    `options` are rules of the game. `settings`, such as `steps`, `seed`, `opponents` or `exploit`,
    override the config file, which by default is the game's preset. The setting `policy` takes a name, or a torch
    module or its class. `callback` is an SB3 callback, or a list of them.
    """
    require_torch()
    from parlour_train.runs.config import load_config
    from parlour_train.runs.launch import start_run
    from parlour_train.runs.trainer import as_callbacks

    return start_run(load_config(game, config, options or {}, settings), out, quiet, as_callbacks(callback))


def resume(
    folder: str | Path, game: str | Game | None = None, quiet: bool = False, callback: Any = None, **settings: Any
) -> "Result":
    """Carry on a run from its last checkpoint. `steps`, `device` and `threads` may be changed.

    A run's files import nothing, so a `game` that is not registered must be given again. So must `policy`,
    `opponents` or `exploit`, if it was your own code.
    """
    require_torch()
    from parlour_train.runs.launch import resume_run
    from parlour_train.runs.trainer import as_callbacks

    return resume_run(Path(folder), game, settings, quiet, as_callbacks(callback))


def vec_env(
    game: str | Game, opponents: Any = "random", num_envs: int = 256, seed: int | None = None, **options: Any
) -> "SeatVecEnv":
    """Make a stable-baselines3 `VecEnv` with action masks, in which your model plays one seat of each game.

    Args:
        game: The game's name, such as `"gofish"`, or a `Game`.
        opponents: One agent for all the other seats, or a `Lineup` with an agent for each. Given a list of those, or a
            dict of their weights, each game draws one. An agent is anything that `parlour_agents.load` takes.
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
            policy's episodes, where an episode is one seat's part in one game.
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
    observation_options, options = ObservationOptions.apart(found, options)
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
    """Save a torch module or an SB3 model as an agent that needs no torch: `agent.json` and `policy.onnx`.

    A module gives logits, or logits and values. A model's `VecNormalize` goes into the graph, and one that was loaded
    with no env needs that as `normalizer`. A `greedy` agent takes its best action, as by default only DQN does.
    Give `events` and `memory` as a module was trained with them. A module with a `memory_size` takes that many floats
    for each row as its last argument, and gives their next values as its last output.
    """
    require_torch()
    from parlour_train.models.onnx_export import as_agent
    from parlour_train.runs.folders import is_run

    if is_run(Path(folder)):
        raise InputError(f"{folder} holds a run, and a run is never overwritten. Choose another folder.")
    agent = as_agent(
        model, find_game(game), normalizer, Allowed("", bool, optional=True).check("greedy", greedy), events, memory
    )
    agent.save(folder)
    agent.name = str(folder)
    return agent
