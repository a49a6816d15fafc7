"""The layout of an observation: its named fields, their axes, and the actions that go with them."""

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
    """Declares one field of an observation, as in `hand: Annotated[Floats, Seen("your cards", "card")]`.

    Args:
        meaning: A few words that say what the field holds.
        *axes: The names of the field's axes, whose lengths the `Layout` gives. A field with no axes is one number.
        low: The least value of the field. The greatest value is always 1.
    """

    def __init__(self, meaning: str, *axes: str, low: float = 0.0) -> None:
        self.meaning = meaning
        self.axes = axes
        self.low = low


class Remembered(Seen):
    """Declares a field that recalls the past or infers something hidden. It takes the same arguments as `Seen`.

    An env with `memory=False` fills such a field with zeros.
    """


@dataclass(frozen=True)
class Field:
    """One named part of a flat observation, which occupies `observation[start:stop]`."""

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
    """Describes the things that a player chooses among, such as cards, so that a network can share weights over them.

    Attributes:
        axes: The axes that number the items. With `("card",)`, there is one item for each card.
        actions: The first action of each block of actions that has one action for each item. Item `i` goes with the
            action `first + i`, for each `first` in this tuple.
        in_play: The names of some fields. The network looks at an item only when all of these are above zero for it.
        traits: For each item, some fixed numbers that describe it. Give these if the items are not all alike.
        along: For other axes, each item's position on the axis, such as each card's rank. A field over such an axis
            then describes the items too.
    """

    axes: tuple[str, ...]
    actions: tuple[int, ...]
    in_play: tuple[str, ...]
    traits: Sequence[Sequence[float]] = ()
    along: Mapping[str, Sequence[int] | Ints] = field(default_factory=dict)


def _check_among(what: str, names: Sequence[str], valid: Mapping[str, Any]) -> None:
    for name in names:
        if name not in valid:
            raise InputError(unknown(what, name, valid))


class Layout:
    """The fields of a game's observation, in order. An observation is these fields, flattened into one vector.

    Seats in an observation are counted to the left from the viewer, who is 0.

    Args:
        view: A class whose annotations declare the fields, each with `Seen` or `Remembered`.
        axes: The length of each axis that the fields name.
        items: The things that a player chooses among, if a network should share its weights over them.
        skip_axes: Axes whose fields our network reads only through `items`. This keeps long fields out of the layers
            that see the whole table, and so keeps the network small. The network reads every other field directly.

    Attributes:
        fields: Each field by its name, with its `meaning`, `axes`, `shape`, `start` and `stop`.
        size: The length of the flat observation.
        dtype: The NumPy dtype of the `view` that `observe` fills in.

    Raises:
        InputError: If the view has no fields, a field is not declared with `Seen`, or an axis or a field is unknown.
    """

    def __init__(
        self, view: type, axes: Mapping[str, int], items: Items | None = None, skip_axes: Sequence[str] = ()
    ) -> None:
        self.axes = dict(axes)
        self.items = items
        self.skip_axes = tuple(skip_axes)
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
        _check_among("axis", skip_axes, axes)
        if items:
            _check_among("axis", [*items.axes, *items.along], axes)
            _check_among("field", items.in_play, self.fields)
        self.dtype = attribute_dtype([(f.name, np.float32, f.shape) for f in self.fields.values()])

    def as_view(self, observation: Floats) -> Any:
        """Return one flat `observation` as the record that `observe` fills in, without copying it."""
        return observation.view(self.dtype)[0]

    @property
    def item_count(self) -> int:
        """The number of items, or 0 if the layout has no `items`."""
        return math.prod(self.axes[axis] for axis in self.items.axes) if self.items else 0

    @property
    def low(self) -> Floats:
        """The least value of each number in the flat observation."""
        return np.concatenate([np.full(f.stop - f.start, f.low, np.float32) for f in self.fields.values()])

    def split(self, observation: Any) -> dict[str, Floats]:
        """Split a flat `observation`, or an array of observations, and return each field under its name."""
        flat = np.asarray(observation)
        if flat.ndim == 0 or flat.shape[-1] < self.size:
            raise InputError(f"An observation has {self.size} numbers on its last axis, not the shape {flat.shape}.")
        return {f.name: flat[..., f.start : f.stop].reshape(flat.shape[:-1] + f.shape) for f in self.fields.values()}

    def forget(self, observations: Floats) -> None:
        """Set every `Remembered` field of `observations` to zero, in place."""
        for start, stop in self._remembered_spans:
            observations[..., start:stop] = 0

    @functools.cached_property
    def _remembered_spans(self) -> list[tuple[int, int]]:
        """The start and stop of each run of neighbouring `Remembered` fields."""
        spans = []
        for remembers, group in itertools.groupby(self.fields.values(), lambda f: f.remembers):
            if remembers:
                run = list(group)
                spans.append((run[0].start, run[-1].stop))
        return spans

    def describe(self) -> list[dict[str, Any]]:
        """Return the fields as JSON data. A saved agent stores this, to check on loading that it fits the game."""
        return [{"name": f.name, "axes": list(f.axes), "shape": list(f.shape)} for f in self.fields.values()]

    def item_places(self, name: str) -> list[list[int]]:
        """For each item, return the indices in the flat observation at which the field `name` describes that item.

        The lists are empty if the field is not about the items.
        """
        assert self.items is not None
        own = self.fields[name]
        places = np.arange(own.start, own.stop).reshape(own.shape)
        rows = []
        item_shape = [self.axes[axis] for axis in self.items.axes]
        for item, position in enumerate(np.ndindex(*item_shape)):
            at = dict(zip(self.items.axes, position, strict=True))
            at |= {axis: each[item] for axis, each in self.items.along.items()}
            about_item = any(axis in at for axis in own.axes)
            index = tuple(at.get(axis, slice(None)) for axis in own.axes)
            rows.append(np.ravel(places[index]).tolist() if about_item else [])
        return rows


def state_layout(table: type) -> Layout:
    """Return the layout of `env.state()` for this class of table. A set becomes flags, and nothing is scaled."""
    hints = get_type_hints(table, include_extras=True)
    axes: dict[str, Any] = {}
    fields = {}
    for name, stored in stored_fields(table).items():
        if stored.state == "omit":
            continue
        # `declared` still has names such as "SEATS" where `stored` has numbers. Those names become the axes' names.
        declared = getattr(hints[name], "__metadata__", [stored])[0]
        sizes = list(zip(declared.shape, stored.shape, strict=True))
        if stored.state == "set":
            sizes.append((declared.members, stored.members))
        own_axes = []
        for place, (declared_size, size) in enumerate(sizes):
            axis = declared_size.lower().rstrip("s") if isinstance(declared_size, str) else f"{name}_{place}"
            axes[axis] = size
            own_axes.append(axis)
        seen = Seen("flags", *own_axes, low=0) if stored.state == "set" else Seen("numbers", *own_axes, low=-np.inf)
        fields[name] = Annotated[Floats, seen]
    return Layout(type("State", (), {"__annotations__": fields}), axes)
