"""Where the boxes and arrows of a partial order go: in layers, after Sugiyama, Tagawa and Toda (1981)."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.sparse.csgraph import shortest_path

from riskstudy.report.figures.labels import height, width

Pairs = Collection[tuple[str, str]]
_PAD, _APART, _ARROW = 0.07, 0.12, 0.36
"""In inches."""


@dataclass(eq=False)
class Box:
    """Tied estimators; or, with no labels, room for an arrow to pass through a layer."""

    labels: list[str]
    text: str = ""
    width: float = 0
    height: float = 0
    x: float = 0
    y: float = 0
    parents: list["Box"] = field(default_factory=list)


class Layers:
    """The diagram of `beats`, in inches from the top left corner."""

    def __init__(self, texts: Mapping[str, str], beats: Pairs, ties: Pairs, size: float) -> None:
        self.boxes: list[Box] = []
        for label in texts:
            twin = next((box for box in self.boxes if _same(box.labels, label, texts, beats, ties)), None)
            if twin is None:
                self.boxes.append(twin := Box([]))
            twin.labels.append(label)
        for box in self.boxes:
            box.text = "\n= ".join(texts[label] for label in box.labels)
            box.width = width(box.text, size) + 2 * _PAD
            box.height = height(box.text, size) + 1.6 * _PAD
        direct = np.array([[(a.labels[0], b.labels[0]) in beats for b in self.boxes] for a in self.boxes])
        arrows, depths = covers(direct)
        layers: list[list[Box]] = [[] for _ in range(depths.max() + 1)]
        for box, depth in zip(self.boxes, depths, strict=True):
            layers[depth].append(box)
        chains = []
        for first, last in np.argwhere(arrows):
            between = [Box([]) for _ in range(depths[first] + 1, depths[last])]
            for depth, gap in enumerate(between, depths[first] + 1):
                layers[depth].append(gap)
            chains.append([self.boxes[first], *between, self.boxes[last]])
            for parent, child in pairwise(chains[-1]):
                child.parents.append(parent)
        self._downward = max(sum(box.width + _APART for box in layer) for layer in layers) < 5.5
        self._halves: dict[Box, float] = {}
        self.size = self._place(layers)
        self.routes = [self._route(chain) for chain in chains]

    def _place(self, layers: list[list[Box]]) -> tuple[float, float]:
        def extent(box: Box) -> tuple[float, float]:
            """Within its layer, and across the layers."""
            return (box.width, box.height) if self._downward else (box.height, box.width)

        breadth = max(sum(extent(box)[0] + _APART for box in layer) for layer in layers)
        within: dict[Box, float] = {}
        reached = _APART / 2
        for layer in layers:
            layer.sort(key=lambda box: np.mean([within[parent] for parent in box.parents] or [0]))
            thick = max(extent(box)[1] for box in layer)
            at = (breadth - sum(extent(box)[0] + _APART for box in layer)) / 2
            for box in layer:
                within[box], self._halves[box] = at + (extent(box)[0] + _APART) / 2, thick / 2
                at += extent(box)[0] + _APART
                box.x, box.y = (within[box], reached + thick / 2)[:: 1 if self._downward else -1]
                if box.labels:
                    box.width, box.height = (box.width, thick) if self._downward else (thick, box.height)
            reached += thick + _ARROW
        reached += _APART / 2 - _ARROW
        return (breadth, reached) if self._downward else (reached, breadth)

    def _route(self, chain: list[Box]) -> list[tuple[float, float]]:
        """From the edge of the first box to the edge of the last, straight through each layer between."""
        ends = [(box, side * self._halves[box]) for box in chain for side in (-1, 1)][1:-1]
        return [(box.x, box.y + shift) if self._downward else (box.x + shift, box.y) for box, shift in ends]


def _same(labels: list[str], new: str, everyone: Collection[str], beats: Pairs, ties: Pairs) -> bool:
    """Whether `new` is tied with all of `labels`, and stands as they do to everyone else."""
    return all((label, new) in ties for label in labels) and all(
        ((new, other) in beats, (other, new) in beats) == ((labels[0], other) in beats, (other, labels[0]) in beats)
        for other in everyone
    )


def covers(beats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The arrows that no path implies, and the length of the longest path to each node.

    Verdicts within a tolerance can run in a circle, which no order shows: arrows on one are left out.
    """
    beats = beats & ~np.isfinite(shortest_path(beats)).T
    reach = np.isfinite(shortest_path(beats)) & ~np.eye(len(beats), dtype=bool)
    depths = np.zeros(len(beats), dtype=int)
    for node in np.argsort(reach.sum(axis=0), kind="stable"):
        depths[node] = depths[beats[:, node]].max(initial=-1) + 1
    return beats & ~(reach @ reach), depths
