"""The `parlour` command: its help, its lineups, and how it shows errors."""

import argparse
import io
import json

import pytest

from parlour_agents import Lineup, match
from parlour_agents.cli.parser import make_parser, parse
from parlour_agents.cli.shared import Parser, run_command
from parlour_envs import InputError
from parlour_envs.utils.extras import MissingExtra


def test_every_flag_has_help_and_every_example_parses():
    parser = make_parser()
    (commands,) = (action for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    for name, command in commands.choices.items():
        assert all(action.help for action in command._actions), name
        examples = command.format_help().partition("For example:")[2].strip().splitlines()
        for example in examples:
            assert parse(parser, example.split()[1:]).run.__module__.endswith(f".commands.{name}")


def test_a_match_of_a_lineup_sets_the_number_of_players(parlour):
    names = ["ppo", "heuristic", "random", "random"]
    code, out, _ = parlour("match", "--game", "gofish", "--deals", 6, "--json", "--lineup", *names)
    result = json.loads(out)
    assert (code, result["lineup"], result["options"]["num_players"]) == (0, True, 4)
    assert result["agents"] == match("gofish", Lineup(*names), deals=6).as_json()["agents"]


def test_a_lineup_takes_labels_after_several_options(parlour):
    options = ("--option", "ranks=5", "hand=4")
    out = parlour("match", "--game", "gofish", "--deals", 4, *options, "--lineup", "A=heuristic", "B=random")[1]
    assert "sat at one table" in out and "\nA " in out and "\nB " in out


def test_a_language_model_plays_in_a_lineup_and_leaves_a_transcript(model, parlour, tmp_path):
    flags = ("--deals", 2, "--llm", "temperature=0", "--transcript", tmp_path / "replies.jsonl")
    code, _, errors = parlour(
        "match", "--game", "gofish", "--option", "ranks=4", "hand=3", *flags, "--lineup", "llm:tiny", "random"
    )
    assert code == 0, errors
    replies = (tmp_path / "replies.jsonl").read_text().splitlines()
    assert {json.loads(reply)["seat"] for reply in replies} == {"player_0", "player_1"}
    assert {request["temperature"] for request in model.requests} == {0}


@pytest.mark.parametrize(
    ("flags", "seated"),
    [
        ("--seat 1 --lineup heuristic random ppo", {2: "heuristic", 3: "random", 0: "ppo"}),
        ("--lineup random", {1: "random"}),
        ("--opponents random", {1: "random", 2: "random"}),
    ],
)
def test_play_seats_a_lineup_going_left_and_one_opponent_everywhere(parlour, monkeypatch, flags, seated):
    tables = []
    monkeypatch.setattr(
        "parlour_agents.cli.commands.play.play_in_terminal", lambda table, adviser: tables.append(table)
    )
    assert parlour("play", "--game", "gofish", *flags.split())[0] == 0
    assert {seat: agent.name for seat, agent in tables[0].agents.items()} == seated
    assert tables[0].env.options.num_players == len(seated) + 1


@pytest.mark.parametrize(
    ("agents", "players"), [(["random"], ["random"] * 3), (["random", "heuristic"], ["random", "heuristic"])]
)
def test_watch_seats_one_agent_everywhere_or_one_in_each_seat(parlour, tmp_path, agents, players):
    assert parlour("watch", "--game", "gofish", "--out", tmp_path / "game.json", *agents)[0] == 0
    assert json.loads((tmp_path / "game.json").read_text())["players"] == players


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("match ppo --lineup random random", "either a list of agents or --lineup"),
        ("match --lineup random random --deals 2 ppo", "'ppo' is outside the lineup"),
        ("match", "List them, or give --lineup"),
        ("match --lineup random", "players, but this lineup seats 1."),
        ("match --option num_players=3 --lineup random random", "a table of 2 players, but num_players is 3"),
        ("play --opponents ppo random", "write --lineup ppo random"),
        ("play --opponents ppo --opponents random", "write --lineup ppo random"),
        ("play --opponents ppo --lineup random", "not both"),
        ("play --lineup" + " random" * 9, "this lineup seats 10, including you"),
        ("play --option num_players=4 --lineup random", "a table of 2 players, but num_players is 4"),
        ("watch" + " random" * 9, "this lineup seats 9."),
        ("watch --option num_players=4 random random", "a table of 2 players, but num_players is 4"),
    ],
)
def test_a_wrong_lineup_gets_its_cause(parlour, monkeypatch, command, message):
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    name, *words = command.split()
    code, out, errors = parlour(name, "--game", "gofish", *words)
    assert (code, out) == (2, "")
    assert message in errors


def test_a_path_with_a_stray_tilde_is_only_a_missing_run(parlour):
    assert "~runs/mine is not a run" in parlour("curves", "~runs/mine")[2]


def raising(error):
    def command():
        raise error

    return command


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (InputError("No such game."), "No such game."),
        (OSError("The disk is full."), "The disk is full."),
        (MemoryError(), "There is not enough memory."),
        (MissingExtra("Install the extra."), "Install the extra."),
    ],
)
def test_a_users_mistake_is_one_line(capsys, error, message):
    assert run_command(Parser(prog="parlour"), raising(error)) == 2
    assert capsys.readouterr().err == f"parlour: error: {message}\n"


def test_any_other_value_error_keeps_its_traceback():
    with pytest.raises(ValueError, match="could not be broadcast"):
        run_command(Parser(prog="parlour"), raising(ValueError("operands could not be broadcast together")))
