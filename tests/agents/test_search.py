"""Search guided by a policy, value heads, and the warning about untrained rules."""

import dataclasses
import json
import shutil
import warnings

import numpy as np
import pytest
from helpers import legal, movers, played
from toys import SIGNALS, TOGETHER, KnowsTheCode, notebook

import parlour_agents
import parlour_envs
from parlour_agents import load, match, search
from parlour_agents.loading import shipped_folders
from parlour_agents.planning.playouts import Playouts
from parlour_agents.policies.trained_agent import ValueHead
from parlour_agents.policies.trained_options import UntrainedRules
from parlour_envs import InputError
from parlour_poker.kuhn import KUHN
from parlour_poker.leduc import LEDUC


def gain(game, agent, table, deals, **options):
    result = match(game, {"agent": agent, "table": table}, deals=deals, options=options)
    return parlour_agents.evaluation.statistics.estimate(result.scores["agent", "table"][0, 0][:, None])


@pytest.mark.filterwarnings("ignore::parlour_agents.UntrainedRules")
@pytest.mark.parametrize("guide", ["ppo-v1", "ppo-v0", "heuristic", "random"])
def test_search_improves_on_its_guide_with_a_value_head_or_without(guide):
    assert gain("diamondclub", search(guide, "diamondclub", 32), guide, 60, num_players=2, ranks=4).low > 0


def test_search_plays_a_users_game_and_a_simultaneous_one():
    assert load("search", LEDUC).guide.name == "heuristic"
    assert gain(LEDUC, search("random", LEDUC), "random", 100).low > 0
    with pytest.raises(InputError, match="needs the game's `resample`"):
        load("search", KUHN)
    assert gain("slapjack", search("random", "slapjack", 8), "random", 2, max_cycles=12).mean > 0


@pytest.mark.parametrize("name", ["tuxedo", "gofish", "donkey"])
def test_a_result_is_the_rewards_so_far_and_the_value_of_the_seats_next_choice(name):
    env, agent = played(name, 4), load("ppo", name)
    seat = int(movers(env)[0][-1])
    moves, world = np.array(legal(env, f"player_{seat}")[:2]), env.worlds(seat, 5).draw(np.arange(5))
    playouts = Playouts(env.game, world, seat, moves, agent, agent)
    results, tables = playouts.results(2, np.random.default_rng(0)).ravel(), playouts.tables
    assert (tables["steps"] >= 6).all() and (world["steps"] == 4).all()
    for index in np.flatnonzero(tables["status"] == 0):
        env._tables = tables[index : index + 1]
        seen = env.observe(f"player_{seat}")
        scores = (tables[index]["scores"] - world[0]["scores"])[: env.options.num_players]
        earned = (scores[seat] - scores.mean()) * (agent.value.reward == "score")
        value = agent.network(seen["observation"][None], np.arange(1))[1][0]
        assert seen["action_mask"].sum() > 1
        assert results[index] == pytest.approx(earned + agent.value.scale * value, abs=1e-4)


def at_the_first_move(game, seed):
    env = parlour_envs.make(game)
    env.reset(seed=seed)
    return env, int(env.observe("player_0")["observation"][:3].argmax())


@pytest.mark.slow
@pytest.mark.parametrize("source", [SIGNALS, TOGETHER], ids=["teams", "cooperative"])
def test_search_signals_to_a_partner_that_it_imagines_as_its_guide(source):
    class Listener(KnowsTheCode):
        """It believes its partner's signal, but its own signals are random."""

        def act(self, observations, masks, rng):
            holds_card = observations[:, :3].any(axis=1)
            return np.where(holds_card, rng.integers(3, size=len(masks)), super().act(observations, masks, rng))

    game = notebook(source).GAME
    agent = search(Listener(), game, others="random" if game.teams else None, seed=0)
    for seed in range(12):
        env, card = at_the_first_move(game, seed)
        assert agent.choose(env, "player_0") == card


@pytest.mark.slow
@pytest.mark.parametrize("source", [SIGNALS, TOGETHER], ids=["teams", "cooperative"])
@pytest.mark.parametrize("name", ["search:8", "ismcts:30"])
def test_a_search_cannot_see_its_partners_card(source, name):
    game = notebook(source).GAME
    guesses = {}
    for seed in range(12):
        env, card = at_the_first_move(game, seed)
        for _ in range(env.num_agents // 2):
            env.step(0)
        agent = load(name, game, seed=0)
        guesses[card] = [agent.choose(env, env.agent_selection) for _ in range(8)]
    assert guesses[0] == guesses[1] == guesses[2] and len(set(guesses[0])) > 1


@pytest.mark.slow
def test_a_cautious_search_keeps_to_its_guides_code():
    game = dataclasses.replace(notebook(SIGNALS).GAME, fair_worlds=False)
    agent = search(KnowsTheCode(), game, seed=0)
    for seed in range(12):
        env, card = at_the_first_move(game, seed)
        env.step(agent.choose(env, "player_0"))
        env.step(0)
        assert agent.choose(env, "player_2") == card


def test_names_budgets_and_versions():
    assert (load("search", "gofish").worlds, load(" Search:256", "gofish").worlds) == (64, 256)
    assert (
        load("search-v0", "gofish").guide.version == load("ppo-v1", "gofish").version == load("ppo", "gofish").version
    )
    assert load("ppo", "oldmaid").version == load("ppo-v0", "oldmaid").version
    assert len({search("ppo", "gofish", *more).version for more in ((), (8,), (8, "random"))}) == 3
    for name, message in (
        ("ppo-v1", "versions are: ppo-v0"),
        ("search:1", "worlds must be"),
        ("ppo:3", "take a budget"),
    ):
        with pytest.raises(InputError, match=message):
            load(name, "oldmaid")


def test_a_folder_called_search_is_named_by_its_path(elsewhere):
    saved = load("ppo-v0", "gofish")
    saved.save("search")
    assert load("search", "gofish").searches
    assert load("./search").version == saved.version
    by_path = match("gofish", ["./search", "random"], deals=20)
    by_object = match("gofish", {"./search": saved, "random": "random"}, deals=20)
    assert by_path.payoffs == by_object.payoffs


def test_an_agent_that_remembers_cannot_guide():
    class Keeper:
        remembers = True

        def act(self, observations, masks, rng, seats):
            return masks.argmax(axis=1)

    with pytest.raises(InputError, match="Keeper remembers"):
        search(Keeper(), "gofish")


def test_a_saved_agent_keeps_its_value_head(tmp_path):
    load("ppo", "tuxedo").save(tmp_path)
    stored = json.loads((tmp_path / "agent.json").read_text())
    assert load(tmp_path).value == ValueHead("score", 15)
    assert load("ppo-v0", "tuxedo").value is None
    assert load(tmp_path).version == load("ppo", "tuxedo").version
    (tmp_path / "agent.json").write_text(json.dumps(stored | {"value": {"scale": 0}}))
    with pytest.raises(InputError, match="scale must be"):
        load(tmp_path)
    (tmp_path / "agent.json").write_text(json.dumps(stored))
    shutil.copy(shipped_folders(parlour_envs.GAMES["tuxedo"])[0] / "weights.safetensors", tmp_path)
    with pytest.raises(InputError, match=r"needs the matrices.*value_out"):
        load(tmp_path)


def asks(agent, options):
    env = parlour_envs.make("diamondclub", **options)
    env.reset(seed=0)
    for _ in range(2):
        env.step(agent.choose(env, env.agent_selection))


WAYS = {
    "choose": asks,
    "search": lambda agent, options: asks(search(agent, worlds=2), options),
    "match": lambda agent, options: match("diamondclub", [agent, "random"], deals=2, options=options),
    "gym": lambda agent, options: parlour_envs.single_agent("diamondclub", opponents=agent, **options).reset(seed=1),
}


@pytest.mark.parametrize("way", WAYS)
def test_an_agent_warns_once_of_rules_that_it_never_trained_on(way):
    old, new = load("ppo-v0", "diamondclub"), load("ppo-v1", "diamondclub")
    with warnings.catch_warnings(record=True, action="always", category=UntrainedRules) as caught:
        for agent, options in ((old, {"num_players": 7}), (new, {"low_wins": True}), *[(old, {"low_wins": True})] * 2):
            WAYS[way](agent, options)
    said = [str(each.message) for each in caught if each.category is UntrainedRules]
    assert said == ["The agent ppo-v0 never trained with low_wins=true, so it may play badly."]


def test_a_default_that_is_spelled_out_is_no_new_rule():
    with warnings.catch_warnings(action="error", category=UntrainedRules):
        assert match("ginpoker", ["ppo-v0", "random"], deals=2, options={"deals": 1, "reward": "score"}).faults == []
