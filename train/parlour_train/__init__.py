"""Self-play training on stable-baselines3. Importing this package does not import torch; using it does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.registry import find_game
from parlour_envs.seating.actors import weighted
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
    """A stable-baselines3 `VecEnv` with action masks, in which each stream is one seat's own experience.

    `opponents` is anything that `parlour_agents.load` takes, a list of such, or a dict of their weights. Each game
    draws one for its table. `events=` and `memory=` are for the learner's seat alone.
    """
    require_torch()
    from parlour_train.rollouts.vec_env import SeatVecEnv

    found = find_game(game)
    given = opponents if isinstance(opponents, Mapping) else as_list("random" if opponents is None else opponents)
    if not given or "self" in given:
        raise InputError(
            "vec_env needs agents as opponents. For self-play, put from_sb3(model, game) in env.opponents."
        )
    observation_options, options = ObservationOptions.apart(found, options)
    return SeatVecEnv(
        found,
        [found.configure({"on_illegal": "raise"} | options)],
        given,
        num_envs,
        seed,
        observation_options=observation_options,
    )


def collector(
    game: str | Game,
    num_envs: int = 256,
    seed: int | None = None,
    *,
    opponents: Any = "self",
    players: Sequence[int] = (),
    **options: Any,
) -> "Collector":
    """Games in which your own policy plays, for a learner of your own. It needs no torch.

    Each game draws one of `opponents`, given as for `vec_env`. With `"self"` the policy takes every seat, and with any
    other agent one, and the weights are shares of the seats that it takes. `players` lists sizes of table to mix.
    """
    from parlour_agents import load
    from parlour_train.rollouts.collector import Collector
    from parlour_train.runs.config import is_self

    found, (listed, shares), counts = find_game(game), weighted(opponents), as_list(players)
    observation_options, options = ObservationOptions.apart(found, options)
    if counts and "num_players" in options:
        raise InputError("Give players or num_players, not both.")
    sizes = [{"num_players": count} for count in counts] or [{}]
    mix = [found.configure({"on_illegal": "raise"} | options | size) for size in sizes]
    return Collector(
        found,
        mix,
        [None if is_self(each) else load(each, found) for each in listed],
        shares,
        num_envs,
        seed,
        observation_options=observation_options,
    )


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
