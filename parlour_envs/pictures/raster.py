"""Shapes as an RGB frame. This needs no screen, and the only font comes with Pillow."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from parlour_envs.core.scene import Scene
from parlour_envs.pictures.arrange import WIDTH, arrange
from parlour_envs.pictures.shapes import FELT, SUIT_OUTLINES, Box, Pip, Shape

FRAME = (WIDTH, 640)  # Every frame of every game has this size. Video encoders need multiples of 16.
_OVERSAMPLING = 2  # Pillow does not smooth edges, so a frame is drawn this much larger and then shrunk.
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}


@functools.lru_cache(maxsize=128)
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def _draw(pen: ImageDraw.ImageDraw, shape: Shape, zoom: float, margin: float) -> None:
    x = margin + shape.x * zoom
    y = shape.y * zoom
    if isinstance(shape, Box):
        corners = (x, y, x + shape.width * zoom, y + shape.height * zoom)
        line = max(1, round(shape.stroke_width * zoom))
        # Older Pillows fail on a radius within a pixel or so of half the side.
        radius = max(0, int(min(shape.radius * zoom, min(shape.width, shape.height) * zoom / 2 - 1.5)))
        pen.rounded_rectangle(corners, radius, shape.fill, shape.stroke or None, line)
    elif isinstance(shape, Pip):
        for outline in SUIT_OUTLINES[shape.suit]:
            pen.polygon([(x + dx * shape.size * zoom, y + dy * shape.size * zoom) for dx, dy in outline], shape.fill)
    else:
        font = _font(max(1, round(shape.size * zoom)))
        pen.text((x, y), shape.text, shape.fill, font, _ANCHORS[shape.anchor], stroke_width=int(shape.bold))


def as_frame(scene: Scene) -> NDArray[np.uint8]:
    """A scene as an array of [height, width, 3]. A table that is too tall for the frame is drawn smaller."""
    picture = arrange(scene)
    width, height = FRAME
    zoom = _OVERSAMPLING * min(1, height / picture.height)
    image = Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), FELT)
    pen = ImageDraw.Draw(image)
    for shape in picture.shapes:
        _draw(pen, shape, zoom, (image.width - picture.width * zoom) / 2)
    return np.array(image.reduce(_OVERSAMPLING))
