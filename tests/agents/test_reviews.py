"""A review judges each move from what its seat knew."""

import dataclasses
import json
import warnings

import pytest
from helpers import legal, over, say, slow_except, stacked
from toys import SWAP, notebook

import parlour_envs
from parlour_agents import Lineup, UntrainedRules, load, record, review, review_games
from parlour_agents.judging.review_results import ExpectedPayoff, largest_swings
from parlour_agents.judging.reviews import expected_payoffs
from parlour_agents.play.table_game import TableGame
from parlour_envs import InputError


def missed_a_sure_win():
    """player_0 asks for an ace, so player_1 could take that ace and go out. It asks the other player instead."""
    env = stacked("gofish", ["AS 2C 3C", "AC AD AH", "4C 5C 6C"], "7C 8C", hand=3)
    say(env, "ask player_2 for aces", "ask player_2 for aces")
    return env.replay()


def test_a_missed_win_is_a_mistake_and_an_unlucky_guess_is_not():
    assert review(missed_a_sure_win(), seat=0, reference="heuristic", rollouts=1000).mistakes == []
    reviewed = review(missed_a_sure_win(), seat=1, reference="heuristic", rollouts=1000)
    (blunder,) = reviewed.moves
    assert (blunder.step, blunder.name, blunder.best_name) == (1, "ask player_2 for aces", "ask player_0 for aces")
    assert (blunder.action, blunder.best) == (12, 25)
    assert 0.5 < blunder.cost.low < blunder.loss < blunder.cost.high
    assert reviewed.mistakes == [blunder]
    assert reviewed.expected[0] == (1, 1.0)
    assert "made 1 clear mistake." in str(reviewed)


LOOK_ALIKE = {
    "gofish": (["2C 2D 3C 4C 5C 6C 7C", "8C 8D 9C TC JC QC KC"], "9D TD JD QD KD AD AH", "3D 4D"),
    "tuxedo": (["B9 B4 B2 B3", "G11 G12 G13 G14"], "R7 Y7 R8 Y8", "G9 G5 G4 B14"),
}


@pytest.mark.parametrize("reference", ["ppo", "heuristic"])
@pytest.mark.parametrize("name", slow_except(LOOK_ALIKE, "gofish"))
def test_a_verdict_is_the_same_in_two_worlds_that_look_the_same(name, reference):
    (mine, theirs), other_hand, then = LOOK_ALIKE[name]
    reviews = []
    for seed, hand in enumerate([theirs, other_hand]):
        env = stacked(name, [mine, hand], then, seed=seed, **{"deals": 1} if name == "tuxedo" else {})
        for _ in range(6 + 3 * seed):  # What happens later differs too.
            env.step(legal(env)[0])
        reviews.append(review(env.replay(), reference=reference, rollouts=256, seed=5))
    assert reviews[0].moves[0] == reviews[1].moves[0]
    assert reviews[0].expected[0] == reviews[1].expected[0]


@pytest.mark.slow
def test_a_capture_of_several_steps_is_one_move():
    def reviewed(*picks):
        env = stacked("tuxedo", ["B9 B1 B2 B3", "G11 G12 G13 G14"], "R9 Y5 G4 Y9", deals=1)
        say(env, "capture with B9", *picks)
        (move,) = review(env.replay()).moves
        return move

    timid = reviewed("pick R9", "finish the capture")
    assert timid.name == "capture with B9, pick R9, finish the capture"
    assert (timid.is_mistake, timid.best, len(timid.best_actions)) == (True, timid.action, 5)
    sweeps = reviewed("pick R9", "pick Y5", "pick G4", "pick Y9"), reviewed("pick Y9", "pick R9", "pick G4", "pick Y5")
    assert [move.loss for move in sweeps] == [0, 0]
    assert sweeps[0].probability == pytest.approx(sweeps[1].probability, rel=0.01)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*forfeit")
def test_a_forfeit_in_the_middle_of_a_capture_costs_the_game():
    env = stacked("tuxedo", ["B9 B1 B2 B3", "G11 G12 G13 G14"], "R9 Y5 G4 Y9", deals=1, on_illegal="forfeit")
    say(env, "capture with B9", "pick R9")
    env.step(min(set(range(env.game.actions)) - set(legal(env))))
    (move,) = review(env.replay(), rollouts=128).mistakes
    assert len(move.actions) == 3
    assert move.loss > 1


@pytest.mark.slow
def test_no_move_is_a_mistake_once_the_result_is_settled():
    games = record("tuxedo", "random", games=8, options={"deals": 1})
    settled = []
    for number in range(games.num_games):
        reviewed = review(games.replay(number), rollouts=128)
        if all(abs(point.payoff) == 1 for point in reviewed.expected[-4:]):
            settled += reviewed.moves[-2:]
    assert len(settled) >= 6
    assert {move.loss for move in settled} == {0}


@pytest.mark.slow
def test_without_fair_worlds_there_are_no_costs():
    replay = record("myshipsails", "random", games=1).replay(0)
    reviewed = review(replay, seat="player_2")
    assert [move.action for move in reviewed.moves] == [replay["actions"][move.step][2] for move in reviewed.moves]
    assert {(move.loss, move.is_mistake) for move in reviewed.moves} == {(None, False)}
    assert any(move.best != move.action and move.probability < 0.1 for move in reviewed.moves)
    assert "what ppo would play" in str(reviewed)
    with pytest.raises(InputError, match="gives no costs"):
        review(replay, rollouts=1000)


@pytest.mark.slow
def test_random_moves_cost_more_than_trained_ones():
    games = record("tuxedo", Lineup("random", "ppo"), games=6, options={"deals": 1})
    replays = [games.replay(number) for number in range(6)]
    careless, trained = (review_games(replays, agent=agent, rollouts=128) for agent in games.players)
    assert careless.mean_loss.low > trained.mean_loss.high
    assert careless.agreement.high < trained.agreement.low


def test_the_largest_swings_come_in_the_order_of_the_game():
    expected = [ExpectedPayoff(step, payoff) for step, payoff in enumerate([0, 0.5, 0.4, 0.4, -1])]
    assert [(swing.before.step, swing.change) for swing in largest_swings(expected, 2)] == [(0, 0.5), (3, -1.4)]


def test_the_command_reviews_one_game_or_a_folder(parlour, tmp_path):
    for name in ("one", "two"):
        (tmp_path / f"{name}.json").write_text(json.dumps(missed_a_sure_win() | {"players": ["a", "me", "b"]}))
    flags = ["--reference", "heuristic", "--rollouts", 256]
    code, out, _ = parlour("review", tmp_path / "one.json", "--seat", 1, "--json", *flags)
    assert (code, [move["is_mistake"] for move in json.loads(out)["moves"]]) == (0, [True])
    out = parlour("review", tmp_path, "--agent", "me", *flags)[1]
    assert "2 moves in 2 games" in out
    assert out.count("ask player_0 for aces") == 2
    assert "They name these agents: a, b, me." in parlour("review", tmp_path, "--agent", "you")[2]
    (tmp_path / "three.json").write_text("{}")
    assert "three.json: This is not a Parlour replay" in parlour("review", tmp_path)[2]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"seat": 3}, "player_2"),
        ({"reference": "search"}, "cannot be the reference of a review, because it searches"),
        ({"progress": True}, "progress must be a function"),
        ({"rollouts": 2}, "rollouts must be a whole number from 128"),
    ],
)
def test_bad_arguments_are_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        review(missed_a_sure_win(), **keywords)


def test_a_recording_or_a_path_is_not_a_list_of_replays():
    for given in (record("gofish", "random", games=1), "games"):
        with pytest.raises(InputError, match="review_games takes a list of replays, not"):
            review_games(given)


@pytest.mark.slow
def test_a_game_of_ones_own_needs_resample():
    toy = notebook(SWAP)
    env = parlour_envs.make(toy.GAME)
    for seed in range(100):  # Find a deal in which player_1 throws away the best card.
        env.reset(seed=seed)
        if env.observe("player_1")["observation"][5]:
            break
    env.step(0)
    env.step(1)
    assert over(env)
    with pytest.raises(InputError, match="needs the game's `resample`"):
        review(env.replay(), game=toy.GAME)
    (move,) = review(env.replay(), seat=1, game=dataclasses.replace(toy.GAME, resample=toy.resample)).moves
    assert (move.best, move.is_mistake) == (0, True)
    assert move.loss == pytest.approx(1, abs=0.1)  # Keeping always wins, and swapping wins half the time.


def test_only_a_review_warns_of_options_that_its_reference_never_trained_on():
    with warnings.catch_warnings(action="error"):
        expected_payoffs(missed_a_sure_win(), 1)
    with pytest.warns(UntrainedRules, match="hand=3"):
        review(missed_a_sure_win(), 1)


def test_the_curve_of_a_game_that_is_too_long_has_fewer_points(monkeypatch):
    replay = record("gofish", "heuristic", games=1, seed=0).replay(0)
    whole = expected_payoffs(replay)
    monkeypatch.setattr("parlour_agents.judging.reviewer._SECONDS_FOR_A_CURVE", 0)
    thinned = expected_payoffs(replay)
    assert len(thinned) == 9 < len(whole) and set(thinned) < set(whole)
    assert (thinned[0], thinned[-2:]) == (whole[0], whole[-2:])


@pytest.mark.slow
def test_a_win_that_is_certain_is_expected():
    """At its last choice, player_0 is behind in points, but is sure of the 15 points for most cards."""
    game = parlour_envs.find_game("tuxedo")
    table_game = TableGame(game, {"deals": 1}, load("heuristic", game), None, 0)
    while not table_game.over:
        table_game.move()
    assert [point.payoff for point in expected_payoffs(table_game.replay())[-2:]] == pytest.approx([1, 1], abs=0.05)
