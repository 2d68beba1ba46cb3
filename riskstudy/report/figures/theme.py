"""How figures look: seaborn's theme, fonts that have every letter, and one look for each estimator."""

from functools import cache
from typing import Any, NamedTuple

import seaborn as sns
from matplotlib import font_manager, ft2font
from matplotlib.lines import Line2D

from riskstudy.study.layout import Layout

INK, FAINT = "#222222", "#5f5f5f"
DPI = 150
RULE: dict[str, Any] = {"color": INK, "linewidth": 0.8, "linestyle": (0, (3, 2))}
"""A line at a nominal level."""
COLOURS: list[str] = [
    *(sns.color_palette("colorblind").as_hex()[place] for place in (0, 3, 2, 4, 1, 9, 5, 7)),
    *("#111111", "#882255", "#332288", "#999933"),
]
"""Seaborn's "colorblind" palette without its two palest colours, then black and three of Paul Tol's "muted" scheme."""
_FONT = "DejaVu Sans"
_MARKERS = "osD^vPX<>ph*d"
_DASHES = ((), (5, 1.5), (2.2, 1.2), (5, 1.2, 1.2, 1.2), (9, 2))


class Look(NamedTuple):
    """Colour, marker and dashes all differ between estimators, so that they can be told apart in greyscale."""

    colour: str
    marker: str
    dashes: tuple[float, ...]
    face: str
    """The inside of the marker, which is white for an oracle."""

    def key(self, line: bool = True) -> Line2D:
        """What stands for the estimator in a legend."""
        linestyle: Any = (0, self.dashes) if line else ""
        return Line2D([], [], color=self.colour, marker=self.marker, linestyle=linestyle, mfc=self.face, mew=0.8)


def looks(layout: Layout) -> dict[str, Look]:
    """The look of each estimator, and of each line of `[estimators]`, whose tuning values are shades of its colour."""
    found = {}
    for place, family in enumerate(dict.fromkeys(layout.families.values())):
        colour = COLOURS[place % len(COLOURS)]
        found[family] = Look(colour, _MARKERS[place % len(_MARKERS)], _DASHES[place % len(_DASHES)], colour)
        members = [label for label in layout.families if layout.families[label] == family]
        light, dark = (sns.set_hls_values(colour, l=lightness) for lightness in (0.68, 0.18))
        shades = sns.blend_palette([light, colour, dark], len(members)).as_hex() if members[1:] else [colour]
        for step, (label, shade) in enumerate(zip(members, shades, strict=True), place):
            look = Look(shade, _MARKERS[step % len(_MARKERS)], _DASHES[step % len(_DASHES)], shade)
            found[label] = look._replace(dashes=(1, 1.3), face="white") if label in layout.oracles else look
    return found


def settings(context: str, text: str, own_figure: bool = True) -> dict[Any, Any]:
    """The rcParams to draw `text` under. On a user's axes, just those that keep text as it is."""
    fallbacks = _fallbacks(frozenset(text))
    literal: dict[Any, Any] = {"text.parse_math": False, "text.usetex": False}
    if fallbacks:
        # The generic name is for programs that show the SVG and lack the fonts.
        literal["font.family"] = [_FONT, *fallbacks, "sans-serif"]
    if not own_figure:
        return literal
    zoom = 1.45 if context == "talk" else 1
    return {
        **sns.axes_style("whitegrid", {"axes.edgecolor": "#8c8c8c", "grid.color": "#e6e6e6"}),
        **sns.plotting_context("paper", font_scale=0.91 * zoom),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right", "axes.formatter.useoffset"), False),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 1),
        **dict.fromkeys(("axes.linewidth", "grid.linewidth", "hatch.linewidth"), 0.65),
        "lines.linewidth": 1.4 * zoom,
        "lines.markersize": 4.2 * zoom,
        "axes.titley": 1.0,
        "font.sans-serif": [_FONT, "Verdana"],
        "text.hinting": "no_hinting",
        # Journals ask for TrueType, but the fonts of many scripts can be embedded only as Type 3.
        # Matplotlib's PDF writer reads "ps.fonttype" too, and at 3 embeds the font again for θ or a minus sign.
        **dict.fromkeys(("pdf.fonttype", "ps.fonttype"), 3 if fallbacks else 42),
        "svg.fonttype": "none",
        "svg.hashsalt": "riskstudy",
        "savefig.dpi": DPI,
        **literal,
    }


@cache
def _fallbacks(letters: frozenset[str]) -> tuple[str, ...]:
    """Installed fonts that have the letters which the main font lacks."""
    missing = {ord(letter) for letter in letters if letter.isprintable() and not letter.isascii()}
    fonts = [font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400]
    fonts.sort(key=lambda font: (font.name != _FONT, "Sans" not in font.name, "Mono" in font.name, font.name))
    found = []
    for font in fonts:
        if missing and not font.name.startswith("Last Resort"):
            face = ft2font.FT2Font(font.fname)
            if has := {code for code in missing if face.get_char_index(code)}:
                found.append(font.name)
                missing -= has
    return tuple(name for name in found if name != _FONT)
