"""The result of a match, and its forms as text, JSON, Markdown, LaTeX and CSV."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.evaluation.comparisons import Comparison, payoff_range
from parlour_agents.evaluation.duplicate import lineup_shifts
from parlour_agents.evaluation.judged_scores import Judging
from parlour_agents.evaluation.run_folders import Unfinished, count_unfinished
from parlour_agents.evaluation.schedule import Fault
from parlour_agents.evaluation.statistics import Estimate, Term, measure
from parlour_agents.formats.tables import as_csv, as_latex, as_markdown, as_plain, wrap_paragraph
from parlour_agents.llm.language_agent import Usage
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles, Ints

MATCH_FORMAT = 1
REST_OF_LINEUP = "the rest of the lineup"  # whom each agent played against, in a match of a `Lineup`
REST_OF_TABLE = "the rest of the table"  # whom each seat of the reference played against, in a judged match


class Offences(NamedTuple):
    """How many of an agent's decisions were illegal."""

    illegal: int
    decisions: int

    def __str__(self) -> str:
        return f"{self.illegal:,} of {self.decisions:,} decisions ({self.illegal / max(1, self.decisions):.1%})"


def explain_payoffs(payoffs: Iterable[float], game: Game, options: BaseOptions) -> str:
    """A sentence that tells a reader the scale of a game's payoffs.

    A game does not declare how it pays, so this is judged from the payoffs of single games that were played.
    """
    players = options.num_players
    if not game.zero_sum:
        return "A payoff is what a seat gets in one game, in the game's own units."
    if len(game.teams_for(options)) < players:
        return (
            "A payoff is what one seat wins or loses in one game, and partners get the same payoff. "
            "Equal players average 0."
        )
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
        win_rates: The share of games that each agent or its team won. A shared win counts as a fraction. This is empty
            if the game is not zero-sum.
        runs: The names of each agent's runs. A plain agent has one.
        comparisons: The difference between each pair of agents, and whether it is significant. If there are `teams`,
            the teams are compared instead. This is empty if the game is not zero-sum.
        faults: The agents that failed and were left out.
        scores: For each agent and the agent that filled the other seats, an array of payoffs with the shape
            [the first agent's runs, the second agent's runs, deals].
        offences: How often each agent moved illegally, if the option `on_illegal` allowed that.
        usage: The replies and tokens of each language model.
        transcript: One item for each reply of a language model.
        is_lineup: Whether the agents all sat at one table, as a `Lineup`.
        payoff_scale: A sentence that says what a payoff means in this game.
        teams: The names of the agents in each team, if a `Lineup` gave each agent the same partners in every game.
        unfinished: The unfinished training runs of each agent that has any. Each has its name as `run`, how far it got
            as `progress`, and whether it played as `included`.
        judged: In a judged match, what the plain results were, and how many plain games the match was worth.
        could_judge: A slow agent and a fast one that the match could not tell apart, and that a judged match might.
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
    teams: list[tuple[str, ...]] = dataclasses.field(default_factory=list)
    unfinished: dict[str, list[Unfinished]] = dataclasses.field(default_factory=dict)
    judged: Judging | None = dataclasses.field(default=None, repr=False)
    could_judge: tuple[str, str] | None = None

    @property
    def cross(self) -> dict[str, dict[str, Estimate]]:
        """Each agent's mean payoff against each other agent, or against the rest of the lineup."""
        if self.judged:  # Each agent had one opponent, and a judged score may lie beyond the range of a payoff.
            return {name: {field: self.payoffs[name]} for name, field in self.scores}
        bounds = payoff_range(self.options, self.scores, self.game)
        found: dict[str, dict[str, Estimate]] = {name: {} for name in self.payoffs}
        for (name, field), scores in self.scores.items():
            found[name][field] = measure([Term(1, scores, (name, field))]).interval().within(*bounds)
        return found

    def rows(self) -> list[list[Any]]:
        """Return the table of agents as a list of rows, of which the first is the header."""
        cells = [self._cells(name) for name in self.payoffs]
        return [list(cells[0]), *(list(row.values()) for row in cells)]

    def _cells(self, name: str) -> dict[str, Any]:
        """One agent's row of the table, by column."""
        cells: dict[str, Any] = {"agent": name}
        if self.teams:
            team = next(team for team in self.teams if name in team)
            cells["plays with"] = " + ".join(partner for partner in team if partner != name)
        cells["runs"] = len(self.runs[name])
        if name in self.unfinished:
            cells["runs"] = f"{cells['runs']} ({', '.join(count_unfinished(self.unfinished[name]))})"
        cells["mean payoff"] = f"{self.payoffs[name].mean:+.3f}"
        cells["95% interval"] = self.payoffs[name].span()
        if self.win_rates:
            cells["win rate"] = f"{self.win_rates[name]:.1%}"
        if self.usage:
            used = self.usage.get(name)
            cells["bad replies"] = "" if used is None else f"{used.bad_share:.1%}"
            cells["tokens"] = "" if used is None else f"{used.prompt_tokens + used.completion_tokens:,}"
        return cells

    def __str__(self) -> str:
        findings = [str(each) for each in self.comparisons]
        if self.judged:
            findings.append(wrap_paragraph(str(self.judged)))
        if self.could_judge:
            slow, fast = self.could_judge
            advice = f"A judged match needs fewer deals. Name only {slow} and then {fast}, and add --judged."
            findings.append(wrap_paragraph(advice))
        findings += [str(run) for runs in self.unfinished.values() for run in runs]
        findings += [f"{name} moved illegally in {each}." for name, each in self.offences.items() if each.illegal]
        findings += [f"{name} gave {each}." for name, each in self.usage.items()]
        heading = f"{self.game.title}: {len(self.seeds):,} deals. {self._seating()}"
        parts = [wrap_paragraph(heading), as_plain(self.rows()), "\n".join(findings), wrap_paragraph(self._legend())]
        return "\n\n".join(filter(None, parts))

    def _seating(self) -> str:
        players = self.options.num_players
        teams = self.game.teams_for(self.options)
        has_partners = len(teams) < players
        if self.is_lineup:
            games = len(lineup_shifts(teams))
            move = "one seat" if games == players else f"{players // games} seats"
            words = f"The agents sat at one table, and played each deal {games} times, moving {move} left each time."
            if has_partners:
                words += " Partners stayed together." if self.teams else " Their partners changed as they moved."
            return words
        if self.judged:
            place = "as each team" if has_partners else "from each seat"
            agent, reference = self.judged.agent, self.judged.reference
            return f"{agent} played every deal {place} against a table of {reference}, and its moves were judged."
        if has_partners and len(teams) == 2:
            return "Each agent played all the seats of one team. Each deal was played twice, with the teams swapped."
        if has_partners:
            return (
                f"Each agent played every deal as each of the {len(teams)} teams, with copies of its rival in the "
                "other teams."
            )
        if players == 2:
            return "Each deal was played twice, with the seats swapped."
        return f"Each agent played every deal from all {players} seats, with copies of its rival in the other seats."

    def _legend(self) -> str:
        if not self.game.zero_sum:
            return f"{self.payoff_scale} The game is not zero-sum, so no agent is said to beat another."
        side = "team" if self.teams else "agent"
        gap = f"The gap between two {side}s is one {side}'s mean payoff minus the other's."
        if len(self.game.teams_for(self.options)) == 2 and len(self.comparisons) == 1:
            gap += f" What one wins the other loses, so the gap is twice the better {side}'s payoff."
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
            "teams": [list(team) for team in self.teams],
            "judged": self.judged and self.judged.as_json(),
            "cross": {name: _estimates_json(row) for name, row in self.cross.items()},
        }

    def _agent_json(self, name: str) -> dict[str, Any]:
        found = {"name": name, **self.payoffs[name]._asdict(), "win_rate": self.win_rates.get(name)}
        found["runs"] = self.runs[name]
        found["unfinished"] = [run._asdict() for run in self.unfinished.get(name, [])]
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
        """Return each agent's payoff on every deal, as CSV. In a judged match, it is the deal's judged estimate."""
        return as_csv(self._deal_rows())

    def _deal_rows(self) -> Iterator[Sequence[Any]]:
        yield "agent", "run", "against", "against_run", "deal", "seed", "payoff"
        for (name, field), scores in self.scores.items():
            field_runs = [field] if self.is_lineup else self.runs.get(field, [field])
            for (run, field_run, deal), payoff in np.ndenumerate(scores):
                yield name, self.runs[name][run], field, field_runs[field_run], deal, self.seeds[deal], payoff

    def as_jsonl(self) -> str:
        """Return the transcript of the language models' prompts and replies, as JSON Lines."""
        return "".join(json.dumps(each) + "\n" for each in self.transcript)


def _estimates_json(estimates: dict[str, Estimate]) -> dict[str, Any]:
    return {name: estimate._asdict() for name, estimate in estimates.items()}
