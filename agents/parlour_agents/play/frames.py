"""A game as one viewer follows it: frames of the table, lines of a log, and score sheets.

All of it is made from the viewer's own scenes and history, until the game is over and the cards are turned up.
"""

import collections
import copy
import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from parlour_envs.core.hosting import Event
from parlour_envs.core.packs import members
from parlour_envs.core.scene import Pile, Scene, Viewer, listed
from parlour_envs.core.table import ENDED, PLAYING, best_paid
from parlour_envs.envs.table_env import TableEnv

Json = dict[str, Any]
NAMES = ("Ada", "Ben", "Cleo", "Dev", "Esme", "Finn", "Gita", "Hugo", "Iris", "Jon", "Kit", "Lena", "Mo")
_OUT = {"title": "You are out", "out": True}
_UNSAID = ("payoff", "see")  # the engine's own kinds of event, which the table shows in other ways


def name_of(seat: int, viewer: Viewer = None) -> str:
    return "You" if seat == viewer else NAMES[seat] if seat < len(NAMES) else f"Player {seat + 1}"


def with_names(text: str, viewer: Viewer) -> str:
    return re.sub(r"player_(\d+)", lambda seat: "you" if int(seat[1]) == viewer else name_of(int(seat[1])), text)


def _pile(pile: Pile, viewer: Viewer) -> Json:
    cards = list(pile.cards[:1] if pile.squared else pile.cards)
    shown = {
        "label": with_names(pile.label, viewer),
        "cards": cards,
        "count": len(pile.cards) if pile.counted else None,
    }
    return shown | {"squared": pile.squared, "picks": pile.picks, "target": pile.target, "picked": list(pile.marked)}


def scene_json(scene: Scene, viewer: Viewer) -> Json:
    seats = [
        {"piles": [_pile(pile, viewer) for pile in seat.piles], "notes": seat.notes[:]}
        | {"tokens": list(map(vars, seat.tokens))}
        for seat in scene.seats
    ]
    return {
        "seats": seats,
        "centre": [_pile(pile, viewer) for pile in scene.centre],
        "tokens": list(map(vars, scene.tokens)),
        "track": scene.track and dataclasses.asdict(scene.track),
        "dice": list(scene.dice),
        "note": with_names(scene.note, viewer),
        "mover": scene.mover,
    }


def headline(table: Any, viewer: Viewer) -> str:
    """Where all but one win, it names the loser."""
    winners, verb = members(best_paid(table)), "win"
    if not winners:
        return "It is a tie"
    if len(winners) == table.players - 1 > 1:
        winners, verb = [seat for seat in range(table.players) if seat not in winners], "lose"
    names = listed(name_of(seat, viewer) for seat in sorted(winners, key=lambda seat: seat != viewer))
    return f"{names} {verb}" + "s" * (len(winners) == 1 and viewer not in winners)


class FrameBuilder:
    """Call `follow` after the deal, and after each step. A frame with a `sheet` is a place to stop."""

    def __init__(self, env: TableEnv, viewer: Viewer) -> None:
        self.env, self.viewer, self.host = env, viewer, env.game.host
        self.totals = [0.0] * env.options.num_players
        self.is_out = False
        self._kinds = {kind.name: kind for kind in env.game.told.kinds}
        self._read, self._deals, self._scene, self._table = 0, 0, Scene([]), self._true_table()
        self._headings: dict[str, list[float]] = collections.defaultdict(lambda: [0.0] * env.options.num_players)
        self._fresh: list[str] = []

    def _true_table(self) -> Any:
        return self.env._tables.copy()[0]

    def has_moved(self) -> None:
        """The cards that have reached the viewer stay marked until then."""
        self._fresh = []

    def follow(self) -> list[Json]:
        before, self._table = self._table, self._true_table()
        events = self.env.history(self.viewer, start=self._read)
        is_first, self._read = not self._scene.seats, self._read + len(events)
        frames = list(self._frames(events, before, is_first))
        if self.viewer is not None and not self.is_out and self._table.status == PLAYING and self._has_left():
            self.is_out = True
            stop = next((frame for frame in frames if frame["sheet"]), frames[-1])
            stop["sheet"] = (stop["sheet"] or self._sheet("", self._scene, stop["lines"])) | _OUT
        return frames

    def _has_left(self) -> bool:
        assert self.viewer is not None
        is_out = self.host.is_out or (lambda table, seat: seat in members(table.eliminated))
        return is_out(self._table, self.viewer)

    def _frames(self, events: list[Event], before: Any, is_dealing: bool) -> Iterator[Json]:
        """The rules deal again within the step that ends a deal, so that ending is acted out on the last scene."""
        host, stage, lines, told = self.host, self._scene, list[Json](), list[Json]()
        for event in events:
            if event["kind"] == host.dealing:
                if self._deals:
                    stage.mover = None
                    yield self._frame(stage, lines, self._sheet(f"End of deal {self._deals}", stage, told))
                    self._headings.clear()
                    lines, told, self._fresh = [], [], []
                self._deals, is_dealing = self._deals + 1, True
            if line := self._line(event, before, is_dealing):
                lines.append(line)
                told.append(line)
            if host.enact and not is_dealing and host.enact(stage, event):
                yield self._frame(stage, lines)
                lines = []
        over = self._table.status != PLAYING
        self._scene = scene = self.env.scene(seen_by := None if over else self.viewer)
        if host.dress:
            host.dress(self._table, seen_by, scene)
        yield self._frame(scene, lines, self._ending(told) if over else None)

    def _line(self, event: Event, before: Any, is_dealing: bool) -> Json | None:
        if event["kind"] in _UNSAID or self.host.quiet(event):
            return None
        gains, kind, text = {}, self._kinds[event["kind"]], with_names(event["text"], self.viewer)
        if scoring := self.host.scoring.get(event["kind"]):
            gains = {int(seat): float(each) for seat, each in scoring.gains(event, before, self._table).items() if each}
            for seat, amount in gains.items():
                self.totals[seat] += amount
                self._headings[scoring.heading][seat] += amount
        cards: list[str] = []
        for detail in () if is_dealing else kind.details:
            if detail.sort == "card" or (detail.sort == "cards" and not kind.private):
                cards += [named] if isinstance(named := event.get(detail.name) or [], str) else named
        return {"text": f"{text[:1].upper()}{text[1:]}.", "gains": gains, "cards": cards, "seat": event.get("seat")}

    def _frame(self, scene: Scene, lines: list[Json], sheet: Json | None = None) -> Json:
        named = [] if sheet else [card for line in lines for card in line["cards"]]
        hands = [] if self.viewer is None else scene.seats[self.viewer].piles
        self._fresh = [card for card in {*self._fresh, *named} if any(card in pile.cards for pile in hands)]
        frame = {"scene": scene_json(scene, self.viewer), "lines": lines, "marked": sorted({*named, *self._fresh})}
        return frame | {"sheet": sheet}

    def _sheet(self, title: str, scene: Scene, lines: list[Json]) -> Json:
        """Where the game does not say how it is scored, its scores may be secret."""
        hands = [[card for pile in seat.piles[:1] if not pile.squared for card in pile.cards] for seat in scene.seats]
        return {
            "title": title,
            "because": "",
            "headings": copy.deepcopy(dict(self._headings)),
            "totals": self.totals[:] if self.host.scoring else None,
            "hands": [hand if all(hand) else [] for hand in hands],
            "lines": [line for line in lines if not line["text"].startswith("The game is over")],
        }

    def _ending(self, lines: list[Json]) -> Json:
        table, host = self._table, self.host
        sheet = self._sheet(headline(table, self.viewer), self._scene, lines)
        if table.status != ENDED or table.offenders:
            sheet["because"] = (
                "It was forfeited." if table.offenders else "It ran out of time, and is judged as it stood."
            )
        elif host.because and best_paid(table):
            sheet["because"] = with_names(host.because(table), self.viewer)
        return sheet | {"totals": sheet["totals"] or table.payoffs[: table.players].tolist(), "over": True}
