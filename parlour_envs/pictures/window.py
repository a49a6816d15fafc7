"""The window of `render_mode="human"`."""

import numpy as np
import pygame
from numpy.typing import NDArray

from parlour_envs.pictures.raster import FRAME

FRAMES_PER_SECOND = 2


class Window:
    """Shows frames slowly enough for a person to follow them. pygame has one window, which every env shares."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._clock = pygame.time.Clock()

    def show(self, frame: NDArray[np.uint8]) -> None:
        if not pygame.display.get_init() or pygame.display.get_surface() is None:  # Another env may have closed it.
            pygame.display.init()
            pygame.display.set_mode(FRAME)
            pygame.display.set_caption(self._title)
        screen = pygame.display.get_surface()
        assert screen is not None
        pygame.surfarray.blit_array(screen, frame.swapaxes(0, 1))
        pygame.event.pump()
        pygame.display.flip()
        if pygame.display.get_driver() not in ("dummy", "offscreen"):
            self._clock.tick(FRAMES_PER_SECOND)

    def close(self) -> None:
        pygame.display.quit()
