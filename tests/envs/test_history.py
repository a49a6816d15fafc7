"""Histories are secret, complete and true, in every form of env. `check_game` plays on in resampled worlds too."""

import collections
import copy
import dataclasses
import json
import pickle
import re
import tracemalloc

import gymnasium
import numpy as np
import pytest
from helpers import GAMES, VARIANTS, legal, move, movers, over, played, random_moves, same_view, say, stacked, tick

import parlour_agents
import parlour_envs
import parlour_train
from parlour_envs import InputError
from parlour_envs.envs.batches import Batch
from parlour_envs.history.observation_options import ObservationOptions
from parlour_poker.kuhn import KUHN
from parlour_poker.leduc import LEDUC


def finished(name, seed=0, agent=None, **options):
    env, rng = parlour_envs.make(name, **{"max_cycles": 400} | options), np.random.default_rng(seed)
    env.reset(seed=seed)
    agent = agent and parlour_agents.load(agent, name, seed)
    while not over(env):
        move(env, [agent.choose(env, seat) for seat in movers(env)] if agent else random_moves(env, rng))
    return env


def texts(env, seat=None, *kinds):
    return [each["text"] for each in env.history(seat) if each["kind"] in kinds or not kinds]


def places(env):
    """Where each card is."""
    found = {}
    for key, value in env.position().items():
        for index, item in enumerate(value if isinstance(value, list) else []):
            found |= {item: key} if isinstance(item, str) else {}
            found |= {card: (key, index) for card in item if isinstance(card, str)} if isinstance(item, list) else {}
    return found


@pytest.mark.parametrize("name", sorted(set(GAMES) - {"diamondthief"}))
def test_decks_that_differ_in_unseen_cards_give_the_same_history(name):
    compared, rng = 0, np.random.default_rng(0)
    adviser = parlour_agents.load("heuristic", name, 0)
    for seed in range(8):
        one, other = (parlour_envs.make(name, on_illegal="raise") for _ in range(2))
        deck = rng.permutation(one.game.pack.named(one.options.pack())).tolist()
        one.reset(seed=seed, options={"deck": deck})
        where = places(one)
        unseen = [card for card in deck if where.get(card) in ("stock", ("hands", 1), ("hands", 2)) and card != "2D"]
        # In Old Maid any other pair of cards would change what is discarded.
        pairs = [(a, b) for a in unseen for b in unseen if where[a] != where[b] and (name != "oldmaid" or a[0] == b[0])]
        first, second = rng.choice(pairs).tolist()
        other.reset(seed=seed, options={"deck": [{first: second, second: first}.get(card, card) for card in deck]})
        dealt = [{card: places(env).get(card) for card in (first, second)} for env in (one, other)]
        for _ in range(25):
            now = [{card: places(env).get(card) for card in (first, second)} for env in (one, other)]
            if now != dealt or None in now[1].values() or not same_view(one, other, "player_0"):
                break
            if over(one) or over(other) or one.position()["deal"]:
                break
            assert one.history("player_0") == other.history("player_0")
            assert one.position() != other.position()
            compared += 1
            actions = [adviser.choose(one, seat) for seat in movers(one)]
            if any(action not in legal(other, seat) for action, seat in zip(actions, movers(one), strict=True)):
                break
            move(one, actions), move(other, actions)
    assert compared >= 8


@pytest.mark.parametrize("name", GAMES)
def test_playing_on_in_a_resampled_world_tells_a_seat_the_same_until_it_sees_a_difference(name):
    compared, adviser = 0, parlour_agents.load("heuristic", name, 0)
    for seed in range(30):
        env = played(name, 0, seed, **{"diamondthief": VARIANTS[name][0]}.get(name, {}))
        move(env, [adviser.choose(env, seat) for seat in movers(env)])
        me = {"tuxedo": "player_0", "spoons": "player_2"}.get(name, "player_1")
        world = env.resample(me, seed=seed)
        for tables in (world._tables, world._history.event_log.origins):  # the same chance, so they diverge later
            tables[["seed", "rng"]] = env._tables[["seed", "rng"]]
        for _ in range(12):
            actions = [adviser.choose(env, seat) for seat in movers(env)]
            if any(action not in legal(world, seat) for action, seat in zip(actions, movers(env), strict=True)):
                break
            open_cards = [each.scene().centre[-1] if name in ("slapjack", "snap") else None for each in (env, world)]
            move(env, actions), move(world, actions)
            if over(env) or over(world) or env.position()["deal"] or open_cards[0] != open_cards[1]:
                break
            scenes = [dataclasses.replace(each.scene(me), last="") for each in (env, world)]
            if scenes[0] != scenes[1] or not same_view(env, world, me):
                break
            assert world.history(me) == env.history(me)
            compared += world.position() != env.position()
    assert compared > 0


def test_dice_and_fines_are_told():
    stuck = " ".join(texts(finished("diamondthief", 0), 0, "stuck") + texts(finished("diamondthief", 1), 0, "stuck"))
    assert re.search(r"you throw \d and \d, and cannot move", stuck)
    env = stacked("slapjack", ["2C", "", ""])
    tick(env, 0, 1, 0)
    assert texts(env, 0, "fine") == [f"player_1 pays {who} a card, for a wrong claim" for who in ("player_2", "you")]


def test_a_secret_choice_stays_out_of_other_histories():
    for name, options, choices in (("diamondthief", {}, (0, 3)), ("ginpoker", {"guts": True}, (106, 107))):
        one, other = played(name, 0, **options), played(name, 0, **options)
        one.step(choices[0]), other.step(choices[1])
        assert one.history("player_1") == other.history("player_1")
        assert one.information_state("player_0") != other.information_state("player_0")


@pytest.mark.parametrize("name", ["donkey", "pig", "spoons"])
def test_until_the_deal_ends_a_seat_learns_only_its_moves_cards_and_cues(name):
    env, kinds = finished(name, 1, "heuristic", false_alarm=0.05), set()
    endings = {each["step"] for each in env.history() if each["kind"] in ("deal", "lose", "timeout")}
    for seat in range(env.options.num_players):
        by_step = collections.defaultdict(list)
        for each in env.history(seat):
            if each["step"] not in endings:
                assert (each["seat"], set(each) - {"card"}) == (seat, {"step", "kind", "seat", "text"})
                by_step[each["step"]].append(each["kind"])
        kinds |= set(map(" ".join, by_step.values()))
    assert all(re.fullmatch(r"(pass|watch|claim)( receive)?( cue)?", each) for each in kinds)
    assert {"pass receive cue", "watch"} <= kinds


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("authors", {"ranks": 3, "num_players": 3}),
        ("diamondthief", {"num_players": 2}),
        ("snap", {"num_players": 3, "clarity": (0.9,)}),
        (LEDUC, {}),
        (KUHN, {}),
    ],
)
def test_equal_information_states_have_equal_observations_and_masks(name, options):
    env, rng, met, repeats = parlour_envs.make(name, **options), np.random.default_rng(0), {}, 0
    for seed in range(150):
        env.reset(seed=seed)
        for number in range(4):
            for seat in env.possible_agents:
                state, seen = env.information_state(seat), [each.tobytes() for each in env.observe(seat).values()]
                repeats += state in met and number > 0
                assert met.setdefault(state, seen) == seen
            if not over(env):
                move(env, random_moves(env, rng))
    assert repeats > 0


def test_go_fish_information_states_hold_no_suits():
    rest = ["4C 5C 6C 7C 8C", "4D 5D 6D 7D 8D"]
    one, other = (stacked("gofish", [hand, *rest]) for hand in ("QC QD TH 2C 3C", "TS QH 2D 3S QS"))
    assert one.information_state(0) == other.information_state(0)
    assert texts(one, 0) != texts(other, 0)
    assert one.information_state(0) != stacked("gofish", ["QC TD TH 2C 3C", *rest]).information_state(0)


def test_the_words_are_the_listeners_own():
    env = stacked("gofish", ["QC QD TH 2C 3C", "QH 5C 6C 7C 8C", "4D 5D 6D 7D 8D"], "AS")
    say(env, "ask player_1 for queens", "ask player_2 for tens")
    ask = {"step": 1, "kind": "ask", "seat": 0, "asked": 1, "rank": "Q", "text": "player_0 asks you for queens"}
    assert env.history("player_1")[6] == ask
    assert [texts(env, seat, "give", "fish") for seat in (0, 2)] == [
        ["player_1 gives you 1 card: the queen of hearts", "you go fishing, and draw the ace of spades"],
        ["player_1 gives player_0 1 card", "player_0 goes fishing, and draws a card"],
    ]
    assert ("card" in env.history(2)[-1], env.history()[-1]["card"]) == (False, "AS")
    assert env.scene(0).last == "You ask player_2 for tens. You go fishing, and draw the ace of spades."


@pytest.mark.parametrize("name", GAMES)
def test_a_whole_game_is_told_in_words_and_survives_copying(name):
    env = finished(name, 2, **VARIANTS[name][0])
    history = env.history("player_1")
    assert not re.search(r"\b([2-9TJQKA][CDHS]|[RYGB]\d+)\b|[{}\[\]]|player_1\b", " ".join(texts(env, 1)))
    assert history[-1]["kind"] in ("payoff", "timeout")
    replayed = parlour_envs.from_replay(json.loads(json.dumps(env.replay())))
    for other in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), replayed):
        assert (other.history(), other.history("player_1")) == (env.history(), history)
    history[0].clear()
    assert env.history("player_1")[0]["step"] == 0


@pytest.mark.parametrize("options", VARIANTS["tuxedo"])
def test_tuxedo_accounts_for_every_point(options):
    env = finished("tuxedo", 1, "heuristic", **options | {"max_cycles": None})
    points = collections.Counter()
    for each in env.history("player_0"):
        if each["kind"] in ("five", "sweep", "orange", "most_cards"):
            points[each["seat"]] += each["points"]
            assert f"{each['points']} points" in each["text"]
    assert [points[seat] for seat in range(options["num_players"])] == env.position()["scores"]


@pytest.mark.parametrize("options", VARIANTS["ginpoker"][:8])
def test_gin_poker_accounts_for_every_chip_and_shows_every_hand(options):
    for seed in range(4):
        env, chips, playing, shown = finished("ginpoker", seed, **options), np.zeros(4), range(4), []
        for each in env.history("player_2"):
            playing = each["seats"] if each["kind"] == "declared" else playing
            shown += [each["seat"]] if each["kind"] == "show" else []
            if each["kind"] in ("win", "walkover", "match"):
                chips[each["seat"]] += each["chips"] * (-1 if each["kind"] == "match" else 1)
            chips += {"deal": -1, "refund": each.get("chips")}.get(each["kind"], 0)
            if each["kind"] in ("deal", "last") and each["step"]:
                assert shown == (list(playing) if len(playing) + options["kitty"] > 1 else [])
                shown = []
        assert chips == pytest.approx(env.position()["scores"])


def test_a_lot_is_told_as_a_lot():
    env = stacked("donkey", ["AC AD AH AS", "KC KD KH QS", "QC QD QH KS"])
    tick(env, 14, 14, 14)
    lot, lose = (each for each in env.history(0) if each["kind"] in ("lot", "lose"))
    assert (lot["seats"], lot["among"], lot["seat"], lose["why"]) == ([0, 1, 2], [1, 2], lose["seat"], "lot")


@pytest.mark.filterwarnings("ignore:An illegal action")
def test_forfeits_substitutes_and_truncation_are_told():
    ends = []
    for options in ({}, {"on_illegal": "substitute", "max_cycles": 1}):
        env = played("gofish", 0, **options)
        env.step(51)
        ends.append([each["kind"] for each in env.history(1) if each["step"] == 1])
    assert (ends[0], ends[1][0], ends[1][-1]) == (["forfeit", "end", "payoff"], "ask", "timeout")


def test_a_resampled_world_keeps_one_history_and_no_secret():
    env = played("gofish", 9, events=8)
    world = pickle.loads(pickle.dumps(env.resample("player_1", seed=1)))
    assert (world.history(1), world.history(0), world.history()) == (env.history(1), [], [])
    assert same_view(world, env, "player_1") and not world.observe("player_0")["events"].any()
    other = world.resample("player_1", seed=2)
    assert np.array_equal(other._history.event_log.inheritance.rows, world._history.event_log.inheritance.rows)
    world.step(legal(world)[0])
    assert world.history(1)[: len(env.history(1))] == env.history(1)
    assert {each["step"] for each in world.history()} == {10}


def test_a_game_that_tells_nothing_has_its_observations_and_own_moves():
    env = parlour_envs.make(KUHN, events=4)
    env.reset(seed=0)
    env.step(1)
    assert [each["kind"] for each in env.history(0)] == ["see", "move", "see"]
    assert (texts(env, 0, "move"), texts(env, None, "move")) == (["you choose: bet"], ["player_0 chooses: bet"])
    assert env.history(1)[-1]["observation"] == env.observe("player_1")["observation"].tolist()
    assert (env.history(1)[-1]["legal"], np.count_nonzero(env.observe("player_1")["events"][:, 0])) == ([0, 1], 2)


def decoded(game, events, seat, players):
    """The kind and the first seat of each row."""
    columns, kinds = game.event_layout.split(events[events[:, 0] > 0]), game.event_layout.kinds
    seats = [(seat + each - 1) % players if each else None for each in columns["seat"]]
    return [(kinds[kind - 1], each) for kind, each in zip(columns["kind"], seats, strict=True)]


@pytest.mark.parametrize("name", GAMES)
def test_a_batch_tells_what_an_env_does_and_plays_as_a_deaf_one(name):
    options = {"events": 12, "memory": False, "max_cycles": 14}
    games = parlour_envs.batch(name, 3, seed=0, **options)
    deaf = parlour_envs.batch(name, 3, seed=0, max_cycles=14)
    env = parlour_envs.make(name, **options)
    step = games.reset(seeds=[4, 5, 6])
    whole = deaf.reset(seeds=[4, 5, 6])
    env.reset(seed=5)
    for number in range(20):
        for column, seat in enumerate(step.seat[1]):
            seen, history = env.observe(seat), env.history(seat)
            assert env.observation_space(seat).contains(seen)
            assert np.array_equal(seen["events"], games.events()[1, column])
            assert np.array_equal(seen["observation"], step.observation[1, column])
            told = [(each["kind"], each.get("seat")) for each in history[-12:]]
            assert decoded(env.game, seen["events"], seat, games.num_players) == told
        assert (games.history(1, seat), games.information_state(1, seat)) == (history, env.information_state(seat))
        for field, values in env.game.layout.split(step.observation).items():
            remembers = env.game.layout.fields[field].remembers
            assert np.array_equal(values, env.game.layout.split(whole.observation)[field] * (not remembers))
        games = pickle.loads(pickle.dumps(games)) if number == 5 else games
        actions = deaf.random_actions()
        step, whole, _ = games.step(actions), deaf.step(actions), move(env, actions[1].tolist())
        if over(env):
            env.reset()
    assert np.array_equal(games.tables, deaf.tables)


def test_an_array_of_events_hides_secrets_and_counts_seats_from_the_viewer():
    def last_event(env, *names):
        rows = [env.game.event_layout.split(env.observe(seat)["events"][-1]) for seat in env.possible_agents]
        return [[int(row[name]) for name in names] for row in rows]

    env = stacked("gofish", ["QC QD TH 2C 3C", "QH 5S 6C 7C 8C", "4D 5D 6D 7D 8D"], "AS", events=2)
    say(env, "ask player_1 for queens")
    assert last_event(env, "seat", "seat_2", "rank", "number") == [[2, 1, 11, 2], [1, 3, 11, 2], [3, 2, 11, 2]]
    say(env, "ask player_2 for tens")
    assert last_event(env, "seat", "rank") == [[1, 13], [3, 0], [2, 0]]
    env = stacked("donkey", ["AC AD AH AS", "KC KD KH QS", "QC QD QH KS"], events=2, losses=1)
    assert last_event(env, "cards[0]", "cards[3]")[:2] == [[1 << 12, 1 << 12], [1 << 11, 1 << 10]]
    tick(env, 14, 14, 13)
    assert [env.game.event_layout.split(env.observe(seat)["events"])["seats"][0] for seat in range(3)] == [3, 5, 6]


def test_moves_that_the_engine_makes_are_told_too():
    game = parlour_envs.find_game("tuxedo")
    mix = [game.configure({"num_players": players, "deals": 1}) for players in (2, 5)]
    games = Batch(
        game, mix, 6, seed=0, autoreset=False, skip_forced=True, observation_options=ObservationOptions(events=4)
    )
    games.reset()
    for _ in range(10):
        games.step(games.random_actions())
    for index, payoffs in enumerate(games.play_out()):
        totals = [each["points"] for each in games.history(index) if each["kind"] == "total"]
        assert totals == games.tables["scores"][index, : len(totals)].tolist() != []
        assert games.history(index, 1)[-1]["payoff"] == payoffs[1]


def test_observation_options_change_no_game_and_mistakes_in_them_are_named():
    assert played("gofish", 5, events=4, memory=False).replay() == played("gofish", 5).replay()
    games = parlour_envs.batch("gofish", 2)
    games.reset()
    for call, message in (
        (lambda: parlour_envs.make("gofish", events=-1), "events must be a whole number from 0 to 4,096"),
        (lambda: parlour_envs.batch("gofish", 2, memory="no"), "memory must be true or false"),
        (games.events, "Make it with events="),
        (lambda: games.history(0, 0), "keeps no history"),
        (lambda: played("gofish", 0).history("player_3"), "Unknown seat"),
        (lambda: played("gofish", 0).observe("player_0", observation_options=4), "must be an ObservationOptions"),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_every_env_for_one_seat_takes_observation_options_that_its_opponents_do_not():
    class Watcher:
        most = 0

        def act(self, observations, masks, rng):
            Watcher.most = max(Watcher.most, layout.split(observations)["unplaced"].max())
            return masks.argmax(axis=1)

    layout = parlour_envs.find_game("gofish").layout
    options = {"events": 5, "memory": False, "opponents": Watcher()}
    single = gymnasium.make("parlour/gofish-v0", **options)
    many, vector = (
        parlour_train.vec_env("gofish", num_envs=3, **options),
        gymnasium.make_vec(single.spec.id, 3, **options),
    )
    seen = [single.reset(seed=0)[0], many.reset(), vector.reset(seed=0)[0]]
    for _ in range(40):
        seen += [many.step(many.action_masks().argmax(axis=1))[0], vector.step(vector.action_masks().argmax(axis=1))[0]]
        assert vector.observation_space.contains(seen[-1])
    assert single.observation_space.contains(seen[0]) and Watcher.most > 0
    assert not any(layout.split(each["observation"])["unplaced"].any() for each in seen)
    for env, events in ((many, seen[-2]["events"][2]), (vector, seen[-1]["events"][2])):
        assert decoded(env.game, events, env.seats[2], 3) == [(e["kind"], e.get("seat")) for e in env.history(2)[-5:]]
    assert single.unwrapped.information_state().startswith(f"player_{single.unwrapped.seat}\n")


def test_the_memory_of_a_history_grows_as_the_game_does():
    def peak(steps):
        env = played("donkey", 0, events=8)
        tracemalloc.start()
        for _ in range(steps):
            tick(env, *[13] * 5)
            env.information_state(0)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(1)
    assert peak(600) < 5 * peak(150)
