"""The public layout of an observation: its named fields, what they run over, and the actions that go with them."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, get_type_hints

import numpy as np

from parlour_envs.core.options import unknown
from parlour_envs.core.records import Floats, Ints, attribute_dtype, stored_fields
from parlour_envs.errors import InputError


class Seen:
    """Annotates a field of an observation with its meaning and its axes. Values lie in `low` to 1."""

    def __init__(self, meaning: str, *axes: str, low: float = 0.0) -> None:
        self.meaning, self.axes, self.low = meaning, axes, low


class Remembered(Seen):
    """A field that recalls the past, or infers what is hidden. With `memory=False` it is zero."""


@dataclass(frozen=True)
class Field:
    """One named part of the flat observation."""

    name: str
    meaning: str
    axes: tuple[str, ...]
    shape: tuple[int, ...]
    start: int
    low: float
    remembers: bool = False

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
    # Where each item lies along other axes, such as a card's rank, so that fields over those speak of it too.
    along: Mapping[str, Sequence[int] | Ints] = field(default_factory=dict)


def _check_among(what: str, names: Sequence[str], valid: Mapping[str, Any]) -> None:
    for name in names:
        if name not in valid:
            raise InputError(unknown(what, name, valid))


class Layout:
    """The fields of a game's observation, in order. Seats in it count leftwards from the viewer.

    Our network reads every field. One that runs over any of `skip_axes` reaches it only through the `items` that
    it describes, which keeps the network small.
    """

    def __init__(
        self, view: type, axes: Mapping[str, int], items: Items | None = None, skip_axes: Sequence[str] = ()
    ) -> None:
        self.axes, self.items, self.skip_axes = dict(axes), items, tuple(skip_axes)
        self.fields: dict[str, Field] = {}
        self.size = 0
        for name, hint in get_type_hints(view, include_extras=True).items():
            seen = getattr(hint, "__metadata__", [None])[0]
            if not isinstance(seen, Seen):
                raise InputError(f'The field {name!r} of a view must be like Annotated[float, Seen("its meaning")].')
            _check_among("axis", seen.axes, axes)
            shape = tuple(axes[axis] for axis in seen.axes)
            self.fields[name] = Field(
                name, seen.meaning, seen.axes, shape, self.size, seen.low, isinstance(seen, Remembered)
            )
            self.size = self.fields[name].stop
        if not self.size:
            raise InputError("A view needs at least one field.")
        _check_among("axis", [*skip_axes, *([*items.axes, *items.along] if items else [])], axes)
        _check_among("field", items.in_play if items else (), self.fields)
        self.dtype = attribute_dtype([(f.name, np.float32, f.shape) for f in self.fields.values()])

    def as_view(self, observation: Floats) -> Any:
        """One observation as the record that `observe` fills in, without copying it."""
        return observation.view(self.dtype)[0]

    @property
    def item_count(self) -> int:
        return math.prod(self.axes[axis] for axis in self.items.axes) if self.items else 0

    @property
    def low(self) -> Floats:
        return np.concatenate([np.full(f.stop - f.start, f.low, np.float32) for f in self.fields.values()])

    def split(self, observation: Any) -> dict[str, Floats]:
        """An observation, or an array of them, as its named fields."""
        flat = np.asarray(observation)
        return {f.name: flat[..., f.start : f.stop].reshape(flat.shape[:-1] + f.shape) for f in self.fields.values()}

    def forget(self, observations: Floats) -> None:
        """Put zeros, in place, in every field that remembers or infers."""
        for start, stop in self._remembering:
            observations[..., start:stop] = 0

    @functools.cached_property
    def _remembering(self) -> list[tuple[int, int]]:
        runs = (list(run) for on, run in itertools.groupby(self.fields.values(), lambda f: f.remembers) if on)
        return [(run[0].start, run[-1].stop) for run in runs]

    def describe(self) -> list[dict[str, Any]]:
        """The fields as JSON data. A saved agent keeps this, to know the observations that it was made for."""
        return [{"name": f.name, "axes": list(f.axes), "shape": list(f.shape)} for f in self.fields.values()]

    def item_places(self, name: str) -> list[list[int]]:
        """For each item, the places in the flat observation at which this field speaks of it, if it does."""
        assert self.items is not None
        own = self.fields[name]
        places = np.arange(own.start, own.stop).reshape(own.shape)
        rows = []
        for item, position in enumerate(itertools.product(*(range(self.axes[axis]) for axis in self.items.axes))):
            at = dict(zip(self.items.axes, position, strict=True))
            at |= {axis: each[item] for axis, each in self.items.along.items()}
            about_item = any(axis in at for axis in own.axes)
            index = tuple(at.get(axis, slice(None)) for axis in own.axes)
            rows.append(np.ravel(places[index]).tolist() if about_item else [])
        return rows


def state_layout(table: type) -> Layout:
    """The fields of `state()`, which are the table's. A set has a flag for each member, and nothing is scaled."""
    axes, fields, hints = dict[str, Any](), {}, get_type_hints(table, include_extras=True)
    for name, kept in stored_fields(table).items():
        if kept.state != "omit":
            declared, is_set = getattr(hints[name], "__metadata__", [kept])[0], kept.state == "set"
            sizes = [*zip(declared.shape, kept.shape, strict=True), *[(declared.members, kept.members)] * is_set]
            names = [
                f"{name}_{place}" if word == size else word.lower().rstrip("s")
                for place, (word, size) in enumerate(sizes)
            ]
            axes |= {axis: size for axis, (_, size) in zip(names, sizes, strict=True)}
            fields[name] = Annotated[
                Floats, Seen("flags" if is_set else "numbers", *names, low=0 if is_set else -np.inf)
            ]
    return Layout(type("State", (), {"__annotations__": fields}), axes)
