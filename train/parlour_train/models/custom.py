"""Networks other than our own: making the one that a config names, and playing it as it trains."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from parlour_agents.policies.trained_agent import TrainedAgent
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.utils.imports import import_named
from parlour_train.models.attention import Attention
from parlour_train.models.flat_inputs import TakesRows, joined
from parlour_train.runs.config import ATTENTION, MLP


class Plain(nn.Module):
    """Two hidden layers over the whole observation."""

    def __init__(self, game: Game, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(game.layout.size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.logits, self.value = nn.Linear(width, game.actions), nn.Linear(width, 1)
        self.logits.weight.data *= 0.01

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(observations)
        return self.logits(hidden), self.value(hidden)[:, 0]


def outputs(module: nn.Module, observations: Tensor) -> tuple[Tensor, Tensor]:
    logits, values = module(observations)
    return logits, values.reshape(-1)


def make_module(policy: Any, game: Game, width: int) -> nn.Module:
    """From a name, `module:attribute`, a class or function of the game, or a module, which is then itself trained."""
    if isinstance(policy, str) and policy in (MLP, ATTENTION):
        return (Plain if policy == MLP else Attention)(game, width)
    try:
        found = import_named(policy) if isinstance(policy, str) else policy
        if not isinstance(found, nn.Module) and callable(found):
            found = found(game) if inspect.signature(found).parameters else found()
    except Exception as error:
        raise InputError(f"Cannot make the policy {brief(policy)}: {type(error).__name__}: {error}") from error
    if not isinstance(found, nn.Module) or not any(each.requires_grad for each in found.parameters()):
        raise InputError(f"The policy must be a torch module with parameters to learn, not {brief(found)}.")
    return found


def check_module(module: nn.Module, game: Game, observations: Floats) -> None:
    """Refuse a module that does not give logits and values. One with lazy layers gets its shapes here."""
    rows, name = len(observations), type(module.module if isinstance(module, TakesRows) else module).__name__
    shown = "observations and events" if isinstance(module, TakesRows) else "observations"
    try:
        with torch.no_grad():
            given = module.cpu().eval()(torch.tensor(observations))
    except Exception as error:
        raise InputError(f"{name} fails on {shown} of {game.title}: {type(error).__name__}: {error}") from error
    shapes = [tuple(getattr(each, "shape", ())) for each in (given if isinstance(given, tuple | list) else [given])]
    if shapes not in ([(rows, game.actions), (rows,)], [(rows, game.actions), (rows, 1)]):
        wanted = f"logits of shape {(rows, game.actions)} and values of shape {(rows,)}"
        found = "only " * (len(shapes) == 1) + " and ".join(map(str, shapes))
        raise InputError(f"For {rows} observations, {name} must return {wanted}, but gave {found}.")


class ModuleAgent(TrainedAgent):
    """A frozen copy of a module, with these `weights` if any are given."""

    name = "neural"

    def __init__(
        self,
        game: Game,
        module: nn.Module,
        greedy: bool,
        weights: Mapping[str, Any] | None = None,
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        super().__init__(game, greedy, None, 0, observation_options)
        self.module = copy.deepcopy(module).eval()
        if weights is not None:
            self.module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})

    @property
    def weights(self) -> dict[str, Any]:
        return {name: value.cpu().numpy() for name, value in self.module.state_dict().items()}

    @torch.no_grad()
    def logits(self, rows: Floats, flags: Bytes, events: Any = None, **context: Any) -> Floats:
        device = next(self.module.parameters()).device
        return self.module(torch.tensor(joined(rows, events), device=device))[0].cpu().numpy()
