"""Write the prompt that asks a language model for a move. It is made only from the seat's own scene and history.

Replies are cached under the whole prompt, so any change of wording makes the replies that users paid for useless.
"""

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
from parlour_envs.text.history_lines import HistoryLines
from parlour_envs.text.moves import NO_BRACKETS, offered

# The history is shortened to keep a prompt within LONGEST_PROMPT characters, but always gets _LEAST_HISTORY of them.
LONGEST_PROMPT = 12_000
_LEAST_HISTORY = 2_000


def _opening(game: Game, options: BaseOptions, seat: int) -> str:
    """Who is playing, and who gains with whom."""
    players = options.num_players
    others = [player((seat + places) % players) for places in range(1, players)]
    said = [f"You are {player(seat)} in a game of {game.title}. Going left from you: {listed(others)}."]
    teams = game.teams_for(options)
    if len(teams) < players:
        own_team = next(team for team in teams if seat in team)
        partners = [player(each) for each in own_team if each != seat]
        if partners:
            who = "partner is" if len(partners) == 1 else "partners are"
            said.append(f"Your {who} {listed(partners)}. Partners get the same payoff.")
        else:
            said.append("You have no partner.")
        said += [f"{listed(map(player, team))} are partners." for team in teams if seat not in team and len(team) > 1]
    if not game.zero_sum:
        said.append("One player's gain need not be another player's loss.")
    return " ".join(said)


def _rules(game: Game, options: BaseOptions) -> str:
    """The game's briefing. Without one, the game's page of rules and the values of its options."""
    if game.briefing:
        return " ".join([game.briefing(options), *game.house_rules])
    page = file_of(game, "page")
    aim = "Try to get the highest payoff." if game.zero_sum else "Try to make your own payoff as high as you can."
    lines = [page.read_text(encoding="utf-8-sig").strip() if page else aim]
    for name, allowed in options.allowed().items():
        if name not in COMMON_OPTIONS:
            lines.append(f"{name} = {getattr(options, name)}: {allowed.meaning}")
    return "\n".join([*lines, *game.house_rules])


def _card(name: str) -> str:
    """A card in words. A name such as `K?` is a glimpse, which shows only a rank."""
    is_glimpse = name[1:] == "?" and name[0] in RANK_LETTERS
    return a_rank(RANK_LETTERS.index(name[0])) if is_glimpse else card_words(name)


def _pile(pile: Pile) -> str:
    """A pile in words. Cards that a picture shows only from memory count as face down, since the history has them."""
    cards = [None] * len(pile.cards) if pile.recalled else pile.cards
    shown = [f"{_card(card)} (chosen)" if card in pile.marked else _card(card) for card in cards if card]
    hidden = cards.count(None)
    if not pile.counted:
        said = "face down"
    elif pile.squared and shown:
        said = f"{shown[0]} on top, and {len(cards) - 1} more" if len(cards) > 1 else shown[0]
    else:
        if hidden:
            shown.append(f"{plural(hidden, 'card')} face down")
        said = ", ".join(shown) or "no cards"
    return f"{pile.label}: {said}" if pile.label else said


def _runs(spaces: list[int]) -> str:
    """List some numbers, with three or more in a row written as `0 to 28`."""
    runs: list[list[int]] = []
    for space in spaces:
        if runs and space == runs[-1][-1] + 1:
            runs[-1].append(space)
        else:
            runs.append([space])
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)


def _scene_lines(scene: Scene) -> list[str]:
    """A scene in words. A track's `possible` paths are left out, since working them out is part of the game."""
    lines = [scene.note]
    for number, seat in enumerate(scene.seats):
        parts = [*map(_pile, seat.piles), *seat.notes]
        if parts:
            lines.append(f"{'You' if number == scene.viewer else player(number)}: {'; '.join(parts)}")
    if scene.centre:
        lines.append(f"In the centre: {'; '.join(map(_pile, scene.centre))}")
    if scene.track:
        lines += [f"Safe on path {number}: {_runs(path)}" for number, path in enumerate(scene.track.paths)]
        lines.append(scene.track.note)
    if scene.dice:
        lines.append(f"The dice: {listed(map(str, scene.dice))}")
    return [line for line in lines if line]


def _view_lines(game: Game, tables: Any, seat: int) -> list[str]:
    """What a seat sees now: its scene, or else the fields of its observation that do not depend on memory."""

    def observe(_: int) -> Floats:
        observation = np.empty(game.layout.size, np.float32)
        mask = np.empty(game.actions, np.int8)
        drivers(game).observe_one(tables, seat, observation, mask)
        return observation

    if game.scene:
        return _scene_lines(descriptions.scene(game, tables[0], seat, observe))
    fields = zip(game.layout.fields.values(), descriptions.plain_view(game, observe(seat)), strict=True)
    return [line for field, line in fields if not field.remembers]


def request(game: Game, table: Any, seat: int) -> str:
    """The end of a prompt: the legal moves, and how to reply."""
    moves = offered(game, table, seat)
    if not moves:
        return "It is not your turn." if table.status == PLAYING else "The game is over."
    how = (
        "Choose one move. You may think first, but end your reply with that move in square brackets, as written above."
    )
    return "\n".join(["Your legal moves:", *(f"[{name}]" for name in moves), "", how])


def prompt(history: GameHistory, seat: int) -> str:
    """The whole prompt for a seat: who is playing, the rules, the history, the seat's view and its legal moves."""
    game = history.game
    tables = history.table
    opening = _opening(game, history.options, seat)
    rules = f"The rules:\n{_rules(game, history.options)}"
    view = "\n".join(["What you see now:", *_view_lines(game, tables, seat)])
    ending = request(game, tables[0], seat)
    heading = "What has happened, oldest first:"
    room = LONGEST_PROMPT - len("\n\n".join([opening, rules, heading, view, ending]))
    lines = history.prompt_lines.setdefault(seat, HistoryLines())
    lines.catch_up(history.entries(seat))
    past = "\n".join([heading, *lines.fit(max(_LEAST_HISTORY, room))])
    return "\n\n".join([opening, rules, past, view, ""]).translate(NO_BRACKETS) + ending


class Conversation:
    """The texts for one seat in one game. The first is the whole prompt, and each later text has only what is new."""

    def __init__(self, history: GameHistory, seat: int) -> None:
        self._history = history
        self._seat = seat
        self._events_told: int | None = None
        self._view_told: list[str] = []

    def next_text(self) -> str:
        """Tell the seat what it has not been told yet, and list its legal moves."""
        history = self._history
        events = history.entries(self._seat)
        view = _view_lines(history.game, history.table, self._seat)
        if self._events_told is None:
            text = prompt(history, self._seat)
        else:
            text = self._update(events[self._events_told :], [line for line in view if line not in self._view_told])
        self._events_told = len(events)
        self._view_told = view
        return text

    def _update(self, new_events: list[dict[str, Any]], new_view: list[str]) -> str:
        ending = request(self._history.game, self._history.table[0], self._seat)
        parts = ["\n".join(["What has changed in what you see:", *new_view])] if new_view else []
        if new_events:
            heading = "What has happened since:"
            room = LONGEST_PROMPT - len("\n\n".join([heading, *parts, ending]))
            lines = HistoryLines()
            lines.catch_up(new_events)
            parts.insert(0, "\n".join([heading, *lines.fit(max(_LEAST_HISTORY, room))]))
        return "\n\n".join([*parts, ""]).translate(NO_BRACKETS) + ending
