"""How options are declared and checked, and the options that every game has."""

import contextlib
import dataclasses
import difflib
import numbers
import pickle
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import cloudpickle
import numpy as np

from parlour_envs.core.cards import ALL_CARDS
from parlour_envs.errors import InputError

NONE = "none"  # TOML has no null, so a TOML file sets an option to None with this word.
MOST_CYCLES = 10**12
RENDER_MODES = ("ansi", "rgb_array", "human")
ON_ILLEGAL = ("forfeit", "raise", "substitute")


class UnknownOption(TypeError, InputError):
    """An option does not exist. It is also a `TypeError`, which Python raises for an unknown keyword argument."""


def brief(value: object) -> str:
    """Return the `repr` of `value` for use in a message, on one line and cut to 60 characters."""
    text = " ".join(repr(value).split("\n"))
    return text if len(text) <= 60 else text[:57] + "..."


def as_json_value(value: Any) -> Any:
    """Return an option's value with its tuples turned into lists."""
    return [as_json_value(item) for item in value] if isinstance(value, tuple) else value


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """Return the message for a `name` that is not among the `valid` names of `what`, with a guess at what was meant."""
    valid = list(valid)
    close = difflib.get_close_matches(str(name)[:100].lower(), valid, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return f"Unknown {what} {brief(name)}.{guess} Choose from: {', '.join(valid)}."


@dataclass(frozen=True)
class Allowed:
    """What an option means, and the values that it may take. `option` describes the fields."""

    meaning: str
    kind: type
    low: float = 0
    high: float = 0
    choices: tuple[str, ...] = ()
    optional: bool = False
    added: bool = False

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
        """Return `value` as a plain Python value, or raise an `InputError` that says what `name` may be."""
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        word = value.strip().lower() if isinstance(value, str) else None
        says_none = word == NONE and NONE not in self.choices
        if (value is None or says_none) and self.optional:
            return None
        if self.kind is bool and isinstance(value, bool):
            return value
        if self.kind is str and word in self.choices:
            return word
        if self.kind is tuple and isinstance(value, list | tuple):
            return tuple(value)
        if self.kind is int and isinstance(value, float) and value >= 1000 and value.is_integer():
            value = int(value)  # People write large whole numbers as floats, such as 1e6.
        wanted: Any = {int: numbers.Integral, float: numbers.Real}.get(self.kind)
        is_number = wanted and isinstance(value, wanted) and not isinstance(value, bool)
        if is_number and self.low <= value <= self.high:
            return self.kind(value)
        raise InputError(f"{name} must be {self}, not {brief(value)}.")


def option(default: Any, meaning: str, low: float = 0, high: float = 0, kind: type | None = None, **more: Any) -> Any:
    """Declare an option, as a field of a frozen dataclass that subclasses `BaseOptions`.

    For example: `hand: int = option(5, "cards dealt to each player", 1, 7)`.

    Args:
        default: The default value. A default of None makes None an allowed value, and then `kind` is needed.
        meaning: A few words that say what the option does, for help texts and the browser.
        low: The least allowed value of a number.
        high: The greatest allowed value of a number.
        kind: `bool`, `int`, `float`, `str` or `tuple`. By default, it is the type of `default`.
        **more: `choices` is a tuple of the allowed values of a string, in lower case. `added=True` marks an option that
            was added after the game's release. Such an option is not stored while it has its default value, so stored
            results and checksums stay valid.

    Returns:
        A dataclass field.
    """
    allowed = Allowed(meaning, kind or type(default), low, high, optional=default is None, **more)
    return dataclasses.field(default=default, metadata={"allowed": allowed})


def player_count(default: int, fewest: int, most: int) -> Any:
    """Declare the option `num_players`, which may be from `fewest` to `most`, and is `default` unless it is given.

    For example: `num_players: int = player_count(3, 2, 5)`.
    """
    return option(default, "how many play", fewest, most)


@dataclass(frozen=True)
class Checked:
    """A frozen dataclass whose fields are declared with `option`, and are checked when an instance is made."""

    def __post_init__(self) -> None:
        for name, allowed in self.allowed().items():
            object.__setattr__(self, name, allowed.check(name, getattr(self, name)))
        self.check()

    def check(self) -> None:
        """Raise `InputError` if the values are each allowed, but do not go together. Subclasses override this."""

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        """Return what each option may be, by the option's name."""
        return {field.name: field.metadata["allowed"] for field in dataclasses.fields(cls)}

    @classmethod
    def parse(cls, values: Mapping[str, Any], what: str) -> Self:
        """Make an instance from `values`. `what` says what to call an option in the error for an unknown name."""
        for name in values:
            if name not in cls.allowed():
                raise UnknownOption(unknown(what, name, cls.allowed()))
        return cls(**values)

    def as_json(self, whole: bool = False) -> dict[str, Any]:
        """Return the values as JSON data. Unless `whole` is True, omit each `added` option that has its default."""
        values = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            is_omitted = field.metadata["allowed"].added and value == field.default
            if whole or not is_omitted:
                values[field.name] = as_json_value(value)
        return values


@contextlib.contextmanager
def options_checks() -> Iterator[None]:
    """Turn a plain `ValueError` from the checks in a game's own options class into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error


@dataclass(frozen=True)
class BaseOptions(Checked):
    """The options that every game has. Subclass it to add your game's options, or to override its methods.

    A subclass that declares options needs the decorator `@dataclass(frozen=True)`. Before a game starts, each option is
    copied to the table's field of the same name, if there is such a field. That is how the rules read an option.
    """

    num_players: int = player_count(2, 2, 2)
    """The number of players. It is 2, unless a subclass declares it again with `player_count`."""
    max_cycles: int | None = option(None, "truncate after this many steps", 1, MOST_CYCLES, int)
    """The number of steps after which a game is truncated. None means `step_limit()`."""
    on_illegal: str = option("forfeit", "what a masked action does", choices=ON_ILLEGAL)
    """What an illegal action does: `"forfeit"` the game, `"raise"` an error, or `"substitute"` a legal action."""
    reward: str = option("outcome", "pay at the end, or as scores change", choices=("outcome", "score"))
    """`"outcome"` pays each seat its payoff at the end. `"score"` pays as the scores change."""
    render_mode: str | None = option(None, "what `render()` gives", kind=str, choices=RENDER_MODES)
    """`"ansi"`, `"rgb_array"`, `"human"` or None, as in Gymnasium."""

    def __post_init__(self) -> None:
        with options_checks():
            super().__post_init__()

    def check(self) -> None:
        """Override this method to refuse values that are each allowed, but that do not go together.

        Raise a `ValueError` that says what is wrong. The caller gets its message in an `InputError`.
        """

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the class by value, because a class from a notebook cannot be found by its name."""
        return _unpickle_options, (cloudpickle.dumps(type(self)), self.as_json())

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def pack(self) -> int:
        """Return the set of the cards in use. By default, that is the game's whole pack.

        A game whose pack has more than 52 cards must override this method.
        """
        return ALL_CARDS

    def step_limit(self) -> int:
        """Return the number of steps after which a game is truncated, unless `max_cycles` is given."""
        return 10_000

    def worst_payoff(self) -> float:
        """Return the lowest payoff that a seat can get. A seat that forfeits gets this payoff."""
        return -1.0

    def best_payoff(self) -> float:
        """Return the highest payoff that a seat can get. No confidence interval is allowed to pass this payoff.

        By default, the only limit is what the other seats can lose.
        """
        return float("inf")

    def eliminated_payoff(self) -> float | None:
        """Return the payoff that a seat in `table.eliminated` will get, or None if that is not known in advance.

        If the payoff is known, training ends the seat's episode as soon as the seat is eliminated.
        """
        return None

    def score_span(self) -> float:
        """Return a bound on how far one seat's score can fall behind another seat's score.

        With `reward="score"`, a seat that forfeits loses this amount.
        """
        return 1000.0

    def table_fields(self) -> dict[str, Any]:
        """Return starting values for any fields of the table that are not plain copies of an option, by name."""
        return {}


def _unpickle_options(kind: bytes, values: dict[str, Any]) -> BaseOptions:
    return pickle.loads(kind)(**values)


COMMON_OPTIONS = tuple(name for name in BaseOptions.allowed() if name != "num_players")
