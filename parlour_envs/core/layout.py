"""The public layout of an observation: its named fields, what they run over, and the actions that go with them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_type_hints

import numpy as np

from parlour_envs.core.machine import record_reader
from parlour_envs.core.records import Floats, attribute_dtype


class Seen:
    """Annotates a field of an observation with its meaning and its axes. Values lie in `low` to 1."""

    def __init__(self, meaning: str, *axes: str, low: float = 0.0) -> None:
        self.meaning, self.axes, self.low = meaning, axes, low


@dataclass(frozen=True)
class Field:
    """One named part of the flat observation."""

    name: str
    meaning: str
    axes: tuple[str, ...]
    shape: tuple[int, ...]
    start: int
    low: float

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)


@dataclass(frozen=True)
class Items:
    """The things that a player chooses among, such as cards, over which a network can share its weights."""

    axes: tuple[str, ...]
    actions: tuple[int, ...]  # item `i` goes with the action `first + i`, for each `first` here
    in_play: tuple[str, ...]  # an item matters only where all of these fields are above zero
    traits: Sequence[Sequence[float]] = ()  # fixed facts about each item, where items are not all alike


class Layout:
    """The fields of a game's observation, in order. Seats in it count leftwards from the viewer."""

    def __init__(self, view: type, axes: Mapping[str, int], items: Items | None = None) -> None:
        self.axes, self.items = dict(axes), items
        self.fields: dict[str, Field] = {}
        self.size = 0
        for name, hint in get_type_hints(view, include_extras=True).items():
            seen = hint.__metadata__[0]
            shape = tuple(axes[axis] for axis in seen.axes)
            self.fields[name] = Field(name, seen.meaning, seen.axes, shape, self.size, seen.low)
            self.size = self.fields[name].stop
        self.dtype = attribute_dtype([(f.name, np.float32, f.shape) for f in self.fields.values()])
        self.as_view = record_reader(self.dtype)

    @property
    def low(self) -> Floats:
        return np.concatenate([np.full(f.stop - f.start, f.low, np.float32) for f in self.fields.values()])

    def split(self, observation: Any) -> dict[str, Floats]:
        """An observation, or an array of them, as its named fields."""
        flat = np.asarray(observation)
        return {f.name: flat[..., f.start : f.stop].reshape(flat.shape[:-1] + f.shape) for f in self.fields.values()}

    def describe(self) -> list[dict[str, Any]]:
        """The fields as JSON data. A saved agent keeps this, to know the observations that it was made for."""
        return [{"name": f.name, "axes": list(f.axes), "shape": list(f.shape)} for f in self.fields.values()]

    def item_places(self, name: str) -> list[list[int]]:
        """For each item, the places in the flat observation at which this field speaks of it, if it does."""
        assert self.items is not None
        field = self.fields[name]
        places = np.arange(field.start, field.stop).reshape(field.shape)
        rows = []
        for position in itertools.product(*(range(self.axes[axis]) for axis in self.items.axes)):
            at = dict(zip(self.items.axes, position, strict=True))
            if "card" in at:
                at["suit"], at["rank"] = divmod(at["card"], self.axes["card"] // 4)
                at["value"] = at["rank"]
            about_item = any(axis in at for axis in field.axes)
            index = tuple(at.get(axis, slice(None)) for axis in field.axes)
            rows.append(np.ravel(places[index]).tolist() if about_item else [])
        return rows
