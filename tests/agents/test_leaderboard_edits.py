"""An agent that has been edited must not keep its stored results, even if its `version` is the same."""

import importlib
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

SUITE = 'game = "gofish"\nfirst_seed = 5\ndeals = 12\nsearch_deals = 2\npanel = ["random-v0"]\n'
AGENT = """
import numpy as np
from edited_helper import BONUS

class Mine:
    version = "1"

    def __init__(self):
        self.rare = np.load("rare.npy")

    def act(self, observations, masks, rng, **context):
        import edited_later
        if len(masks) > 10**6:
            return self.rare + BONUS + edited_later.BONUS + 0
        scores = masks * (1 + rng.random(masks.shape) + np.load("taste.npy") * np.arange(masks.shape[1]))
        return scores.argmax(axis=1)
"""


def replace(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.fixture
def rank(parlour, elsewhere, tmp_path, monkeypatch):
    """Rank the agent as a new process would. Returns its score, the number of blocks played, and the warnings."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    files = {"suite.toml": SUITE, "edited.py": AGENT, "edited_helper.py": "BONUS = 1", "edited_later.py": "BONUS = 1"}
    for name, text in files.items():
        Path(name).write_text(text)
    np.save("rare.npy", [1])
    np.save("taste.npy", 0)

    def ranked(out="site"):
        importlib.invalidate_caches()
        flags = ["--suite", "suite.toml", "--only", "--agent", "edited:Mine", "--out", out, "--workers", 1]
        code, printed, errors = parlour("leaderboard", *flags)
        for name in ("edited", "edited_helper", "edited_later"):
            sys.modules.pop(name, None)
        assert code == 0, errors
        agents = json.loads(Path(out, "results.json").read_text())["games"][0]["agents"]
        mine = next(agent for agent in agents if agent["name"] == "edited:Mine")
        return mine["by_seat"], int(re.search(r"Played (\d+)", printed)[1]), errors

    return ranked


def test_an_edited_agent_gets_the_score_of_a_fresh_board(rank):
    before = rank()[0]
    replace("edited.py", "scores.argmax", "masks.argmax")
    assert before != rank()[0] == rank(out="fresh")[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda: replace("edited.py", "+ 0", "+ 1"), id="rare branch"),
        pytest.param(lambda: replace("edited_helper.py", "1", "2"), id="imported constant"),
        pytest.param(lambda: replace("edited_later.py", "1", "2"), id="late import"),
        pytest.param(lambda: np.save("rare.npy", [2]), id="rarely used weights"),
        pytest.param(lambda: np.save("taste.npy", 1), id="file read during play"),
    ],
)
def test_any_kind_of_edit_is_noticed_and_an_unchanged_stochastic_agent_is_not_played_again(rank, edit):
    assert rank()[1] > 0
    replace("edited.py", "class Mine:", "# A comment changes nothing.\nclass Mine:")
    assert rank()[1] == 0
    edit()
    assert rank()[1] > 0


@pytest.mark.slow
@pytest.mark.parametrize(("ability", "context"), [("remembers", "seats"), ("searches", "worlds")])
def test_an_agent_that_remembers_or_searches_is_stored_until_it_changes(rank, ability, context):
    replace("edited.py", 'version = "1"', f'version = "1"\n    {ability} = True')
    replace("edited.py", "import edited_later", f"assert len(context[{context!r}]) == len(masks)")
    assert [rank()[1] > 0, rank()[1] > 0] == [True, False]
    np.save("taste.npy", 1)
    assert rank()[1] > 0


@pytest.mark.slow
def test_an_agent_with_randomness_of_its_own_is_told_why_it_is_not_stored(rank):
    replace("edited.py", "rng.random", "np.random.default_rng().random")
    assert "played the same deals differently" in rank()[2]
    assert not list(Path("site/results").rglob("*.json"))
