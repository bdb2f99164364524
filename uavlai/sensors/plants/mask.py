"""A flight's plant mask, and the cover and flags that it gives each plot."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uavlai.columns import Column
from uavlai.methods.vegetation.doubt import GROUND, MOST_EXPECTED_ERROR, expected_errors
from uavlai.methods.vegetation.spectra_sums import share_sums
from uavlai.readers.rasters.cells import Cell
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.contract import Measurement
from uavlai.sensors.extras.joining import flags_column
from uavlai.sensors.plants.examples import LEAST_ACCURACY, Taught

# The shares of leaf were checked on pixels of up to 10 cm. Much coarser ones show neither leaves nor soil.
_COARSEST_M = 0.25
_MOST_UNFAMILIAR = 0.05  # Share of a plot that may be unlike every example.

Finder = Callable[[Piece, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From a piece and its channels to its plant pixels and each pixel's share of leaf."""


class Areas(NamedTuple):
    """By part of a cell, with its plot, in pixels of the finest file.

    `guessed` is the leaf in mixed pixels that are too coarse to be unmixed, and `mixed` is the sum of
    s (1 - s) over the pixels' shares s. With examples, `classes` has the
    area of each as (parts, classes), and `unfamiliar` is unlike them all.
    """

    plots: np.ndarray
    ground: np.ndarray
    leaf: np.ndarray
    guessed: np.ndarray
    mixed: np.ndarray
    unfamiliar: np.ndarray
    classes: np.ndarray


class Classified(NamedTuple):
    """A piece's channels as (rows, cols, channels), and by pixel whether it is plant and its share of leaf.

    With examples, `taught` has each pixel's class and whether it is unlike them all.
    """

    image: np.ndarray
    plant: np.ndarray
    shares: np.ndarray
    taught: tuple[np.ndarray, np.ndarray] | None = None


@dataclass(frozen=True)
class PlantMask:
    """The one step behind cover, the saved mask, the report and the height sensors' bare soil.

    Pieces must reach `halo` pixels past what they count. Without `find`, every pixel counts as plant and
    there is no cover. Examples of plants replace `find`. `doubtful` says that the soil was not told for sure.
    A plot is also flagged where the `doubts` expect too large an error in its cover.
    """

    prefix: str
    channels: Callable[[Piece], np.ndarray]
    find: Finder | None = None
    taught: Taught | None = None
    halo: int = 0
    doubtful: bool = False
    record: Mapping[str, Any] | None = None
    doubts: Sequence[float] = (0, 0, 0)

    @property
    def gives_cover(self) -> bool:
        return bool(self.find or (self.taught and self.taught.plants))

    def classify(self, piece: Piece) -> Classified:
        image, plant, shares = self.channels(piece), piece.inside, piece.inside
        if not plant.any():  # Only the picture is wanted.
            return Classified(image, plant, shares)
        taught = self.taught.classify(piece) if self.taught else None
        if taught and self.taught and self.taught.plants:
            plant = shares = np.isin(taught[0], self.taught.plants) & piece.inside
        elif self.find:
            plant, shares = self.find(piece, image)
        return Classified(image, plant, shares, taught)

    def areas(self, cell: Cell, found: Classified) -> Areas:
        """Of a cell, from what `classify` found in its whole."""
        whole, shares = cell.whole, found.shares

        def area(chosen: np.ndarray) -> np.ndarray:
            return whole.weight * share_sums(shares, cell.marks, chosen).pixels

        guessed = unfamiliar = np.zeros(len(cell.plots))
        classes = unfamiliar[:, None]
        if found.taught and self.taught:
            labels, strange = found.taught
            classes = np.column_stack([area(labels == label) for label in range(len(self.taught.names))])
            unfamiliar = area(strange)
        if max(whole.raster.pixel_size_m) > _COARSEST_M:
            guessed = whole.weight * share_sums(shares, cell.marks, shares < 1).total
        sums, ground = share_sums(shares, cell.marks, whole.inside), whole.weight * cell.marks.counts
        leaf, mixed = whole.weight * sums.total, whole.weight * (sums.total - sums.squares)
        return Areas(cell.plots, ground, leaf, guessed, mixed, unfamiliar, classes)

    def measured(self, cells: Sequence[Areas], plots: int) -> Measurement:
        """The columns of cover and classes with their flags, record and notes."""
        prefix, taught = self.prefix, self.taught
        none, width = np.zeros(0), len(taught.names) if taught else 1
        nothing = Areas(none.astype(int), none, none, none, none, none, np.zeros((0, width)))
        parts = Areas(*map(np.concatenate, zip(nothing, *cells, strict=True)))

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(parts.plots, values, plots)

        seen = total(parts.ground) > 0
        ground = np.where(seen, total(parts.ground), np.nan)
        cover = total(parts.leaf) / ground if self.gives_cover else ground * np.nan
        found = Measurement(pd.DataFrame({f"{prefix}_cover": cover}), record={"mask": self.record})
        errors = expected_errors(np.array(self.doubts), cover, total(parts.mixed) / ground)
        unsure, of_ground = errors.sum(axis=1) > MOST_EXPECTED_ERROR, errors.argmax(axis=1) == GROUND
        raised = {
            f"{prefix}_soil_uncertain": (seen & self.doubtful) | (unsure & of_ground),
            f"{prefix}_coarse_pixels": (total(parts.guessed) / ground > cover / 2) | (unsure & ~of_ground),
        }
        if taught:
            for name, areas in zip(taught.names, parts.classes.T, strict=True):
                column, label = f"{prefix}_share_{name}", name.replace("_", " ")
                found.table[column] = total(areas) / ground
                found.columns[column] = Column(
                    f"Share of {label}", "fraction", f"Share of the pixels most like the examples of {label}."
                )
            found.record["examples"] = taught.record
            found.notes = [f"For {prefix}_*, {note}" for note in taught.notes]
            raised[f"{prefix}_unlike_examples"] = total(parts.unfamiliar) / ground > _MOST_UNFAMILIAR
            raised[f"{prefix}_examples_confused"] = seen & taught.confused
        found.table = found.table.assign(**flags_column(raised))
        return found


def mask_flags(prefix: str) -> dict[str, str]:
    """What the flags of `PlantMask.measured` mean."""
    return {
        f"{prefix}_soil_uncertain": "The least green ground could be soil or plants, so cover may be far "
        "off. Look at the mask, and teach it with --examples if it is wrong.",
        f"{prefix}_coarse_pixels": "Many pixels could be soil, shade or leaf, as where they are wider "
        f"than the leaves or over {100 * _COARSEST_M:g} cm. Cover is a rough estimate.",
        f"{prefix}_unlike_examples": f"Over {_MOST_UNFAMILIAR:.0%} of the plot is unlike every example. "
        "Draw examples in it.",
        f"{prefix}_examples_confused": f"Under {LEAST_ACCURACY:.0%} of some class was recognised in held-out "
        "examples. Draw more of them, or merge classes that look alike.",
    }
