"""Computes a game's own view of an afterstate, so that it can be checked as an observation is."""

import functools

import numpy as np

from parlour_envs.compiler.freezing import freeze
from parlour_envs.compiler.intrinsics import as_blank_record
from parlour_envs.compiler.kernels import Kernel, array_of
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.records import Floats, Ints
from parlour_envs.engine.drivers import drivers


@functools.cache
def compiled_views(game: Game) -> Kernel:
    assert game.afterstate is not None
    (observe,) = freeze([game.afterstate.observe], game.bounds_checks).value
    view_dtype = game.afterstate.layout.dtype

    def afterstate_views(tables: Tables, seats: Ints, views: Floats) -> None:
        for index in range(len(tables)):
            observe(tables[index], seats[index], as_blank_record(views[index], view_dtype))

    return drivers(game).compile(afterstate_views, array_of(np.int64), array_of(np.float32, 2))


def afterstate_fields(game: Game, tables: Tables, seats: Ints) -> dict[str, Floats]:
    """Return each field of the view that one seat has of each table, with a row for each table."""
    assert game.afterstate is not None
    views = np.empty((len(tables), game.afterstate.layout.size), np.float32)
    compiled_views(game)(tables, seats, views)
    return {name: views[:, field.start : field.stop] for name, field in game.afterstate.layout.fields.items()}
