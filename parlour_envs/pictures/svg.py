"""Shapes as SVG."""

from html import escape

from parlour_envs.core.scene import Scene
from parlour_envs.pictures.arrange import arrange
from parlour_envs.pictures.shapes import SUIT_OUTLINES, Box, Pip, Shape


def _suit(suit: str) -> str:
    polygons = (" ".join(f"{x:.2f},{y:.2f}" for x, y in outline) for outline in SUIT_OUTLINES[suit])
    return f'<g id="suit-{suit}">' + "".join(f'<polygon points="{points}"/>' for points in polygons) + "</g>"


_DEFINITIONS = f"<defs>{''.join(map(_suit, SUIT_OUTLINES))}</defs>"


def _element(shape: Shape) -> str:
    if isinstance(shape, Pip):
        place = f"translate({shape.x:.1f} {shape.y:.1f}) scale({shape.size:.1f})"
        return f'<use href="#suit-{shape.suit}" transform="{place}" fill="{shape.fill}"/>'
    common = f'x="{shape.x:.1f}" y="{shape.y:.1f}" fill="{shape.fill}"'
    if isinstance(shape, Box):
        stroke = f' stroke="{shape.stroke}" stroke-width="{shape.stroke_width:g}"' if shape.stroke else ""
        return f'<rect {common} width="{shape.width:.1f}" height="{shape.height:.1f}" rx="{shape.radius:.1f}"{stroke}/>'
    weight = ' font-weight="bold"' if shape.bold else ""
    style = f'font-size="{shape.size:.1f}" text-anchor="{shape.anchor}"{weight}'
    return f"<text {common} {style}>{escape(shape.text)}</text>"


def as_svg(scene: Scene) -> str:
    """A scene as a complete SVG document."""
    picture = arrange(scene)
    size = f'viewBox="0 0 {picture.width} {picture.height}" width="{picture.width}" height="{picture.height}"'
    style = 'font-family="Helvetica, Arial, sans-serif" style="max-width:100%;height:auto"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style} role="group" aria-label="{escape(scene.title)}">'
    return "".join([opening, _DEFINITIONS, *map(_element, picture.shapes), "</svg>"])
