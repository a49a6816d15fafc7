import copy
import random
import socket
import threading

import pytest
import uvicorn
from helpers import GAMES, TRAINED
from starlette.testclient import TestClient

from parlour_agents.play import lobby as lobby_module
from parlour_agents.play.lobby import Lobby
from parlour_agents.play.server import make_app

SHORTEST = {
    "authors": {"num_players": 3, "ranks": 3},
    "tuxedo": {"deals": 1},
    "ginpoker": {"max_rounds": 2},
    "donkey": {"losses": 1},
    "pig": {"losses": 1},
    "spoons": {"num_players": 2},
    "slapjack": {"num_players": 3},
    "snap": {"num_players": 3},
}


@pytest.fixture
def lobby():
    return Lobby()


@pytest.fixture
def client(lobby):
    return TestClient(make_app(lobby), base_url="http://127.0.0.1")


def start(client, game="gofish", **more):
    return client.post("/api/games", json={"game": game, "opponents": "heuristic", "seed": 1} | more)


def send(client, view, **more):
    return client.post(
        f"/api/games/{view['id']}/move", json={"turn": view["turn"], "action": view["moves"][0]["action"]} | more
    )


@pytest.mark.parametrize("name", TRAINED)
def test_a_seat_is_sent_the_same_in_two_worlds_that_look_the_same(client, lobby, name):
    view = start(client, name, seat=1).json()
    for _ in range(3):
        if view["moves"]:
            view |= send(client, view).json()
    sitting, answers = lobby.games[view["id"]].sitting, []
    for env in (copy.deepcopy(sitting.env), sitting.env.resample(1, seed=5)):
        sitting.env, sitting.scene = env, env.scene(1)
        hint = client.post(f"/api/games/{view['id']}/hint", json={"agent": "ppo"})
        answers.append((client.get(f"/api/games/{view['id']}").text, hint.text))
    assert answers[0] == answers[1]
    assert view["result"] or client.get(f"/api/games/{view['id']}/replay").status_code == 409


def test_a_stale_repeated_or_illegal_move_changes_nothing(client):
    view, other = start(client).json(), start(client).json()
    assert send(client, view).status_code == 200
    before = client.get(f"/api/games/{view['id']}").json()
    assert send(client, view).status_code == 409
    assert [send(client, view, turn=1, action=action).status_code for action in (51, -1, "0", None, [0], True)] == [
        400
    ] * 6
    assert client.get(f"/api/games/{view['id']}").json() == before
    assert client.get(f"/api/games/{other['id']}").json()["table"] == other["table"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Host": "other.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_sites_page_is_refused(client, lobby, headers):
    assert client.post("/api/games", json={"game": "gofish"}, headers=headers).status_code == 403
    assert not lobby.games


@pytest.mark.parametrize(
    "more",
    [
        {"opponents": "guests:First"},
        {"opponents": "."},
        {"opponents": "ismcts:999999"},
        {"opponents": [[]]},
        {"game": 3},
        {"options": {"render_mode": "human"}},
        {"options": []},
        {"options": {"game": 1}},
        {"seat": 3},
        {"seat": None},
        {"seed": "x"},
    ],
)
def test_a_bad_request_is_refused(client, lobby, more):
    assert (start(client, **more).status_code, lobby.games) == (400, {})


def test_sizes_and_open_games_are_capped(client, monkeypatch):
    assert start(client, padding="x" * 20_000).status_code == 413
    assert (
        client.post("/api/games", content="[" * 9000, headers={"Content-Type": "application/json"}).status_code == 400
    )
    monkeypatch.setattr(lobby_module, "MOST_GAMES", 2)
    assert [start(client).status_code for _ in range(3)] == [200, 200, 429]


@pytest.fixture(scope="module")
def address():
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(make_app(Lobby()), log_level="warning"))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
    server.should_exit = True
    thread.join()


def sit_down(page, name):
    page.evaluate("localStorage.pace = 0")
    page.reload()
    page.select_option("[name=game]", name)
    for option, value in SHORTEST.get(name, {}).items():
        (page.select_option if option == "num_players" else page.fill)(f"[name={option}]", str(value))
    page.fill("[name=seed]", "1")
    page.click("button.go")
    return settled(page)


def settled(page):
    page.wait_for_selector("#game[aria-busy=false]")
    return page


@pytest.mark.parametrize("name", GAMES)
def test_each_game_is_played_to_its_end_by_clicking_in_chromium(open_page, address, name):
    page, rng = sit_down(open_page(address), name), random.Random(0)
    while not settled(page).is_visible("#replay"):
        box = page.evaluate(
            """(draw) => {
                const legal = document.querySelectorAll(".legal"), chosen = legal[Math.floor(draw * legal.length)];
                chosen.scrollIntoView({block: "center"});
                return chosen.getBoundingClientRect().toJSON();
            }""",
            rng.random(),
        )
        page.mouse.click(box["x"] + 10, box["y"] + 12)
    assert "Game over" in page.inner_text("#log")
    page.click("#show-rules")
    page.wait_for_selector("dialog[open] table")


def test_keys_hints_reloads_and_tabs_in_chromium(open_page, address):
    page = sit_down(open_page(address, 375), "gofish")
    for key in ("ArrowRight", "Enter", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector("#log li")
    table = settled(page).text_content("#table")
    assert page.inner_text("#log").startswith("You ask player_1")
    page.keyboard.press("h")
    assert "% ask player_" in page.inner_text("#hint li")
    assert open_page(address).wait_for_selector("#setup").is_visible()
    page.reload()
    assert settled(page).text_content("#table") == table
    assert page.evaluate("document.documentElement.scrollWidth") == 375
