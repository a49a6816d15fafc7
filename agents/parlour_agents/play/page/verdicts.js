
// A review's verdicts, in words. In a game that gives no costs, a move is only compared with the reference's choice.

const counted = (count, noun) => `${count || "no"} ${noun}${count === 1 ? "" : "s"}`;
const figures = (text) => text.replaceAll("+", "").replaceAll("-", "−");
const percent = (chance) => (chance < 0.01 ? "under 1%" : `${Math.round(100 * chance)}%`);
const drawSign = (verdict) => element("span", { className: "sign", ariaHidden: true }, verdict.cost ? "✕" : "?");

function drawVerdict(table, { seat, reference }, verdict) {
  const { made, best, cost, probability, isMarked } = verdict;
  const label = isMarked ? [drawSign(verdict), " ", element("b", {}, cost ? "Mistake. " : "Unusual move. ")] : [];
  const rows = [div("", label, `${capitalised(whose(table, seat))} move from here: ${made}.`)];
  if (!cost) {
    rows.push(best ? div("", `The agent ${reference} prefers: `, element("b", {}, best), ".") : div("", `The agent ${reference} prefers this move too.`));
    rows.push(div("", `Its chance of making ${whose(table, seat)} move: ${percent(probability)}.`));
  } else if (best) {
    rows.push(div("", isMarked ? "Better: " : "This is not a clear mistake. The best other move found: ", element(isMarked ? "b" : "span", {}, best), "."));
    rows.push(div("", `Cost: ${figures(cost.mean)} (95% interval: ${figures(cost.interval)}).`));
  } else {
    rows.push(div("", "The review found no better move."));
  }
  return rows;
}

// `verdicts` is null in the view of a seat that was not reviewed.
function describeReview(table, { seat, reference, isFair }, verdicts) {
  const noun = isFair ? "mistake" : "unusual move";
  const marked = verdicts?.filter((verdict) => verdict.isMarked).length;
  $("review").hidden = false;
  $("summary").textContent = verdicts
    ? `${capitalised(who(table, seat))} made ${counted(marked, isFair ? "clear mistake" : noun)} in ${counted(verdicts.length, "choice")}.`
    : `This is a review of ${whose(table, seat)} moves.`;
  Object.assign($("previous-mark"), { textContent: "Previous", ariaLabel: `Previous ${noun}` });
  $("next-mark").textContent = `Next ${noun}`;
  $("review-keys").textContent = `, N and P for the next and previous ${noun}`;
  $("about-review").textContent = isFair
    ? `A move's cost is how much more payoff the better move would give on average, if the agent ${reference} then played every seat. It is judged only from what ${who(table, seat)} knew. A move is a mistake only if its cost is well clear of the noise.`
    : `This game gives no costs or mistakes, because the players' earlier choices make some hidden cards far more likely than others, and a cost that ignored this could be wrong. A move is unusual if the agent ${reference} would seldom make it. It may still be a good move.`;
}

// `verdict` is the verdict on the move that is about to be made or is under way, if there is such a move.
function showVerdict(table, curve, verdicts, verdict) {
  const without = verdicts
    ? `A verdict appears here whenever ${who(table, curve.seat)} had a choice to make.`
    : `The verdicts name cards that you could not see. To read them, choose ${whose(table, curve.seat)} view or the whole table.`;
  $("verdict").replaceChildren(...(verdict ? drawVerdict(table, curve, verdict) : [element("small", {}, without)]));
  $("verdict").classList.toggle("marked", Boolean(verdict?.isMarked));
}
