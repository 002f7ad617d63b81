"""The colours, shapes and text settings that the plots and the report share."""

from colorsys import hsv_to_rgb
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

# Strong colours for edges (Okabe and Ito) and light ones for nodes (Paul Tol). Both sets stay
# distinct under the common kinds of colour blindness.
SIGN_COLOURS = {
    "positive": "#0072B2",
    "negative": "#D55E00",
    "undefined": "#555555",
    "none": "#BBBBBB",
}
SIGN_LABELS = {
    "positive": "positive",
    "negative": "negative",
    "undefined": "no sign",
    "none": "zero weight",
}
EVIDENCE_COLOURS = {"present": "#009E73", "inconclusive": "#999999", "absent": "#882255"}
CHAIN_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
GROUP_COLOURS = (
    *("#77AADD", "#EEDD88", "#44BB99", "#EE8866", "#FFAABB", "#99DDFF", "#BBCC33", "#BB99DD"),
    *("#AAAA00", "#CCBBAA", "#CCEECC", "#BBBBBB"),
)
UNGROUPED_COLOUR = "#FFFFFF"
FOREGROUND = "#222222"

# Matplotlib's own font lacks Chinese, Japanese, Korean and Indic letters.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Arial Unicode MS",
)


class Marker(NamedTuple):
    """A family's symbol: a regular polygon, or a star if `inner_radius` is below 1."""

    colour: str
    vertex_count: int
    rotation: float = 0.0
    """In degrees, from a vertex at the top."""
    inner_radius: float = 1.0

    @property
    def outline(self) -> np.ndarray:
        """The vertices as x + 1j * y, with y pointing down, around a circle of radius near one."""
        indices = np.arange(self.vertex_count)
        points = -1j * np.exp(1j * np.radians(self.rotation + 360 * indices / self.vertex_count))
        points *= np.where(indices % 2, self.inner_radius, 1)
        area = (points.conj() * np.roll(points, -1)).imag.sum() / 2
        return points * min(np.sqrt(np.pi / area), 1.25)


MARKERS = {
    "gaussian": Marker("#99C4EA", 48),
    "bernoulli": Marker("#EEDD88", 4, 45),
    "ordinal": Marker("#A5DCC4", 6, 30),
    "categorical": Marker("#FFAABB", 4),
    "poisson": Marker("#F4AE90", 5),
    "negative_binomial": Marker("#CDB5E8", 5, 180),
    "binomial": Marker("#BBCC33", 6),
    "truncated_poisson": Marker("#CCBBAA", 3),
    "ising": Marker("#AAAA00", 3, 180),
    "gamma": Marker("#99DDFF", 12, inner_radius=0.72),
    "exponential": Marker("#44BB99", 8, inner_radius=0.6),
    "chi_squared": Marker("#EE8866", 8, 45, inner_radius=0.6),
    "beta": Marker("#DDDDDD", 10, inner_radius=0.62),
}
_DEFAULT_MARKER = Marker("#FFFFFF", 16, inner_radius=0.78)


def get_marker(family: str) -> Marker:
    """A family has the same marker in every figure."""
    return MARKERS.get(family, _DEFAULT_MARKER)


def make_group_colours(count: int) -> list[str]:
    """Return `GROUP_COLOURS`, or evenly spaced hues if `count` exceeds them."""
    if count <= len(GROUP_COLOURS):
        return list(GROUP_COLOURS[:count])
    return [
        to_hex(hsv_to_rgb(index / count, 0.3 + 0.3 * (index % 2), 0.95)) for index in range(count)
    ]


@cache
def _find_fallback_fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in _FALLBACK_FONTS if name in installed]


def get_literal_text_style(size: float) -> dict[str, Any]:
    """Text properties that draw a column name verbatim, without math or TeX parsing."""
    fonts = [*rcParams["font.family"], *_find_fallback_fonts()]
    return {"fontsize": size, "fontfamily": fonts, "parse_math": False, "usetex": False}


def ensure_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or those of a new pyplot figure with this size in inches."""
    return create_figure(width, height).add_subplot() if ax is None else ax


def create_figure(width: float, height: float) -> Figure:
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def create_detached_figure(width: float, height: float) -> Figure:
    """Create a figure that needs no display, and does not import pyplot."""
    return Figure(figsize=(width, height), layout="constrained")


def get_size_in_points(ax: Axes) -> complex:
    """The width + 1j * height of the axes."""
    return complex(*ax.bbox.size) * 72 / ax.figure.dpi


def add_legend_above(ax: Axes) -> None:
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize=9)
