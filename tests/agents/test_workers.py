"""Workers stop, fail and start as people expect."""

import contextlib
import multiprocessing
import os
import re
import shlex
import signal
import subprocess
import threading
import time

import psutil
import pytest
from guests import First
from helpers import TINY_FLAGS, run_parlour, start_parlour

import parlour_agents
import parlour_envs
from parlour_agents.jobs import stopping
from parlour_train.cli import main as train
from parlour_train.runs.checkpoints import Checkpoint

LONG = ["--steps", "1e9", *TINY_FLAGS, "evaluations=1", "imitate=0"]
PROMPTLY = 30  # seconds: generous, since what must not happen would take hours

pytestmark = pytest.mark.slow


def wait_until(happened, process):
    deadline = time.monotonic() + 150
    while not happened():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.1)


def steps_in(folder):
    return Checkpoint.read(folder).record["steps"] if (folder / "checkpoint/state.safetensors").exists() else -1


@pytest.fixture
def start(tmp_path):
    """Start a command as a shell would, in a process group of its own. None of its processes outlives the test."""
    started = []

    def starting(*words):
        with stopping.handling(signal.default_int_handler, signal.SIGINT):  # or a background job passes on "ignore"
            started.append(start_parlour(words, cwd=tmp_path, start_new_session=True))
        return started[-1]

    yield starting
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def workers_of(process):
    return [child for child in psutil.Process(process.pid).children() if "--process-name" in child.cmdline()]


def ended(process, workers=()):
    out, errors = process.communicate(timeout=PROMPTLY)
    assert "Traceback" not in errors
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(workers, 5)[1])
    return process.returncode, out, errors


def carry_on_words(out):
    return shlex.split(re.findall("Carry on with: (.*)", out)[-1])


@pytest.mark.parametrize("workers", [1, 2])
def test_one_ctrl_c_saves_the_open_runs_and_one_command_carries_on(start, tmp_path, workers, monkeypatch):
    process = start(
        "parlour-train", "--game", "oldmaid", "--seeds", f"0-{workers}", "--workers", workers, "--out", "a b", *LONG
    )
    opened = [tmp_path / f"a b/seed-{seed}" for seed in range(workers)]
    wait_until(lambda: all(steps_in(run) >= 0 for run in opened), process)
    time.sleep(1)
    children = workers_of(process)
    os.killpg(process.pid, signal.SIGINT)
    code, out, _ = ended(process, children)
    assert (code, sorted(tmp_path.glob("a b/seed-*"))) == (130, opened)
    assert sorted(re.findall(r"saved at step ([\d,]+)", out)) == sorted(f"{steps_in(run):,}" for run in opened)
    monkeypatch.chdir(tmp_path)
    target = max(map(steps_in, opened)) + 256
    assert train([*carry_on_words(out)[1:], "--steps", str(target), "--set", "device=cpu", "--workers", "1"]) == 0
    assert {run.name: steps_in(run) for run in tmp_path.glob("a b/*")} == {
        f"seed-{n}": target for n in range(workers + 1)
    }
    assert not (tmp_path / "a b/.waiting").exists()


@pytest.mark.parametrize("victim", ["worker", "parent"])
def test_a_killed_worker_or_a_sigterm_ends_every_worker(start, tmp_path, victim):
    process = start("parlour-train", "--game", "oldmaid", "--seeds", "0-2", "--workers", 2, "--out", "a", *LONG)
    wait_until(lambda: all(steps_in(tmp_path / f"a/seed-{seed}") >= 0 for seed in range(2)), process)
    children = workers_of(process)
    children[0].kill() if victim == "worker" else process.terminate()
    code, out, errors = ended(process, children)
    assert (len(children), carry_on_words(out)) == (2, ["parlour-train", "--resume", "a", "--workers", "2"])
    assert (code, "was killed" in errors) == ((2, True) if victim == "worker" else (130, False))


def test_ctrl_c_in_the_warm_start_and_a_second_process_in_the_folder(start, tmp_path, capsys):
    process = start("parlour-train", "--game", "oldmaid", "--out", "run", *LONG, "imitate=1e9")
    wait_until((tmp_path / "run/config.toml").exists, process)
    assert train(["--resume", str(tmp_path / "run")]) == 2
    assert "being trained by another process" in capsys.readouterr().err
    time.sleep(3)
    process.send_signal(signal.SIGINT)
    code, out, _ = ended(process)
    assert (code, carry_on_words(out)) == (130, ["parlour-train", "--resume", "run"])
    assert train(["--resume", str(tmp_path / "run"), "--steps", "256"]) == 0


@pytest.mark.parametrize(("workers", "stop"), [(1, signal.SIGINT), (2, signal.SIGTERM), (2, signal.SIGKILL)])
def test_a_long_search_stops(start, workers, stop):
    parlour_agents.match("gofish", ["ismcts:2", "random"], deals=2)  # so that it is compiled
    process = start("parlour", "match", "--game", "gofish", "ismcts:1000000", "random", "--workers", workers)

    def searching():
        busy = workers_of(process) if workers > 1 else [psutil.Process(process.pid)]
        return len(busy) == workers and min(each.cpu_times().user for each in busy) > 3

    wait_until(searching, process)
    children = workers_of(process)
    process.send_signal(stop)
    assert ended(process, children)[0] == (-stop if stop == signal.SIGKILL else 130)


def test_an_agent_that_will_not_pickle_is_named():
    stuck = First()
    stuck.lock = threading.Lock()
    with pytest.raises(parlour_envs.InputError, match=r"Agent 'stuck' cannot be sent.*one worker"):
        parlour_agents.match("gofish", {"stuck": stuck, "random": "random"}, deals=2, workers=2)


def test_a_script_needs_no_main_guard_for_its_own_agent(tmp_path):
    script = "import parlour_agents\nclass Mine:\n    act = lambda self, seen, masks, rng: masks.argmax(axis=1)\n"
    script += "print(parlour_agents.match('gofish', [Mine(), 'random'], deals=5, workers=2).faults)"
    (tmp_path / "script.py").write_text(script)
    assert run_parlour("python script.py", cwd=tmp_path).stdout == "[]\n"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_threaded_batch_works_in_a_forked_child():
    games = parlour_envs.batch("gofish", 8, seed=0, threads=2)
    games.reset()
    games.step(games.random_actions())
    child = multiprocessing.get_context("fork").Process(target=lambda: games.step(games.random_actions()), daemon=True)
    child.start()
    child.join(PROMPTLY)
    assert child.exitcode == 0


TWO_NODES = """
import os, sys
from ray.cluster_utils import Cluster
cluster = Cluster()
for folder in sys.argv[1:]:
    os.chdir(folder)
    cluster.add_node(num_cpus=1, object_store_memory=100 << 20, include_dashboard=False)
print("address", cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def cluster(private_ray, tmp_path_factory):
    """Two Ray nodes on loopback, each in a working folder of its own. Gives the address, and their parent."""
    folders = [tmp_path_factory.mktemp("node") for _ in range(2)]
    nodes = start_parlour(["python", "-c", TWO_NODES, *folders], stdin=subprocess.PIPE, stderr=None)
    try:
        address = next(line.split()[1] for line in nodes.stdout if line.startswith("address"))
        assert address.startswith("127.0.0.1:")
        yield address, psutil.Process(nodes.pid)
    finally:
        nodes.communicate(timeout=60)


def test_a_sweep_on_two_ray_nodes_survives_a_lost_worker_and_a_ctrl_c(cluster, start, tmp_path):
    (address, nodes), runs = cluster, [tmp_path / f"a/seed-{seed}" for seed in range(3)]
    parlour_agents.load("ppo", "oldmaid").save(tmp_path / "k1")
    flags = ["--game", "oldmaid", "--seeds", "0-2", "--opponents", "k1", "--ray", address, "--out", "a"]
    assert "has none" in ended(start("parlour-train", *flags[:-1], "gpu", "--device", "cuda", *LONG))[2]
    process = start("parlour-train", *flags, *LONG)
    wait_until(lambda: all(steps_in(run) > 0 for run in runs[:2]), process)

    first, second = (each for each in nodes.children(recursive=True) if each.cmdline()[:1] == ["ray::run_job"])
    assert len({first.cwd(), second.cwd(), str(tmp_path)}) == 3
    before = [steps_in(run) for run in runs[:2]]
    second.kill()
    wait_until(lambda: any("resumed_at" in (run / "agent.json").read_text() for run in runs[:2]), process)
    os.killpg(process.pid, signal.SIGINT)
    code, out, _ = ended(process)
    after = [steps_in(run) for run in runs[:2]]
    assert (code, runs[2].exists(), all(map(int.__ge__, after, before))) == (130, False, True)
    assert sorted(re.findall(r"saved at step ([\d,]+)", out)) == sorted(f"{steps:,}" for steps in after)
    (tmp_path / "k1").rename(tmp_path / "gone")
    target = max(after) + 256
    assert run_parlour([*carry_on_words(out), "--steps", target], cwd=tmp_path).returncode == 0
    assert [parlour_agents.load(run).about["training"]["steps"] for run in runs] == [target] * 3
