"""The compiler's cache and its checks, each in a process of its own."""

import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import run_parlour, start_parlour

from parlour_envs.compiler.kernels import INT, array_of, kernel
from parlour_envs.core.cards import nth
from parlour_envs.core.machine import (
    add_to_each,
    close_gap,
    count,
    count_suits,
    highest,
    lowest,
    scale,
    scramble,
    spread,
)

CALLEE = """
import numpy as np
from parlour_envs.core import rule
PLACES = np.full({size}, {index})
@rule
def pick(numbers):
    return numbers[PLACES[numbers[0] - 10]]
"""
CALLER = """
import numpy as np
import callee
from parlour_envs.compiler.kernels import array_of, kernel
{meanwhile}
def run(numbers):
    return callee.pick(numbers)
print(kernel(run, (array_of(np.int64),))(np.arange(10, 20)[:3]))
"""
COMPILING = "Parlour is compiling"


@pytest.fixture
def toy(tmp_path):
    def start(index, size=1, meanwhile="", **settings):
        (tmp_path / "callee.py").write_text(CALLEE.format(index=index, size=size))
        env = os.environ | {"PARLOUR_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": "0"} | settings
        return start_parlour(["python", "-c", CALLER.format(meanwhile=meanwhile)], cwd=tmp_path, env=env)

    return start


def test_the_cache_is_used_and_survives_races_damage_and_edits(toy, tmp_path):
    outputs, notices = zip(*(process.communicate() for process in [toy(1), toy(1)]), strict=True)
    assert (outputs, max(notice.count(COMPILING) for notice in notices)) == (("11\n",) * 2, 1)
    (cached,) = (tmp_path / "cache/compiled").iterdir()
    assert toy(1).communicate() == ("11\n", "")
    cached.write_bytes(cached.read_bytes()[:200])
    assert toy(1).communicate()[0] == "11\n"
    assert toy(2).communicate()[0] == "12\n"


def test_a_file_edited_after_its_import_poisons_nothing(toy):
    edit = f"open('callee.py', 'w').write({CALLEE.format(index=2, size=1)!r})"
    assert [toy(1, meanwhile=edit).communicate()[0], toy(2).communicate()[0]] == ["11\n", "12\n"]


def test_code_that_reads_a_large_array_is_not_kept(toy):
    for _ in range(2):
        output, notices = toy(1, size=200_000).communicate()
        assert (output, "over 1 MB" in notices) == ("11\n", True)


def test_code_that_calls_what_cannot_be_read_is_not_kept(toy, tmp_path):
    foreign = "import numba; callee.pick = numba.njit(lambda numbers: numbers[{}])"
    assert [toy(0, meanwhile=foreign.format(index)).communicate()[0] for index in (1, 2)] == ["11\n", "12\n"]
    assert not (tmp_path / "cache").exists()


def test_without_numbas_internals_it_only_compiles_again(toy):
    gone = "from numba.core.compiler import CompileResult as Result; del Result._rebuild, Result._reduce"
    assert toy(1).communicate()[0] == "11\n"
    output, notices = toy(1, meanwhile=gone).communicate()
    assert (output, COMPILING in notices) == ("11\n", True)
    no_shortcuts = "from parlour_envs.compiler.shortcuts import RULE_OPTIONS; RULE_OPTIONS.clear()"
    assert toy(2, meanwhile=no_shortcuts).communicate()[0] == "12\n"


def test_a_cache_that_cannot_be_written_only_costs_a_compile(toy, tmp_path):
    assert toy(1, PARLOUR_CACHE_DIR=str(tmp_path / "callee.py/cache")).communicate()[0] == "11\n"


def test_bounds_checks_catch_a_deliberate_overrun_even_with_a_warm_cache(toy):
    assert toy(5).communicate()[0] == "15\n"
    assert "IndexError" in toy(5, NUMBA_BOUNDSCHECK="1").communicate()[1]


def test_after_parlour_compile_nothing_more_is_compiled(parlour):
    assert parlour("compile", "--game", "oldmaid")[:2] == (0, "Old Maid is ready.\nThe learner is ready.\n")
    assert run_parlour("parlour match --game oldmaid --deals 2 ppo heuristic ismcts:5").stderr == ""


def test_importing_compiles_nothing_and_playing_imports_no_torch():
    code = """
import sys, parlour_envs, parlour_agents, parlour_train
from parlour_envs.compiler.kernels import _LOADED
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
    add_to_each(flags[1:], bits % 5, 16)
    close_gap(flags, bits % 7, bits % 4, 16)


def test_machine_instructions_agree_with_their_python_definitions():
    compiled = kernel(operations, (INT, array_of(np.int64), array_of(np.int8), array_of(np.float32)))
    for bits in [1, 1 << 61, *np.random.default_rng(0).integers(1, 1 << 62, 200).tolist()]:
        results = [[np.full(60, 7, kind) for kind in (np.int64, np.int8, np.float32)] for _ in range(2)]
        compiled(bits, *results[0])
        operations(bits, *results[1])
        assert all(map(np.array_equal, *results))
