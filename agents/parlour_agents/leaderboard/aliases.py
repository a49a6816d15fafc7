"""Find the versioned name of each of our networks on a board, so that the site can say that `ppo` is `ppo-v1`."""

from collections.abc import Mapping, Sequence

from parlour_agents.leaderboard.results import Json
from parlour_agents.loading import TRAINED, load, shipped_folders
from parlour_envs.core.game import Game
from parlour_envs.core.scene import listed

Aliases = dict[str, str]  # For the name of a row, the versioned name of the same agent.


def find_aliases(board: Json, game: Game) -> Aliases:
    """The rows that hold one of our networks under another name.

    Rows are matched by their weights, because `ppo` in stored results may be older than today's `ppo`.
    """
    names = [f"{kind}-v{number}" for kind in TRAINED for number in range(len(shipped_folders(game, kind)))]
    by_version = {load(name, game).version: name for name in names}
    aliases = {}
    for agent in board["agents"]:
        versioned_name = by_version.get(agent["version"])
        if versioned_name not in (None, agent["name"]):
            aliases[agent["name"]] = by_version[agent["version"]]
    return aliases


def alias_in_words(name: str, boards: Sequence[Json], aliases: Sequence[Mapping[str, str]]) -> str:
    """Say which of our networks a name stands for on these boards, or nothing. `aliases` has one item for each."""
    titles_by_alias: dict[str | None, list[str]] = {}
    for board, its_aliases in zip(boards, aliases, strict=True):
        if any(agent["name"] == name for agent in board["agents"]):
            titles_by_alias.setdefault(its_aliases.get(name), []).append(board["title"])
    usual, *exceptions = sorted(titles_by_alias, key=lambda alias: -len(titles_by_alias[alias]))
    sentences = [f"{name} is the same agent as {usual}."] if usual else []
    for alias in exceptions:
        titles = listed(list(dict.fromkeys(titles_by_alias[alias])))
        sentences.append(f"In {titles}, {name} is {alias or 'another agent'}.")
    return " ".join(sentences)
