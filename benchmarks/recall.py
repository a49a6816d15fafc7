"""A small attention policy for Go Fish and Authors, in which each rank or card attends to the events that name it."""

import numpy as np
import torch
from torch import Tensor, nn

from parlour_envs.core import RANKS, Game
from parlour_train.models.attention import HEADS, WIDTH, recall, weigh

COLUMNS = ("kind", "seat", "seat_2", "number")


class Recall(nn.Module):
    """The network that memory.py trains.

    An item is what a player can ask for: a rank in Go Fish, or a card in Authors. Each item has one logit for each
    opponent. If the network is given no events, it uses only the observation.
    """

    def __init__(self, game: Game) -> None:
        super().__init__()
        layout = game.layout
        self.columns = game.event_layout
        self.items = layout.axes.get("card", RANKS)
        indices = layout.split(np.arange(layout.size))
        item_fields = [indices[name] for name, field in layout.fields.items() if {"card", "rank"} & set(field.axes)]
        item_inputs = []  # for each item, the indices of the observation that describe the item
        for item in range(self.items):
            item_inputs.append(np.hstack([field[..., item % field.shape[-1]].ravel() for field in item_fields]))
        table_inputs = np.setdiff1d(np.arange(layout.size), item_inputs)
        self.register_buffer("item_inputs", torch.tensor(np.array(item_inputs)), persistent=False)
        self.register_buffer("table_inputs", torch.tensor(table_inputs), persistent=False)
        sizes = {column.name: column.size for column in self.columns.columns}
        self.embed = nn.ModuleDict({name: nn.Embedding(sizes[name], WIDTH) for name in COLUMNS})
        self.encode = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, WIDTH + HEADS))
        self.fading = nn.Parameter(torch.linspace(0, 3, HEADS))
        self.recalled = nn.Linear(WIDTH * (1 if self.items == RANKS else 2), WIDTH, bias=False)
        self.item_layer = nn.Linear(len(item_inputs[0]), WIDTH)
        self.table_layer = nn.Linear(len(table_inputs), WIDTH)
        self.pool = nn.Linear(WIDTH, WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.logits = nn.Linear(WIDTH, game.actions // self.items)
        self.value = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))
        self.logits.weight.data *= 0.01

    def recall(self, events: Tensor) -> Tensor:
        """For each item, a summary of the events that name the item."""
        columns = self.columns.split(events)
        items = torch.arange(self.items, device=events.device)[:, None]
        encoded = self.encode(sum(embed(columns[name]) for name, embed in self.embed.items()) / 2)
        weighted = weigh(encoded, self.fading)
        if self.items == RANKS:
            mentions = [columns["rank"][:, None] - 1 == items]
        else:  # A card attends to the events that name the card itself, and to those that name any card of its rank.
            cards = columns["card"][:, None] - 1
            mentions = [cards == items, (cards >= 0) & (cards % RANKS == items % RANKS)]
        return self.recalled(torch.cat([recall(each, weighted) for each in mentions], 2))

    def forward(self, observations: Tensor, events: Tensor | None = None) -> tuple[Tensor, Tensor]:
        items = self.item_layer(4 * observations[:, self.item_inputs])
        if events is not None:
            items = items + self.recall(events)
        items = items.relu()
        table = (self.table_layer(4 * observations[:, self.table_inputs]) + self.pool(items.mean(1))).relu()
        logits = self.logits((self.mix(items) + table[:, None]).relu())
        return logits.transpose(1, 2).flatten(1), self.value(table)[:, 0]
