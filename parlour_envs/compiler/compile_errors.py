"""Turn Numba's long report of a failed compile into one sentence that points at the line of the game's author."""

import dis
import re
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any

from parlour_envs.compiler.freezing import codes_reached

_OUR_PACKAGES = {"parlour_envs", "parlour_agents", "parlour_train"}
_LIBRARIES = {"numpy", "numba", "gymnasium", "pettingzoo", "cloudpickle"}
_PLACE = re.compile(r'File "([^"\n]+)", line (\d+)|During: .* at (.+) \((\d+)\)')
# Some of Numba's reports do not say what to change. Each pattern has the advice that it lacks.
_ADVICE = {
    r">>> (scratch|scratch_floats|spread|count_suits|scale|add_to_each|close_gap)\(.*int64\)$": (
        "The last argument must be a constant: a number, or the name of a number, but not a calculation."
    ),
    r"Only accept returning of array|NRT required": "A rule cannot allocate memory. Use `scratch` for a small array.",
}


def is_authors_file(filename: str) -> bool:
    """Return whether a file holds a game's own code, and not that of Parlour's engine, a library or Python."""
    path = Path(filename).absolute()
    folders = path.parent.parts
    if "parlour_envs" in folders and "games" in folders[folders.index("parlour_envs") :]:
        return True
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib")) and "site-packages" not in folders
    return not is_standard and (_OUR_PACKAGES | _LIBRARIES).isdisjoint(folders)


def explain(error: Exception, function: Callable[..., Any]) -> str:
    """Return the cause of an error in compiling `function`, with the line at fault and any advice."""
    report = re.sub(r"\x1b\[\d+m", "", str(error))
    # The report has a part for each caller, and the innermost function comes last.
    report = re.split(r"Failed in nopython mode pipeline \(step: [^)]*\)", report)[-1].strip()
    cause = f"there is no field {report}" if isinstance(error, KeyError) else _first_paragraph(report)
    place = _reported_place(report) or _place_of_name(cause, function)
    sentences = [f"{cause} ({place})." if place else f"{cause}."]
    sentences += [advice for pattern, advice in _ADVICE.items() if re.search(pattern, cause)]
    return " ".join(sentences)


def _first_paragraph(report: str) -> str:
    paragraph = re.split(r"\n\s*\n *(?:There are|During|File)|\n *During", report)[0]
    line = " ".join(paragraph.split())
    line = re.sub(r"Record\(.*?;\d+;True\)", "a record", line)  # Numba lists every field of the table.
    return re.sub(r"Function\(<function (\w+?)(_[0-9a-f]{16})? at \w+>\)", r"\1", line)


def _reported_place(report: str) -> str | None:
    for found in _PLACE.finditer(report):
        filename, line = (part for part in found.groups() if part)
        if is_authors_file(filename):
            return f'File "{filename}", line {line}'
    return None


def _place_of_name(cause: str, function: Callable[..., Any]) -> str | None:
    """Numba gives no line for an unknown name, so look for the name in the author's rules."""
    names = re.findall(r"'(\w+)'", cause)
    for code in codes_reached([function]):
        for step in dis.get_instructions(code):
            is_name = step.opname.endswith(("_ATTR", "_GLOBAL")) and step.argval in names
            if is_name and step.positions and is_authors_file(code.co_filename):
                return f'File "{code.co_filename}", line {step.positions.lineno}'
    return None
