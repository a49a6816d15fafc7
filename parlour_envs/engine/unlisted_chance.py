"""Find the ways in which a game's rules draw chance that `ChanceEnumerator` cannot list."""

import dis
import types
from collections.abc import Iterable, Iterator
from typing import Any

from parlour_envs.core.table import random_fraction
from parlour_envs.engine.chance_rules import REPLACEMENTS

_FIELDS = {"seed": "the table's seed", "redeals": "the table's seed", "rng": "the table's generator"}
_OTHER_GENERATOR = "another random generator"
_SAFE_CODE = {replacement.__code__ for replacement in REPLACEMENTS.values()}


def _in_code(code: types.CodeType) -> Iterator[Any]:
    """Yield the constants and the attribute names in `code`, and in the functions that are nested inside it."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, types.CodeType):
            yield from _in_code(step.argval)
        elif step.opname.endswith(("_ATTR", "_METHOD", "_CONST")):
            yield step.argval


def _unpacked(values: Iterable[Any]) -> Iterator[Any]:
    """Yield each value, and whatever is inside each tuple or frozen module."""
    for value in values:
        yield value
        if isinstance(value, tuple):
            yield from _unpacked(value)
        elif isinstance(value, types.ModuleType) and value.__spec__ is None:
            yield from _unpacked(each for name, each in vars(value).items() if not name.startswith("__"))


def _used_by(rule: Any) -> Iterator[Any]:
    """Yield everything that a frozen rule names. Its globals hold only what its own code uses."""
    in_globals = [value for name, value in rule.__globals__.items() if not name.startswith("__")]
    in_cells = [cell.cell_contents for cell in rule.__closure__ or ()]
    defaults = [rule.__defaults__, *(rule.__kwdefaults__ or {}).values()]
    return _unpacked([*_in_code(rule.__code__), *in_globals, *in_cells, *defaults])


def _source_of_chance(value: Any) -> str | None:
    """Return a description of the chance that `value` gives access to, or None if it gives none."""
    if isinstance(value, str):
        return _OTHER_GENERATOR if value == "random" else _FIELDS.get(value)
    if hasattr(value, "py_func"):  # Numba has compiled it with the core's own random rules, and not the replacements.
        return f"`{value.__name__}`, which needs the decorator `@rule` in place of Numba's"
    owner = getattr(value, "__self__", value)  # The functions of `random` and `np.random` are methods of one object.
    home = owner.__name__ if isinstance(owner, types.ModuleType) else type(owner).__module__
    modules = (home, str(getattr(value, "__module__", "")))
    is_generator = any(each == "random" or each.startswith("numpy.random") for each in modules)
    return _OTHER_GENERATOR if is_generator else None


def unlisted_chance(rules: Iterable[Any]) -> list[str]:
    """Return a clause for each use of chance that cannot be listed, in these frozen rules and all that they call."""
    clauses = []
    reached = list(rules)
    for rule in reached:  # The list grows as the loop goes.
        name = rule.__code__.co_name
        if name == random_fraction.__name__:
            clauses.append("it calls `random_fraction`")
        elif rule.__code__ not in _SAFE_CODE:
            for value in _used_by(rule):
                source = _source_of_chance(value)
                if source:
                    clauses.append(f"`{name}` uses {source}")
                elif isinstance(value, types.FunctionType) and hasattr(value, "is_rule") and value not in reached:
                    reached.append(value)
    return list(dict.fromkeys(clauses))
