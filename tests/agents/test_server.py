import copy
import json
import signal
import socket
import subprocess
import sys
import urllib.request
from urllib.parse import urlsplit

import pytest
from helpers import TRAINED
from starlette.testclient import TestClient

from parlour_agents.play import browser_game
from parlour_agents.play import lobby as lobby_module
from parlour_agents.play.lobby import Lobby
from parlour_agents.play.server import make_app

ENDLESS = {"num_players": 13, "max_ticks": 100_000, "notice_passing": 0, "notice_watching": 0, "false_alarm": 0}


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
    table_game, answers = lobby.games[view["id"]].table_game, []
    for env in (copy.deepcopy(table_game.env), table_game.env.resample(1, seed=5)):
        table_game.env, table_game.scene = env, env.scene(1)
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


def test_a_program_of_the_first_release_plays_a_whole_game_through_move(client):
    view = start(client, "ginpoker", options={"guts": True, "deals": 3}).json()
    while not view["result"]:
        view |= send(client, view).json()
    assert view["table"].startswith("<svg") and view["log"][-1].endswith(view["result"])
    assert client.get(f"/api/games/{view['id']}/replay").json()["players"] == ["a person", *["heuristic"] * 3]
    assert "<table>" in client.get("/api/rules/ginpoker").json()


def test_each_request_does_bounded_work_and_closing_a_game_stops_it(client, lobby, monkeypatch):
    monkeypatch.setattr(browser_game, "SECONDS", 0.01)
    monkeypatch.setattr(browser_game, "MOVE_SECONDS", 0)
    view = start(client, "spoons", options=ENDLESS).json()
    game, path = lobby.games[view["id"]], f"/api/games/{view['id']}"

    def steps():
        return game.table_game.env.replay()["steps"]

    view |= send(client, view, action=14).json()
    assert (steps(), view["result"], [move["name"] for move in view["moves"]]) == (
        browser_game.MOVE_STEPS,
        "",
        ["go on"],
    )
    assert all(client.get(path + rest).status_code == 200 for rest in ("", "/table"))
    assert steps() == browser_game.MOVE_STEPS
    view |= send(client, view).json()
    assert steps() == 2 * browser_game.MOVE_STEPS
    assert client.post(f"{path}/play", json={"turn": view["turn"], "skip": True}).json()["menu"] is None
    assert 2 * browser_game.MOVE_STEPS < (before := steps()) < 1000
    client.delete(path)
    assert (game.play_to_move(), steps(), client.get(path).status_code) == ([], before, 404)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_a_dropped_connection_is_quiet_and_one_ctrl_c_stops_the_server():
    command = [
        sys.executable,
        "-c",
        "from parlour_agents.cli import main; main()",
        "serve",
        "--port",
        "0",
        "--game",
        "oldmaid",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = urlsplit(server.stdout.readline().split()[3])
            half = f"POST /api/games HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: 99\r\n\r\n{{".encode()
            dropped, hanging = (socket.create_connection((address.hostname, address.port)) for _ in range(2))
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with hanging:
                for connection in (dropped, hanging):
                    connection.sendall(half)
                for _ in range(2):
                    assert json.load(direct.open(f"{address.geturl()}api/catalogue"))[0]["name"] == "oldmaid"
                    dropped.close()
                server.send_signal(signal.SIGINT)
                assert "Traceback" not in server.communicate(timeout=30)[1]
        finally:
            server.kill()
