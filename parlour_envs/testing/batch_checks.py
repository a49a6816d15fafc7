"""The checks on a game's compiled rules. They play many games side by side, in a batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlour_envs.core.cards import LARGEST_SET
from parlour_envs.core.game import Tables
from parlour_envs.core.records import Bytes, Doubles, Flags, Ints, as_vectors, stack_names, stored_fields
from parlour_envs.core.table import ENDED, PLAYING, BaseTable, blend
from parlour_envs.engine.drivers import drivers, observe_seats
from parlour_envs.engine.payments import ROUNDING, fault_in_payoffs
from parlour_envs.engine.worlds import Worlds
from parlour_envs.envs.batches import Batch, Step
from parlour_envs.errors import InputError
from parlour_envs.testing.afterstate_checks import afterstate_fields
from parlour_envs.testing.event_checks import EventChecks, first_wrong_field, pick_legal
from parlour_envs.testing.reporting import CheckFailure, Trial, describe_error

LONGEST_GAME = 200_000
# The checks that resample run on each of the first few steps, and after that only on every third step.
_FIRST_STEPS, _RESAMPLE_EVERY = 12, 3
_HOW_TO_END = "Check that `apply` sets `table.status = ENDED` when the game is over."
_LEAK = (
    "gives away something hidden: it changed when `resample` dealt the hidden cards again. Either `{rule}` uses "
    "something that the seat cannot see, or `resample` changes something that the seat knows."
)


@dataclass
class SignsOfChance:
    """What the checks saw that suggests that a game is meant to have chance in it."""

    has_cards: bool = False
    used_generator: bool = False
    resample_changed_table: bool = False

    def any(self) -> bool:
        return self.has_cards or self.used_generator or self.resample_changed_table


def _make_batch(trial: Trial, count: int) -> Batch:
    options = trial.game.configure(trial.options | {"on_illegal": "raise"})
    return Batch(trial.game, [options], count, autoreset=False)


class _BatchChecks:
    """Plays and checks the deals of a trial that are numbered in `rows`.

    A deal is played the same way whichever other deals are in the batch, so a failure can be repeated alone.
    """

    def __init__(self, trial: Trial, rows: Ints) -> None:
        self.trial = trial
        self.game = trial.game
        self.rows = rows
        self.seeds = trial.first_seed + rows
        self.games = _make_batch(trial, len(rows))
        self.teams = self.game.teams_for(self.games.options)
        self.stacks = stack_names(self.game.table)
        self.rng = np.random.default_rng(trial.first_seed)
        self.moves: list[NDArray[Any]] = []
        self.lengths = np.zeros(len(rows), np.int64)
        self.signs = SignsOfChance()

    def random(self, *shape: int) -> Doubles:
        """Return random fractions of this shape for each game. Numbers are drawn for the trial's other deals too."""
        return self.rng.random((self.trial.deals, *shape))[self.rows]

    def fail(self, problem: str, row: int) -> None:
        played = self.moves[: self.lengths[row]]
        moves = [each[row] if self.game.simultaneous else each[row, 0] for each in played]
        self.trial.fail(problem, int(self.seeds[row]), [each.tolist() for each in moves])

    def require(self, holds: Flags, problem: str) -> None:
        """Fail in the first game whose row of `holds` is not all True."""
        if not holds.all():
            self.fail(problem, int(np.argwhere(~holds)[0, 0]))

    def run(self) -> SignsOfChance:
        """Play every game to its end, and check each step."""
        self.trial.note_progress(self.seeds.tolist(), 0)
        step = self.games.reset(seeds=self.seeds)
        event_checks = EventChecks(self.game, self.require, self.random)
        while True:
            number = len(self.moves)
            playing = self.games.tables["status"] == PLAYING
            is_early = number < self.trial.steps
            resamples = number < _FIRST_STEPS or number % _RESAMPLE_EVERY == 0
            self.trial.note_progress(self.seeds.tolist(), number)

            self.check_turn_and_masks(self.games.tables, step.action_mask)
            self.require(
                ~step.truncated,
                f"The game did not end within its limit of {number:,} steps. {_HOW_TO_END} "
                "If the game can really be this long, override `step_limit` in its options class.",
            )
            if is_early or not playing.any():
                self.check_sets_and_stacks(self.games.tables)
                self.check_observations_and_payoffs(step)
                if self.game.resample and resamples:
                    self.check_worlds(playing)
            if self.game.events and number == 0:
                event_checks.check_deal(self.games.tables.copy(), self.game.blank(self.games.options))
            if not playing.any():
                return self.check_ending()
            if number == LONGEST_GAME:
                self.require(~playing, f"The game did not end within {LONGEST_GAME:,} steps. {_HOW_TO_END}")

            actions = self.choose(step, use_heuristic=is_early)
            self.moves.append(actions.astype(np.int16))
            self.lengths += playing
            if self.game.events and is_early:
                event_checks.check_move(self.games.tables.copy(), step.action_mask, actions, resamples)
            step = self.games.step(actions)

    def choose(self, step: Step, use_heuristic: bool) -> Ints:
        """Choose random actions. In every other game, mostly follow the heuristic, which reaches other positions."""
        actions = pick_legal(step.action_mask, self.random(self.games.movers))
        if use_heuristic and self.game.heuristic:
            seeds = (self.random(self.games.movers) * 2**53).astype(np.int64)
            is_odd_game = self.rows % 2 == 1
            asked = (self.random(1) < 0.9) & is_odd_game[:, None] & step.action_mask.any(axis=2)
            chosen = actions[asked]
            try:
                drivers(self.game).heuristic(step.observation[asked], step.action_mask[asked], seeds[asked], chosen)
            except IndexError as error:
                raise InputError(f"The game's `heuristic` failed: {error}.") from error
            actions[asked] = chosen
        return actions

    def check_turn_and_masks(self, tables: Tables, masks: Bytes) -> None:
        game = self.game
        players = self.games.num_players
        over = tables["status"] != PLAYING
        self.require(tables["players"] == players, "A rule changed `table.players`. Rules may only read that field.")
        is_seat = (tables["turn"] >= 0) & (tables["turn"] < tables["players"])
        self.require(
            over | is_seat | game.simultaneous,
            f"`table.turn` is not a seat at the table. It must be from 0 to {players - 1}.",
        )
        self.require(
            over[:, None] | masks.any(axis=2),
            "A seat must move, but it has no legal action. Until the game ends, `legal` must allow at least one "
            "action, even if that action is only to pass.",
        )
        widths = game.actions if game.simultaneous else np.minimum(game.row, np.arange(game.actions, 0, -game.row))
        self.require(
            tables["legal"] >> widths == 0,
            f"`legal` allows an action that does not exist. The game has actions={game.actions}, "
            f"so its actions run from 0 to {game.actions - 1}.",
        )

    def check_sets_and_stacks(self, tables: Tables) -> None:
        """Check that no card has been lost or invented by going beyond what a set or a stack can hold."""
        for name, stored in self.game.stored.items():
            values = tables[name]
            if stored.state == "set" and name != "pack":
                self.require(
                    values >> stored.members == 0,
                    f"The set `table.{name}` has a member outside 0 to {int(stored.members) - 1}. A set of cards holds "
                    f"the cards below the table's CARDS, which may be at most {LARGEST_SET}.",
                )
            if name in self.stacks:
                self.require(
                    (values[..., 0] >= 0) & (values[..., 0] < values.shape[-1]),
                    f"The stack `table.{name}` has an impossible size. A rule has probably called `pop` on an empty "
                    "stack, which invents a card.",
                )
                self.require(
                    (values[..., 1:] >= 0) & (values[..., 1:] < LARGEST_SET),
                    f"The stack `table.{name}` holds a card outside 0 to {LARGEST_SET - 1}, which is the limit for a "
                    "card's number. Keep any other pieces in an array of your own.",
                )

    def check_observations_and_payoffs(self, step: Step) -> None:
        games = self.games
        observations = games.observe(self.every_seat())["observation"]
        in_range = (observations >= self.game.layout.low) & (observations <= 1)
        if not in_range.all():
            field = first_wrong_field(self.game, ~in_range)
            self.require(
                in_range,
                f"`observe` wrote {observations[~in_range][0]:g} to the field {field.name!r}, whose values must be "
                f"from {field.low:g} to 1. Scale the value to fit, for example by dividing a count by its maximum.",
            )
        for what, paid in (("payoffs from `standing`", games.standing()), ("rewards of one step", step.rewards)):
            fault = fault_in_payoffs(self.game, self.teams, paid, what)
            if fault:
                self.fail(fault.problem, fault.row)
        self.signs.has_cards |= self.holds_cards(games.tables)

    def every_seat(self) -> Ints:
        """Return the number of each seat, for each game."""
        return np.tile(np.arange(self.games.num_players), (self.games.num_envs, 1))

    def holds_cards(self, tables: Tables) -> bool:
        """Return whether the stock, or any set of cards that the game declares, holds a card."""
        names = ["stock"]
        for name, stored in stored_fields(self.game.table).items():
            if name not in BaseTable.__annotations__ and stored.members == self.game.table.CARDS > 0:
                names.append(name)
        return any(tables[name].any() for name in names)

    def check_worlds(self, playing: Flags) -> None:
        """Check that a seat is shown the same in a resampled world as at the true table."""
        game = self.game
        true = self.games.tables.copy()
        over = ~playing[:, None, None]
        seats = (self.random() * self.games.num_players).astype(np.int64)
        seeds = (self.random() * 2**53).astype(np.int64)
        worlds = Worlds(game, true, seats).draw(seeds)

        observations, masks = observe_seats(game, true, seats[:, None])
        world_observations, world_masks = observe_seats(game, worlds, seats[:, None])
        same = over | (observations == world_observations)
        if not same.all():
            name = first_wrong_field(game, ~same).name
            self.require(same, f"The observation's field {name!r} {_LEAK.format(rule='observe')}")
        self.require(over | (masks == world_masks), f"The action mask {_LEAK.format(rule='legal')}")
        if game.afterstate:
            world_fields = afterstate_fields(game, worlds, seats)
            for name, values in afterstate_fields(game, true, seats).items():
                subject = f"The afterstate's field {name!r}"
                self.require(over[:, 0] | np.isfinite(values), f"{subject} is not finite.")
                same = over[:, 0] | (values == world_fields[name])
                self.require(same, f"{subject} {_LEAK.format(rule='afterstate.observe')}")

        # The world looks the same to the seat, so resampling the world with the same seed must give the same result.
        states = as_vectors(game.table, worlds)
        again = as_vectors(game.table, Worlds(game, worlds, seats).draw(seeds))
        self.require(
            over[:, 0] | (states == again),
            "The result of `resample` depends on the hidden cards. It must deal them afresh from what the seat "
            "knows. For example, shuffle a set of all the unseen cards, and not the stock as it lies.",
        )
        changed = states != as_vectors(game.table, true)
        self.signs.resample_changed_table |= bool(changed[playing].any())

        movers = self.every_seat() if game.simultaneous else worlds["turn"][:, None]
        _, mover_masks = observe_seats(game, worlds, movers)
        self.check_turn_and_masks(worlds, mover_masks)
        self.check_sets_and_stacks(worlds)

    def check_ending(self) -> SignsOfChance:
        tables = self.games.tables
        worst = self.games.options.worst_payoff()
        self.require(tables["status"] == ENDED, "A rule set `table.status` to a value other than PLAYING or ENDED.")
        self.require(
            self.games.standing() >= worst - ROUNDING,
            f"A seat's payoff is below {worst:g}, which is what an illegal action costs. So an agent could do better "
            "by forfeiting. Override `worst_payoff` in the options class, to return the lowest possible payoff.",
        )
        as_seeded = [blend(int(table.seed), int(table.redeals) << 32) for table in tables]
        self.signs.used_generator = tables["rng"].tolist() != as_seeded
        return self.signs


def check_batch(trial: Trial) -> SignsOfChance:
    """Play all the deals of `trial`, and raise `CheckFailure` at the first problem."""
    try:
        return _BatchChecks(trial, np.arange(trial.deals)).run()
    except CheckFailure:
        raise
    except Exception:
        # Compiled code does not say which game raised the error, so each game is played again alone.
        for row in range(trial.deals):
            alone = _BatchChecks(trial, np.array([row]))
            try:
                alone.run()
            except CheckFailure:
                raise
            except Exception as error:
                in_python = _BatchChecks(trial.interpreted(), alone.rows)
                alone.fail(describe_error(error, repeat=in_python.run), 0)
        raise


def seeds_matter(trial: Trial) -> bool:
    """Return whether the same choices ever lead to different games under different seeds."""
    games = _make_batch(trial, max(trial.deals, 16))
    rng = np.random.default_rng(0)
    seeds = trial.first_seed + np.arange(games.num_envs)
    for _ in range(8):
        step = games.reset(seeds=seeds)
        for number in range(trial.steps):
            trial.note_progress(seeds.tolist(), number)
            if any((each != each[0]).any() for each in (games.state(), step.observation, step.rewards)):
                return True
            if step.terminated.all():
                break
            step = games.step(pick_legal(step.action_mask, rng.random(games.movers)))
    return False
