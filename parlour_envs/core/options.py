"""The options that every game takes, and how any option is declared and checked."""

import dataclasses
import difflib
import numbers
import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import cloudpickle
import numpy as np

from parlour_envs.core.cards import ALL_CARDS
from parlour_envs.errors import InputError

NONE = "none"  # how a TOML file, which has no null, sets an option to None
MOST_CYCLES = 10**12
RENDER_MODES = ("ansi", "rgb_array", "human")
ON_ILLEGAL = ("forfeit", "raise", "substitute")


class UnknownOption(TypeError, InputError):
    """Options are keyword arguments, so this is also the `TypeError` that Python would raise."""


def brief(value: object) -> str:
    """A value as it should appear in a message: never more than a line."""
    text = " ".join(repr(value).split("\n"))
    return text if len(text) <= 60 else text[:57] + "..."


def as_json_value(value: Any) -> Any:
    """An option's value, with its tuples as lists."""
    return [as_json_value(item) for item in value] if isinstance(value, tuple) else value


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """The message for a name that is not among the valid ones, with a guess at what was meant."""
    valid = list(valid)
    close = difflib.get_close_matches(str(name)[:100].lower(), valid, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return f"Unknown {what} {brief(name)}.{guess} Choose from: {', '.join(valid)}."


@dataclass(frozen=True)
class Allowed:
    """What an option means, and the values that it may take."""

    meaning: str
    kind: type
    low: float = 0
    high: float = 0
    choices: tuple[str, ...] = ()
    optional: bool = False
    added: bool = False  # after the game's release. At its default it is not stored, so old keys and checksums hold.

    def __str__(self) -> str:
        words = {
            bool: "true or false",
            int: f"a whole number from {self.low:,} to {self.high:,}",
            float: f"a number from {self.low:g} to {self.high:g}",
            str: " or ".join(map(repr, self.choices)),
            tuple: "a list in square brackets",
        }[self.kind]
        return words + (", or None" if self.optional else "")

    def check(self, name: str, value: Any) -> Any:
        """The value as a plain Python one, or a `ValueError` that says what is allowed."""
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        says_none = isinstance(value, str) and value.strip().lower() == NONE and NONE not in self.choices
        if (value is None or says_none) and self.optional:
            return None
        if self.kind is bool and isinstance(value, bool):
            return value
        if self.kind is str and isinstance(value, str) and value.strip().lower() in self.choices:
            return value.strip().lower()
        if self.kind is tuple and isinstance(value, list | tuple):
            return tuple(value)
        if self.kind is int and isinstance(value, float) and value >= 1000 and value.is_integer():
            value = int(value)  # such as 1e6
        wanted: Any = {int: numbers.Integral, float: numbers.Real}.get(self.kind)
        if wanted and isinstance(value, wanted) and not isinstance(value, bool) and self.low <= value <= self.high:
            return self.kind(value)
        raise InputError(f"{name} must be {self}, not {brief(value)}.")


def option(default: Any, meaning: str, low: float = 0, high: float = 0, kind: type | None = None, **more: Any) -> Any:
    """Declare a field of a `Checked` dataclass. Its kind is that of the default, and None makes it optional."""
    allowed = Allowed(meaning, kind or type(default), low, high, optional=default is None, **more)
    return dataclasses.field(default=default, metadata={"allowed": allowed})


def player_count(default: int, fewest: int, most: int) -> Any:
    """Declare `num_players`."""
    return option(default, "how many play", fewest, most)


@dataclass(frozen=True)
class Checked:
    """A frozen dataclass whose fields are declared with `option`, and checked as it is made."""

    def __post_init__(self) -> None:
        for name, allowed in self.allowed().items():
            object.__setattr__(self, name, allowed.check(name, getattr(self, name)))
        self.check()

    def check(self) -> None:
        """Raise `ValueError` if the values, each good alone, do not go together."""

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return {field.name: field.metadata["allowed"] for field in dataclasses.fields(cls)}

    @classmethod
    def parse(cls, values: Mapping[str, Any], what: str) -> Self:
        for name in values:
            if name not in cls.allowed():
                raise UnknownOption(unknown(what, name, cls.allowed()))
        return cls(**values)

    def as_json(self, whole: bool = False) -> dict[str, Any]:
        """As it is stored. Unless `whole`, that is without any `added` option that has its default."""
        return {
            each.name: as_json_value(getattr(self, each.name))
            for each in dataclasses.fields(self)
            if whole or not each.metadata["allowed"].added or getattr(self, each.name) != each.default
        }


@dataclass(frozen=True)
class BaseOptions(Checked):
    """The options of every game. Each one is copied to the table's field of the same name, if there is one."""

    num_players: int = player_count(2, 2, 2)
    max_cycles: int | None = option(None, "truncate after this many steps", 1, MOST_CYCLES, int)
    on_illegal: str = option("forfeit", "what a masked action does", choices=ON_ILLEGAL)
    reward: str = option("outcome", "pay at the end, or as scores change", choices=("outcome", "score"))
    render_mode: str | None = option(None, "what `render()` gives", kind=str, choices=RENDER_MODES)

    def __reduce__(self) -> tuple[Any, ...]:
        """A class from a notebook cannot be pickled by its name."""
        return _rebuilt, (cloudpickle.dumps(type(self)), self.as_json())

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def pack(self) -> int:
        """The set of cards in use."""
        return ALL_CARDS

    def step_limit(self) -> int:
        """The default for `max_cycles`."""
        return 10_000

    def worst_payoff(self) -> float:
        """The least that a seat can be paid, which is what a forfeit costs."""
        return -1.0

    def eliminated_payoff(self) -> float | None:
        """What a seat in `table.eliminated` will be paid, if that is known. Its episode in training then ends early."""
        return None

    def score_span(self) -> float:
        """A bound on how far one seat's score can fall behind another's: the forfeit, with `reward="score"`."""
        return 1000.0

    def table_fields(self) -> dict[str, Any]:
        """Values for the table's fields that are not plain copies of an option."""
        return {}


def _rebuilt(kind: bytes, values: dict[str, Any]) -> BaseOptions:
    return pickle.loads(kind)(**values)


COMMON_OPTIONS = tuple(name for name in BaseOptions.allowed() if name != "num_players")
