"""A small attention policy for Go Fish and Authors, in which each rank or card attends to the events that name it."""

import numpy as np
import torch
from torch import Tensor, nn

from parlour_envs.core import RANKS, Game
from parlour_train.models.attention import HEADS, WIDTH, recall, weigh

COLUMNS = ("kind", "seat", "seat_2", "number")


class Recall(nn.Module):
    """A *thing* is what can be asked for. Each has a logit for every opponent. With no events, it recalls nothing."""

    def __init__(self, game: Game) -> None:
        super().__init__()
        layout, self.columns = game.layout, game.event_layout
        self.things = layout.axes.get("card", RANKS)
        places = layout.split(np.arange(layout.size))
        about = [name for name, field in layout.fields.items() if {"card", "rank"} & set(field.axes)]
        each = [
            np.hstack([places[name][..., t % places[name].shape[-1]].ravel() for name in about])
            for t in range(self.things)
        ]
        self.register_buffer("each", torch.tensor(np.array(each)), persistent=False)
        self.register_buffer("rest", torch.tensor(np.setdiff1d(np.arange(layout.size), each)), persistent=False)
        sizes = {column.name: column.size for column in self.columns.columns}
        self.embed = nn.ModuleDict({name: nn.Embedding(sizes[name], WIDTH) for name in COLUMNS})
        self.tell = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, WIDTH + HEADS))
        self.fading = nn.Parameter(torch.linspace(0, 3, HEADS))
        self.recalled = nn.Linear(WIDTH * (1 if self.things == RANKS else 2), WIDTH, bias=False)
        self.seen, self.table = nn.Linear(len(each[0]), WIDTH), nn.Linear(len(self.rest), WIDTH)
        self.pool, self.mix = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.logits = nn.Linear(WIDTH, game.actions // self.things)
        self.value = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))
        self.logits.weight.data *= 0.01

    def recall(self, events: Tensor) -> Tensor:
        columns, things = self.columns.split(events), torch.arange(self.things, device=events.device)[:, None]
        told = self.tell(sum(embed(columns[name]) for name, embed in self.embed.items()) / 2)
        weighed = weigh(told, self.fading)
        names = [columns["rank"][:, None] - 1 == things % RANKS]
        if self.things > RANKS:
            cards = columns["card"][:, None] - 1
            names = [cards == things, (cards >= 0) & (cards % RANKS == things % RANKS)]
        return self.recalled(torch.cat([recall(each, weighed) for each in names], 2))

    def forward(self, observations: Tensor, events: Tensor | None = None) -> tuple[Tensor, Tensor]:
        each = self.seen(4 * observations[:, self.each])
        each = (each if events is None else each + self.recall(events)).relu()
        table = (self.table(4 * observations[:, self.rest]) + self.pool(each.mean(1))).relu()
        logits = self.logits((self.mix(each) + table[:, None]).relu())
        return logits.transpose(1, 2).flatten(1), self.value(table)[:, 0]
