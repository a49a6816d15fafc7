"""Our policy for events: each card, rank or ask recalls the events that speak of it."""

import itertools

import numpy as np
import torch
from torch import Tensor, nn

from parlour_agents.policies.network_inputs import network_inputs
from parlour_envs.core.game import Game

HEADS, HEAD_WIDTH = 8, 4
WIDTH = HEADS * HEAD_WIDTH
_GAIN = 4  # most fields of an observation are small fractions


def _keep(module: nn.Module, **constants: object) -> None:
    for name, values in constants.items():
        module.register_buffer(name, torch.tensor(np.array(values)), persistent=False)


class EventEmbedding(nn.Module):
    """Events as vectors: from integers [rows, events, columns] to floats [rows, events, width]. It skips `without`."""

    places: Tensor
    starts: Tensor
    set_places: Tensor
    bits: Tensor

    def __init__(self, game: Game, width: int, without: tuple[str, ...] = ()) -> None:
        super().__init__()
        columns = [(place, each) for place, each in enumerate(game.event_layout.columns) if each.name not in without]
        sizes = {place: column.size for place, column in columns if not column.is_set}
        bits = [(place, 1 << bit) for place, column in columns if column.is_set for bit in range(column.size)]
        _keep(self, places=list(sizes), starts=[0, *itertools.accumulate(sizes.values())][:-1])
        _keep(self, set_places=[place for place, _ in bits], bits=[bit for _, bit in bits])
        self.categories, self.members = nn.Embedding(sum(sizes.values()), width), nn.Linear(len(bits), width)
        self.categories.weight.data *= len(sizes) ** -0.5

    def forward(self, events: Tensor) -> Tensor:
        flags = (events[..., self.set_places].float() / self.bits).floor() % 2
        return self.categories(events[..., self.places] + self.starts).sum(2) + self.members(flags)


def weigh(told: Tensor, fading: Tensor) -> Tensor:
    """From each event's score for every head and its content: the content times its weights, and then the weights."""
    ages = torch.arange(told.shape[1], 0, -1, device=told.device).log()[:, None]
    weights = (told[..., :HEADS] + (4 - ages) * fading).clamp(-20, 20).exp()
    return torch.cat([told[..., HEADS:] * weights.repeat(1, 1, HEAD_WIDTH), weights], 2)


def recall(named: Tensor, weighed: Tensor) -> Tensor:
    """For each row of `named`, which flags some events, a mean of those by each head's weights."""
    sums = named.float() @ weighed
    return sums[..., :WIDTH] / (1 + sums[..., WIDTH:]).repeat(1, 1, HEAD_WIDTH)


class _Link(nn.Module):
    """What each item recalls, where items lie along an axis of cards or of ranks."""

    places: Tensor

    def __init__(self, columns: list[int], size: int, places: object) -> None:
        super().__init__()
        self.columns, self.size, self.out = columns, size, nn.Linear(WIDTH, WIDTH, bias=False)
        _keep(self, places=places)

    def forward(self, events: Tensor, weighed: Tensor) -> Tensor:
        told, things = events[:, None, :, self.columns] - 1, torch.arange(self.size, device=events.device)
        named = ((told >= 0) & (told % self.size == things[:, None, None])).any(3)
        return self.out(recall(named, weighed))[:, self.places]


class Attention(nn.Module):
    """It shares its weights over a layout's items, as our own network does. Later events start with more weight."""

    summary: Tensor
    features: Tensor
    traits: Tensor
    order: Tensor

    def __init__(self, game: Game, width: int) -> None:
        super().__init__()
        wires, items, sizes = network_inputs(game), game.layout.items, game.layout.axes
        places = dict(zip(items.axes, np.indices([sizes[axis] for axis in items.axes]), strict=True)) if items else {}
        places = {axis: np.ravel(each) for axis, each in (places | dict(items.along if items else {})).items()}
        columns = {each.name: place for place, each in enumerate(game.event_layout.columns)}
        # An axis as long as the pack is taken for cards, and one as long as a suit for ranks.
        links = {game.table.RANKS: ("rank", "card"), len(game.pack.names): ("card",)}
        names = {axis: [name for name in links.get(sizes[axis], ()) if name in columns] for axis in places}
        self.links = nn.ModuleList(
            _Link([columns[name] for name in names[axis]], sizes[axis], places[axis]) for axis in places if names[axis]
        )
        others = [np.eye(sizes[axis])[each] for axis, each in places.items() if not names[axis]]
        traits, actions = (
            np.hstack([wires.traits, *others], dtype=np.float32),
            np.r_[wires.other_actions, wires.item_actions.ravel()],
        )
        _keep(self, summary=wires.summary, features=wires.features, traits=traits, order=np.unique(actions, True)[1])
        self.embed = EventEmbedding(game, WIDTH, tuple(itertools.chain(*names.values())))
        self.tell = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, WIDTH + HEADS))
        self.fading = nn.Parameter(torch.linspace(0, 3, HEADS))
        self.table = nn.Linear(len(wires.summary) + WIDTH, width)
        self.top, self.outputs = nn.Linear(width, width), nn.Linear(width, 1 + len(wires.other_actions))
        self.outputs.weight.data *= 0.01
        if items:
            self.item = nn.Linear(wires.features.shape[1] + traits.shape[1], WIDTH)
            self.pool, self.context, self.mix = (
                nn.Linear(WIDTH, width),
                nn.Linear(width, WIDTH),
                nn.Linear(WIDTH, WIDTH),
            )
            self.logits = nn.Linear(WIDTH, len(items.actions))
            self.logits.weight.data *= 0.01

    def forward(self, observations: Tensor, events: Tensor) -> tuple[Tensor, Tensor]:
        weighed, seen = weigh(self.tell(self.embed(events)), self.fading), _GAIN * observations
        table = self.table(torch.cat([seen[:, self.summary], recall(events[:, None, :, 0] > 0, weighed)[:, 0]], 1))
        logits = []
        if len(self.features):
            each = self.item(torch.cat([seen[:, self.features], self.traits.expand(seen.shape[0], -1, -1)], 2))
            each = sum((link(events, weighed) for link in self.links), each).relu()
            table = table + self.pool(each.mean(1))
            logits = [self.logits((self.mix(each) + self.context(table.relu())[:, None]).relu()).flatten(1)]
        outputs = self.outputs(self.top(table.relu()).relu())
        return torch.cat([outputs[:, 1:], *logits], 1)[:, self.order], outputs[:, 0]
