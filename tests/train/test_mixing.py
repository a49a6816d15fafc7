"""Training on a mix of rules, exploiting from the target's weights, and what `ppo` means in stored files."""

import collections
import json

import numpy as np
import pytest

import parlour_envs
import parlour_train
from parlour_agents import load
from parlour_train.learners.common.advantage_scaler import AdvantageScaler
from parlour_train.models.network import Network
from parlour_train.runs.checkpoints import Checkpoint
from parlour_train.runs.config import load_config, parse_config

QUICK = {"quiet": True, "steps": 512, "n_envs": 32, "n_steps": 16, "evaluations": 1, "eval_deals": 2, "threads": 1}
VARY = {"low_wins": [False, False, False, True], "may_go_out": [False, True]}


def test_each_value_is_mixed_as_often_as_it_is_listed_unless_it_is_fixed(tmp_path):
    config = load_config("diamondclub", None, {}, {"vary": VARY})
    assert collections.Counter(rules.low_wins for rules in config.mix) == {False: 192, True: 64}
    assert len({(rules.low_wins, rules.may_go_out) for rules in config.mix if rules.num_players == 4}) == 4
    (tmp_path / "config.toml").write_text(config.as_toml())
    assert load_config(None, tmp_path / "config.toml", {}, {}).mix == config.mix
    assert all(rules.low_wins for rules in load_config(None, tmp_path / "config.toml", {"low_wins": True}, {}).mix)


def test_letter_case_does_not_matter_inside_a_list(tmp_path):
    clean = 'game = "diamondclub"\nreads = ["unseen"]\n[vary]\nlow_wins = [false,\n  true]  # "or\n'
    configs = []
    for text in (clean, clean.upper()):
        (tmp_path / "config.toml").write_text(text)
        configs.append(load_config(None, tmp_path / "config.toml", {}, {}))
    assert (configs[0].mix, configs[0].reads) == (configs[1].mix, configs[1].reads)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vary": {"low_win": [True]}}, "Did you mean 'low_wins'"),
        ({"vary": {"low_wins": True}}, "must list"),
        ({"vary": {"low_wins": [3]}}, "true or false"),
        ({"vary": {"num_players": [3]}}, "the setting `players`"),
        ({"vary": 1}, "must be a table"),
        ({"reads": ["hands"]}, "Did you mean 'hand'"),
        ({"from_target": True}, "needs one agent to exploit"),
        ({"exploit": "ppo-v0", "from_target": True, "width": 8}, "own width=64"),
    ],
)
def test_a_bad_mix_or_start_is_refused(settings, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        parlour_train.train("diamondclub", out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_rules_with_high_stakes_are_scaled_to_the_usual_ones():
    game = parlour_envs.GAMES["ginpoker"]
    advantage_scaler = AdvantageScaler([game.configure({"guts": guts}) for guts in (False, False, True)], ["guts"], 6)
    tables, signs = np.arange(6), np.array([1, -1, 1, -1, 1, -1], np.float32)
    assert advantage_scaler.scale(tables, signs * [2, 2, 50, 2, 2, 50]) == pytest.approx(2 * signs)


def test_a_run_records_the_rules_that_it_met_and_the_fields_that_it_reads(tmp_path):
    settings = {"vary": VARY, "players": [3], "reads": ["unseen"]}
    agent = load(parlour_train.train("diamondclub", out=tmp_path / "run", **QUICK, **settings))
    met = {name: sorted(values) for name, values in agent.about["trained_on"].items()}
    assert met == {"num_players": [3, 4], "may_go_out": [False, True], "low_wins": [False, True], "ranks": [13]}
    assert "unseen" in agent.summary_fields and agent.value


def test_a_network_takes_up_a_saved_agents_weights_whatever_its_inputs_scale():
    import torch

    agent, seen = load("ppo", "tuxedo"), parlour_envs.batch("tuxedo", 64, seed=0).reset().observation[:, 0]
    network = Network(agent.game, 96, 64, agent.summary_fields)
    network.fit_inputs(torch.tensor(seen))
    network.value = agent.value
    network.start_from(agent)
    for ours, theirs in zip(network(torch.tensor(seen)), agent.network(seen, np.arange(64)), strict=True):
        assert ours.detach().numpy() == pytest.approx(theirs, abs=2e-3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::parlour_agents.policies.trained_options.UntrainedRules")
def test_an_exploiter_starts_as_its_target_and_search_finds_more_but_no_more_than_there_is(tmp_path):
    options = {"num_players": 2, "ranks": 3}
    settings = QUICK | {"eval_deals": 200, "search_deals": 300, "learning_rate": 1e-9}
    result = parlour_train.train("diamondclub", out=tmp_path / "run", options=options, exploit="ppo-v0", **settings)
    final, target = result.agent.about["training"]["final"], load("ppo-v0", "diamondclub")
    assert result.agent.weights["table_mix"] == pytest.approx(target.weights["table_mix"], abs=1e-5)
    assert final["gain_by"] == "search" and final["gain_deals"] == 300
    assert final["payoff_target_high"] < final["gain_low"] < final["target_exploitability"]
    assert f"gains {final['gain']:+.3f}" in result.report


@pytest.mark.parametrize(
    ("game", "stored_format", "expected"),
    [("gofish", 1, "ppo-v0"), ("gofish", 2, "ppo-v1"), ("gofish", 3, "ppo-v1"), ("oldmaid", 2, "ppo-v0")],
)
def test_a_bare_ppo_gets_the_version_that_it_meant_in_its_format(game, stored_format, expected):
    values = {"format": stored_format, "game": game, "opponents": {"PPO": 1, "self": 2, "ismcts:9": 1, None: 1}}
    stored = parse_config(values).as_stored()
    assert (stored["format"], stored["opponents"]) == (3, [expected, "self", "ismcts-v0:9", "random-v0"])
    assert stored["weights"] == [1, 2, 1, 1]


def test_a_name_that_the_caller_gives_is_not_migrated_with_the_file(tmp_path):
    (tmp_path / "old.toml").write_text('format = 1\ngame = "gofish"\nexploit = "ppo"\n')
    assert load_config(None, tmp_path / "old.toml", {}, {}).as_json()["exploit"] == "ppo-v0"
    assert load_config(None, tmp_path / "old.toml", {}, {"exploit": "ppo"}).as_json()["exploit"] == "ppo-v1"
    with pytest.raises(ValueError, match="format version 4, but this Parlour reads 1 to 3"):
        parse_config({"format": 4, "game": "gofish"})


def test_a_resumed_run_keeps_the_version_of_its_opponent(tmp_path):
    run = parlour_train.train("gofish", out=tmp_path / "run", opponents=["ppo-v0"], imitate=0, **QUICK)
    parlour_train.resume(run, quiet=True, steps=1024, opponents=["ppo"])
    assert json.loads((run.folder / "agent.json").read_text())["training"]["config"]["opponents"] == ["ppo-v0"]
    assert Checkpoint.read(run.folder).record["format"] == 3
    with pytest.raises(ValueError, match=r"keeps its agents.*--opponents ppo-v0"):
        parlour_train.resume(run, opponents=["ppo-v1"])
