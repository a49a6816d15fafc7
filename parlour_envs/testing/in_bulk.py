"""The checks on a game's compiled rules, made on many deals side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlour_envs.core.game import Tables
from parlour_envs.core.records import Bytes, Doubles, Flags, Ints, as_vectors, stored_fields
from parlour_envs.core.table import ENDED, PLAYING, BaseTable, blend
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.worlds import Worlds
from parlour_envs.envs.batches import Batch, Step
from parlour_envs.errors import InputError
from parlour_envs.testing.trial import Fault, Trial, raised
from parlour_envs.testing.witnesses import Witnesses, nth_legal, views

LONGEST_GAME = 200_000
_RESAMPLE_EVERY = 3  # steps, after the first few
_ROUNDING = 1e-4


@dataclass
class Evidence:
    """Signs that a game is meant to have chance in it."""

    has_cards: bool = False
    used_generator: bool = False
    secrets_moved: bool = False


def _batch(trial: Trial, count: int) -> Batch:
    rules = trial.game.configure(trial.options | {"on_illegal": "raise"})
    return Batch(trial.game, [rules], count, autoreset=False)


class _Play:
    """Some of a trial's deals. Each is played the same whichever others are beside it."""

    def __init__(self, trial: Trial, rows: Ints) -> None:
        self.trial, self.game, self.rows, self.seeds = trial, trial.game, rows, trial.first_seed + rows
        self.games, self.rng = _batch(trial, len(rows)), np.random.default_rng(trial.first_seed)
        self.moves: list[NDArray[Any]] = []
        self.lengths, self.evidence = np.zeros(len(rows), np.int64), Evidence()

    def draw(self, *shape: int) -> Doubles:
        return self.rng.random((self.trial.deals, *shape))[self.rows]

    def fail(self, fault: str, row: int) -> None:
        moves = [each[row] if self.game.simultaneous else each[row, 0] for each in self.moves[: self.lengths[row]]]
        self.trial.fail(fault, int(self.seeds[row]), [each.tolist() for each in moves])

    def require(self, holds: Flags, fault: str) -> None:
        """`holds` has a row for each game."""
        if not holds.all():
            self.fail(fault, int(np.argwhere(~holds)[0, 0]))

    def field_at(self, wrong: Flags) -> str:
        place = np.argwhere(wrong)[0, -1]
        return next(field.name for field in self.game.layout.fields.values() if place < field.stop)

    def run(self) -> Evidence:
        self.trial.beat(self.seeds.tolist(), 0)
        step, witnesses = self.games.reset(seeds=self.seeds), Witnesses(self.game, self.require, self.draw)
        while True:
            number, playing = len(self.moves), self.games.tables["status"] == PLAYING
            self.trial.beat(self.seeds.tolist(), number)
            self.check_moves(self.games.tables, step.action_mask)
            self.require(~step.truncated, f"it never ends, or not within its `step_limit` of {number:,} steps")
            closely = number < 12 or number % _RESAMPLE_EVERY == 0
            if number < self.trial.steps or not playing.any():
                self.check_views(step)
                if self.game.resample and closely:
                    self.check_worlds(playing)
            if self.game.events and number == 0:
                witnesses.check_deal(self.games.tables.copy(), self.game.blank(self.games.options))
            if not playing.any():
                return self.finish()
            if number == LONGEST_GAME:
                self.require(~playing, f"it never ends, or not within {LONGEST_GAME:,} steps")
            self.moves.append(self.choose(step, thoughtfully=number < self.trial.steps).astype(np.int16))
            self.lengths += playing
            if self.game.events and number < self.trial.steps:
                witnesses.check_move(self.games.tables.copy(), step.action_mask, self.moves[-1], closely)
            step = self.games.step(self.moves[-1])

    def choose(self, step: Step, thoughtfully: bool) -> Ints:
        """In half of the games mostly the heuristic's moves, which reach situations that random play does not."""
        actions = nth_legal(step.action_mask, self.draw(self.games.movers))
        if thoughtfully and self.game.heuristic:
            luck = (self.draw(self.games.movers) * 2**53).astype(np.int64)
            asked = (self.draw(1) < 0.9) & (self.rows % 2 == 1)[:, None] & step.action_mask.any(axis=2)
            chosen = actions[asked]
            try:
                drivers(self.game).heuristic(step.observation[asked], step.action_mask[asked], luck[asked], chosen)
            except IndexError as error:
                raise InputError(f"its heuristic is at fault: {error}") from None
            actions[asked] = chosen
        return actions

    def check_moves(self, tables: Tables, masks: Bytes) -> None:
        game, over = self.game, tables["status"] != PLAYING
        self.require(tables["players"] == self.games.num_players, "the rules changed `table.players`")
        seated = (tables["turn"] >= 0) & (tables["turn"] < tables["players"])
        self.require(over | seated | game.simultaneous, "`table.turn` is not a seat at the table")
        self.require(over[:, None] | masks.any(axis=2), "a seat that is to move has an empty mask: no action is legal")
        widths = game.actions if game.simultaneous else np.minimum(game.row, np.arange(game.actions, 0, -game.row))
        self.require(tables["legal"] >> widths == 0, f"`legal` allows an action beyond the {game.actions} that it has")

    def check_views(self, step: Step) -> None:
        games = self.games
        seen = games.observe(np.tile(np.arange(games.num_players), (games.num_envs, 1)))["observation"]
        if not (in_range := (seen >= self.game.layout.low) & (seen <= 1)).all():
            self.require(in_range, f"the observation's field {self.field_at(~in_range)!r} is outside its range")
        for what, paid in (("payoffs", games.standing()), ("rewards", step.rewards)):
            balanced = abs(paid.sum(axis=1)) <= _ROUNDING * (1 + np.abs(paid).max(axis=1))
            if not balanced.all():
                self.fail(f"the {what} do not sum to zero: they are {paid[~balanced][0].tolist()}", balanced.argmin())
        self.evidence.has_cards |= self.holds_cards(games.tables)

    def holds_cards(self, tables: Tables) -> bool:
        own = {
            name: kept for name, kept in stored_fields(self.game.table).items() if name not in BaseTable.__annotations__
        }
        names = ["stock", *(name for name, kept in own.items() if kept.members == self.game.table.CARDS > 0)]
        return any(tables[name].any() for name in names)

    def check_worlds(self, playing: Flags) -> None:
        """A seat must be shown the same in every world that it cannot tell from the true one."""
        game, true, over = self.game, self.games.tables.copy(), ~playing[:, None, None]
        seats, seeds = (self.draw() * self.games.num_players).astype(np.int64), (self.draw() * 2**53).astype(np.int64)
        worlds = Worlds(game, true, seats).draw(seeds)
        (seen, mask), (seen_there, mask_there) = (views(game, each, seats[:, None]) for each in (true, worlds))
        leak = "gives away something hidden, or else `resample` changes something that the seat knows"
        if not (same := over | (seen == seen_there)).all():
            self.require(same, f"the observation's field {self.field_at(~same)!r} {leak}")
        self.require(over | (mask == mask_there), f"the mask {leak}")
        states = as_vectors(game.table, worlds)
        again = as_vectors(game.table, Worlds(game, worlds, seats).draw(seeds))
        self.require(
            over[:, 0] | (states == again), "`resample` depends on hidden cards, and not only on what is known"
        )
        self.evidence.secrets_moved |= bool((states != as_vectors(game.table, true))[playing].any())
        everyone = np.tile(np.arange(self.games.num_players), (len(worlds), 1))
        self.check_moves(worlds, views(game, worlds, everyone if game.simultaneous else worlds["turn"][:, None])[1])

    def finish(self) -> Evidence:
        tables, worst = self.games.tables, self.games.options.worst_payoff()
        self.require(tables["status"] == ENDED, "`table.status` is neither PLAYING nor ENDED")
        self.require(
            self.games.standing() >= worst - _ROUNDING,
            f"a payoff is below {worst:g}, the cost of a forfeit, so forfeiting pays. Set its options' `worst_payoff`",
        )
        untouched = [blend(int(table.seed), int(table.redeals) << 32) for table in tables]
        self.evidence.used_generator = tables["rng"].tolist() != untouched
        return self.evidence


def check_in_bulk(trial: Trial) -> Evidence:
    try:
        return _Play(trial, np.arange(trial.deals)).run()
    except Fault:
        raise
    except Exception:
        # Compiled code does not say which game raised, so each is played again alone.
        for row in range(trial.deals):
            alone = _Play(trial, np.array([row]))
            try:
                alone.run()
            except Fault:
                raise
            except Exception as error:
                alone.fail(raised(error), 0)
        raise


def seeds_matter(trial: Trial) -> bool:
    """Whether the same choices ever lead to different games under different seeds."""
    games, rng = _batch(trial, max(trial.deals, 16)), np.random.default_rng(0)
    seeds = trial.first_seed + np.arange(games.num_envs)
    for _ in range(8):
        step = games.reset(seeds=seeds)
        for number in range(trial.steps):
            trial.beat(seeds.tolist(), number)
            if any((each != each[0]).any() for each in (games.state(), step.observation, step.rewards)):
                return True
            if step.terminated.all():
                break
            step = games.step(nth_legal(step.action_mask, rng.random(games.movers)))
    return False
