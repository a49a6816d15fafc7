"""In Go Fish and Authors, the whole observation is rebuilt from a seat's history and the options alone."""

import collections

import numpy as np
import pytest
from helpers import move, over, random_moves, setups

import parlour_envs
from parlour_envs.core.packs import RANK_LETTERS, STANDARD


def positions(name, options):
    env, rng = parlour_envs.make(name, **options), np.random.default_rng(0)
    env.reset(seed=len(str(options)))
    for number in range(150):
        if over(env):
            return
        seat = number % env.options.num_players
        yield env.options, seat, env.history(seat), env.game.layout.split(env.observe(seat)["observation"])
        move(env, random_moves(env, rng))


class FishHand:
    """What everyone knows of a hand: the ranks shown, and for each other card, oldest first, what it might be."""

    def __init__(self, cards):
        self.shown, self.others, self.books = collections.Counter(), [set(RANK_LETTERS) for _ in range(cards)], 0

    def __len__(self):
        return self.shown.total() + len(self.others)

    def show(self, rank, cards):
        while self.shown[rank] < cards:
            del self.others[next(place for place, ranks in enumerate(self.others) if rank in ranks)]
            self.shown[rank] += 1

    def lose(self, rank, cards):
        self.show(rank, cards)
        self.shown[rank], self.others = 0, [ranks - {rank} for ranks in self.others]


def go_fish_view(options, me, history):
    players, mine, booked, turn = options.num_players, collections.Counter(), set(), 0
    hands = [FishHand(history[0]["count"]) for _ in range(players)]
    ranks = set(RANK_LETTERS[-options.ranks :])
    stock = 4 * len(ranks) - players * history[0]["count"]
    for place, event in enumerate(history):
        kind, seat, rank = event["kind"], event.get("seat"), event.get("rank")
        after = [each for each in history[place + 1 : place + 4] if each["step"] == event["step"]]
        if kind == "hand":
            mine.update(event["card"][0])
        elif kind == "ask":
            hands[seat].show(rank, 1)
            hands[event["asked"]].lose(rank, after[0].get("count", 0))
            turn = seat if {"give", "lucky", "again"} & {each["kind"] for each in after} else (seat + 1) % players
        elif kind == "give":
            hands[event["taker"]].shown[rank] += event["count"]
            mine[rank] += event["count"] * ((event["taker"] == me) - (seat == me))
        elif kind in ("fish", "draw"):
            stock, turn = stock - 1, seat if kind == "draw" else turn
            mine.update(event.get("card", "")[:1])
            known = [each["rank"] for each in after if each["kind"] in ("lucky", "book") and kind == "fish"]
            hands[seat].shown.update(known[:1])
            hands[seat].others += [] if known else [set(RANK_LETTERS)]
        elif kind == "book":
            hands[seat].lose(rank, 4)
            hands[seat].books += 1
            booked.add(rank)
            mine[rank] = 0
    while not len(hands[turn]) or sum(map(bool, map(len, hands))) == 1:
        turn = (turn + 1) % players
    own, *others = hands[me:] + hands[:me]

    def by_rank(values, whole):
        return [values(rank) / whole for rank in RANK_LETTERS]

    def unplaced(rank):
        return 0 if rank not in ranks - booked else 4 - mine[rank] - sum(hand.shown[rank] for hand in others)

    def might_be(hand):
        return by_rank(lambda rank: sum(rank in ranks for ranks in hand.others), 39)

    return {
        "hand": by_rank(mine.__getitem__, 4),
        "booked": by_rank(booked.__contains__, 1),
        "unplaced": by_rank(unplaced, 4),
        "my_shown": by_rank(own.shown.__getitem__, 4),
        "my_might_be": might_be(own),
        "shown": [by_rank(hand.shown.__getitem__, 4) for hand in others],
        "might_be": list(map(might_be, others)),
        "cards": [len(hand) / 39 for hand in others],
        "books": [hand.books / 13 for hand in others],
        "my_cards": len(own) / 39,
        "my_books": own.books / 13,
        "stock": stock / 52,
        "last_turn": stock <= players,
        "last_draw": np.eye(players)[(stock - 1) % players],
        "lead": (own.books - max(hand.books for hand in others)) / 13,
        "open_ranks": 1 / (1 + sum(mine[rank] > 0 < unplaced(rank) for rank in RANK_LETTERS)),
        "players": players / 5,
        "my_turn": turn == me,
        "ending": [options.ending == each for each in ("first_out", "stock_out", "all_books")],
        "again_on_asked": options.again_on_asked,
        "again_on_book": options.again_on_book,
    }


@pytest.mark.parametrize("options", setups("gofish"))
def test_go_fish(options):
    for rules, seat, history, seen in positions("gofish", options):
        rebuilt = go_fish_view(rules, seat, history)
        assert list(rebuilt) == list(seen)
        for name, values in rebuilt.items():
            padded = np.r_[np.ravel(values), np.zeros(seen[name].size - np.size(values))]
            assert np.allclose(padded, seen[name].ravel()), name


def authors_table(game, options, me, history):
    """A table with all that is public, and the right number of meaningless cards in each other hand."""
    players, dealt, turn = options.num_players, history[0]["count"], 0
    sizes, mine = [len(range(seat, dealt, players)) for seat in range(players)], set(history[1]["cards"])
    holds, lacks, some, books = ([set() for _ in range(players)] for _ in range(4))

    def name_card(seat, card):
        some[seat] -= {card[0]} if card not in holds[seat] else set()
        holds[seat].add(card)

    for event in history[2:]:
        kind, seat, asked, card = (event.get(key) for key in ("kind", "seat", "asked", "card"))
        if kind == "book":
            book = {event["rank"] + suit for suit in "CDHS"}
            mine, holds[seat], sizes[seat] = mine - book, holds[seat] - book, sizes[seat] - 4
            some[seat].discard(event["rank"])
            books[seat].add(event["rank"])
            continue
        turn, admitted = (seat + (kind != "hit")) % players, card[0] in some[seat] | {each[0] for each in holds[seat]}
        if kind == "foul" and admitted:
            name_card(seat, card)
        elif kind == "foul":
            lacks[seat] |= {card[0] + suit for suit in "CDHS" if card in lacks[seat]}
        else:
            some[seat] |= set() if admitted else {card[0]}
            lacks[seat].add(card), lacks[asked].add(card)
        if kind == "hit":
            name_card(asked, card)
            holds[asked].remove(card), holds[seat].add(card), lacks[seat].remove(card)
            sizes[asked], sizes[seat], mine = (
                sizes[asked] - 1,
                sizes[seat] + 1,
                mine ^ {card} if me in (seat, asked) else mine,
            )
    table = game.blank(options)[0]
    for seat in range(players):
        table.hands[seat] = STANDARD.set_of(mine) if seat == me else (1 << sizes[seat]) - 1
        table.holds[seat], table.lacks[seat] = STANDARD.set_of(holds[seat]), STANDARD.set_of(lacks[seat])
        table.holds_some[seat], table.books[seat] = (STANDARD.set_of([r + "C" for r in e[seat]]) for e in (some, books))
    table.booked = np.bitwise_or.reduce(table.books)
    table.turn = next(seat % players for seat in range(turn, turn + players) if sizes[seat % players])
    return table


@pytest.mark.parametrize("options", setups("authors"))
def test_authors(options):
    game = parlour_envs.find_game("authors")
    for rules, seat, history, seen in positions(game, options):
        rebuilt = np.zeros(game.layout.size, np.float32)
        game.observe(authors_table(game, rules, seat, history), seat, game.layout.as_view(rebuilt))
        for name, values in game.layout.split(rebuilt).items():
            assert np.allclose(values, seen[name]), name
