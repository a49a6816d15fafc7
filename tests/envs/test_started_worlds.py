"""A batch that starts from drawn worlds, and the tables that it refuses."""

import dataclasses
import pickle

import numpy as np
import pytest
from helpers import played

import parlour_envs
from parlour_envs import Batch, InputError, Worlds
from parlour_envs.engine.seals import seal

GOFISH = parlour_envs.find_game("gofish")


def batch_for(worlds, count=None, **more):
    return parlour_envs.batch(worlds.game, count or len(worlds), autoreset=False, **worlds.options | more)


@pytest.fixture
def worlds():
    return played("gofish", 6, num_players=2).worlds("player_0", 4)


@pytest.mark.parametrize(("name", "options"), [("tuxedo", {}), ("gofish", {"num_players": 4}), ("donkey", {})])
def test_a_drawn_world_plays_on_as_a_resampled_env_does(name, options):
    env = played(name, 5, **options)
    worlds = env.worlds("player_0")
    games = batch_for(worlds)
    step = games.reset(tables=worlds.draw([7]))
    twin = env.resample("player_0", seed=7)
    assert np.array_equal(games.observe(0)["observation"][0], env.observe("player_0")["observation"])
    for _ in range(20):
        actions = step.action_mask.argmax(axis=2)
        step = games.step(actions)
        twin.step(dict(zip(twin.agents, actions[0], strict=True)) if env.game.simultaneous else actions[0, 0])
        assert np.array_equal(games.state()[0], twin.state())
        if step.terminated[0]:
            break


def test_tables_can_be_repeated_joined_sent_and_carried_on_from(worlds):
    drawn = worlds.draw(range(4))
    tables = np.concatenate([drawn[[2]].repeat(2), pickle.loads(pickle.dumps(worlds)).draw(range(4))[::-2]])
    games = batch_for(worlds)
    games.reset(tables=pickle.loads(pickle.dumps(tables)))
    assert np.array_equal(games.tables["hands"], drawn["hands"][[2, 2, 3, 1]])
    games.step(games.random_actions())
    assert np.array_equal(tables["steps"] + 1, games.tables["steps"])

    deeper = batch_for(worlds, 2)
    deeper.reset(tables=games.copy_tables([3, 0]))
    assert np.array_equal(deeper.state(), games.state()[[3, 0]])
    deeper.reset(tables=games.worlds([1, 2], 1).draw([5, 6]))
    assert np.array_equal(deeper.observe(1)["observation"], games.observe(1)["observation"][[1, 2]])
    payoffs = deeper.play_out()
    assert deeper.reset(tables=deeper.copy_tables()).terminated.all()
    assert np.array_equal(deeper.standing(), payoffs)


def test_only_the_flagged_games_start_from_tables(worlds):
    games = batch_for(worlds, copy=False)
    games.reset(seed=0)
    step = games.reset(tables=worlds.draw(range(4)), where=[0, 1, 0, 1])
    assert games.tables["steps"].tolist() == [0, 6, 0, 6]
    assert np.array_equal(step.observation, games.observe(step.seat)["observation"])


def test_the_batch_decides_what_an_illegal_action_does(worlds):
    games = batch_for(worlds)
    illegal = games.reset(tables=worlds.draw(range(4))).action_mask.argmin(axis=2)
    with pytest.raises(InputError, match="Game 0 of the batch"):
        games.step(illegal)
    lenient = batch_for(worlds, on_illegal="forfeit")
    lenient.reset(tables=games.copy_tables())
    assert lenient.step(illegal).terminated.all()


def test_a_forced_move_is_not_skipped_before_the_first_step():
    games = parlour_envs.batch("gofish", 64, seed=0, autoreset=False, num_players=2)
    step = games.reset()
    while not (step.action_mask.sum(axis=2) == 1).any():
        step = games.step(games.random_actions())
    skipping = parlour_envs.batch("gofish", 64, autoreset=False, skip_forced=True, num_players=2)
    assert np.array_equal(skipping.reset(tables=games.copy_tables()).observation, step.observation)


def test_an_edit_to_any_field_is_refused_and_changes_no_game(worlds):
    games = batch_for(worlds)
    games.reset(seed=0)
    before = games.tables.tobytes()
    for name in GOFISH.dtype.names:
        tables = worlds.draw(range(4))
        field = tables[name][2:3].reshape(-1)
        field[-1] = not field[-1]
        with pytest.raises(InputError, match="Table 2 was edited"):
            games.reset(tables=tables)
        if name != "on_illegal":  # That edit removes the seal itself.
            with pytest.raises(InputError, match="Table 2 was edited"):
                Worlds(GOFISH, tables, 0)
    assert games.tables.tobytes() == before


def test_tables_that_parlour_did_not_hand_out_are_refused(worlds):
    games = batch_for(worlds)
    drawn = worlds.draw(range(4))
    with pytest.raises(InputError, match="built by hand"):
        games.reset(tables=np.zeros(4, GOFISH.dtype))
    with pytest.raises(InputError, match="`worlds` of an env or a batch"):
        games.reset(tables=Worlds(GOFISH, drawn, 0).draw([1, 2, 3, 4]))
    with pytest.raises(InputError, match="array of tables of Go Fish"):
        games.reset(tables=played("tuxedo", 0).worlds(0, 4).draw(range(4)))
    with pytest.raises(InputError, match="each of the 4 games"):
        games.reset(tables=drawn[:3])
    with pytest.raises(InputError, match="tables or seeds"):
        games.reset(tables=drawn, seed=1)


@pytest.mark.parametrize("other", [{"num_players": 3}, {"hand": 4}, {"reward": "score"}, {"max_cycles": 50}])
def test_tables_made_with_other_options_are_refused(worlds, other):
    with pytest.raises(InputError, match="other options than this batch has"):
        batch_for(worlds, **other).reset(tables=worlds.draw(range(4)))


def test_a_game_of_the_same_name_with_other_rules_is_refused(worlds):
    def apply(table, action):
        table.turn = 0

    twin = dataclasses.replace(GOFISH, apply=apply)
    tables = worlds.draw(range(4))
    seal(twin, tables, [twin.configure(worlds.options)], np.zeros(4, int))  # This saves compiling the twin.
    with pytest.raises(InputError, match="under other rules"):
        batch_for(worlds).reset(tables=tables)


def test_each_game_of_a_mixed_batch_keeps_its_own_options():
    games = Batch(GOFISH, [GOFISH.configure({"num_players": players}) for players in (2, 3)], 4, autoreset=False)
    games.reset(seed=0)
    worlds = games.worlds([1, 2, 3, 0], 0)
    assert [worlds.select([row]).options["num_players"] for row in range(4)] == [3, 2, 3, 2]
    with pytest.raises(InputError, match="differ in their options"):
        batch_for(worlds)
    with pytest.raises(InputError, match="Table 0 was made with other options"):
        games.reset(tables=worlds.draw(range(4)))
    games.reset(tables=worlds.select([1, 0, 3, 2]).draw(range(4)))
    assert games.tables["players"].tolist() == [2, 3, 2, 3]


def test_a_table_has_no_past_and_is_never_replaced_by_a_deal(worlds):
    tables = worlds.draw(range(4))
    with pytest.raises(InputError, match="needs autoreset=False"):
        parlour_envs.batch("gofish", 4, num_players=2).reset(tables=tables)
    with pytest.raises(InputError, match="keeps histories cannot start from tables"):
        batch_for(worlds, events=8).reset(tables=tables)
    games = batch_for(worlds)
    games.reset(tables=tables)
    for call in (games.listen, lambda: games.history(0), lambda: games.handles([0], [0])):
        with pytest.raises(InputError, match="has no past"):
            call()
    games.reset()
    games.listen()
    assert games.history(0)
