"""Learning curves: their bands, and how a chart shows which curve is which."""

import json
from pathlib import Path

import numpy as np
import pytest

import parlour_agents
from parlour_agents.evaluation import curves
from parlour_agents.evaluation.curves import History, curves_figure, learning_curve, mean_curve, read_history
from parlour_envs import InputError

RELEASED = Path(__file__).parents[1] / "released"


def history(column, means, margin):
    means = np.array(means, float)
    columns = {column: means, f"{column}_low": means - margin, f"{column}_high": means + margin}
    return History(Path(), "", None, None, {"steps": np.arange(len(means))} | columns)


@pytest.fixture
def drawn(monkeypatch):
    """The figures that are drawn, in place of their files."""
    figures = []
    monkeypatch.setattr(curves, "saved", lambda figure, *_: figures.append(figure))
    return figures


@pytest.mark.parametrize("source", ["ppo", "7bbd511/dqn"])
def test_stored_runs_that_agree_still_have_the_luck_of_their_deals_in_their_band(source):
    run = read_history(RELEASED / source)
    alone, together = (mean_curve([run] * count, "steps", "payoff_random") for count in (1, 5))
    assert together.high - together.low == pytest.approx(alone.high - alone.low, abs=1e-4)
    assert (alone.high > alone.low).any()


def test_a_band_joins_the_luck_of_the_deals_and_the_spread_of_the_runs():
    curve = mean_curve([history("payoff_random", [mean], 0.2) for mean in (0.0, 0.1, 0.2)], "steps", "payoff_random")
    assert curve.high - curve.mean == pytest.approx(np.hypot(0.2, 4.3027 * 0.1 / 3**0.5), abs=1e-4)


def test_the_band_of_a_win_rate_stays_between_nothing_and_everything():
    curve = mean_curve([history("wins_random", [mean], 0.1) for mean in (0.2, 0.8)], "steps", "wins_random")
    assert (curve.low, curve.high) == (0, 1)


@pytest.mark.parametrize("means", [[0.5], [-0.5, 0.5]])
def test_the_band_of_a_stored_run_stays_among_the_possible_payoffs(means, tmp_path):
    folders = [tmp_path / str(mean) for mean in means]
    for mean, folder in zip(means, folders, strict=True):
        parlour_agents.load("ppo", "gofish").save(folder)
        stored = json.loads((folder / "agent.json").read_text())
        stored["options"]["num_players"] = 2
        row = {"payoff_random": mean, "payoff_random_low": mean - 2, "payoff_random_high": mean + 2}
        stored["training"]["progress"] = [{"steps": 0, "seconds": 0} | row]
        (folder / "agent.json").write_text(json.dumps(stored))
    curve = mean_curve(list(map(read_history, folders)), "steps", "payoff_random")
    assert (curve.low, curve.high) == (-1, 1)
    assert learning_curve(list(map(parlour_agents.load, folders)), "random") == [[0, np.mean(means), -1, 1]]


def test_a_band_is_left_whole_if_the_game_pays_more_than_it_declares():
    run = history("payoff_random", [0.9, 3], 0.5)._replace(possible_payoffs=(-1, 1))
    assert mean_curve([run], "steps", "payoff_random").high.tolist() == [1.4, 3.5]


def test_a_chart_shows_who_is_who(drawn):
    long_name = "first/" + "a-long-folder/" * 12 + "last"
    names = ["日本", "中国", "_λ", long_name, *"abcdefgh"]
    curves_figure({name: [history("payoff_random", [0, 1], 0.1)] for name in names}, "steps", "payoff", None, ".png")
    (figure,) = drawn
    (legend,) = figure.legends
    labels = [text.get_text().replace("\n", "") for text in legend.get_texts()]
    assert labels[:4] == [r"\u65e5\u672c", r"\u4e2d\u56fd", "_λ", long_name]
    assert len({(line.get_color(), line.get_linestyle()) for line in legend.get_lines()}) == len(names)
    figure.draw_without_rendering()
    box = legend.get_window_extent()
    assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
    assert not box.overlaps(figure.axes[0].bbox)


def test_a_game_that_is_not_zero_sum_has_a_curve_of_the_learner_in_every_seat(drawn):
    methods = {"A": [history("payoff_self", [0.3, 0.9], 0.1)] * 2}
    curves_figure(methods, "steps", "payoff", None, ".png")
    (axes,) = drawn[0].axes
    assert (axes.get_ylabel(), len(axes.lines)) == ("mean payoff, playing every seat", 1)
    with pytest.raises(InputError, match="no win rate, because their game is not zero-sum"):
        curves_figure(methods, "steps", "wins", None, ".png")
