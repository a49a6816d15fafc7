"""Run every example, and the tests on the lowest versions that Parlour allows. The installs are large.

Each part gets a virtual environment of its own, since RLlib pins its own Gymnasium.
"""

import argparse
import re
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
EXAMPLES = {
    "libraries": ["sb3_single_agent", "supersuit_vector", "tianshou_dqn", "torchrl_ppo"],
    "rllib": ["rllib_ppo"],
}
LOWEST_TESTS = ["tests/test_envs.py", "tests/test_batches.py", "tests/test_training.py", "tests/test_matches.py"]
LOWEST_TESTS += ["tests/test_leaderboard.py", "tests/test_server.py", "tests/test_pictures.py"]
LOWEST_TESTS += ["tests/test_compiling.py", "tests/test_own_games.py", "tests/test_runs.py", "tests/test_libraries.py"]


def lowest_versions() -> list[str]:
    """Each lower bound that a user can meet, as a pin."""
    extras = PROJECT["project"]["optional-dependencies"]
    wanted = PROJECT["project"]["dependencies"] + [
        each for name in ("agents", "train", "play", "site") for each in extras[name]
    ]
    return sorted({f"{found[1]}=={found[2]}" for each in wanted if (found := re.match(r"([\w-]+)>=([\d.]+)", each))})


def prepare(folder: Path, *requirements: str) -> Path:
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    if not folder.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-e", ROOT, *requirements], check=True)
    return python


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*EXAMPLES, "lowest"], default=[*EXAMPLES, "lowest"])
    parser.add_argument("--venvs", type=Path, default=ROOT / ".venv-examples", help="where to keep the environments")
    parser.add_argument("--torch", help="the torch to install everywhere, such as torch==2.13.0")
    arguments, failed = parser.parse_args(), []
    for part in arguments.only:
        if part == "lowest":
            pins = [pin for pin in lowest_versions() if not (arguments.torch and pin.startswith("torch=="))]
            python = prepare(
                arguments.venvs / part, *pins, *filter(None, [arguments.torch]), "pytest", "pytest-xdist", "httpx"
            )
            commands = {part: ["-m", "pytest", "-q", "-n", "2", "-k", "not ray and not chromium", *LOWEST_TESTS]}
        else:
            python = prepare(arguments.venvs / part, arguments.torch or "torch", *PROJECT["dependency-groups"][part])
            commands = {name: [f"examples/{name}.py"] for name in EXAMPLES[part]}
        for name, command in commands.items():
            print(f"== {name}", flush=True)
            failed += [name] * bool(subprocess.run([python, *command], cwd=ROOT).returncode)
    print(f"Failed: {', '.join(failed)}" if failed else "All passed.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
