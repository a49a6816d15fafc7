"""A person's legal moves as a tree of clicks, with what to tell them at each point."""

import re
from typing import Any

from parlour_agents.play.frames import Json, with_names
from parlour_envs.core.packs import card_words
from parlour_envs.envs.table_env import TableEnv

Clicks = list[tuple[str, str]]  # each target, and the words on its button if it has one
_NOUNS = {"card": "a card", "rank": "a rank", "suit": "a suit", "seat": "a player", "place": "a card", "pile": "a pile"}


def _clicks(env: TableEnv, seat: int) -> dict[int, Clicks]:
    found, clicks = {}, env.game.host.clicks
    for action, gesture in env.gestures(seat).items():
        parts = [each.partition("|")[::2] for each in clicks(env._tables[0], seat, action)] if clicks else None
        found[action] = [
            (target, with_names(words or (target[4:] if target.startswith("say:") else ""), seat))
            for target, words in parts or [(target, "") for target in gesture]
        ]
    return found


def _node(env: TableEnv, seat: int, picks: tuple[str, ...], moves: dict[int, Clicks]) -> Json:
    branches: dict[tuple[str, str], dict[int, Clicks]] = {}
    for action, clicks in moves.items():  # one move's clicks may be the start of another's
        branches.setdefault(clicks[0] if clicks else ("say:Done", "Done"), {})[action] = clicks[1:]
    choices = []
    for (target, words), rest in branches.items():
        is_move = len(rest) == 1 and not any(rest.values())
        then: Any = {"action": min(rest)} if is_move else _node(env, seat, (*picks, target), rest)
        choices.append({"target": target, "words": words, **then})
    nouns = dict.fromkeys(_NOUNS.get(target.partition(":")[0], "a move") for target, _ in branches)
    prompt = env.game.host.prompt
    words = prompt(env._tables[0], seat, picks) if prompt else f"Choose {' or '.join(nouns)}."
    return {"prompt": with_names(words, seat), "choices": choices}


def menu(env: TableEnv, seat: int, scene: Json) -> Json:
    """`refusals` says, of each card in sight that could be thought playable, why it is not."""
    root, why_not = _node(env, seat, (), _clicks(env, seat)), env.game.host.why_not
    if not why_not:
        return root | {"refusals": {}}
    offered, refusals = {choice["target"] for choice in root["choices"]}, {}
    for pile in scene["seats"][seat]["piles"] + scene["centre"]:
        for target in [f"card:{card}" for card in pile["cards"]] if pile["picks"] == "card" else [pile["target"]]:
            if target.startswith("card:") and target not in offered:
                refusals[target] = why_not(env._tables[0], seat, target.removeprefix("card:"))
    return root | {"refusals": refusals}


def move_in_words(env: TableEnv, seat: int, action: int) -> str:
    cards = {name: f"the {card_words(name)}" for name in env.game.pack.names if card_words(name) != name}
    return with_names(re.sub(r"\w+", lambda word: cards.get(word[0], word[0]), env.action_name(action)), seat)
