"""The table, as a person uses it in Chromium."""

import threading

import pytest
from browser_table import env_of, serving, settled, sit_down
from helpers import GAMES, slow_except

import parlour_envs
from parlour_agents import review
from parlour_agents.play import background_review
from parlour_agents.play.lobby import Lobby
from parlour_envs import registry
from parlour_envs.core.scene import plural
from parlour_whist import WHIST

SHORTEST = {
    "diamondthief": {"board": str([list(range(50))] * 6)},
    "authors": {"ranks": 13},
    "ginpoker": {"max_rounds": 2, "deals": 2},
    "donkey": {"losses": 1},
    "pig": {"losses": 1},
}
# Clicks at random until the game is over. Each click goes to whatever is on screen at its point, as a finger's would.
PLAY = """async () => {
  const $ = (query) => document.querySelector(query), places = new Set(), missed = [];
  let luck = 1;
  while (true) {
    while ($("#game").ariaBusy !== "false") await new Promise((resume) => setTimeout(resume));
    if ($("#replay")) return [[...places].map((each) => JSON.parse(each)), missed];
    const legal = [...document.querySelectorAll($("#sheet").hidden ? ".legal" : "#buttons .go")];
    for (const each of legal) {
      const box = each.getBoundingClientRect(), found = document.elementFromPoint(box.x + 6, box.y + 8);
      if (box.bottom > innerHeight || !(found?.closest("[data-target], button") === each)) missed.push(each.outerHTML);
    }
    const felt = $(".felt").getBoundingClientRect();
    for (const each of document.querySelectorAll(".centre :is(.card, .space, .token)")) {
      if (each.getBoundingClientRect().bottom > felt.bottom + 1) missed.push(each.outerHTML);
    }
    places.add(JSON.stringify([".mine", "#buttons"].map((each) => $(each).getBoundingClientRect())));
    luck = (luck * 48271) % 2147483647;
    legal[luck % legal.length].click();
  }
}"""
TOTALS = """(seats) => Array.from({length: seats}, (_, seat) => [...document.querySelectorAll("#log .gain")]
  .filter(({dataset}) => [`${seat}`, "all"].includes(dataset.seat))
  .reduce((sum, each) => sum + +each.dataset.amount, 0))"""


@pytest.mark.parametrize(("width", "height"), [(360, 640), (844, 390)])
@pytest.mark.parametrize("name", slow_except(GAMES, "gofish", "tuxedo", "snap"))
def test_each_largest_table_is_played_on_a_phone_where_nothing_shifts_and_the_log_adds_up(
    open_page, address, lobby, name, width, height
):
    most = parlour_envs.GAMES[name].player_counts[-1]
    page = sit_down(open_page(address, width, height), name, num_players=most, **SHORTEST.get(name, {}))
    places, missed = page.evaluate(PLAY)
    assert missed == []
    assert len({(hand["bottom"], buttons["top"], buttons["bottom"]) for hand, buttons in places}) == 1
    assert all(hand["top"] > 0 and buttons["bottom"] <= height for hand, buttons in places)
    size = page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]")
    assert size == [width, height]
    assert page.locator("#buttons").evaluate("buttons => buttons.scrollHeight <= buttons.clientHeight")
    assert page.locator(".sheet").evaluate("sheet => sheet.scrollWidth <= sheet.clientWidth")
    env = env_of(page, lobby)
    scores = env.position()["scores"]
    assert page.evaluate(TOTALS, most) == pytest.approx(scores)
    shown = [float(each.replace("\u2212", "-")) for each in page.locator(".sheet .total").all_inner_texts()]
    opening = env.game.host.opening_score(env.options)
    assert shown == pytest.approx([opening + score for score in scores], abs=0.006)


@pytest.mark.slow
def test_snap_runs_on_a_clock_so_that_only_the_snaps_are_clicks(open_page, address, lobby):
    page = open_page(address)
    # The same timers, with none of the waiting.
    page.add_init_script(
        "{ const later = setTimeout; window.setTimeout = (task, _, ...rest) => later(task, 0, ...rest) }"
    )
    sit_down(page, "snap", clock=None)
    assert (page.input_value("#clock"), page.locator("#buttons button").all_inner_texts()) == (
        "900",
        ["Snap!", "Start the clock"],
    )
    clicks = page.evaluate(
        """() => new Promise((finish) => {
          const $ = (query) => document.querySelector(query), rank = (card) => card?.dataset.name?.[0];
          let clicks = 1;
          new MutationObserver(() => {
            if ($("#replay")) return finish(clicks);
            if ($("#game").ariaBusy !== "false") return;
            const seen = $(".centre [data-name$='!']"), turner = $(".note").textContent.split(" ").at(-1).toLowerCase();
            const others = [...document.querySelectorAll(".seat")]
              .filter((seat) => seat.querySelector("b").textContent.toLowerCase() !== turner);
            const matches = seen && others.some((seat) => rank(seat.querySelector("[data-name]")) === rank(seen));
            const wanted = $("#sheet").hidden ? matches && $("#buttons .legal") : $("#buttons .go");
            if (wanted) clicks += 1, wanted.click();
          }).observe($("#buttons"), {childList: true});
          $("#buttons .go").click();
        })"""
    )
    assert 3 < clicks < 60 and env_of(page, lobby).replay()["steps"] > 100


def test_a_double_click_on_claim_loses_one_deal_and_waits(open_page, address, lobby):
    page = sit_down(open_page(address), "donkey")
    box = page.locator("#buttons .legal").last.bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 20)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        settled(page)
    assert (env_of(page, lobby).position()["scores"][0], page.inner_text(".sheet h2")) == (-1, "End of deal 1")
    assert page.locator(".mine .letter:not(.faint)").all_inner_texts() == ["DON"]
    page.reload()
    settled(page).click("text=Next deal")
    assert settled(page).inner_text(".note") == "Deal 2"


def test_keys_hints_reloads_tabs_and_remembered_choices(open_page, address):
    page = sit_down(open_page(address), "gofish", num_players=2)
    for key in ("ArrowRight", "Enter", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector("#log :text('You ask Ben')")
    table = settled(page).text_content("#table")
    page.keyboard.press("h")
    assert page.inner_text("#hint:visible").startswith("Thinker would\nask Ben for")
    page.reload()
    assert settled(page).text_content("#table") == table
    page.click("#show-rules")
    assert page.inner_text("dialog[open] h3") == "The goal"
    page.keyboard.press("Escape")
    page.click("#new-game")
    page.click("text=Keep playing")
    assert page.is_visible("#game")
    other = open_page(address)
    other.click("[data-game=gofish] button")
    assert (other.input_value("[name=num_players]"), other.is_checked("[value=heuristic]")) == ("2", True)
    page.click("#new-game")
    page.click("#end-game")
    page.wait_for_selector(".tile")


@pytest.mark.parametrize("is_made", [False, True])
def test_a_failed_request_can_be_tried_again(browser, address, lobby, is_made):
    with browser.new_page() as page:
        page.goto(address)
        sit_down(page, "myshipsails")
        page.route("**/play", lambda route: (is_made and route.fetch(), route.abort()), times=1)
        page.locator(".legal").first.click()
        page.click("#buttons :text('Try again')")
        assert settled(page).inner_text(".note") == "1 of 50 passes"
        assert env_of(page, lobby).replay()["steps"] == 1


@pytest.mark.parametrize(("motion", "moves"), [("no-preference", True), ("reduce", False)])
def test_cards_move_unless_motion_is_reduced(open_page, address, motion, moves):
    page = open_page(address)
    page.emulate_media(reduced_motion=motion)
    page.add_init_script(
        "{ const go = Element.prototype.animate; Element.prototype.animate = function (...given) {"
        "window.moved = true; return go.apply(this, given) } }"
    )
    sit_down(page, "myshipsails", pace=350).locator(".legal").first.click()
    page.wait_for_selector(".mine .marked")
    assert page.evaluate("Boolean(window.moved)") == moves


@pytest.mark.slow
@pytest.mark.parametrize(("width", "height"), [(1280, 800), (390, 700)])
def test_whist_is_played_with_a_chosen_partner_and_scored_by_sides(open_page, monkeypatch, width, height):
    monkeypatch.setattr(registry, "_BY_ID", dict(registry._BY_ID))
    parlour_envs.register(WHIST)
    lobby = Lobby(games=["whist", "gofish"])
    with serving(lobby) as address:
        page = open_page(address, width, height)
        page.evaluate("localStorage.pace = 0")
        page.reload()
        page.click("[data-game=gofish] button")
        assert not page.is_visible("#partner")
        page.click("#new-game")
        page.click("[data-game=whist] button")
        page.select_option("#partner", "heuristic")
        page.check("[name=opponents][value=random]")
        page.click("summary")
        page.select_option("#seat", "3")
        page.fill("#seed", "1")
        page.click("#setup .go")
        assert settled(page).locator(".seat:has(.partner) b").all_inner_texts() == ["Ben"]
        assert page.text_content("#who") == "Ada: Random, Ben: Steady, Cleo: Random"

        places, missed = page.evaluate(PLAY)
        assert missed == []
        assert len({(hand["bottom"], buttons["top"]) for hand, buttons in places}) == 1
        theirs, ours = env_of(page, lobby).position()["scores"][:2]
        assert page.inner_text(".sheet h2") == ("You and Ben win" if ours else "Ada and Cleo win")
        assert page.locator(".sheet th > div").all_inner_texts() == ["Ada and Cleo", "You and Ben"]
        assert page.locator(".sheet .total").all_inner_texts() == [str(theirs), str(ours)]

        replay = open_page(page.locator("#replay").evaluate("link => link.href"), width, height)
        replay.select_option("#view", label="the whole table")
        assert "with Cleo" in replay.inner_text("[data-seat='0'] .name")
        assert replay.inner_text("#whose") == "Dev's expected payoff"


@pytest.mark.slow
@pytest.mark.parametrize(("width", "height"), [(1280, 800), (390, 700)])
def test_a_finished_game_is_reviewed_with_a_progress_bar_and_its_mistakes_are_marked(
    open_page, address, lobby, monkeypatch, width, height
):
    may_go_on = threading.Event()
    attempts = []

    def review_that_fails_and_then_pauses(replay, seat, progress):
        attempts.append(seat)
        if len(attempts) == 1:
            raise parlour_envs.InputError("The reference is missing.")

        def pausing(done, total):
            progress(done, total)
            assert done != 3 or may_go_on.wait(90)

        return review(replay, seat, progress=pausing)

    monkeypatch.setattr(background_review, "review", review_that_fails_and_then_pauses)
    page = sit_down(open_page(address, width, height), "tuxedo", deals=1)
    assert not page.is_visible("text=Review my game")
    page.evaluate(PLAY)
    page.click("text=Review my game")
    assert page.inner_text("#error:visible #error-words") == "The reference is missing."
    page.click("#dismiss")
    page.click("text=Review my game")
    page.wait_for_selector("#reviewing progress[value='3']")
    page.reload()
    page.click("text=Review my game")
    total = page.get_attribute("#reviewing progress[value='3']", "max")
    assert page.inner_text("#reviewing") == f"Move 3 of {total}"
    may_go_on.set()

    reviewed = open_page(page.locator("#reviewed").evaluate("link => link.href"), width, height)
    reviewed.wait_for_selector("#moves .marked")
    mistakes = reviewed.locator("#moves .marked").count()
    assert reviewed.inner_text("#summary") == f"You made {plural(mistakes, 'clear mistake')} in {total} choices."
    reviewed.click("#next-mark")
    assert "Mistake. Your move from here:" in reviewed.inner_text("#verdict")
    assert reviewed.locator("#verdict").bounding_box()["y"] < height - 100
    assert reviewed.evaluate("document.documentElement.scrollWidth") == width
    assert attempts == [0, 0]


@pytest.mark.slow
def test_in_tuxedo_td_is_an_opponent_and_gives_the_hints(open_page, address):
    page = sit_down(open_page(address), "tuxedo")
    assert page.locator("[name=opponents][value=td]").count() == 1
    page.click("#ask-hint")
    assert page.inner_text("#hint:visible").startswith("Planner would\n")
