"""Seals, by which a batch knows the tables that Parlour made for its game and its options.

Compiled code has no bounds checks, so one wrong number in a table can crash the process. A *seal* is a checksum of a
table, its game's rules and its options. It is stored in the table itself, so that tables stay a plain array, which a
user can index, repeat, join or send to another process. A seal catches mistakes. It is no defence against forgery.

The seal takes the place of the field `on_illegal`. No rule reads that field, and a batch sets it from its own options.
"""

import functools
import hashlib
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlour_envs.core.game import Game, Tables
from parlour_envs.core.options import ON_ILLEGAL, BaseOptions, brief
from parlour_envs.core.records import Ints, copy_tables
from parlour_envs.core.table import FORFEIT
from parlour_envs.engine.drivers import drivers
from parlour_envs.errors import InputError

_SEAL = "on_illegal"
_PRESENTATION_OPTIONS = ("on_illegal", "render_mode")  # These change neither the play nor the rewards.
_OPTIONS_BITS = 28  # The low bits of a key stand for the options, and the other bits for the game.
_GAME_BITS = 35
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Any large odd number would do.


def rule_options(options: BaseOptions) -> dict[str, Any]:
    """Return the options that two tables must share in order to be of the same game, as keywords for `batch`."""
    return {name: value for name, value in options.as_json().items() if name not in _PRESENTATION_OPTIONS}


def seal(game: Game, tables: Tables, mix: Sequence[BaseOptions], indices: Ints) -> None:
    """Seal some tables that the rules made, in place. Table `i` has the options `mix[indices[i]]`."""
    tables[_SEAL] = _checksums(game, tables) ^ _keys(game, mix)[indices]


def unsealed(game: Game, tables: Any, mix: Sequence[BaseOptions], count: int, rows: Ints) -> Tables:
    """Check these rows of a user's `count` tables, and return copies of them that are fit for compiled code.

    Table `i` must have been sealed with the options `mix[i % len(mix)]`.

    Raises:
        InputError: If `tables` is not such an array, or if a seal does not fit.
    """
    if not isinstance(tables, np.ndarray) or tables.dtype != game.dtype:
        raise InputError(
            f"tables must be an array of tables of {game.title}, from `worlds.draw` or `batch.copy_tables`, "
            f"not {brief(tables)}."
        )
    if tables.shape != (count,):
        raise InputError(f"tables must hold one table for each of the {count} games, not shape {tables.shape}.")
    copies = copy_tables(np.ascontiguousarray(tables), rows).view(game.dtype)
    indices = rows % len(mix)
    differences = copies[_SEAL] ^ _checksums(game, copies) ^ _keys(game, mix)[indices]
    if differences.any():
        first = np.flatnonzero(differences)[0]
        fault = _fault(game, mix[indices[first]], int(differences[first]))
        raise InputError(f"Table {rows[first]} {fault}")
    copies[_SEAL] = np.array([ON_ILLEGAL.index(options.on_illegal) for options in mix])[indices]
    return copies


def refuse_broken_seals(game: Game, tables: Tables) -> None:
    """Refuse any table that was sealed, and has since been edited or is of another game. Other tables pass."""
    rows = _sealed_rows(tables)
    if len(rows) == 0:
        return
    sealed = copy_tables(np.ascontiguousarray(tables), rows)
    is_broken = (sealed[_SEAL] ^ _checksums(game, sealed)) >> _OPTIONS_BITS != _game_key(game)
    if is_broken.any():
        raise InputError(f"Table {rows[is_broken][0]} was edited, or made under other rules than this {game.title}'s.")


def remove_seals(tables: Tables) -> None:
    """Give the default `on_illegal` to each table that has a seal, because that seal no longer fits."""
    tables[_SEAL][_sealed_rows(tables)] = FORFEIT


def _sealed_rows(tables: Tables) -> Ints:
    return np.flatnonzero((tables[_SEAL] < 0) | (tables[_SEAL] >= len(ON_ILLEGAL)))


def _fault(game: Game, options: BaseOptions, difference: int) -> str:
    if difference >> _OPTIONS_BITS == 0:
        return (
            f"was made with other options than this batch has, which are {rule_options(options)}. "
            "Make the batch with `**worlds.options`."
        )
    return (
        f"was edited, or built by hand, or made under other rules than those of this {game.title}. A batch takes "
        "only unchanged tables of its own game, from `batch.copy_tables`, or drawn from the `worlds` of an env or a "
        "batch."
    )


def _checksums(game: Game, tables: Tables) -> Ints:
    """Hash each table. Every step can be undone, so a change to any one word always changes the sum."""
    kept_bits, salts = _word_masks(game.dtype)
    words = tables.view(np.uint64).reshape(len(tables), len(salts)) & kept_bits
    words += salts
    for _ in range(2):
        words ^= words >> np.uint64(32)
        words *= _MULTIPLIER
    words ^= words >> np.uint64(32)
    return words.sum(axis=1).view(np.int64)


@functools.cache
def _word_masks(dtype: np.dtype[Any]) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """Return the bits to hash in each 64-bit word of a table, and a number that tells the words apart.

    The padding between fields is left out, because NumPy does not always copy it.
    """
    kept = np.zeros(dtype.itemsize, np.uint8)
    for name, (kind, offset, *_) in (dtype.fields or {}).items():
        if name != _SEAL:
            kept[offset : offset + kind.itemsize] = 0xFF
    salts = np.frombuffer(hashlib.shake_128(b"seal").digest(dtype.itemsize), np.uint64)
    return kept.view(np.uint64), salts


def _keys(game: Game, mix: Sequence[BaseOptions]) -> Ints:
    return np.array([_game_key(game) << _OPTIONS_BITS | _options_key(game, options) for options in mix], np.int64)


@functools.cache
def _game_key(game: Game) -> int:
    """Two games may share a name and a dtype, so the rules are hashed too. Rules that have no hash get a random one."""
    rules = drivers(game).fingerprint() or uuid.uuid4().hex
    return _hash(f"{game.id} {rules}", _GAME_BITS)


@functools.lru_cache(maxsize=1024)
def _options_key(game: Game, options: BaseOptions) -> int:
    """The blank table is hashed too, since it shows what a game makes of its options, such as its pack and teams."""
    (blank,) = _checksums(game, game.blank(options))
    return _hash(f"{rule_options(options)} {blank}", _OPTIONS_BITS)


def _hash(text: str, bits: int) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()) % (1 << bits)
