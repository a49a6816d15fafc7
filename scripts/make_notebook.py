"""Write docs/tutorial.ipynb from docs/tutorial.md, so that the two never differ."""

import json
import re
from pathlib import Path
from typing import Any

TUTORIAL = Path(__file__).resolve().parent.parent / "docs/tutorial.md"
NOTEBOOK = TUTORIAL.with_suffix(".ipynb")
CODE_BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
# These commands wait for a person, so they would hang a notebook. They stay in the text.
INTERACTIVE = ("parlour play", "parlour serve")
# Sentences of the page, and what the notebook says in their place.
REWORDED = {
    "This tutorial is also available as a [Jupyter notebook](tutorial.ipynb).": (
        "To run this notebook, do step 1 in a terminal. In that same terminal, run `pip install notebook` and then "
        "`jupyter notebook docs/tutorial.ipynb`. The notebook saves its files in its own folder, so run the commands "
        "of step 5 from that folder too."
    ),
    "Start `python`, and paste in each block of code. If Python then shows `...`, press Enter once more.\n\n": "",
    "Leave Python, and run this command in the terminal.": "The `!` in the next cell runs a shell command.",
    "```output\n": "Our output was:\n\n```text\n",
}


def cell(kind: str, source: str) -> dict[str, Any]:
    """Make a cell of the kind "markdown" or "code"."""
    result = {"cell_type": kind, "metadata": {}, "source": source.strip().splitlines(keepends=True)}
    if kind == "code":
        result |= {"execution_count": None, "outputs": []}
    return result


def notebook_text() -> str:
    """Return the notebook as JSON, with a code cell for each block of code and the prose between them."""
    page = TUTORIAL.read_text(encoding="utf-8")
    for original, replacement in REWORDED.items():
        if original not in page:
            raise ValueError(f"The tutorial no longer says {original!r}, so REWORDED must change too.")
        page = page.replace(original, replacement)

    cells = []
    prose_start = 0
    for block in CODE_BLOCK.finditer(page):
        language, code = block.groups()
        if code.startswith(INTERACTIVE):
            continue
        if language == "sh":
            code = "\n".join(f"!{line}" for line in code.splitlines())
        cells.append(cell("markdown", page[prose_start : block.start()]))
        cells.append(cell("code", code))
        prose_start = block.end()
    cells.append(cell("markdown", page[prose_start:]))

    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    notebook = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    NOTEBOOK.write_text(notebook_text(), encoding="utf-8")
