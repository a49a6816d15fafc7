"""The leaderboard's site, as a reader meets it. The pages are made from the stored official results."""

import copy
import json
import re
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from tiny_track import BUDGET, install_tiny_tracks

from parlour_agents.leaderboard import charts
from parlour_agents.leaderboard.downloads import gap_in_words
from parlour_agents.leaderboard.rules_pages import rules_html
from parlour_agents.leaderboard.site import write_site
from parlour_agents.tracks import charts as track_charts
from parlour_agents.tracks.definition import find_track
from parlour_agents.tracks.methods import GROUPS, Method, RunScores, method_text
from parlour_agents.tracks.report import build_report
from parlour_envs import GAMES

ROOT = Path(__file__).parents[2]
RESULTS = json.loads((ROOT / "docs/board/results.json").read_text())
BOARDS = {board["page"]: board for board in RESULTS["games"]}
BLANK_PICTURE = b'<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'


def write_quickly(results, folder):
    """Drawing the charts takes most of the time, and these tests do not look at them."""
    with pytest.MonkeyPatch.context() as patch:
        for chart in ("curves_chart", "overview_chart"):
            patch.setattr(charts, chart, lambda _: BLANK_PICTURE)
        write_site(results, folder)
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return write_quickly(RESULTS, tmp_path_factory.mktemp("site"))


def words_of(path):
    text = re.sub(r"<[^>]*>", "", path.read_text(encoding="utf-8"))
    return " ".join(unescape(text).split())


def names_in(table):
    return table.locator("tbody .name > span").all_text_contents()


def sort_by(table, heading):
    table.get_by_role("button", name=heading, exact=True).click()


def sorted_headings(table):
    return [(each.text_content(), each.get_attribute("aria-sort")) for each in table.locator("[aria-sort]").all()]


@pytest.mark.parametrize("width", [pytest.param(360, marks=pytest.mark.slow), 1280])
def test_a_table_sorts_by_value_with_the_mouse_and_the_keyboard(site, open_page, width):
    page = open_page((site / "tuxedo.html").as_uri(), width, 640)
    table = page.locator("#ranking")
    ranked = names_in(table)
    assert sorted_headings(table) == [("Rank", "ascending")]

    sort_by(table, "Deals")  # As text, "50" would come above "2,000".
    assert names_in(table) == ["td", "ppo", "ppo-v0", "heuristic", "random", "search", "ismcts"]
    assert sorted_headings(table) == [("Deals", "descending")]

    table.get_by_role("button", name="Agent", exact=True).focus()
    page.keyboard.press("Enter")
    assert names_in(table) == sorted(ranked)
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert (names_in(table), sorted_headings(table)) == (ranked, [("Score", "descending")])
    page.keyboard.press("Space")
    assert (names_in(table), sorted_headings(table)) == (ranked[::-1], [("Score", "ascending")])


def test_a_missing_figure_comes_last_in_both_orders(site, open_page):
    table = open_page((site / "index.html").as_uri()).locator(".board", has_text="Tuxedo").locator("table")
    measured = ["ppo-v0", "ppo", "heuristic", "random"]
    sort_by(table, "Exploitability")
    assert names_in(table) == [*measured, "search", "td", "ismcts"]
    sort_by(table, "Exploitability")
    assert names_in(table) == [*measured[::-1], "search", "td", "ismcts"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["index", "tuxedo", "gofish-rules"])
def test_every_column_can_be_sorted_and_every_table_fits_its_card(site, open_page, name):
    page = open_page((site / f"{name}.html").as_uri())
    assert page.locator("table:not(.sortable), th:not(.plot):not(:has(button))").count() == 0
    sticks_out = "table => table.getBoundingClientRect().right > table.parentElement.getBoundingClientRect().right"
    for width in (360, 820, 1000, 1280):
        page.set_viewport_size({"width": width, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert not page.locator("section > table").evaluate_all(f"tables => tables.some({sticks_out})")


@pytest.mark.slow
def test_without_script_the_tables_are_whole_and_offer_no_dead_buttons(site, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((site / "tuxedo.html").as_uri())
        assert names_in(page.locator("#ranking")) == [agent["name"] for agent in BOARDS["tuxedo"]["agents"]]
        assert page.get_by_role("columnheader", name="Score", exact=True).is_visible()
        assert page.locator("button").count() == 0


def steady_method(name, cpu_seconds, **payoffs):
    def run(seed, payoff):
        curve = {"steps": [0, BUDGET], "cpu_seconds": [0, cpu_seconds], "payoff": [-0.4, payoff], "margin": [0, 0]}
        scores = payoff + seed / 1000 + np.linspace(-0.01, 0.01, GROUPS)
        return RunScores(seed, BUDGET, scores, {key: np.array(values) for key, values in curve.items()})

    return Method(name, "", {game: [run(0, payoff), run(1, payoff)] for game, payoff in payoffs.items()})


def test_the_tables_of_a_track_sort_by_value_and_keep_their_total_last(tmp_path, monkeypatch, open_page):
    install_tiny_tracks(tmp_path / "tracks", monkeypatch)
    figures = ("overall", "curves", "games-by-decisions", "games-by-seconds")
    monkeypatch.setattr(track_charts, "figure_files", lambda _: {f"{name}.svg": BLANK_PICTURE for name in figures})
    methods = [
        steady_method("quick", 900, gofish=-0.02, myshipsails=0.05),
        steady_method("<b>slow", 1200, gofish=-0.3, myshipsails=-0.2),
        steady_method("partial", 10, myshipsails=0),
    ]
    paths = [tmp_path / f"{number}.json" for number in range(len(methods))]
    for path, method in zip(paths, methods, strict=True):
        path.write_text(method_text(method, find_track("tiny-v1")))
    build_report(tmp_path / "site", "tiny-v1", list(map(str, paths)))

    page = open_page((tmp_path / "site/index.html").as_uri())
    overall, _, by_game = page.locator("table.sortable").all()
    sort_by(overall, "CPU seconds for each run")
    assert overall.locator("td:first-child").all_text_contents() == ["<b>slow", "quick"]
    for heading in ("quick", "partial", "partial"):
        sort_by(by_game, heading)
        assert by_game.locator("td:first-child").all_text_contents() == ["My Ship Sails", "Go Fish", "overall"]
    assert "the winners share +1" in page.inner_text("main")


def test_each_page_of_results_explains_a_payoff_and_says_which_network_ppo_is(site):
    for name in ("index", *BOARDS):
        words = words_of(site / f"{name}.html")
        assert "A payoff is what a player wins or loses in one game. In most games, the winners share +1" in words
        assert f"ppo is the same agent as {'ppo-v0' if name == 'oldmaid' else 'ppo-v1'}." in words
    assert "In Old Maid, ppo is ppo-v0." in words_of(site / "index.html")


def test_a_users_network_that_is_called_ppo_is_not_said_to_be_ours(tmp_path):
    board = copy.deepcopy(BOARDS["authors"])
    board["agents"][0] |= {"name": "ppo", "version": "neural-of-a-user"}
    write_quickly(RESULTS | {"games": [board]}, tmp_path)
    assert "same agent" not in words_of(tmp_path / "index.html") + words_of(tmp_path / "authors.html")


def test_on_the_front_page_as_strong_as_the_panel_is_always_0(site):
    words = words_of(site / "index.html")
    sentences = [each for each in words.split(". ") if "as strong as the panel" in each]
    assert sentences and all(re.findall(r"\d+", each) == ["0"] for each in sentences)
    assert "ppo +12.4 +11.7 to +13.2 112.4 111.7 to 113.2" in words


def test_a_gap_to_a_higher_agent_never_reads_as_a_lead():
    gap = {"mean": 0.212, "low": 0.2, "high": 0.224, "to": "c++", "verdict": "behind"}
    assert gap_in_words({"gap": gap}) == "behind c++ by 0.212 (0.200 to 0.224)"
    tie = gap | {"low": -0.1, "verdict": "tied with"}
    assert gap_in_words({"gap": tie}) == "tied with c++: lower by 0.212 (-0.100 to 0.224)"


@pytest.mark.parametrize(
    ("option", "has_curve"), [("num_players = 3", True), ("num_players = 2", False), ('ending = "all_books"', False)]
)
def test_a_board_shows_only_the_curves_of_its_own_rules(parlour, tmp_path, option, has_curve):
    suite = tmp_path / "suite.toml"
    suite.write_text(f'game = "gofish"\nfirst_seed = 5\ndeals = 4\npanel = ["random-v0"]\n[options]\n{option}\n')
    flags = ["--suite", suite, "--out", tmp_path, "--workers", 1, "--only", "--agent", "ppo"]
    assert parlour("leaderboard", *flags)[0] == 0
    assert ("<img" in (tmp_path / "gofish.html").read_text()) == has_curve
    assert ("That leaves out ppo." in words_of(tmp_path / "gofish.html")) != has_curve


def test_on_a_phone_the_bar_is_labelled_and_straight_below_its_score(site, open_page):
    row = open_page((site / "tuxedo.html").as_uri(), 360, 640).locator("#ranking .agent").last
    tops = [row.locator(cell).bounding_box()["y"] for cell in (".score", ".plot", ".gap", ".gain")]
    assert tops == sorted(set(tops))
    assert "The score" in row.locator(".plot").evaluate("cell => getComputedStyle(cell, '::before').content")


def test_the_front_page_gives_each_confirmed_exploitability_and_says_why_another_is_missing(site, open_page):
    shown = open_page((site / "index.html").as_uri()).locator(".exploitability").all_text_contents()
    agents = [agent for board in BOARDS.values() for agent in board["agents"]]
    for text, agent in zip(shown, agents, strict=True):
        if agent["gain_verdict"] == "confirmed":
            assert text.startswith(f"{agent['exploitability']['mean']:+.3f}")
        else:
            assert text == agent["gain_verdict"]


def test_every_game_links_to_its_rules_and_every_link_stays_inside_the_site(site):
    pages = {path.name: path.read_text(encoding="utf-8") for path in site.glob("*.html")}
    for name in BOARDS:
        link = f'href="{name}-rules.html"'
        assert link in pages["index.html"] and link in pages[f"{name}.html"]
        assert "<h2>Rules</h2>" in pages[f"{name}-rules.html"]
    for name, text in pages.items():
        for target in re.findall(r'(?:href|src)="(?!data:)([^"]*)"', text):
            file, _, anchor = target.partition("#")
            assert (site / (file or name)).is_file(), (name, target)
            assert not anchor or f'id="{anchor}"' in pages[file or name], (name, target)


def test_a_users_page_of_rules_is_shown_without_its_local_links(tmp_path):
    (tmp_path / "page.md").write_text("Take a [trick](tricks.md) if 1 < 2. ![A table](table.png)")
    game = replace(GAMES["gofish"], page=tmp_path / "page.md")
    assert rules_html(game) == "<p>Take a trick if 1 &lt; 2. A table</p>"


def test_results_of_a_game_that_is_not_installed_open_without_a_link_to_rules(tmp_path):
    write_quickly(RESULTS | {"games": [BOARDS["snap"] | {"game": "elsewhere_v0"}]}, tmp_path)
    assert "-rules.html" not in (tmp_path / "index.html").read_text() + (tmp_path / "snap.html").read_text()


def test_results_of_format_1_make_the_same_page(tmp_path):
    board = BOARDS["oldmaid"]
    agents = [{key: value for key, value in agent.items() if key != "language_model"} for agent in board["agents"]]
    old = RESULTS | {"format": 1, "overall": [], "games": [board | {"agents": agents}]}
    new = RESULTS | {"overall": [], "games": [board]}
    assert new["format"] == 2
    first, second = (write_quickly(each, tmp_path / str(each["format"])) / "oldmaid.html" for each in (old, new))
    assert first.read_text() == second.read_text()
