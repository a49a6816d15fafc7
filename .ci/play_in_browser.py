"""Start `parlour serve`, and click through each named game against the agent in the folder of the same name."""

import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright

games = sys.argv[1:]
server = subprocess.Popen(["parlour", "serve", "--port", "0", "--agent", *games], stdout=subprocess.PIPE, text=True)
try:
    assert server.stdout
    address = server.stdout.readline().split()[3]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for game in games:
            page = browser.new_page()
            page.goto(address)
            page.click(f"[data-game={game}] button")
            page.check(f"[name=opponents][value={game}]")
            if game == "whist":
                page.select_option("#partner", "heuristic")
            page.click("#setup .go")
            page.select_option("#pace", "0")
            while page.wait_for_selector("#game[aria-busy=false]") and not page.is_visible("#replay"):
                page.locator(".legal").last.click()
            assert "The game is over" in page.inner_text("#log")
            if game == "whist":
                assert page.inner_text("#who") == "Ben: whist, Cleo: Steady, Dev: whist"
                assert page.inner_text(".sheet h2") in ("You and Cleo win", "Ben and Dev win")
            print(f"{game}: {page.inner_text('#prompt')}")
finally:
    server.terminate()
    server.wait()
