"""The training algorithms. Each file here is one algorithm, and the file's name is its `--algo`.

To add an algorithm, add a file that ends with `LEARNER = Learner(train)`. Nothing else needs to know its name.
`ppo.py` is the fullest example, and `common/` holds parts that you may reuse. At its simplest, `train` is the loop of
`examples/own_ppo.py`. `make_network` is in `models/trained_network.py`:

    def train(run, callbacks):
        network = make_network(run.config)
        optimizer = torch.optim.Adam(network.parameters(), run.config.settings.learning_rate)
        run.add_state({"network": network, "optimizer": optimizer})
        games = run.collector(run.config.settings.n_envs)
        run.update(network)
        while run.steps < run.total:
            ...
            run.update(network)
"""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import parlour_train

if TYPE_CHECKING:
    from parlour_agents.base import Agent
    from parlour_train.runs.config import Config
    from parlour_train.runs.run import Run


class WarmStart(NamedTuple):
    """How an algorithm starts from a trained agent, for `init` and `from_target`.

    Its `train` finds the agent in `run.starting_agent`, which is None if the run starts from nothing or is resumed.

    Attributes:
        needs: Given a config and a loaded agent, returns the settings that the agent fixes, such as its `width`. It
            raises `InputError`, with the reason as a sentence, if the algorithm cannot start from that agent.
        defaults: Returns the settings that replace the preset's in a warm start, unless the user gives them.
    """

    needs: Callable[["Config", "Agent"], dict[str, Any]]
    defaults: Callable[["Config"], dict[str, Any]]


class Learner(NamedTuple):
    """What the rest of training knows about an algorithm.

    Attributes:
        train: Trains until the run's budget is spent. It is given the open `Run`, whose `config` holds the settings,
            and the user's stable-baselines3 callbacks. Torch and NumPy have been seeded. It must call `run.update` at
            least once, even if the budget is spent already.
        check: Raises `InputError` for a config that the algorithm cannot train. It runs before anything is written.
        warm_start: How the algorithm starts from a trained agent, or None if it cannot.
        compile: Compiles any kernels of the algorithm's own, for `parlour compile`.
        takes_callbacks: Whether the algorithm is a stable-baselines3 model, which can be given callbacks.
    """

    train: Callable[["Run", Sequence[Any]], None]
    check: Callable[["Config"], None] | None = None
    warm_start: WarmStart | None = None
    compile: Callable[[], None] | None = None
    takes_callbacks: bool = True


def learner_names() -> tuple[str, ...]:
    """List the algorithms, without importing them."""
    return tuple(sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg))


def find_learner(name: str) -> Learner:
    """Import the algorithm that has this name, which must be one of `learner_names()`."""
    return importlib.import_module(f"{__name__}.{name}").LEARNER


def compile_learners() -> None:
    """Put the compiled code of training in the cache on disk. The same code serves every game.

    Raises:
        MissingExtra: If the `train` extra is not installed. The collector needs no extra, so it is compiled even then.
    """
    from parlour_train.rollouts.trajectory_buffer import kernels

    kernels()
    parlour_train.require_torch()
    for learner in map(find_learner, learner_names()):
        if learner.compile is not None:
            learner.compile()
