"""The review of a finished game at the browser table, which runs in a thread so that no request waits for it."""

import logging
import threading
from collections.abc import Callable

from parlour_agents.judging.reviews import review
from parlour_agents.play.frames import Json
from parlour_agents.play.replay_page import replay_page
from parlour_envs.errors import InputError


class _Unwanted(Exception):
    """Ends a review from inside its `progress` callback."""


class BackgroundReview:
    """Starts to review one seat's moves, and then makes the page that shows the review.

    Args:
        replay: The finished game.
        seat: The seat to review.
        is_wanted: Is asked after each move. The review stops if it returns False.

    Attributes:
        page: The reviewed page, once it is ready.
        error: Why the review failed, if it did.
        thread: The thread that does the work.
    """

    def __init__(self, replay: Json, seat: int, is_wanted: Callable[[], bool]) -> None:
        self.page: str | None = None
        self.error: str | None = None
        self._is_wanted = is_wanted
        self._progress: tuple[int, int | None] = (0, None)
        # A daemon thread does not keep the server alive after Ctrl-C.
        self.thread = threading.Thread(target=self._run, args=(replay, seat), name="review", daemon=True)
        self.thread.start()

    def status(self) -> Json:
        """How far the review has got. The `total` number of moves is None until the first move has been judged."""
        done, total = self._progress
        return {"done": done, "total": total, "is_ready": self.page is not None, "error": self.error}

    def _run(self, replay: Json, seat: int) -> None:
        try:
            result = review(replay, seat, progress=self._note_progress)
            self.page = replay_page(replay, seat, [None, seat], result)
        except _Unwanted:
            pass
        except InputError as error:
            self.error = str(error)
        except Exception:
            logging.getLogger(__name__).exception("A review failed.")
            self.error = "The review failed. The terminal that runs the server shows why."

    def _note_progress(self, done: int, total: int) -> None:
        if not self._is_wanted():
            raise _Unwanted
        self._progress = (done, total)
