"""Training on games with teams, and on games that are not zero-sum."""

import csv
from pathlib import Path

import pytest
import toys
from stable_baselines3.common.callbacks import BaseCallback

import parlour_agents
import parlour_train
from parlour_envs import InputError
from parlour_envs.seating.opponent_mix import LEARNER

pytestmark = pytest.mark.usefixtures("elsewhere")
SHORT = {"n_envs": 64, "n_steps": 4, "batch_size": 64, "width": 32, "learning_rate": 0.01, "evaluations": 2}


def train(game, **settings):
    return parlour_train.train(game, out="run", quiet=True, threads=1, **SHORT | {"eval_deals": 100} | settings)


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_a_cooperative_game_is_learned_and_measured_with_the_learner_in_every_seat(algo):
    result = train(toys.notebook(toys.TOGETHER).GAME, algo=algo, steps=24_000)
    assert (list(result.payoffs), result.win_rates) == (["self"], {})
    assert result.payoffs["self"].low > 0.6  # Play without a code earns 1/3.
    assert "played all the seats itself" in result.report and "parity" not in result.report
    rows = list(csv.DictReader(Path("run/progress.csv").read_text().splitlines()))
    assert list(rows[0]) == ["steps", "seconds", "payoff_self", "payoff_self_low", "payoff_self_high"]
    best = parlour_agents.load("run/best", result.agent.game).about["training"]["progress"][-1]
    assert best["payoff_self"] == max(float(row["payoff_self"]) for row in rows)


@pytest.mark.parametrize("settings", [{"exploit": "random"}, {"exploitability": "always"}])
def test_what_needs_a_zero_sum_refuses_a_cooperative_game(settings):
    with pytest.raises(InputError, match="one seat's gain is the others' loss"):
        train(toys.notebook(toys.TOGETHER).GAME, **settings)
    assert not Path("run").exists()


class Tables(BaseCallback):
    """Notes who sits in each seat of each game, at the end of each rollout."""

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        runner = (getattr(self.model, "collector", None) or self.model.env.unwrapped)._runner
        self.tables = [["learner" if at == LEARNER else runner.agents[at].name for at in row] for row in runner.seated]


@pytest.mark.slow
@pytest.mark.parametrize(("algo", "team"), [("ppo", ["learner", "learner"]), ("dqn", ["learner", "neural"])])
def test_a_best_response_plays_a_whole_team(algo, team):
    watcher = Tables()
    game = toys.notebook(toys.SIGNALS).GAME
    result = train(game, algo=algo, exploit="random", search_deals=0, steps=24_000, callback=watcher)
    for table in watcher.tables:
        assert sorted([sorted(table[::2]), sorted(table[1::2])]) == [team, ["random-v0", "random-v0"]]
    assert result.payoffs["target"].low > 0.2  # A perfect pair gains 2/3, and one partner alone gains nothing.
    assert "as each of the 2 teams" in result.report and "Equal teams each win 50.0%" in result.report
    assert "what a whole team can gain against random" in result.report


@pytest.mark.slow
def test_a_past_copy_takes_the_other_team_after_imitation():
    watcher = Tables()
    heuristic = """
def heuristic(view, mask, noise):
    for number in range(3):
        if view.hand[number] or view.signal[number]:
            return number
    return 0

GAME = core.Game("""
    game = toys.notebook(
        toys.SIGNALS, ("\nGAME = core.Game(", heuristic), ("teams=", "heuristic=heuristic, teams=")
    ).GAME
    result = train(game, imitate=16_000, steps=16_000, past_share=0.5, exploitability="never", callback=watcher)
    pairs = {(*table[::2], *table[1::2]) for table in watcher.tables}
    learner, past = ("learner",) * 2, ("neural",) * 2
    assert pairs == {learner + learner, learner + past, past + learner}
    assert result.agent.about["training"]["progress"][0]["payoff_random"] > 0.4
