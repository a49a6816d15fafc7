import os

import pytest

# Tests run side by side, and spinning threads would fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def parlour(capsys):
    """Run the `parlour` command here, and return its exit code, output and errors."""
    from parlour_agents.cli import main

    return lambda *words: (main(list(map(str, words))), *capsys.readouterr())


@pytest.fixture(scope="session")
def browser():
    import shutil

    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    """Opens tabs, and fails the test if any of them logs an error."""
    context, errors = browser.new_context(), []

    def opened(url, width=1280, height=800):
        page = context.new_page()
        page.set_default_timeout(90_000)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.set_viewport_size({"width": width, "height": height})
        page.goto(str(url))
        return page

    yield opened
    context.close()
    assert errors == []
