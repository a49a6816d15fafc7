"""List all that can come of a step, by running a game's own rules with the stand-ins of `forks`.

A *node* is a table as a row of words, after one word that says which of its stacks hold unsettled cards.
"""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np

from parlour_envs.compiler.freezing import freeze, names_used
from parlour_envs.compiler.intrinsics import as_blank_record, copy_items
from parlour_envs.compiler.kernels import FLAG, INT, array_of, kernel
from parlour_envs.core.cards import nth
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, scramble, scratch, wipe
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.packs import members
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints, stored_fields
from parlour_envs.core.scene import listed
from parlour_envs.core.table import PLAYING, blend, random_fraction
from parlour_envs.engine import chance_rules as forking
from parlour_envs.engine.chance_rules import (
    BLOCK,
    BY_CARD,
    FORKS,
    MOST_FORKS,
    MOST_STACKS,
    STAND_INS,
    arrange_all,
    branch,
    next_script,
)
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.event_recorder import event_recorder, tell_ending, tellers
from parlour_envs.engine.referee import Rules, referee
from parlour_envs.errors import InputError

MOST_OUTCOMES = 250_000  # of one position, over all its moves
AT_A_TIME = 4096
# What is noted of each mover: its move, which of its legal moves that was, and what it has before it afterwards.
ACTION, CHOICE, CHOICES, VIEW = range(4)
_ORDER_MATTERS = "the order matters"
_SCRIPT_BYTES = FORKS.fields["depth"][1]  # type: ignore[index]
_FORBIDDEN = {"seed": "the table's seed", "redeals": "the table's seed", "rng": "the table's generator"}
_FORBIDDEN |= {"random": "another random generator"}


class Unsolvable(InputError):
    """A game's tree cannot be built. The message says why."""


class TooWide(Exception):
    """Its text says which limit a step has passed."""


class Outcomes(NamedTuple):
    nodes: Ints
    parents: Ints  # the node that each came from
    chances: Doubles  # given that node and the move
    hashes: Ints  # of the node
    movers: Ints  # [outcomes, movers, 4]
    rows: Ints  # the events told, each with the number of its outcome as its GAME


@rule
def hash_words(words: Any) -> int:
    digest = 0
    for place in range(len(words)):
        digest ^= scramble(words[place] ^ (place + 1) * 0x1F3D_5B79_A3C1_7)
    return digest


class ChanceEnumerator:
    def __init__(self, game: Game) -> None:
        self.game, self._narrator = game, event_recorder(game)
        self._rules = Rules._make([*freeze(drivers(game).rules[:5], True, STAND_INS).value, None, None, None])
        self._stacks, self._stack_names, self._rooms = list[tuple[int, int]](), list[str](), threading.local()
        for name, kept in stored_fields(game.table).items():
            if kept.dtype == np.int8 and kept.shape:
                first, length = game.dtype.fields[name][1], int(kept.shape[-1])  # type: ignore[index]
                starts = range(first, first + game.dtype[name].itemsize, length)
                self._stacks += [(start, length) for start in starts]
                self._stack_names += [name] * len(starts)
        if FORKS.itemsize + game.dtype.itemsize > BLOCK:
            raise Unsolvable(f"The table of {game.title} is over the limit of {BLOCK - FORKS.itemsize:,} bytes.")

    @functools.cached_property
    def unlisted_chance(self) -> str:
        """How the rules come by chance that cannot be listed, if they do."""
        uses = []
        for code, names in names_used(drivers(self.game).rules[:5], skipped=STAND_INS):
            if code.co_name == random_fraction.__name__:
                uses.append("it calls `random_fraction`")
            else:
                uses += [f"`{code.co_name}` uses {_FORBIDDEN[name]}" for name in sorted(names & _FORBIDDEN.keys())]
        return listed(dict.fromkeys(uses))

    def refusal(self, cause: str) -> Unsolvable:
        return Unsolvable(
            f"The outcomes of {self.game.title} cannot be listed: {cause}. They can if all its chance comes from "
            "`random_below`, `by_lot`, `chance`, and card operations such as `pop` on a shuffled stack."
        )

    def blank(self, options: BaseOptions) -> Ints:
        """The node before the deal."""
        return np.hstack([[[0]], self.game.blank(options).view(np.int64)[None]])

    def field(self, nodes: Ints, name: str) -> Any:
        """A view of one field of their tables."""
        return nodes[:, 1:].view(self.game.dtype)[name][:, 0]

    def tables(self, nodes: Ints) -> Tables:
        """Tables that any kernel can read."""
        forking.settle_anyhow(nodes := nodes.copy(), self._stacks[:MOST_STACKS])
        return np.ascontiguousarray(nodes[:, 1:]).view(self.game.dtype)[:, 0]

    def _room(self) -> tuple[Any, Any, Ints, Bytes]:
        """This thread's `Forks`, the table that follows it, the node in those two, and all of their bytes."""
        if not hasattr(self._rooms, "views"):
            length, table = FORKS.itemsize + self._narrator.dtype.itemsize, FORKS.itemsize
            memory = np.zeros(BLOCK + length, np.int8)
            block = memory[-memory.ctypes.data % BLOCK :][:length]
            forks, node = block[:table].view(FORKS), block[table - 8 : table + self.game.dtype.itemsize].view(np.int64)
            forks["starts"][0, : len(self._stacks)] = [table + start for start, _ in self._stacks[:MOST_STACKS]]
            self._rooms.views = forks, block[table:].view(self._narrator.dtype), node, block
        return self._rooms.views  # type: ignore[no-any-return]

    @property
    def _ranks(self) -> int:
        return BY_CARD if self.game.suits_matter else self.game.table.RANKS

    def guess_deals(self, options: BaseOptions, luck: int) -> float:
        """One over the chance of a random first deal, whose mean is the number of deals. It compiles nothing."""
        forks, wide, node, _ = self._room()
        node[:], wide["told_count"] = self.blank(options)[0], 0
        forks["luck"], forks["chance"], forks["ranks"], forks["disorder"] = luck, 1, self._ranks, 0
        # A rule need not work uncompiled. If it does not, the kernel will count its deals.
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            self._rules.start(wide[0])
        wide["told_rows"] = 0
        return float(1 / max(forks["chance"][0], 1e-300))

    @functools.cached_property
    def kernel(self) -> Callable[..., tuple[int, int, int]]:
        game, rules = self.game, self._rules
        judge, (tell_moves, tell_views) = referee(game, rules), tellers(game, rules)
        deal, play, observe, view_dtype = judge.deal, judge.play, rules.observe, game.layout.dtype
        simultaneous, most_seats, width = game.simultaneous, game.table.SEATS, game.row
        rows = 1 if simultaneous else game.table.ROWS

        @rule
        def choices(table: Any, mover: int) -> int:
            total = 0
            for row in range(rows):
                total += count(table.legal[mover + row])
            return total

        @rule
        def nth_legal(table: Any, mover: int, index: int) -> int:
            row = 0
            while row + 1 < rows and index >= count(table.legal[row]):
                index, row = index - count(table.legal[row]), row + 1
            return width * row + nth(table.legal[mover + row], index)

        @rule
        def run(table: Any, forks: Any, dealing: bool, given: Ints, movers: Ints, view: Floats) -> None:
            actions, turn = scratch(most_seats), table.turn
            if dealing:
                table.told_step = 0
                deal(table, table.seed, 0)
                tell_views(table, True, True)
            else:
                for mover in range(len(movers)):
                    movers[mover, CHOICE] = choice = 0 if len(given) else branch(forks, choices(table, mover))
                    actions[mover] = given[mover] if len(given) else nth_legal(table, mover, choice)
                    movers[mover, ACTION] = actions[mover]
                table.told_step = table.steps + 1
                tell_views(table, False, False)
                play(table, actions)
                tell_moves(table, turn, actions)
                tell_views(table, True, False)
                tell_ending(table)
            # A view may look at a card on a shuffled stack, which settles it.
            for seat in range(table.players):
                if forks.luck or simultaneous or seat == table.turn:
                    observe(table, seat, as_blank_record(view, view_dtype))
                if simultaneous or seat == table.turn:
                    mover = seat if simultaneous else 0
                    movers[mover, CHOICES] = choices(table, mover)
                    movers[mover, VIEW] = blend(hash_words(view.view(np.int64)), hash_words(table.legal[mover:][:rows]))

        def list_outcomes(
            sources: Ints,
            first: int,
            dealing: bool,
            given: Ints,
            luck: int,
            trials: int,
            room: tuple[Any, Any, Ints, Bytes],
            view: Floats,
            out: tuple[Ints, Ints, Doubles, Ints, Ints, Ints],
        ) -> tuple[int, int, int]:
            """Returns the source to go on from, and the number of outcomes and of events."""
            forks, table, node, block = room[0][0], room[1][0], room[2], room[3]
            nodes, parents, chances, hashes, movers, told = out
            source, done, told_count = first, 0, 0
            while source < len(sources) and done < len(nodes) and told_count + len(table.told_rows) <= len(told):
                if sources[source, 1] != PLAYING:
                    source += 1
                    continue
                # Further trials put the unsettled cards in other orders, which a rule must not notice.
                trial = expected = 0
                while trial == 0 or (trial <= trials and forks.touched):
                    copy_items(node, 0, sources[source], 0, len(node))
                    forks.depth, forks.chance, forks.luck, forks.touched = 0, 1.0, luck, forks.shuffled
                    forks.disorder = blend(expected, trial) | 1 if trial else 0
                    table.told_game, table.told_count = done, 0
                    if trial:
                        arrange_all(forks, block, forks.disorder)
                    run(table, forks, dealing, given, movers[done], view)
                    arrange_all(forks, block, 0)
                    hashes[done] = digest = hash_words(node)
                    for mover in range(movers.shape[1]):
                        digest = blend(digest, movers[done, mover, VIEW])
                    for row in range(table.told_count):
                        copy_items(told[told_count + row], 0, table.told_rows[row], 0, told.shape[1])
                        digest = blend(digest, hash_words(table.told_rows[row]))
                        wipe(table.told_rows[row])  # an event leaves the rest of its row as it finds it
                    if trial and digest != expected:
                        raise RuntimeError(_ORDER_MATTERS)
                    trial, expected = trial + 1, digest
                copy_items(nodes[done], 0, node, 0, len(node))
                parents[done], chances[done] = source, forks.chance
                done, told_count, forks.listed = done + 1, told_count + table.told_count, forks.listed + 1
                if not next_script(forks):
                    source, forks.listed = source + 1, 0
            return source, done, told_count

        ints, table = array_of(np.int64), array_of(np.int64, 2)
        room = numba.types.Tuple((array_of(FORKS), array_of(self._narrator.dtype), ints, array_of(np.int8)))
        out = numba.types.Tuple((table, ints, array_of(np.float64), ints, array_of(np.int64, 3), table))
        signature = (table, INT, FLAG, ints, INT, INT, room, array_of(np.float32), out)
        return kernel(list_outcomes, signature, f"the tree of {game.title}", checked=True)

    def outcomes(
        self, sources: Ints, dealing: bool = False, actions: Any = (), luck: int = 0, trials: int = 1
    ) -> Iterator[Outcomes]:
        """All that can come of these nodes, some at a time: of every legal move, unless `actions` gives the move.

        With some `luck`, one outcome is drawn. `trials` is how hard to look for a rule that reads a shuffled stack.
        """
        game, script, first = self.game, np.zeros(_SCRIPT_BYTES, np.int8), 0
        movers = int(self.field(sources[:1], "players")[0]) if game.simultaneous else 1
        view, given = np.zeros(-(-game.layout.size // 2) * 2, np.float32), np.array(actions, np.int64)
        while first < len(sources):
            forks, wide, _, block = room = self._room()
            block[:_SCRIPT_BYTES], forks["ranks"] = script, BY_CARD if luck else self._ranks
            most, (step_rows, width) = 1 if luck else AT_A_TIME, wide["told_rows"].shape[1:]
            out = (
                np.empty((most, sources.shape[1]), np.int64),
                *(np.empty(most, kind) for kind in (np.int64, np.float64, np.int64)),
                np.zeros((most, movers, 4), np.int64),
                np.empty((step_rows + 4 * most, width), np.int64),
            )
            try:
                first, done, told = self.kernel(sources, first, dealing, given, luck, trials, room, view, out)
            except (RuntimeError, IndexError) as error:
                del self._rooms.views  # it was left in the middle of a step
                raise self._explained(error, int(forks["touched"][0])) from None
            if forks["listed"][0] > MOST_OUTCOMES:
                raise TooWide(f"the limit of {MOST_OUTCOMES:,} outcomes")
            self._narrator.check(out[5][:told])
            script = block[:_SCRIPT_BYTES].copy()
            if done:
                yield Outcomes._make([*(each[:done] for each in out[:5]), out[5][:told]])

    def _explained(self, error: Exception, stacks: int) -> Exception:
        if str(error) == forking.TOO_DEEP:
            return TooWide(f"the limit of {MOST_FORKS:,} random draws")
        if str(error) == forking.SAME_DEAL:
            return self.refusal("it calls `shuffle_pack` twice in one deal, which repeats the order")
        if isinstance(error, RuntimeError) and str(error) != _ORDER_MATTERS:
            return error
        if not stacks:
            return Unsolvable(f"A rule of {self.game.title} has an index out of bounds. Try `parlour check`.")
        names = " or ".join(dict.fromkeys(f"`{self._stack_names[number]}`" for number in members(stacks)))
        otherwise = ", or an index is out of bounds" * isinstance(error, IndexError)
        return self.refusal(f"a rule reads the shuffled {names} by index{otherwise}")


@functools.cache
def chance_enumerator(game: Game) -> ChanceEnumerator:
    return ChanceEnumerator(game)
