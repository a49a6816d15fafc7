"""Networks other than our own: make the module that a config names, check it, and play it during training."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from parlour_agents.policies.trained_agent import NetworkAgent, TrainedAgent
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.utils.imports import import_named
from parlour_train.models.attention import Attention
from parlour_train.models.flat_inputs import FlatInputModule, flatten_inputs
from parlour_train.runs.config import ATTENTION, MLP


class Mlp(nn.Module):
    """The `mlp` policy: two hidden layers over the whole observation."""

    def __init__(self, game: Game, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(game.layout.size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.logits = nn.Linear(width, game.actions)
        self.value = nn.Linear(width, 1)
        self.logits.weight.data *= 0.01  # The first policy is then nearly uniform.

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(observations)
        return self.logits(hidden), self.value(hidden)[:, 0]


def outputs(module: nn.Module, observations: Tensor) -> tuple[Tensor, Tensor]:
    """Return a module's logits and values. The values are flattened, since a user's module may give a column."""
    logits, values = module(observations)
    return logits, values.reshape(-1)


def make_module(policy: Any, game: Game, width: int) -> nn.Module:
    """Make the torch module that the setting `policy` asks for.

    `policy` is `"mlp"`, `"attention"`, `"module:attribute"`, a class or function that takes the game or no argument,
    or a module. A module is not copied, so training changes the user's own object.
    """
    if policy == MLP:
        return Mlp(game, width)
    if policy == ATTENTION:
        return Attention(game, width)
    try:
        module = import_named(policy) if isinstance(policy, str) else policy
        if callable(module) and not isinstance(module, nn.Module):
            module = module(game) if inspect.signature(module).parameters else module()
    except Exception as error:  # This runs the user's own code, which may raise anything.
        raise InputError(f"Cannot make the policy {brief(policy)}: {type(error).__name__}: {error}") from error
    if not isinstance(module, nn.Module) or not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError(f"The policy must be a torch module with parameters to learn, not {brief(module)}.")
    return module


def check_module(module: nn.Module, game: Game, observations: Floats) -> None:
    """Refuse a module that does not return logits and values. This call also gives any lazy layers their shapes."""
    if isinstance(module, FlatInputModule):
        name, inputs = type(module.module).__name__, "observations and events"
    else:
        name, inputs = type(module).__name__, "observations"
    try:
        with torch.no_grad():
            returned = module.cpu().eval()(torch.tensor(observations))
    except Exception as error:  # This runs the user's own code, which may raise anything.
        raise InputError(f"{name} fails on {inputs} of {game.title}: {type(error).__name__}: {error}") from error
    if not isinstance(returned, tuple | list):
        returned = [returned]
    shapes = [tuple(getattr(output, "shape", ())) for output in returned]
    rows = len(observations)
    logits_shape = (rows, game.actions)
    if shapes not in ([logits_shape, (rows,)], [logits_shape, (rows, 1)]):
        found = f"only {shapes[0]}" if len(shapes) == 1 else " and ".join(map(str, shapes))
        raise InputError(
            f"For {rows} observations, {name} must return logits of shape {logits_shape} and values of shape "
            f"{(rows,)}, but gave {found}."
        )


class ModuleAgent(TrainedAgent, NetworkAgent):
    """Plays with a frozen copy of a torch module. If `weights` are given, they replace those of the copy."""

    name = "neural"

    def __init__(
        self,
        game: Game,
        module: nn.Module,
        greedy: bool,
        weights: Mapping[str, Any] | None = None,
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        super().__init__(game, greedy, about=None, seed=0, observation_options=observation_options)
        self.module = copy.deepcopy(module).eval()
        if weights is not None:
            self.module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})

    @property
    def weights(self) -> dict[str, Any]:
        return {name: value.cpu().numpy() for name, value in self.module.state_dict().items()}

    @torch.no_grad()
    def _logits(self, observations: Floats, masks: Bytes, events: Any = None, **context: Any) -> Floats:
        """A user's module may return its logits alone, or its logits and values."""
        weight = next(self.module.parameters(), torch.zeros(()))
        given = self.module(torch.tensor(flatten_inputs(observations, events), device=weight.device))
        logits = given[0] if isinstance(given, tuple | list) else given
        if not isinstance(logits, torch.Tensor) or logits.shape != masks.shape:
            found = tuple(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
            raise InputError(f"The network must return logits of shape {masks.shape}, but it gave {found}.")
        return logits.cpu().numpy()
