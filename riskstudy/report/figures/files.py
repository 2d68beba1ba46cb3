"""A figure as the bytes of its files, which are the same at every run."""

import io
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.text import Text
from PIL import Image

from riskstudy.report.figures.grid import ThemedFigure

_UNDATED = {"pdf": {"CreationDate": None, "Creator": None, "Producer": None}, "svg": {"Date": None, "Creator": None}}


def _png(figure: ThemedFigure) -> bytes:
    """In 256 colours, which takes a third of the room."""
    canvas: Any = figure.canvas
    with matplotlib.style.context(figure.settings, after_reset=True):
        canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())
    # Most of a figure is bare paper, which need not be searched for colours.
    inked = pixels.view(np.uint32)[..., 0] != 2**32 - 1
    ink = Image.fromarray(pixels[inked][None, :, :3]).quantize(255, Image.Quantize.MEDIANCUT)
    indices = np.zeros(inked.shape, dtype=np.uint8)
    indices[inked] = np.asarray(ink)[0] + 1
    image = Image.fromarray(indices)
    image.putpalette([255, 255, 255, *(ink.getpalette() or [])[: 3 * 255]])
    image.save(file := io.BytesIO(), "png", dpi=(figure.dpi, figure.dpi))
    return file.getvalue()


def files(figure: ThemedFigure) -> dict[str, bytes]:
    """The PNG, PDF and SVG, by their extensions."""
    # Matplotlib 3.11 sets ligatures, and embeds the font in a PDF a second time for them, which is slow.
    for text in figure.findobj(Text) if hasattr(Text, "set_fontfeatures") else ():
        text.set_fontfeatures(["-liga"])
    made = {"png": _png(figure)}
    for kind, metadata in _UNDATED.items():
        figure.savefig(file := io.BytesIO(), format=kind, metadata=metadata)
        made[kind] = file.getvalue()
    return made
