"""All that a seat needs in order to move, as one text. It is made from the seat's own scene and history."""

import itertools
import math
from typing import Any

import numpy as np

from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS, BaseOptions
from parlour_envs.core.packs import RANK_LETTERS, a_rank, card_words
from parlour_envs.core.records import Floats
from parlour_envs.core.scene import Pile, Scene, listed, player, plural
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.drivers import drivers
from parlour_envs.history.game_history import GameHistory
from parlour_envs.registry import file_of
from parlour_envs.text import descriptions
from parlour_envs.text.moves import NO_BRACKETS, offered

LONGEST_PROMPT = 12_000  # characters, unless the rules, the table and the moves leave the history less than its least
_LEAST_HISTORY = 2_000
_SUMMARY_SHARE = 0.3  # of the history's room


def _rules(game: Game, options: BaseOptions) -> str:
    if game.briefing:
        return game.briefing(options)
    page, allowed = file_of(game, "page"), options.allowed()
    lines = [page.read_text(encoding="utf-8-sig").strip() if page else "Try to get the highest payoff."]
    lines += [
        f"{name} = {getattr(options, name)}: {allowed[name].meaning}" for name in allowed if name not in COMMON_OPTIONS
    ]
    return "\n".join(lines)


def _card(name: str) -> str:
    is_glimpse = name[1:] == "?" and name[0] in RANK_LETTERS
    return a_rank(RANK_LETTERS.index(name[0])) if is_glimpse else card_words(name)


def _pile(pile: Pile) -> str:
    cards = [None] * len(pile.cards) if pile.recalled else pile.cards
    shown, hidden = [_card(card) + " (chosen)" * (card in pile.marked) for card in cards if card], cards.count(None)
    if not pile.counted:
        said = "face down"
    elif pile.squared and shown:
        said = shown[0] + f" on top, and {len(cards) - 1} more" * (len(cards) > 1)
    else:
        said = ", ".join(shown + [f"{plural(hidden, 'card')} face down"] * (hidden > 0)) or "no cards"
    return f"{pile.label}: {said}" if pile.label else said


def _runs(spaces: list[int]) -> str:
    runs = ([space for _, space in run] for _, run in itertools.groupby(enumerate(spaces), lambda at: at[1] - at[0]))
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)


def _table(scene: Scene) -> list[str]:
    """A track's `possible` paths are left out, since they are an inference."""
    lines = [scene.note]
    for number, seat in enumerate(scene.seats):
        if parts := [*map(_pile, seat.piles), *seat.notes]:
            lines.append(f"{'You' if number == scene.viewer else player(number)}: {'; '.join(parts)}")
    if scene.centre:
        lines.append(f"In the centre: {'; '.join(map(_pile, scene.centre))}")
    if scene.track:
        lines += [f"Safe on path {number}: {_runs(path)}" for number, path in enumerate(scene.track.paths)]
        lines.append(scene.track.note)
    return [*filter(None, lines), *([f"The dice: {listed(map(str, scene.dice))}"] if scene.dice else [])]


def _sight(game: Game, tables: Any, seat: int) -> list[str]:
    def observe(_: int) -> Floats:
        observation, mask = np.empty(game.layout.size, np.float32), np.empty(game.actions, np.int8)
        drivers(game).observe_one(tables, seat, observation, mask)
        return observation

    if game.scene:
        return _table(descriptions.scene(game, tables[0], seat, observe))
    fields = zip(game.layout.fields.values(), descriptions.plain_view(game, observe(seat)), strict=True)
    return [line for field, line in fields if not field.remembers]


def _fitting(lines: Any, room: float) -> list[str]:
    """The first of these, as many as there is room for."""
    taken = []
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            break
        taken.append(line)
    return taken


def _summary(entries: list[dict[str, Any]], room: float) -> list[str]:
    """The latest of each kind of event, seat by seat if there is room. Rare kinds matter most, so they go in first."""
    for keys in (("kind", "seat"), ("kind",)):
        groups: dict[Any, tuple[int, int]] = {}
        for place, entry in enumerate(entries):
            key = tuple(str(entry.get(each)) for each in keys)
            groups[key] = groups.get(key, (0, 0))[0] + 1, place
        rarest = sorted(groups.values())
        lines = [
            f"- {entries[place]['text']}" + f" (the last of {count} like it)" * (count > 1) for count, place in rarest
        ]
        if len(kept := _fitting(lines, room)) == len(lines):
            break
    return [line for _, line in sorted(zip((place for _, place in rarest), kept, strict=False))]


def _past(entries: list[dict[str, Any]], room: int) -> list[str]:
    def latest(room: float) -> list[str]:
        return _fitting((f"- {entry['text']}" for entry in reversed(entries)), room)[::-1]

    if len(recent := latest(room)) == len(entries):
        return recent or ["Nothing yet."]
    older = entries[: len(entries) - len(recent := latest(room * (1 - _SUMMARY_SHARE)))]
    heading, divider = f"A summary of the first {len(older):,} events:", "Every event since then:"
    return [heading, *_summary(older, math.floor(room * _SUMMARY_SHARE) - len(heading + divider) - 2), divider, *recent]


def _request(game: Game, table: Any, seat: int) -> str:
    if not (moves := offered(game, table, seat)):
        return "It is not your turn." if table.status == PLAYING else "The game is over."
    how = (
        "Choose one move. You may think first, but end your reply with that move in square brackets, as written above."
    )
    return "\n".join(["Your legal moves:", *(f"[{name}]" for name in moves), "", how])


def prompt(record: GameHistory, seat: int) -> str:
    game, options, tables = record.game, record.options, record.table
    others = [player((seat + places) % options.num_players) for places in range(1, options.num_players)]
    opening = f"You are {player(seat)} in a game of {game.title}. Going left from you: {listed(others)}."
    rules, sight = f"The rules:\n{_rules(game, options)}", "\n".join(["What you see now:", *_sight(game, tables, seat)])
    request, heading = _request(game, tables[0], seat), "What has happened, oldest first:"
    room = LONGEST_PROMPT - len("\n\n".join([opening, rules, heading, sight, request]))
    past = "\n".join([heading, *_past(record.entries(seat), max(_LEAST_HISTORY, room))])
    return "\n\n".join([opening, rules, past, sight, ""]).translate(NO_BRACKETS) + request
