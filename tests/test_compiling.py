"""The compiler's cache and its checks, each in a process of its own."""

import os
import subprocess
import sys

import numpy as np
import pytest

from parlour_envs.core.cards import nth
from parlour_envs.core.jit import INT, array_of, kernel
from parlour_envs.core.machine import count, count_suits, highest, lowest, scale, scramble, spread

CALLEE = """
from parlour_envs.core.jit import rule
@rule
def pick(numbers):
    return numbers[{}]
"""
CALLER = """
import numpy as np
from parlour_envs.core.jit import array_of, kernel
from toy.callee import pick
def run(numbers):
    return pick(numbers)
print(kernel(run, (array_of(np.int64),), "toy")(np.arange(10, 20)[:3]))
"""


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/caller.py").write_text(CALLER)

    def start(index, **settings):
        (tmp_path / "toy/callee.py").write_text(CALLEE.format(index))
        env = os.environ | {"PARLOUR_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": "0"} | settings
        command = [sys.executable, "-B", "-c", "import toy.caller"]
        return subprocess.Popen(
            command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    return start


def test_the_cache_is_used_and_survives_races_damage_and_edits(toy, tmp_path):
    assert [process.communicate()[0] for process in [toy(1), toy(1)]] == ["11\n"] * 2
    (cached,) = (tmp_path / "cache/compiled").iterdir()
    written = cached.stat().st_mtime_ns
    assert (toy(1).communicate()[0], cached.stat().st_mtime_ns) == ("11\n", written)
    cached.write_bytes(cached.read_bytes()[:200])
    assert toy(1).communicate()[0] == "11\n"
    assert toy(2).communicate()[0] == "12\n"


def test_a_cache_that_cannot_be_written_only_costs_a_compile(toy, tmp_path):
    assert toy(1, PARLOUR_CACHE_DIR=str(tmp_path / "toy/caller.py/cache")).communicate()[0] == "11\n"


def test_bounds_checks_catch_a_deliberate_overrun_even_with_a_warm_cache(toy):
    assert toy(5).communicate()[0] == "15\n"
    assert "IndexError" in toy(5, NUMBA_BOUNDSCHECK="1").communicate()[0]


def test_importing_compiles_nothing_and_playing_imports_no_torch():
    code = """
import sys, parlour_envs, parlour_agents, parlour_train
from parlour_envs.core.jit import _LOADED
assert not _LOADED
env = parlour_envs.gofish_v0.env(); env.reset()
env.step(parlour_agents.load("ppo", "gofish").choose(env, "player_0"))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def operations(bits, numbers, flags, floats):
    numbers[0], numbers[1], numbers[2] = count(bits), lowest(bits), highest(bits)
    numbers[3], numbers[4] = scramble(bits), nth(bits, count(bits) // 2)
    spread(flags, 3, bits, 52)
    spread(floats, 13, bits, 45)
    scale(floats, flags, 0.3, 13)
    count_suits(floats[46:], bits, 14)


def test_machine_instructions_agree_with_their_python_definitions():
    compiled = kernel(operations, (INT, array_of(np.int64), array_of(np.int8), array_of(np.float32)), "test")
    for bits in [1, 1 << 61, *np.random.default_rng(0).integers(1, 1 << 62, 200).tolist()]:
        results = [[np.full(60, 7, kind) for kind in (np.int64, np.int8, np.float32)] for _ in range(2)]
        compiled(bits, *results[0])
        operations(bits, *results[1])
        assert all(map(np.array_equal, *results))
