"""A figure as the bytes of its files, which are the same at every run."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from riskstudy.report.figures.sheet import Drawing, themed

_UNDATED = {"pdf": {"CreationDate": None, "Creator": None, "Producer": None}, "svg": {"Date": None, "Creator": None}}


def png(figure: Drawing) -> bytes:
    """In 256 colours, which takes a third of the room."""
    canvas: Any = figure.canvas
    with themed(figure.settings):
        canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").quantize(256, Image.Quantize.MEDIANCUT)
    image.save(file := io.BytesIO(), "png", dpi=(figure.dpi, figure.dpi))
    return file.getvalue()


def vector(figure: Figure, kind: str) -> bytes:
    figure.savefig(file := io.BytesIO(), format=kind, metadata=_UNDATED[kind])
    return file.getvalue()


def files(figure: Drawing) -> dict[str, bytes]:
    return {"png": png(figure), "pdf": vector(figure, "pdf"), "svg": vector(figure, "svg")}
