"""Who is on a leaderboard, on which deals, and what its pages and downloads say about them."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from toys import SIGNALS, TOGETHER, notebook

import parlour_envs
from parlour_agents import load
from parlour_agents.evaluation.statistics import Estimate
from parlour_agents.leaderboard import build, charts
from parlour_agents.leaderboard.tournament import Rival
from parlour_agents.loading import shipped_folders
from parlour_envs import registry

pytestmark = pytest.mark.usefixtures("elsewhere")
RELEASED = Path(__file__).parents[1] / "released/7bbd511"
SUITE = 'game = "{}"\nfirst_seed = 5\ndeals = {}\nsearch_deals = 4\npanel = ["random-v0"]\n'


@pytest.fixture
def rank(parlour):
    """Build a small leaderboard, and return its agents by name, and its warnings."""

    def ranked(*flags, game="myshipsails", deals=40):
        Path("suite.toml").write_text(SUITE.format(game, deals))
        code, _, errors = parlour("leaderboard", "--suite", "suite.toml", "--workers", 1, *flags)
        assert code == 0, errors
        (board,) = results()["games"]
        return {agent["name"]: agent for agent in board["agents"]}, errors

    return ranked


def results():
    return json.loads(Path("site/results.json").read_text())


def csv_rows():
    return {row["agent"]: row for row in csv.DictReader(Path("site/results.csv").read_text().splitlines())}


def test_naming_our_own_agents_changes_nothing(rank):
    assert rank("--agent", "random", "heuristic", "ppo")[0] == rank()[0]


@pytest.mark.slow
def test_a_copy_of_an_agent_is_entered_once_under_the_first_name_given(rank):
    load("ppo", "myshipsails").save("copy")
    agents, errors = rank("--agent", "mine=copy", "again=ppo-v1", "guests:First", "guests:First")
    assert set(agents) == {"random", "heuristic", "ppo-v0", "mine", "guests:First"}
    assert "again is the same agent as mine" in errors


def test_a_user_chooses_the_agents_and_the_deals(rank):
    agents = rank("--only", "--agent", "ppo", "heuristic", "--deals", 12)[0]
    assert {name: agent["deals"] for name, agent in agents.items()} == {"ppo": 12, "heuristic": 12}
    assert "--deals 12 --only --agent ppo" in results()["command"]
    assert csv_rows()["ppo"]["suite"].endswith("changed to 12 deals")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--game gofish --only", "at least one --agent"),
        ("--game gofish --deals 1", "--deals must be"),
        ("--game gofish snap --only --agent ismcts", "No --agent plays Snap"),
        ("--game gofish --out file/site", "Cannot write file/site"),
        ("--game gofish --results file", "Cannot write file"),
    ],
)
def test_a_mistake_is_refused_before_any_play(parlour, monkeypatch, flags, message):
    Path("file").touch()
    monkeypatch.setattr(build, "play_tournaments", lambda *_: pytest.fail("Games were played."))
    assert message in parlour("leaderboard", *flags.split())[2]


@pytest.mark.slow
def test_the_downloads_have_the_warnings_of_the_pages(rank):
    agents = rank("--agent", "guests:Crashing", game="gofish")[0]
    assert (agents["ismcts"]["gain_verdict"], agents["ismcts"]["exploitability"]) == ("not measured", None)
    assert agents["ppo"]["cross"]["ismcts"]["too_few_deals"]
    for name in ("gofish.html", "results.csv", "results.md", "results.tex"):
        text = Path("site", name).read_text()
        assert all(words in text for words in ("too few deals (2)", "not measured", "guests:Crashing", "KeyError"))
    row = csv_rows()["ppo"]
    assert (row["against ismcts"], row["warning"]) == ("", "against ismcts: too few deals (2)")


@pytest.mark.slow
def test_a_board_on_which_everyone_fails_names_them(rank):
    assert rank("--only", "--agent", "guests:Crashing")[0] == {}
    assert "not ranked" in csv_rows()["guests:Crashing"]["warning"]


@pytest.mark.slow
def test_similar_names_get_their_own_columns_and_labels(rank, monkeypatch):
    figures = []
    monkeypatch.setattr(charts, "saved", lambda figure, kind: figures.append(figure) or b"")
    names = ["X", "X low", f"a/{'long/' * 8}日本", f"b/{'long/' * 8}日本", f"b/{'long/' * 8}中国"]
    sources = ["random", "heuristic", "ppo", "ppo-v0", "guests:First"]
    agents = rank("--only", "--agent", *map("=".join, zip(names, sources, strict=True)), deals=10)[0]
    row, cross = csv_rows()[names[2]], agents[names[2]]["cross"]
    assert float(row["against X low"]) == cross["X"]["low"]
    assert float(row['against "X low"']) == cross["X low"]["mean"]
    labels = [label.get_text() for label in figures[0].axes[0].get_yticklabels()]
    shown = {label.rpartition("  ")[0].replace("\n", "") for label in labels}
    assert {name.encode("ascii", "backslashreplace").decode() for name in names[1:]} <= shown


@pytest.mark.slow
def test_unfinished_runs_are_named_and_pooled_only_when_asked(rank):
    for name in ("ppo", "dqn"):
        shutil.copytree(RELEASED / name, f"runs/{name}")
    card = json.loads(Path("runs/dqn/agent.json").read_text())
    card["training"]["steps"] = 1
    Path("runs/dqn/agent.json").write_text(json.dumps(card))
    for flags, runs, words in (([], 1, "left out"), (["--include-unfinished"], 2, "included")):
        agents, errors = rank("--only", "--agent", "A=runs/*", *flags, game=card["game"], deals=4)
        assert agents["A"]["runs"] == runs
        for text in (errors, *(Path("site", name).read_text() for name in ("index.html", "results.csv", "results.md"))):
            assert "runs/dqn is unfinished" in text and f"It is {words}" in text


@pytest.mark.slow
def test_a_best_response_is_a_rival_whose_gain_is_measured_again(rank):
    shipped = shipped_folders(parlour_envs.find_game("myshipsails"))[0]
    reported = load(shipped / "exploit").about["training"]["final"]["gain"]
    gain = rank("--only", "--agent", "ppo-v0", "ppo", deals=1000)[0]["ppo-v0"]["exploitability"]
    assert gain["by"] == "a best response"
    assert 0 < gain["low"] < reported < gain["high"] and gain["mean"] != reported


def test_a_rematch_is_longer_for_a_gain_that_is_harder_to_confirm():
    gains = [Estimate(mean, mean - 0.02, mean + 0.02) for mean in (0.5, 0.04, 0.021, 0.001)]
    assert [Rival(None, gain, 1000).rematch_deals(1000) for gain in gains] == [500, 1563, 4000, 2000]


@pytest.fixture
def install(monkeypatch):
    """Make the game in this source the only installed game, beside any that were installed in this way before."""
    installed = {}
    monkeypatch.setattr(registry, "_BY_ID", dict(registry._BY_ID))
    monkeypatch.setattr(build, "GAMES", installed)

    def installed_game(source):
        game = notebook(source).GAME
        parlour_envs.register(game)
        installed[game.name] = game

    return installed_game


@pytest.mark.slow
def test_a_pair_that_knows_the_code_is_ranked_above_random_by_two_thirds(parlour, install):
    install(SIGNALS)
    install(TOGETHER)
    assert parlour("leaderboard", "--agent", "code=toys:KnowsTheCode", "--workers", 1)[0] == 0
    (board,) = results()["games"]
    code, *_, random = board["agents"]
    assert (code["name"], code["rank"], random["name"]) == ("code", 1, "random")
    for figure in (code, random["exploitability"]):
        assert figure["low"] < 2 / 3 < figure["high"] < figure["low"] + 0.05
    assert code["mean"] - random["mean"] == pytest.approx(2 / 3, abs=0.03)
    assert code["by_seat"] == pytest.approx([2 / 3] * 4, abs=0.03)
    assert code["rating"] > random["rating"]
    page = Path("site/signals.html").read_text()
    assert "seats 0 and 2" in page and "as each of the 2 teams" in page


def test_a_game_that_is_not_zero_sum_is_refused_with_the_reason(parlour, install):
    install(TOGETHER)
    Path("suite.toml").write_text(SUITE.format("together", 4))
    for flags in (["--game", "together"], ["--suite", "suite.toml"]):
        assert "declares zero_sum=False" in parlour("leaderboard", *flags)[2]
