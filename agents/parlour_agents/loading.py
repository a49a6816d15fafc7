"""Turn whatever a user gives as an agent (a name, a folder, a model or an object) into an `Agent`."""

import glob
import inspect
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from parlour_agents.base import Agent, ExternalAgent, RandomAgent
from parlour_agents.llm.language_agent import LLM_PREFIX, LanguageAgent
from parlour_agents.mixture_names import names_mixture, read_mixture
from parlour_agents.planning.afterstates import why_no_look_ahead
from parlour_agents.planning.beliefs import Belief, belief_name
from parlour_agents.planning.guided_search import DEFAULT_WORLDS, GuidedSearch
from parlour_agents.planning.ismcts import DEFAULT_SIMULATIONS, IsmctsAgent, WeighedIsmctsAgent, why_no_ismcts
from parlour_agents.planning.td_agent import load_td
from parlour_agents.policies.agent_file import afterstate_layout, read_agent_file
from parlour_agents.policies.heuristic import HeuristicAgent
from parlour_agents.policies.mixture_agent import Mixture
from parlour_agents.policies.neural_agent import load_neural
from parlour_agents.policies.onnx_agent import load_onnx
from parlour_agents.policies.sb3_agent import SB3Agent
from parlour_agents.policies.trained_agent import AGENT_FILE, GRAPH, WEIGHTS, TrainedAgent
from parlour_agents.solving.solvers import BEST_PREFIX, BestResponse
from parlour_agents.variants import for_game
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief, unknown
from parlour_envs.errors import InputError
from parlour_envs.registry import find_game, source_of_agents
from parlour_envs.seating.actors import Actor
from parlour_envs.seating.lineup import Lineup
from parlour_envs.seating.opponent_mix import is_self
from parlour_envs.utils.files import expand_home
from parlour_envs.utils.imports import import_named, names_code

SHIPPED_AGENTS = Path(__file__).parent / "weights"
BUILT_IN = ("random", "heuristic", "ismcts", "ppo", "search", "td")
TRAINED = {"ppo": (".", "v1"), "td": ("td-v0",)}  # The folder of each version, inside the folder of a game.
_BUILT_IN_NAME = re.compile(rf"(?P<kind>{'|'.join(BUILT_IN)})(?:-v(?P<version>\d+))?(?::(?P<budget>\d+))?")


def load(
    agent: Any,
    game: str | Game | None = None,
    seed: int | None = None,
    simulations: int | None = None,
    llm: Mapping[str, Any] | None = None,
    weigh: Belief | None = None,
) -> Agent:
    """Make an agent from a name, a saved agent's folder, or an object of your own.

    | `agent` | What you get |
    |---|---|
    | `"random"` | An agent that plays any legal action. |
    | `"heuristic"` | The game's rule of thumb. |
    | `"ppo"`, `"ppo-v0"` | Our newest trained agent for the game, or a particular version. |
    | `"td"`, `"td-v0"` | Our trained agent that looks one move ahead, in a game that has one. |
    | `"ismcts"`, `"ismcts:5000"` | Tree search, with 300 simulations for each decision or the number that you give. |
    | `"search"`, `"search:256"` | Search guided by `ppo`, in 64 resampled worlds or the number that you give. |
    | `"runs/mine"` | The agent that is saved in that folder. |
    | `"llm:MODEL"` | A language model. |
    | `"best:AGENT"` | The exact best response to another agent, in a small game. |
    | `"mix:ppo@0.7,runs/mine@0.3"` | A `mixture` of those agents, with those weights. |
    | `"module:attribute"` | Your own agent, imported from a module. A class or a function is called to make it. |
    | an object | Your own object with `act(observations, masks, rng)`, or an OpenSpiel policy. |

    Our names always win over your folders and modules. To load a folder called `search`, write `"./search"`, or give
    a `Path`. To load from a module called `llm` or `best`, give its file name, as in `"best.py:Mine"`.

    Args:
        agent: The agent to load, in one of the forms above. An agent that is loaded already is returned as it is,
            or as a copy if `game` is a variant of its own game.
        game: The game that the agent will play, as a name or a `Game`. A saved agent knows its game, so it needs none.
        seed: The seed of the agent's own random generator, which `Agent.choose` uses.
        simulations: The number of simulations for each decision. Only `ismcts` takes this argument.
        llm: The settings of a language model, such as `{"concurrency": 4}`. Only `llm:MODEL` takes this argument.
        weigh: Your belief about the hidden cards, as for `search`. Only `ismcts` and `search` take this argument.

    Returns:
        The agent. If `agent` was a string or a path, the agent's `name` is text that loads the agent again,
            unless you gave `weigh`.

    Raises:
        InputError: If the name is unknown, `game` is needed but missing, the agent cannot play the game, or a saved
            agent is damaged. A `Lineup` is refused too, because it is several agents.
    """
    if isinstance(agent, Lineup):
        raise InputError(
            f"A Lineup seats several agents, and is not itself one agent. Give a single agent here, not {brief(agent)}."
        )
    game = None if game is None else find_game(game)
    if llm is not None and not (names_language_model(agent) and isinstance(llm, Mapping)):
        raise InputError(f"`llm` is a dict of settings, for an agent that is named as {LLM_PREFIX}MODEL.")
    built_in = _parse_built_in(agent)
    if weigh is not None and not (built_in and built_in["kind"] in ("ismcts", "search")):
        raise InputError("Only the names ismcts and search take `weigh`. For another guide, use parlour_agents.search.")
    if isinstance(agent, Agent):
        return for_game(agent, game or agent.game)
    if simulations is not None and not (built_in and built_in["kind"] == "ismcts"):
        raise InputError("Only ismcts takes `simulations`.")
    if not isinstance(agent, str | os.PathLike):
        return _wrap_object(agent, _require_game(agent, game), seed)

    name = agent.strip() if isinstance(agent, str) else path_name(agent)
    path = expand_home(name)
    loaded: Agent
    if built_in:
        loaded = _load_built_in(built_in, _require_game(agent, game), seed, simulations, weigh)
    elif names_language_model(agent):
        loaded = LanguageAgent(_require_game(agent, game), name[len(LLM_PREFIX) :], seed, llm)
    elif _has_prefix(agent, BEST_PREFIX):
        loaded = BestResponse(load(name[len(BEST_PREFIX) :], game))
    elif names_mixture(agent):
        loaded = load_mixture(*read_mixture(name), game, seed)
    elif name and os.path.exists(path):  # noqa: PTH110
        loaded = _load_saved(path, game, seed)
    elif not isinstance(agent, str):
        raise InputError(f"There is no saved agent at {name}.")
    elif names_code(name):
        game = _require_game(agent, game)
        loaded = _wrap_object(_import_agent(name, game), game, seed, imported_from=name)
    else:
        choices = [*BUILT_IN, "a run's folder", "llm:MODEL", "best:AGENT", "mix:AGENT,AGENT", "module:attribute"]
        raise InputError(unknown("agent", name, choices))
    loaded.name = name if weigh is None else f"{name}({belief_name(weigh)})"
    return loaded


def search(
    agent: Any,
    game: str | Game | None = None,
    worlds: int = DEFAULT_WORLDS,
    others: Any = None,
    seed: int | None = None,
    weigh: Belief | None = None,
) -> Agent:
    """Make an agent that looks ahead before each move, guided by another agent.

    A *resampled world* is a copy of the table in which the cards that the seat cannot see are dealt again at random.
    The search tries the guide's likeliest moves in many such worlds, and lets the guide play on in every seat. It then
    weighs each move's mean result against how likely the guide was to make that move.

    Args:
        agent: The guide, in any form that `load` takes. The guide must not be an agent that remembers.
        game: The game to play, as a name or a `Game`. You can leave it out if the guide is loaded or saved.
        worlds: The largest number of worlds for one decision, from 2 to 100,000. More worlds take more time.
        others: The agent that the search imagines in its opponents' seats, if you know who is there. By default it
            imagines the guide, as it always does for a partner. This must be one agent, and not a `Lineup`.
        seed: The seed of the agent's own random generator, which `Agent.choose` uses.
        weigh: Your belief about the hidden cards, as a function `log_weights(observations, tables)`. It is given many
            worlds for one decision, and the deciding seat's observation once for each world. It returns a log weight
            for each world, which may be `-inf`. The search then draws its worlds in proportion to the weights.

    Returns:
        The searching agent, whose name is `search(GUIDE)`. With `weigh`, the name says so, and there is no `version`.

    Raises:
        InputError: If `load` refuses `agent` or `others`, either of them remembers, `worlds` is out of range,
            `weigh` is not such a function, or the game has no `resample` function.
    """
    guide = load(agent, game)
    opponent = None if others is None else load(others, guide.game)
    searcher = GuidedSearch(guide, worlds, opponent, seed, weigh)
    searcher.name = f"search({guide.name})" if weigh is None else f"search({guide.name}, {belief_name(weigh)})"
    return searcher


def from_sb3(
    model: Any, game: str | Game, seed: int | None = None, normalizer: Any = None, memory: bool | None = None
) -> Agent:
    """Make an agent from your own stable-baselines3 model, which you trained on `single_agent` or `vec_env`.

    The agent samples a legal action from the model's policy. With a DQN, it takes the legal action that has the highest
    Q-value. With a `RecurrentPPO`, it keeps a separate LSTM state for each seat of each game. To save the model as an
    agent that needs no torch, use `parlour_train.export`.

    Args:
        model: A `MaskablePPO`, `PPO`, `RecurrentPPO`, `A2C` or `DQN` model, or the policy of such a model.
        game: The game that the model was trained on, as a name or a `Game`.
        seed: The seed of the agent's own random generator, which `Agent.choose` uses.
        normalizer: The `VecNormalize` or `NormalizeObservation` that the model was trained under, or False if no
            wrapper changed its observations or actions. You need to give it only if Parlour cannot tell, as for a model
            that was saved without its `VecNormalize`, or for a policy without its model.
        memory: The `memory` option of the env that the model was trained on. You need to give it only if Parlour
            cannot tell, as for some models that were saved with an earlier version of Parlour.

    Returns:
        An agent with a frozen copy of the model, so further training of the model does not change the agent.

    Raises:
        InputError: If the model is of another kind, its spaces do not fit the game, the agent would not play as the
            model does in its own env, or `normalizer` or `memory` is needed and missing, or contradicts that env.
    """
    return SB3Agent(model, find_game(game), seed, normalizer, memory)


def load_mixture(members: Sequence[Any], weights: Sequence[Any], game: str | Game | None, seed: int | None) -> Mixture:
    """Load a mixture's members. If no game is given, the first member must know its game."""
    first = load(members[0], game)
    others = [load(member, game or first.game) for member in members[1:]]
    return Mixture([first, *others], weights, seed)


def _require_game(agent: Any, game: Game | None) -> Game:
    if game is None:
        raise InputError(f"Say which game {brief(agent)} is to play, such as game='gofish'.")
    return game


def _load_built_in(
    name: re.Match[str], game: Game, seed: int | None, simulations: int | None, weigh: Belief | None
) -> Agent:
    kind = name["kind"]
    budget = int(name["budget"]) if name["budget"] else simulations
    is_trained = kind in TRAINED
    folders = shipped_folders(game, kind) if is_trained else []
    if is_trained and not folders:
        others = ", ".join(built_in_names(game))
        base_has_one = shipped_folders(game.lineage[-1], kind)
        why = ", which has other observations or actions than its base" if base_has_one else ""
        raise InputError(f"No {kind} agent ships for {game.title}{why}. Train one, or choose from: {others}.")
    num_versions = len(folders) if is_trained else 1
    version = int(name["version"]) if name["version"] else num_versions - 1
    if version >= num_versions:
        versions = ", ".join(f"{kind}-v{number}" for number in range(num_versions))
        raise InputError(f"There is no {kind}-v{version} for {game.title}. Its versions are: {versions}.")

    if kind == "ismcts":
        budget = DEFAULT_SIMULATIONS if budget is None else budget
        return IsmctsAgent(game, seed, budget) if weigh is None else WeighedIsmctsAgent(game, seed, budget, weigh)
    if kind == "search":
        guide = load("ppo" if shipped_folders(game) else baseline_name(game), game)
        return GuidedSearch(guide, DEFAULT_WORLDS if budget is None else budget, seed=seed, weigh=weigh)
    if budget is not None:
        raise InputError(f"Only ismcts and search take a budget, not {kind}.")
    if is_trained:
        return _load_saved(folders[version], game, seed)
    if kind == "heuristic":
        return HeuristicAgent(game, seed)
    assert kind == "random", f"{kind} is in BUILT_IN, but nothing makes it."
    return RandomAgent(game, seed)


def _load_saved(path: Path, game: Game | None, seed: int | None) -> TrainedAgent:
    """Load a saved agent from its folder, or from the path of one of its files."""
    folder = _agent_folder(path)
    agent_file = read_agent_file(folder, game)
    if agent_file.policy == GRAPH:
        return load_onnx(folder, agent_file, seed)
    if agent_file.worlds:
        return load_td(folder, agent_file, seed)
    return load_neural(folder, agent_file, seed)


def _agent_folder(path: Path) -> Path:
    return path.parent if path.name in (AGENT_FILE, WEIGHTS, GRAPH) else path


def _import_agent(name: str, game: Game) -> Any:
    """Import `module:attribute`. A class or a function is called, with the game's name if it takes `game`."""
    try:
        imported = import_named(name)
        if not (inspect.isclass(imported) or inspect.isfunction(imported)):
            return imported
        arguments = {"game": game.short_id} if "game" in inspect.signature(imported).parameters else {}
        return imported(**arguments)
    except Exception as error:  # This runs the user's own code, which may raise anything.
        raise InputError(f"Cannot load the agent {name!r}: {type(error).__name__}: {error}") from error


def _wrap_object(actor: Any, game: Game, seed: int | None, imported_from: str | None = None) -> ExternalAgent:
    """Make an `Agent` from a user's object that has `act`, or from an OpenSpiel policy."""
    if hasattr(actor, "action_probabilities") and not isinstance(actor, Actor):
        from parlour_envs.openspiel import as_agent

        actor = as_agent(actor, game)
    if not isinstance(actor, Actor):
        raise InputError(f"{brief(imported_from or actor)} is not an agent: it has no act(observations, masks, rng).")
    name = imported_from or str(getattr(actor, "name", type(actor).__name__))
    agent = ExternalAgent(actor, name, game, seed)
    agent.imported_from = imported_from
    return agent


def _parse_built_in(agent: Any) -> re.Match[str] | None:
    """Split a name such as `ppo-v0` or `search:256` into its kind, version and budget. Anything else gives None."""
    return _BUILT_IN_NAME.fullmatch(agent.strip().lower()) if isinstance(agent, str) else None


def is_built_in(agent: Any) -> bool:
    """Say whether `agent` is the name of one of our own agents."""
    return _parse_built_in(agent) is not None


def _has_prefix(agent: Any, prefix: str) -> bool:
    return isinstance(agent, str) and agent.strip().lower().startswith(prefix)


def names_language_model(agent: Any) -> bool:
    """Say whether `agent` is the name of a language model, `llm:MODEL`."""
    return _has_prefix(agent, LLM_PREFIX)


def _is_our_name(agent: Any) -> bool:
    return is_built_in(agent) or names_language_model(agent) or names_mixture(agent) or _has_prefix(agent, BEST_PREFIX)


def path_name(path: str | os.PathLike[str]) -> str:
    """Write a path as text that is read as that path wherever an agent is named, so the folder `ppo` is `./ppo`."""
    text = os.fspath(path)
    is_taken = _is_our_name(text) or is_self(text)
    return f"./{text}" if is_taken or text.startswith(("-", " ")) else text


def folder_of(agent: Any) -> Path | None:
    """Return the folder in which `load` would look for a saved agent. One of our names, or an object, gives None."""
    if not isinstance(agent, str | os.PathLike) or _is_our_name(agent):
        return None
    return _agent_folder(expand_home(agent.strip() if isinstance(agent, str) else os.fspath(agent)))


def is_pattern(agent: Any) -> bool:
    """Say whether `agent` is a pattern such as `runs/a/*`. A folder that exists is never a pattern."""
    if not isinstance(agent, str) or glob.escape(agent) == agent or _is_our_name(agent):
        return False
    return not os.path.exists(expand_home(agent))  # noqa: PTH110


def escape_existing_folder(pattern: str) -> Path:
    """Make a pattern ready for `glob`, by escaping the part that names an existing folder, such as `runs [v2]`."""
    path = expand_home(pattern)
    folder = next((parent for parent in path.parents if os.path.isdir(parent)), Path())  # noqa: PTH112
    return Path(glob.escape(str(folder)), path.relative_to(folder))


def shipped_folders(game: Game, kind: str = "ppo") -> list[Path]:
    """Return the folder of each version of this kind of trained agent that ships for the game, oldest first."""
    source = source_of_agents(game)
    if kind == "td" and afterstate_layout(game) != afterstate_layout(source):
        return []
    folders = [SHIPPED_AGENTS / source.id / name for name in TRAINED[kind]]
    return [folder for folder in folders if folder.is_dir()]


def built_in_names(game: Game) -> list[str]:
    """Return the names of our own agents that can play this game."""
    can_play = {
        "random": True,
        "heuristic": game.heuristic is not None,
        "ismcts": why_no_ismcts(game) is None,
        "ppo": bool(shipped_folders(game)),
        "search": game.resample is not None,
        "td": bool(shipped_folders(game, "td")) and why_no_look_ahead(game) is None,
    }
    return [name for name in BUILT_IN if can_play[name]]


def baseline_name(game: Game) -> str:
    """Return the name of the agent that training and suites measure other agents against."""
    return "heuristic" if game.heuristic else "random"


def opponent_name(game: Game) -> str:
    """Return the name of the agent that a person plays against by default."""
    return "ppo" if "ppo" in built_in_names(game) else baseline_name(game)


class Description(NamedTuple):
    title: str
    words: str


_DESCRIPTIONS = {
    "random": Description("Random", "Plays any legal move. The easiest."),
    "heuristic": Description("Steady", "Follows a rule of thumb, as a careful player might."),
    "ismcts": Description("Guesser", "Searches a tree of moves in guessed deals, and plays them out at random."),
    "ppo": Description("Trained", "A small network that learned the game by playing it."),
    "search": Description("Thinker", "Tries its likeliest moves in many guessed deals before it picks one."),
    "td": Description("Planner", "Looks at what each move would leave on the table. The strongest quick player."),
}


def describe(name: str, agent: Any) -> Description:
    """Describe an agent for people who have not read the manual. `name` is the title of an agent that is not ours."""
    built_in = _parse_built_in(getattr(agent, "name", agent))
    if built_in and not isinstance(agent, ExternalAgent):
        title, words = _DESCRIPTIONS[built_in["kind"]]
        if built_in.group() == "ppo-v0":
            words += " This is the older and shorter run."
        return Description(title, words)
    if not isinstance(agent, TrainedAgent):
        return Description(name, "An agent that was added here.")
    steps = agent.about.get("training", {}).get("steps")
    if type(steps) is int:
        return Description(name, f"A saved network that was added here, trained for {steps:,} steps.")
    return Description(name, "A saved network that was added here.")


def split_label(spec: str) -> tuple[str | None, str]:
    """Split `NAME=AGENT` into its label and its agent. The label is None if there is none.

    A label or a folder's name may itself hold `=`, as in `runs/lr=0.1`, so the longest path that exists is the agent.
    """
    splits: list[tuple[str | None, str]] = [(None, spec)]
    for equals in re.finditer("=", spec):
        label = spec[: equals.start()].strip()
        if label:
            splits.append((label, spec[equals.end() :]))
    if len(splits) == 1:
        return splits[0]
    for split in splits:
        if _is_on_disk(split[1]):
            return split
    if _is_our_name(splits[-1][1]) or names_code(splits[-1][1]):
        return splits[-1]
    # The agent is a path that does not exist. It is kept whole, so that the error can name it.
    starts_as_path = len(Path(spec.partition("=")[0]).parts) > 1
    return splits[0] if starts_as_path else splits[1]


def _is_on_disk(agent: str) -> bool:
    """Say whether `agent` is an existing path, a pattern that matches one, a mixture, or a best response to those."""
    if names_mixture(agent):
        return True
    if _has_prefix(agent, BEST_PREFIX):
        return _is_on_disk(agent.strip()[len(BEST_PREFIX) :])
    if is_pattern(agent):
        return bool(glob.glob(str(escape_existing_folder(agent))))  # noqa: PTH207
    return bool(agent.strip()) and os.path.exists(expand_home(agent.strip()))  # noqa: PTH110


def load_for_games(spec: str, games: list[Game]) -> list[Agent]:
    """Load `[NAME=]AGENT` for each of these games that the agent can play. It is an error if it can play none."""
    label, source = split_label(spec)
    agents: list[Agent] = []
    errors: list[InputError] = []
    for game in games:
        try:
            agent = load(source, game)
        except InputError as error:
            errors.append(error)
            continue
        agent.name = label or agent.name
        agents.append(agent)
    if not agents:
        raise errors[0]
    return agents
