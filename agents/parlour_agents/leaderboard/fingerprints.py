"""Notice that a user's own agent has changed, so that it does not keep the results of its earlier self.

A fingerprint has three parts, because each part alone misses some changes. The source shows an edit that matters only
in rare positions. The data shows new weights or a new table. The moves on a few fixed deals show a change anywhere
else, such as in a library, or in a model that the agent reads later.
"""

import ast
import contextlib
import hashlib
import importlib.machinery
import importlib.util
import sys
import types
import warnings
from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.base import Agent, ExternalAgent
from parlour_agents.evaluation.duplicate import deal_seeds, play_duplicate
from parlour_agents.leaderboard.suites import Suite
from parlour_agents.loading import baseline_name, load
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.seating.actors import AgentFault

_PROBE_DEALS = 8
_SEARCH_PROBE_DEALS = 1
_LIBRARIES = {"parlour_envs", "parlour_agents", "parlour_train", *sys.stdlib_module_names}
_INSTALLED_FOLDERS = {"site-packages", "dist-packages"}


def fingerprint(imported_from: str, suite: Suite) -> str | None:
    """A hash that changes when the agent `module:attribute` changes, or None if its results must not be stored."""
    agent = load(imported_from, suite.game)
    assert isinstance(agent, ExternalAgent)
    module = imported_from.strip().replace(".py:", ":").partition(":")[0]
    sources = _own_sources(module)
    if module not in sources:  # The module has no file, so an edit could pass unseen.
        return None
    digest = hashlib.sha256(repr(sorted(sources.items())).encode())
    modules = [sys.modules[name] for name in sorted(sources) if name in sys.modules]
    for part in _data([agent.actor, *modules], sources):
        digest.update(hashlib.sha256(part).digest())
    try:
        moves = _probe(agent, suite)
        is_repeatable = moves == _probe(load(imported_from, suite.game), suite)
    except AgentFault:  # The agent is named when it fails in the leaderboard's own games.
        return None
    if not is_repeatable:
        warnings.warn(
            f"The results of {imported_from} are not stored, because it played the same deals differently when it was "
            "asked twice. To have them stored, draw all its random numbers from the `rng` that `act` is given.",
            stacklevel=1,
        )
        return None
    digest.update(repr(moves).encode())
    return digest.hexdigest()[:20]


class _MoveRecorder:
    """Plays as another agent does, and keeps a list of that agent's answers."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.searches = agent.searches
        self.remembers = agent.remembers
        self.moves: list[Any] = []

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, **context: Any) -> Any:
        actions = np.asarray(self.agent.act(observations, masks, rng, **context))
        self.moves.append(actions.tolist())
        return actions


def _probe(agent: Agent, suite: Suite) -> list[Any]:
    """The agent's moves on fixed deals. They are whole games, so an agent that remembers or searches works as usual."""
    recorder = _MoveRecorder(agent)
    opponent = load(baseline_name(suite.game), suite.game)
    seeds = deal_seeds(_SEARCH_PROBE_DEALS if agent.searches else _PROBE_DEALS, "probe")
    play_duplicate(load(recorder, suite.game), opponent, suite.options, seeds, "probe")
    return recorder.moves


def _own_sources(module: str) -> dict[str, str]:
    """The code of a module, and of all the user's modules that it imports, by name. Comments are left out."""
    package = module.partition(".")[0]
    sources: dict[str, str] = {}
    waiting = _with_parents(module)
    while waiting:
        name = waiting.pop()
        top_level = name.partition(".")[0]
        if name in sources or (top_level != package and _is_library(top_level)):
            continue
        spec = _find_module(name)
        if spec is None or not Path(str(spec.origin)).is_file():
            continue
        content = Path(str(spec.origin)).read_bytes()
        try:
            tree = ast.parse(content)
        except (SyntaxError, ValueError):  # This is a compiled module, or one that cannot be imported.
            sources[name] = hashlib.sha256(content).hexdigest()
            continue
        sources[name] = ast.dump(tree)
        for imported in _imports(tree, spec.parent or ""):
            waiting += _with_parents(imported)
    return sources


def _with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """Every name that this code imports, even inside a function. Some of the names may not be modules."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _find_module(name: str) -> importlib.machinery.ModuleSpec | None:
    with contextlib.suppress(Exception):  # Finding `a.b` imports `a`, which may raise anything.
        return importlib.util.find_spec(name)
    return None


def _is_library(top_level: str) -> bool:
    spec = None if top_level in _LIBRARIES else _find_module(top_level)
    if spec is None:
        return True
    places = spec.submodule_search_locations or [str(spec.origin)]
    return any(_INSTALLED_FOLDERS.intersection(Path(place).parts) for place in places)


def _data(roots: list[Any], own_modules: Collection[str]) -> Iterator[bytes]:
    """The numbers, strings and arrays that these objects hold.

    A library's objects are not entered, since they hold things such as handles that differ in every process.
    """
    seen: dict[int, Any] = {}  # Holding each object stops its id from being used again.
    waiting = deque(roots)
    while waiting:
        value = waiting.popleft()
        if isinstance(value, str | bytes | int | float | np.generic | None):
            yield repr(value).encode()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield value.tobytes()
        elif id(value) not in seen:
            seen[id(value)] = value
            waiting.extend(_members(value, own_modules))


def _members(value: Any, own_modules: Collection[str]) -> list[Any]:
    if isinstance(value, dict):
        return [*value.keys(), *value.values()]
    if isinstance(value, list | tuple | np.ndarray):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, types.ModuleType):
        return _attributes(value) if value.__name__ in own_modules else []
    if isinstance(value, type):
        return _attributes(value) if value.__module__ in own_modules else []
    if type(value).__module__ in own_modules or isinstance(value, types.SimpleNamespace):
        return _attributes(value)
    if isinstance(value, Agent):
        return [value.version]
    torch = sys.modules.get("torch")  # An agent that holds a tensor has imported torch already.
    if torch and isinstance(value, torch.nn.Module):
        return [value.state_dict()]
    if torch and isinstance(value, torch.Tensor):
        return [value.detach().to_dense().cpu().double().numpy()]
    return []


def _attributes(value: Any) -> list[Any]:
    """Python's own attributes, such as `__file__`, are left out, so that moving the code changes nothing."""
    return [each for name, each in getattr(value, "__dict__", {}).items() if not name.startswith("__")]
