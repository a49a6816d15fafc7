"""Networks other than our own: making the one that a config names, and playing it as it trains."""

import copy
import inspect
import itertools
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from parlour_agents.players.trained import TrainedAgent
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.history.senses import USUAL, Senses
from parlour_envs.imports import import_named
from parlour_train.config import ATTENTION, MLP
from parlour_train.rows import TakesRows, joined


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


class EventEmbedding(nn.Module):
    """Events as vectors: from integers [rows, events, columns] to floats [rows, events, width]."""

    places: Tensor
    starts: Tensor
    set_places: Tensor
    bits: Tensor

    def __init__(self, game: Game, width: int) -> None:
        super().__init__()
        columns = list(enumerate(game.event_layout.columns))
        sizes = {place: column.size for place, column in columns if not column.is_set}
        bits = [(place, 1 << bit) for place, column in columns if column.is_set for bit in range(column.size)]
        constants = {"places": list(sizes), "starts": [0, *itertools.accumulate(sizes.values())][:-1]}
        constants |= {"set_places": [place for place, _ in bits], "bits": [bit for _, bit in bits]}
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        self.categories, self.members = nn.Embedding(sum(sizes.values()), width), nn.Linear(len(bits), width)
        self.categories.weight.data *= len(sizes) ** -0.5

    def forward(self, events: Tensor) -> Tensor:
        flags = (events[..., self.set_places].float() / self.bits).floor() % 2
        return self.categories(events[..., self.places] + self.starts).sum(2) + self.members(flags)


class Attention(nn.Module):
    """The observation asks a few questions of the events, each of which knows how old it is."""

    HEADS, EVENT_WIDTH = 8, 32

    def __init__(self, game: Game, width: int) -> None:
        super().__init__()
        self.embed, self.age = EventEmbedding(game, self.EVENT_WIDTH), nn.Linear(2, self.EVENT_WIDTH)
        self.mix = nn.Sequential(nn.ReLU(), nn.Linear(self.EVENT_WIDTH, self.EVENT_WIDTH))
        self.look = nn.Sequential(nn.Linear(game.layout.size, width), nn.ReLU())
        self.ask = nn.Linear(width, self.HEADS * self.EVENT_WIDTH)
        self.body = nn.Sequential(nn.Linear(width + self.HEADS * self.EVENT_WIDTH, width), nn.ReLU())
        self.logits, self.value = nn.Linear(width, game.actions), nn.Linear(width, 1)
        self.logits.weight.data *= 0.01

    def forward(self, observations: Tensor, events: Tensor) -> tuple[Tensor, Tensor]:
        ages = torch.arange(events.shape[1], 0, -1, device=events.device).float()[:, None]
        told, seen = (
            self.mix(self.embed(events) + self.age(torch.cat([1 / ages, ages.log()], 1))),
            self.look(observations),
        )
        scores = self.ask(seen).unflatten(1, (self.HEADS, -1)) @ told.transpose(1, 2)
        answers = scores.masked_fill(events[:, None, :, 0] == 0, -1e4).softmax(2) @ told
        hidden = self.body(torch.cat([seen, answers.flatten(1)], 1))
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
        raise ValueError(f"Cannot make the policy {brief(policy)}: {type(error).__name__}: {error}") from error
    if not isinstance(found, nn.Module) or not any(each.requires_grad for each in found.parameters()):
        raise ValueError(f"The policy must be a torch module with parameters to learn, not {brief(found)}.")
    return found


def check_module(module: nn.Module, game: Game, observations: Floats) -> None:
    """Refuse a module that does not give logits and values. One with lazy layers gets its shapes here."""
    rows, name = len(observations), type(module.module if isinstance(module, TakesRows) else module).__name__
    shown = "observations and events" if isinstance(module, TakesRows) else "observations"
    try:
        with torch.no_grad():
            given = module.cpu().eval()(torch.tensor(observations))
    except Exception as error:
        raise ValueError(f"{name} fails on {shown} of {game.title}: {type(error).__name__}: {error}") from error
    shapes = [tuple(getattr(each, "shape", ())) for each in (given if isinstance(given, tuple | list) else [given])]
    if shapes not in ([(rows, game.actions), (rows,)], [(rows, game.actions), (rows, 1)]):
        wanted = f"logits of shape {(rows, game.actions)} and values of shape {(rows,)}"
        found = "only " * (len(shapes) == 1) + " and ".join(map(str, shapes))
        raise ValueError(f"For {rows} observations, {name} must return {wanted}, but gave {found}.")


class ModuleAgent(TrainedAgent):
    """A frozen copy of a module, with these `weights` if any are given."""

    name = "neural"

    def __init__(
        self,
        game: Game,
        module: nn.Module,
        greedy: bool,
        weights: Mapping[str, Any] | None = None,
        senses: Senses = USUAL,
    ) -> None:
        super().__init__(game, greedy, None, 0, senses)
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
