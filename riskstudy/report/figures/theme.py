"""How figures look: seaborn's theme, fonts that have every letter, and one look for each estimator."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from matplotlib import font_manager, ft2font

from riskstudy.study.layout import Layout

INK, FAINT, GRID = "#222222", "#5f5f5f", "#e6e6e6"
DPI = 150
RULE: dict[str, Any] = {"color": INK, "linewidth": 0.8, "linestyle": (0, (3, 2))}
"""A line at a nominal level."""
_FONT = "DejaVu Sans"
# Seaborn's "colorblind" palette without its two palest colours, then black and three of Paul Tol's "muted" scheme.
COLOURS = (
    *("#0173b2", "#d55e00", "#029e73", "#cc78bc", "#de8f05", "#56b4e9", "#ca9161", "#949494"),
    *("#111111", "#882255", "#332288", "#999933"),
)
SEABORN = {
    **dict.fromkeys(("axes.grid", "axes.axisbelow", "patch.force_edgecolor"), True),
    **dict.fromkeys(("xtick.bottom", "ytick.left"), False),
    "lines.solid_capstyle": "round",
    "patch.edgecolor": "w",
    "patch.linewidth": 0.8,
}
"""What figures keep of its "whitegrid" style and "paper" context. Importing it takes longer than drawing three."""
_MARKERS = "osD^vPX<>ph*d"
_DASHES: tuple[Any, ...] = ("-", (0, (5, 1.5)), (0, (2.2, 1.2)), (0, (5, 1.2, 1.2, 1.2)), (0, (9, 2)))


class Look(NamedTuple):
    """Colour, marker and dashes all differ between estimators, so that they can be told apart in greyscale."""

    colour: str
    marker: str
    dashes: Any


def looks(layout: Layout) -> dict[str, Look]:
    """The look of each estimator, and of each line of `[estimators]`, whose tuning values are shades of its colour."""
    found: dict[str, Look] = {}
    members: dict[str, list[str]] = {}
    for label, family in layout.families.items():
        members.setdefault(family, []).append(label)
    for place, (family, own) in enumerate(members.items()):
        colour = COLOURS[place % len(COLOURS)]
        found.setdefault(family, Look(colour, _MARKERS[place % len(_MARKERS)], _DASHES[place % len(_DASHES)]))
        shades = _shades(colour, len(own)) if len(own) > 1 else [colour]
        for step, (label, shade) in enumerate(zip(own, shades, strict=True)):
            dashes = (0, (1, 1.3)) if label in layout.oracles else _DASHES[(place + step) % len(_DASHES)]
            found[label] = Look(shade, _MARKERS[(place + step) % len(_MARKERS)], dashes)
    return found


def _shades(colour: str, count: int) -> list[str]:
    import seaborn as sns

    light, dark = (sns.set_hls_values(colour, l=lightness) for lightness in (0.68, 0.18))
    return list(sns.blend_palette([light, colour, dark], count).as_hex())


def settings(context: str, texts: Iterable[str], own_figure: bool = True) -> dict[Any, Any]:
    """The rcParams to draw `texts` under. On a user's axes, just those that keep text as it is."""
    families = [_FONT, *_fallbacks(frozenset("".join(texts)))]
    literal: dict[Any, Any] = {"text.parse_math": False, "text.usetex": False}
    if not own_figure:
        return literal | ({"font.family": families} if families[1:] else {})
    scale = 1.45 if context == "talk" else 1
    sizes = {"font.size": 9, "axes.labelsize": 9, "axes.titlesize": 9, "legend.fontsize": 8.5}
    sizes |= {"xtick.labelsize": 8, "ytick.labelsize": 8, "lines.linewidth": 1.4, "lines.markersize": 4.2}
    sizes |= {"xtick.major.pad": 5, "ytick.major.pad": 4}
    return {
        **SEABORN,
        **{key: scale * size for key, size in sizes.items()},
        **literal,
        **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right"), False),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 0),
        "axes.edgecolor": "#8c8c8c",
        "axes.linewidth": 0.7,
        "axes.titley": 1.0,
        "grid.color": GRID,
        "grid.linewidth": 0.6,
        "hatch.linewidth": 0.6,
        # The generic name is for programs that show the SVG and lack the fonts.
        "font.family": [*families, "sans-serif"] if families[1:] else ["sans-serif"],
        "font.sans-serif": [_FONT, "Verdana"],
        "text.hinting": "no_hinting",
        # Journals ask for TrueType, but the fonts of many scripts can be embedded only as Type 3.
        "pdf.fonttype": 3 if families[1:] else 42,
        "svg.fonttype": "none",
        "svg.hashsalt": "riskstudy",
        "savefig.dpi": DPI,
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
