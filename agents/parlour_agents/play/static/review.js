// "Review my game": a button that becomes a progress bar, and then a link to the reviewed page.

import { element, span } from "./draw.js";
import { button } from "./moves.js";
import { call, guarded } from "./requests.js";

const POLLING = 250; // milliseconds

// The server starts only one review of a game, so after a reload this button finds the review that is running.
export function reviewButton(path) {
  const words = span("");
  const bar = element("progress", { ariaLabel: "The progress of the review" });
  const waiting = element("div", { id: "reviewing" }, words, bar);
  const link = element("a", { id: "reviewed", className: "button go", href: `api/${path}.html`, target: "_blank" }, "Open the review");

  function showProgress({ done, total }) {
    words.textContent = total ? `Move ${done} of ${total}` : "Starting the review";
    if (total) Object.assign(bar, { max: total, value: done });
    else bar.removeAttribute("value");
  }

  const start = button("Review my game", guarded(async () => {
    showProgress({});
    start.replaceWith(waiting);
    try {
      let status = await call("POST", path, {});
      while (!status.is_ready && !status.error) {
        showProgress(status);
        await new Promise((resume) => setTimeout(resume, POLLING));
        if (!waiting.checkVisibility()) return; // The person has left this game.
        status = await call("GET", path);
      }
      if (status.error) throw new Error(status.error);
      waiting.replaceWith(link);
      link.focus();
    } catch (error) {
      if (!waiting.checkVisibility()) return;
      waiting.replaceWith(start);
      throw error;
    }
  }));
  return start;
}
