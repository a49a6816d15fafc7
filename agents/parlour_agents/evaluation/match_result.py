"""The result of a match, and its forms as text, JSON, Markdown, LaTeX and CSV."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.evaluation.comparisons import Comparison, payoff_range
from parlour_agents.evaluation.schedule import Fault
from parlour_agents.evaluation.statistics import Estimate, Term, measure
from parlour_agents.formats.tables import as_csv, as_latex, as_markdown, as_plain, wrap_paragraph
from parlour_agents.llm.language_agent import Usage
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles, Ints

MATCH_FORMAT = 1
REST_OF_LINEUP = "the rest of the lineup"  # whom each agent played against, in a match of a `Lineup`


class Offences(NamedTuple):
    """How many of an agent's decisions were illegal."""

    illegal: int
    decisions: int

    def __str__(self) -> str:
        return f"{self.illegal:,} of {self.decisions:,} decisions ({self.illegal / max(1, self.decisions):.1%})"


def explain_payoffs(payoffs: Iterable[float], players: int) -> str:
    """A sentence that tells a reader the scale of a game's payoffs.

    A game does not declare how it pays, so this is judged from the payoffs of single games that were played.
    """
    shares_of_one = [0.0, *(1 / sharers for sharers in range(1, players))]
    if not all(np.isclose(abs(payoff), shares_of_one).any() for payoff in payoffs):
        return "A payoff is what a seat wins or loses in one game, in the game's own units. Equal players average 0."
    if players == 2:
        return "A payoff is +1 for a win and -1 for a loss, so equal players average 0."
    return "In each game the winners share a payoff of +1 and the losers share -1, so equal players average 0."


@dataclass(frozen=True)
class Match:
    """The result of `match`. Print it to see a table of the agents and a verdict on each pair.

    Attributes:
        game: The game that was played.
        options: The game's options.
        seeds: The seed of each deal.
        payoffs: Each agent's mean payoff in a game, with its 95% confidence interval.
        win_rates: The share of games that each agent won. A shared win counts as a fraction.
        runs: The names of each agent's runs. A plain agent has one.
        comparisons: The difference between each pair of agents, and whether it is significant.
        faults: The agents that failed and were left out.
        scores: For each agent and the agent that filled the other seats, an array of payoffs with the shape
            [the first agent's runs, the second agent's runs, deals].
        offences: How often each agent moved illegally, if the option `on_illegal` allowed that.
        usage: The replies and tokens of each language model.
        transcript: One item for each reply of a language model.
        is_lineup: Whether the agents all sat at one table, as a `Lineup`.
        payoff_scale: A sentence that says what a payoff means in this game.
    """

    game: Game
    options: BaseOptions
    seeds: Ints
    payoffs: dict[str, Estimate]
    win_rates: dict[str, float]
    runs: dict[str, list[str]]
    comparisons: list[Comparison]
    faults: list[Fault]
    scores: dict[tuple[str, str], Doubles]
    offences: dict[str, Offences] = dataclasses.field(default_factory=dict)
    usage: dict[str, Usage] = dataclasses.field(default_factory=dict)
    transcript: list[dict[str, Any]] = dataclasses.field(default_factory=list, repr=False)
    is_lineup: bool = False
    payoff_scale: str = ""

    @property
    def cross(self) -> dict[str, dict[str, Estimate]]:
        """Each agent's mean payoff against each other agent, or against the rest of the lineup."""
        bounds = payoff_range(self.options, self.scores)
        found: dict[str, dict[str, Estimate]] = {name: {} for name in self.payoffs}
        for (name, field), scores in self.scores.items():
            found[name][field] = measure([Term(1, scores, (name, field))]).interval().within(*bounds)
        return found

    def rows(self) -> list[list[Any]]:
        """Return the table of agents as a list of rows, of which the first is the header."""
        header = ["agent", "runs", "mean payoff", "95% interval", "win rate"]
        if self.usage:
            header += ["bad replies", "tokens"]
        rows: list[list[Any]] = [header]
        for name, payoff in self.payoffs.items():
            row = [name, len(self.runs[name]), f"{payoff.mean:+.3f}", payoff.span(), f"{self.win_rates[name]:.1%}"]
            if name in self.usage:
                used = self.usage[name]
                row += [f"{used.bad_share:.1%}", f"{used.prompt_tokens + used.completion_tokens:,}"]
            elif self.usage:
                row += ["", ""]
            rows.append(row)
        return rows

    def __str__(self) -> str:
        lines = [wrap_paragraph(self._heading()), "", as_plain(self.rows()), ""]
        lines += map(str, self.comparisons)
        lines += [f"{name} moved illegally in {each}." for name, each in self.offences.items() if each.illegal]
        lines += [f"{name} gave {each}." for name, each in self.usage.items()]
        lines += ["", wrap_paragraph(self._legend())]
        return "\n".join(lines)

    def _heading(self) -> str:
        players = self.options.num_players
        if self.is_lineup:
            how = f"The agents sat at one table, and played each deal {players} times, moving one seat left each time."
        elif players == 2:
            how = "Each deal was played twice, with the seats swapped."
        else:
            how = f"Each agent played every deal from all {players} seats, with copies of its rival in the other seats."
        return f"{self.game.title}: {len(self.seeds):,} deals. {how}"

    def _legend(self) -> str:
        gap = "The gap between two agents is one agent's mean payoff minus the other's."
        if self.options.num_players == 2 and len(self.payoffs) == 2:
            gap += " What one wins the other loses, so the gap is twice the better agent's payoff."
        return f"{self.payoff_scale} {gap} Ranges in brackets are 95% confidence intervals."

    def as_json(self) -> dict[str, Any]:
        """Return the result as data that `json.dumps` takes."""
        return {
            "agents": [self._agent_json(name) for name in self.payoffs],
            "comparisons": [each._asdict() | {"difference": each.difference._asdict()} for each in self.comparisons],
            "faults": [vars(fault) for fault in self.faults],
            "format": MATCH_FORMAT,
            "game": self.game.id,
            "options": self.options.as_json(),
            "deals": len(self.seeds),
            "lineup": self.is_lineup,
            "cross": {name: _estimates_json(row) for name, row in self.cross.items()},
        }

    def _agent_json(self, name: str) -> dict[str, Any]:
        found = {"name": name, **self.payoffs[name]._asdict(), "win_rate": self.win_rates[name]}
        found["runs"] = self.runs[name]
        found |= self.offences.get(name, Offences(0, 0))._asdict()
        if name in self.usage:
            found["usage"] = vars(self.usage[name]) | {"bad_share": self.usage[name].bad_share}
        return found

    def as_markdown(self) -> str:
        """Return the table of agents as Markdown."""
        return as_markdown(self.rows())

    def as_latex(self) -> str:
        """Return the table of agents as a LaTeX `tabular`."""
        return as_latex(self.rows())

    def as_csv(self) -> str:
        """Return each agent's payoff on every deal, as CSV."""
        return as_csv(self._deal_rows())

    def _deal_rows(self) -> Iterator[Sequence[Any]]:
        yield "agent", "run", "against", "against_run", "deal", "seed", "payoff"
        for (name, field), scores in self.scores.items():
            field_runs = [field] if self.is_lineup else self.runs[field]
            for (run, field_run, deal), payoff in np.ndenumerate(scores):
                yield name, self.runs[name][run], field, field_runs[field_run], deal, self.seeds[deal], payoff

    def as_jsonl(self) -> str:
        """Return the transcript of the language models' prompts and replies, as JSON Lines."""
        return "".join(json.dumps(each) + "\n" for each in self.transcript)


def _estimates_json(estimates: dict[str, Estimate]) -> dict[str, Any]:
    return {name: estimate._asdict() for name, estimate in estimates.items()}
