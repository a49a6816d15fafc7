"""`Game`, which is everything that the engine needs to know about one game."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlour_envs.core.afterstates import AfterstateView
from parlour_envs.core.blank_tables import blank_table
from parlour_envs.core.columns import EventLayout
from parlour_envs.core.default_events import default_events
from parlour_envs.core.events import Events
from parlour_envs.core.game_faults import first_fault
from parlour_envs.core.hosting import Host
from parlour_envs.core.layout import Layout, state_layout
from parlour_envs.core.options import BaseOptions, brief, options_checks
from parlour_envs.core.packs import STANDARD, Pack
from parlour_envs.core.records import Stored, attribute_dtype, stored_fields
from parlour_envs.core.scene import Scene, Viewer
from parlour_envs.core.table import BaseTable
from parlour_envs.core.teams import Teams, checked_teams
from parlour_envs.core.variants import variant_fields
from parlour_envs.errors import InputError

Tables = NDArray[Any]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Game:
    """The definition of a game: its table, options, observations, actions and rules.

    Every game needs `name`, `options`, `table`, `layout`, `actions`, `start`, `legal`, `apply`, `observe` and
    `standing`. The other fields are optional, and all fields are given by keyword.

    The rules, and the constants that they read, are frozen when the game is first used. After you change a rule, make
    the `Game` again.

    Raises:
        InputError: If the parts do not fit together, for example if the table has too few `SEATS`.
    """

    name: str
    """The name by which commands and `make` find the game, such as `gofish`."""
    title: str = ""
    """The name that people see. By default, it is made from `name`."""
    version: int = 0
    """The version in the game's `id`. Raise it when a change to the rules makes old results invalid."""
    options: type[BaseOptions]
    """The class of the game's options, which is `BaseOptions` or a subclass."""
    table: type[BaseTable]
    """The class that declares the game's state, which is a subclass of `BaseTable`."""
    layout: Layout
    """The fields of an observation."""
    actions: int
    """The number of actions. The actions are the integers from 0 to `actions - 1`."""
    row: int = 0
    """The number of actions in each row of `table.legal`, which is at most 63. By default, all actions are in one row.

    The action `row * r + i` is legal if the set `table.legal[r]` contains `i`. Set the table's `ROWS` to match.
    """
    simultaneous: bool = False
    """Whether all seats move at once. If so, `table.legal` has a row for each seat."""
    teams: Sequence[Sequence[int]] | Callable[[Any], Sequence[Sequence[int]] | None] | None = None
    """The seats that play together, such as `((0, 2), (1, 3))`, or a function of the options that returns them.

    `standing` must pay partners alike. In a match, an agent takes all the seats of one team.
    """
    zero_sum: bool = True
    """Whether the seats' payoffs always sum to zero. Set this to False for a cooperative or a general-sum game."""
    pack: Pack = STANDARD
    """The names of the cards, of which there are at most 63."""
    events: Events | None = None
    """The kinds of event that the rules `tell`. Without them, a seat's history is its observations and its actions."""
    suits_matter: bool = True
    """If this is False, information states and arrays of events hold only the rank of a card."""

    # These are the rules, which are compiled.
    start: Callable[..., None]
    """`start(table)` makes the first deal. The table's generator has already been seeded."""
    legal: Callable[..., None]
    """`legal(table)` adds each legal action to the sets in `table.legal`, which start empty."""
    apply: Callable[..., None]
    """`apply(table, action)` makes a move, passes the turn, and sets `table.status` to `ENDED` if the game is over.

    In a simultaneous game, the second argument is an array with an action for each seat.
    """
    observe: Callable[..., None]
    """`observe(table, seat, view)` writes what the seat can see to the fields of `view`, which start as zeros."""
    standing: Callable[..., None]
    """`standing(table, payoffs)` writes each seat's payoff as if the game ended now.

    The payoffs must sum to zero, unless `zero_sum` is False.
    """
    resample: Callable[..., None] | None = None
    """`resample(table, seat)` deals again everything that the seat does not know. Search needs this rule."""
    fair_worlds: bool = True
    """Set this to False if real play makes some of the worlds from `resample` far more likely than others.

    Search then trusts the resampled worlds less, and a review gives no costs.
    """
    unseen_stacks: tuple[str, ...] = ()
    """The names of the stacks whose order no seat ever knows, such as `("stock",)`.

    A judged match shuffles these stacks again in each rollout, which makes its result more precise. Do not name a stack
    into which a seat may look, or on which a known card may be put.
    """
    horizon: int = 60
    """The number of steps that `ismcts` plays ahead before it judges the position with `prospects`."""
    prospects: Callable[..., None] | None = None
    """`prospects(table, payoffs)` estimates the payoffs of an unfinished game for a search. The default is `standing`.
    """
    afterstate: AfterstateView | None = None
    """A view of the position after a move, which `--algo td` learns from in place of the observation."""
    heuristic: Callable[..., int] | None = None
    """`heuristic(view, mask, luck)` returns a legal action for the `heuristic` agent. `luck` is a random seed."""
    bounds_checks: bool = False
    """Whether an index that is out of bounds raises `IndexError`. The checks make the rules slower."""

    # These present the game to people and language models. They are plain Python.
    position: Callable[[Any], dict[str, Any]] | None = None
    """`position(table)` returns the table as JSON data, with the key `hands` and any keys of the game's own."""
    action_name: Callable[[Any, int], str] | None = None
    """`action_name(table, action)` returns the action in words."""
    gesture: Callable[[Any, int], tuple[str, ...]] | None = None
    """`gesture(table, action)` returns what a person clicks or types for the action, such as `("rank:Q",)`."""
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """Other words that a person may type, each with the word of a gesture that it stands for."""
    scene: Callable[[Any, Viewer], Scene] | None = None
    """`scene(table, viewer)` returns the `Scene` from which pictures of the table are drawn."""
    briefing: Callable[[Any], str] | None = None
    """`briefing(options)` returns the rules under these options, for the prompt of a language model."""
    host: Host = field(default_factory=Host)
    """How the browser table presents the game."""
    whole_moves: Callable[[Any], dict[str, list[int]] | None] | None = None
    """`whole_moves(table)` lists the moves for a prompt, in a game where one move takes several steps.

    It returns the actions of each move under the move's name, or None to list the single actions instead.
    """
    read_move: Callable[[Any, str], list[int] | None] | None = None
    """`read_move(table, text)` returns the actions of a typed move that takes several steps.

    The text is in lower case, with cards written like `th`. It returns None to read the text as a single action.
    """

    # These are files that come with the game.
    preset: str | os.PathLike[str] | None = None
    """The path of the game's config for training."""
    suite: str | os.PathLike[str] | None = None
    """The path of the game's suite for leaderboards."""
    page: str | os.PathLike[str] | None = None
    """The path of the game's rules, in Markdown."""

    # `variant` sets these.
    base: "Game | None" = None
    """The game of which this game is a variant, if any."""
    house_rules: tuple[str, ...] = ()
    """Sentences that say how a variant's rules differ. They follow the briefing or the page, wherever that is shown."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "title", self.title or self.name.replace("_", " ").title())
        object.__setattr__(self, "row", self.row or self.actions)
        fault = first_fault(self)
        if fault:
            raise InputError(f"The game {self.name!r} does not fit together: {fault}.")
        if not callable(self.teams):
            for players in self.player_counts:
                checked_teams(self.teams, players, self.title)

    def __repr__(self) -> str:
        return f"<Game {self.id}>"

    def __deepcopy__(self, memo: Any) -> "Game":
        return self

    @property
    def id(self) -> str:
        """The game's name and version, such as `gofish_v0`. Stored files name a game by its id."""
        return f"{self.name}_v{self.version}"

    @property
    def short_id(self) -> str:
        """The shortest name that finds the game. A name without a version means version 0."""
        return self.id if self.version else self.name

    def variant(self, name: str, *, house_rule: str = "", **changes: Any) -> "Game":
        """Make a game that differs from this game in a few fields, such as one rule.

        The variant keeps this game's preset, pictures and words. This game's agents can play the variant, or start its
        training, if its `layout` and `actions` are the same. Run `check_game` on the variant, to test that the
        `resample` and the `heuristic` that it keeps still fit its rules.

        Args:
            name: The variant's own name, under which its runs, agents and replays are stored.
            house_rule: A sentence that tells people and language models what has changed. If you change the rules of
                play, and give neither this nor a `briefing`, they are told only that the rules differ.
            **changes: The fields of `Game` to replace, such as `apply=my_apply`.

        Returns:
            The variant, whose `base` is this game. It is not registered.

        Raises:
            InputError: If the name is this game's own, a field is unknown, `table` is given without `resample`, or the
                parts do not fit together.
        """
        return replace(self, **variant_fields(self, name, house_rule, changes))

    @property
    def lineage(self) -> tuple["Game", ...]:
        """This game, then its `base`, then the base of that game, and so on."""
        return (self,) if self.base is None else (self, *self.base.lineage)

    def shares_agents_with(self, other: "Game") -> bool:
        """Return whether this game's agents can play `other`.

        They can if `other` has this game's id or is a variant of it, and has the same observations and actions.
        """
        if self is other:
            return True
        if not any(self.id == each.id for each in other.lineage):
            return False
        return self.actions == other.actions and self.layout.describe() == other.layout.describe()

    @functools.cached_property
    def stored(self) -> Mapping[str, Stored]:
        """How each field of the game's table is stored."""
        declared = stored_fields(self.table)
        if self.teams is None:
            return declared
        # The referee reads this field. Only a game with teams has it, so that other tables stay small.
        return {**declared, "team_of_seat": Stored(np.int64, (self.table.SEATS,), "omit", 0)}

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of the game's table."""
        return attribute_dtype([(name, stored.dtype, stored.shape) for name, stored in self.stored.items()])

    @functools.cached_property
    def state_layout(self) -> Layout:
        """The named fields of `env.state()`."""
        return state_layout(self.table)

    @functools.cached_property
    def told(self) -> Events:
        """The kinds of event in the game's histories. These are its `events`, or the default events if it has none."""
        return self.events or default_events(
            self.actions, 1 if self.simultaneous else self.table.ROWS, self.layout.size
        )

    @functools.cached_property
    def event_layout(self) -> EventLayout:
        """The kinds and the columns of an array of the game's events."""
        table = self.table
        return EventLayout(self.told, table.SEATS, len(self.pack.names), table.RANKS, self.row, self.suits_matter)

    @property
    def player_counts(self) -> range:
        """The numbers of players that the game allows."""
        allowed = self.options.allowed()["num_players"]
        return range(int(allowed.low), int(allowed.high) + 1)

    def configure(self, options: Mapping[str, Any]) -> BaseOptions:
        """Check some options, and fill in the other options with their defaults.

        Args:
            options: The value of each option to set, by its name.

        Returns:
            An instance of the game's options class.

        Raises:
            InputError: If an option is unknown, a value is not allowed, or the values do not go together.
        """
        if not isinstance(options, Mapping):
            raise InputError(f"The options must be a dict of names and values, not {brief(options)}.")
        with options_checks():  # An options class may have checks in a `__post_init__` of its own.
            return self.options.parse(options, f"{self.title} option")

    def teams_for(self, options: BaseOptions) -> Teams:
        """Return the seats of each team under these options. In a game without teams, each seat is its own team.

        Args:
            options: A result of `configure`.

        Raises:
            InputError: If the game's `teams` does not put every seat in exactly one team.
        """
        declared = self.teams(options) if callable(self.teams) else self.teams
        return checked_teams(declared, options.num_players, self.title)

    def require_zero_sum(self, what: str) -> None:
        """Refuse a game that is not zero-sum.

        Args:
            what: The thing whose method needs a zero sum, such as `"A leaderboard"`.

        Raises:
            InputError: If the game declares `zero_sum=False`.
        """
        if not self.zero_sum:
            raise InputError(
                f"{what} needs a game in which one seat's gain is the others' loss, but {self.title} declares "
                "zero_sum=False. To measure what some agents earn together, play a match of a Lineup."
            )

    def blank(self, options: BaseOptions, deck: Sequence[str] | None = None) -> Tables:
        """Return an array of one table that is ready for `start`.

        Args:
            options: A result of `configure`.
            deck: The names of some cards to stack on top of the stock, top card first.

        Raises:
            InputError: If the options are for another game, or if the deck does not fit the pack.
        """
        if type(options) is not self.options:
            raise InputError(f"{self.title} needs options of its own, from its `configure`, not {brief(options)}.")
        return blank_table(self, options, deck)
