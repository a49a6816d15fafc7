"""Self-play training on stable-baselines3. Importing this package does not import torch; using it does."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlour_envs.core.game import Game
from parlour_envs.extras import require
from parlour_envs.inputs import as_list
from parlour_envs.registry import find_game

if TYPE_CHECKING:
    from parlour_train.runs import Result
    from parlour_train.seats import SeatVecEnv

__all__ = ["resume", "train", "vec_env"]


def require_torch() -> None:
    modules = ("torch", "stable_baselines3", "sb3_contrib", "safetensors", "tensorboard", "matplotlib", "scipy", "tqdm")
    require("train", "Training", *modules, "tomli_w", "filelock")


def train(
    game: str | Game | None = None,
    *,
    config: str | Path | None = None,
    out: str | Path | None = None,
    options: dict[str, Any] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> "Result":
    """Train an agent, and save it in `out` (by default a new folder under `runs/`).

    `options` are rules of the game. `settings`, such as `steps`, `seed`, `opponents` or `exploit`,
    override the config file, which by default is the game's preset.
    """
    require_torch()
    from parlour_train.config import load_config
    from parlour_train.runs import start_run

    return start_run(load_config(game, config, options or {}, settings), out, quiet)


def resume(folder: str | Path, game: str | Game | None = None, quiet: bool = False, **settings: Any) -> "Result":
    """Carry on a run from its last checkpoint. `steps` and `device` may be changed.

    A run's files import nothing, so a `game` that is not registered must be given again. So must `opponents` or
    `exploit`, if any of them was your own code.
    """
    require_torch()
    from parlour_train.runs import resume_run

    return resume_run(Path(folder), game, settings, quiet)


def vec_env(
    game: str | Game, opponents: Any = "random", num_envs: int = 256, seed: int | None = None, **options: Any
) -> "SeatVecEnv":
    """A stable-baselines3 `VecEnv` with action masks, in which each stream is one seat's own experience.

    `opponents` is anything that `parlour_agents.load` takes, or a list of such; each game draws one for its table.
    """
    require_torch()
    from parlour_agents import load
    from parlour_train.seats import SeatVecEnv

    found = find_game(game)
    given = as_list("random" if opponents is None else opponents)
    if not given or "self" in given:
        raise ValueError(
            "vec_env needs agents as opponents. For self-play, put from_sb3(model, game) in env.opponents."
        )
    rules = found.configure({"on_illegal": "raise"} | options)
    return SeatVecEnv(found, [rules], [load(opponent, found) for opponent in given], num_envs, seed)
