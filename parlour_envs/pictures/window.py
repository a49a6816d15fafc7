"""The window of `render_mode="human"`."""

import numpy as np
import pygame
from numpy.typing import NDArray

from parlour_envs.pictures.raster import FRAME

FRAMES_A_SECOND = 2


class Window:
    def __init__(self, title: str) -> None:
        self._title, self._clock = title, pygame.time.Clock()

    def show(self, frame: NDArray[np.uint8]) -> None:
        if not pygame.display.get_init() or pygame.display.get_surface() is None:  # another env may have closed it
            pygame.display.init()
            pygame.display.set_mode(FRAME)
            pygame.display.set_caption(self._title)
        screen = pygame.display.get_surface()
        assert screen is not None
        pygame.surfarray.blit_array(screen, frame.swapaxes(0, 1))
        pygame.event.pump()
        pygame.display.flip()
        if pygame.display.get_driver() not in ("dummy", "offscreen"):
            self._clock.tick(FRAMES_A_SECOND)

    def close(self) -> None:
        pygame.display.quit()
