"""Turn a name into an agent."""

import inspect
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from parlour_agents.base import Agent, ExternalAgent, RandomAgent
from parlour_agents.llm.language_agent import PREFIX, LanguageAgent
from parlour_agents.planning.guided_search import DEFAULT_WORLDS, GuidedSearch
from parlour_agents.planning.ismcts import IsmctsAgent, why_no_search
from parlour_agents.policies.heuristic import HeuristicAgent
from parlour_agents.policies.neural_agent import load_neural
from parlour_agents.policies.onnx_agent import load_onnx
from parlour_agents.policies.sb3_agent import SB3Agent
from parlour_agents.policies.trained_agent import AGENT_FILE, GRAPH, WEIGHTS, TrainedAgent, read_agent_file
from parlour_agents.solving.solvers import BEST, BestResponse
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief, unknown
from parlour_envs.errors import InputError
from parlour_envs.registry import find_game
from parlour_envs.seating.actors import Actor, check_agent
from parlour_envs.utils.imports import import_named, is_importable, names_code

SHIPPED_AGENTS = Path(__file__).parent / "weights"
BUILT_IN = ("random", "heuristic", "ismcts", "ppo", "search")
NEWEST_PPO = 1
_BUILT_IN = re.compile(rf"({'|'.join(BUILT_IN)})(?:-v(\d+))?(?::(\d+))?")


class Description(NamedTuple):
    title: str
    words: str


_DESCRIPTIONS = {
    "random": Description("Random", "Plays any legal move. The easiest."),
    "heuristic": Description("Steady", "Follows a rule of thumb, as a careful player might."),
    "ismcts": Description("Guesser", "Searches a tree of moves in guessed deals, and plays them out at random."),
    "ppo": Description("Trained", "A small network that learned the game by playing it."),
    "search": Description("Thinker", "Tries its likeliest moves in many guessed deals before it picks one."),
}


def describe(name: str, agent: Any) -> Description:
    """For people who have not read the manual. Of anyone else's, it says what it can."""
    if not (ours := _ours(getattr(agent, "name", agent))) or isinstance(agent, ExternalAgent):
        training = agent.about.get("training", {}) if isinstance(agent, TrainedAgent) else {}
        steps = training.get("steps")
        kind = "A saved network" if isinstance(agent, TrainedAgent) else "An agent"
        return Description(
            name, f"{kind} that was added here" + (f", trained for {steps:,} steps." if type(steps) is int else ".")
        )
    title, words = _DESCRIPTIONS[ours[1]]
    return Description(title, f"{words} This is the older and shorter run." if ours[0] == "ppo-v0" else words)


def built_in_names(game: Game) -> list[str]:
    """Our own agents that can play this game."""
    lacks = {"heuristic": not game.heuristic, "ismcts": why_no_search(game), "ppo": not shipped_folders(game)}
    lacks["search"] = not game.resample
    return [name for name in BUILT_IN if not lacks.get(name)]


def baseline_name(game: Game) -> str:
    """What training and suites measure an agent against."""
    return "heuristic" if game.heuristic else "random"


def opponent_name(game: Game) -> str:
    """Whom a person plays, unless they choose."""
    return "ppo" if "ppo" in built_in_names(game) else baseline_name(game)


def _ours(agent: Any) -> re.Match[str] | None:
    """The name `search` came after the first release, so a user's saved agent of that name wins."""
    found = _BUILT_IN.fullmatch(agent.strip().lower()) if isinstance(agent, str) else None
    return None if found and found[1] == "search" and Path(agent.strip(), AGENT_FILE).is_file() else found


def is_built_in(agent: Any) -> bool:
    return _ours(agent) is not None


def _has_prefix(agent: Any, prefix: str) -> bool:
    """A folder of that very name wins, and so does an attribute of a module called what the prefix is."""
    if not (isinstance(agent, str) and agent.strip().lower().startswith(prefix)):
        return False
    return not os.path.exists(agent.strip()) and not (names_code(agent) and is_importable(agent))  # noqa: PTH110


def names_model(agent: Any) -> bool:
    return _has_prefix(agent, PREFIX)


def shipped_folders(game: Game) -> list[Path]:
    """Those of `ppo-v0`, `ppo-v1` and so on, as far as the game has them."""
    first = SHIPPED_AGENTS / game.id
    return [each for each in (first, *(first / f"v{n}" for n in range(1, NEWEST_PPO + 1))) if each.is_dir()]


def load(
    agent: Any,
    game: str | Game | None = None,
    seed: int | None = None,
    simulations: int | None = None,
    llm: Mapping[str, Any] | None = None,
) -> Agent:
    """An agent for a game. `seed` is for `choose`.

    `agent` is `"random"`, `"heuristic"`, `"ismcts"` (or with a budget, `"ismcts:5000"`), `"ppo"` (or a version,
    `"ppo-v0"`), `"search"` (or with a number of worlds, `"search:256"`), a saved agent's folder, `"llm:MODEL"`,
    `"best:AGENT"`, `"module:attribute"`, an OpenSpiel policy, or any object with `act`.
    A saved agent knows its own game. `llm` holds a language model's settings, such as `{"concurrency": 4}`.
    """
    found = None if game is None else find_game(game)
    is_model = names_model(agent)
    if llm is not None and not (is_model and isinstance(llm, Mapping)):
        raise InputError(f"`llm` is a dict of settings, for an agent that is named as {PREFIX}MODEL.")
    if isinstance(agent, Agent):
        check_agent(agent, found or agent.game)
        return agent
    text = os.fspath(agent).strip() if isinstance(agent, str | os.PathLike) else None
    ours = _ours(agent)
    if simulations is not None and not (ours and ours[1] == "ismcts"):
        raise InputError("Only ismcts takes `simulations`.")
    if _has_prefix(agent, BEST):
        loaded: Agent = BestResponse(load(agent.strip()[len(BEST) :], found))
    elif text and not ours and os.path.exists(path := os.path.expanduser(text)):  # noqa: PTH110, PTH111
        is_part = Path(path).name in (AGENT_FILE, WEIGHTS, GRAPH)
        loaded = load_saved(Path(path).parent if is_part else Path(path), found, seed)
    elif text is not None and not (ours or is_model or names_code(text)):
        raise InputError(
            unknown("agent", text, [*BUILT_IN, "a run's folder", "llm:MODEL", "best:AGENT", "module:attribute"])
        )
    elif found is None:
        raise InputError(f"Say which game {brief(agent)} is to play, such as game='gofish'.")
    elif is_model:
        loaded = LanguageAgent(found, agent.strip()[len(PREFIX) :], seed, llm)
    elif ours:
        loaded = _built_in(ours[1], ours[2], int(ours[3]) if ours[3] else simulations, found, seed)
    else:
        actor = _imported(text, found) if text else agent
        if hasattr(actor, "action_probabilities") and not isinstance(actor, Actor):
            from parlour_envs.openspiel import as_agent

            actor = as_agent(actor, found)
        if not isinstance(actor, Actor):
            raise InputError(f"{brief(agent)} is not an agent: it has no act(observations, masks, rng).")
        loaded = guest = ExternalAgent(actor, text or str(getattr(actor, "name", type(actor).__name__)), found, seed)
        guest.imported_from = text
    loaded.name = text or loaded.name
    return loaded


def load_saved(folder: Path, game: Game | None, seed: int | None) -> TrainedAgent:
    card = read_agent_file(folder, game)
    return (load_onnx if card.policy == GRAPH else load_neural)(folder, card, seed)


def from_sb3(
    model: Any, game: str | Game, seed: int | None = None, normalizer: Any = None, memory: bool | None = None
) -> Agent:
    """An agent from your own stable-baselines3 model, trained on `single_agent` or `vec_env`.

    It uses the model's `VecNormalize`. A model that was loaded with no env needs that as `normalizer`, and
    `memory=False` if its env had that. A `RecurrentPPO` has a fresh state for each seat of each game.
    """
    return SB3Agent(model, find_game(game), seed, normalizer, memory)


def search(
    agent: Any,
    game: str | Game | None = None,
    worlds: int = DEFAULT_WORLDS,
    others: Any = None,
    seed: int | None = None,
) -> Agent:
    """A search guided by any agent that does not remember. `agent` is anything that `load` takes.

    It tries the agent's likeliest moves in up to this many imagined `worlds`, and lets the agent play on in every seat.
    If you know who is in the other seats, give that agent as `others`.
    """
    guide = load(agent, game)
    found = GuidedSearch(guide, worlds, None if others is None else load(others, guide.game), seed)
    found.name = f"search({guide.name})"
    return found


def _built_in(kind: str, version: str | None, budget: int | None, game: Game, seed: int | None) -> Agent:
    folders = shipped_folders(game)
    if kind == "ppo" and not folders:
        others = ", ".join(built_in_names(game))
        raise InputError(f"No ppo agent ships for {game.title}. Train one, or choose from: {others}.")
    versions = [f"{kind}-v{number}" for number in range(len(folders) if kind == "ppo" else 1)]
    if int(version or 0) >= len(versions):
        raise InputError(f"There is no {kind}-v{version} for {game.title}. Its versions are: {', '.join(versions)}.")
    if kind == "ismcts":
        return IsmctsAgent(game, seed) if budget is None else IsmctsAgent(game, seed, budget)
    if kind == "search":
        guide = load("ppo" if folders else baseline_name(game), game)
        return GuidedSearch(guide, DEFAULT_WORLDS if budget is None else budget, seed=seed)
    if budget is not None:
        raise InputError(f"Only ismcts and search take a budget, not {kind}.")
    if kind == "ppo":
        return load_saved(folders[int(version or -1)], game, seed)
    return RandomAgent(game, seed) if kind == "random" else HeuristicAgent(game, seed)


def _imported(name: str, game: Game) -> Any:
    """The object at `module:attribute`. A class or function there is called, with the game if it takes one."""
    try:
        found = import_named(name)
        if inspect.isclass(found) or inspect.isfunction(found):
            found = found(**{"game": game.short_id} if "game" in inspect.signature(found).parameters else {})
    except Exception as error:
        raise InputError(f"Cannot load the agent {name!r}: {type(error).__name__}: {error}") from error
    return found


def split_label(spec: str) -> tuple[str | None, str]:
    """`NAME=AGENT` as its two parts. A folder whose own name holds `=` is left whole."""
    label, equals, rest = spec.rpartition("=")
    if not equals or not label.strip() or Path(spec).exists():
        return None, spec
    first, _, path = spec.partition("=")
    return (first.strip(), path) if first.strip() and Path(path).exists() else (label.strip(), rest)


def load_for_games(spec: str, games: list[Game]) -> list[Agent]:
    """`[NAME=]AGENT`, for each of these games that it can play. It is an error if there is none."""
    label, source = split_label(spec)
    agents, errors = [], []
    for game in games:
        try:
            agents.append(load(source, game))
            agents[-1].name = label or agents[-1].name
        except ValueError as error:
            errors.append(error)
    if not agents:
        raise errors[0]
    return agents
