"""A flight's plant mask, and the cover and flags that it gives each plot."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uavlai.columns import Column
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.contract import Measurement
from uavlai.sensors.extras.joining import flags_column
from uavlai.sensors.plants.examples import LEAST_ACCURACY, Taught

# The shares of leaf were checked on pixels of up to 10 cm. Much coarser ones show neither leaves nor soil.
_COARSEST_M = 0.25
_MOST_UNFAMILIAR = 0.05  # Share of a plot that may be unlike every example.

Finder = Callable[[Piece, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From a piece and its three channels to its plant pixels and each pixel's share of leaf."""


class Areas(NamedTuple):
    """Of one piece, in pixels of the finest file.

    `guessed` is the leaf in mixed pixels that are too coarse to be unmixed. With examples, `classes` has the
    area of each, and `unfamiliar` is unlike them all.
    """

    plot: int
    ground: float
    leaf: float
    guessed: float
    unfamiliar: float
    classes: np.ndarray | None


class Classified(NamedTuple):
    """A piece's three channels as (rows, cols, 3), its plant pixels as (rows, cols), and their areas."""

    image: np.ndarray
    plant: np.ndarray
    areas: Areas


@dataclass(frozen=True)
class PlantMask:
    """The one step behind cover, the saved mask, the report and the height sensors' bare soil.

    Pieces must reach `halo` pixels past what they count. Without `find`, every pixel counts as plant and
    there is no cover. Examples of plants replace `find`. `doubtful` says that the soil was not told for sure.
    """

    prefix: str
    channels: Callable[[Piece], np.ndarray]
    find: Finder | None = None
    taught: Taught | None = None
    halo: int = 0
    doubtful: bool = False
    record: Mapping[str, Any] | None = None

    @property
    def gives_cover(self) -> bool:
        return bool(self.find or (self.taught and self.taught.plants))

    def classify(self, piece: Piece) -> Classified:
        image, plant, shares = self.channels(piece), piece.inside, piece.inside
        weight, guessed, unfamiliar, classes = piece.weight, 0.0, 0.0, None
        if not plant.any():  # Only the picture is wanted.
            return Classified(image, plant, Areas(piece.plot, 0, 0, 0, 0, None))
        if self.taught:
            labels, strange = self.taught.classify(piece)
            classes = weight * np.bincount(labels[piece.inside], minlength=len(self.taught.names))
            unfamiliar = weight * np.count_nonzero(strange)
        if self.taught and self.taught.plants:
            plant = shares = np.isin(labels, self.taught.plants) & piece.inside
        elif self.find:
            plant, shares = self.find(piece, image)
            if shares.dtype != bool and max(piece.raster.pixel_size_m) > _COARSEST_M:
                guessed = weight * shares.sum(where=shares < 1, dtype=float)
        ground, leaf = weight * np.count_nonzero(piece.inside), weight * shares.sum(dtype=float)
        return Classified(image, plant, Areas(piece.plot, ground, leaf, guessed, unfamiliar, classes))

    def measured(self, pieces: Sequence[Areas], plots: int) -> Measurement:
        """The columns of cover and classes with their flags, record and notes."""
        prefix, taught, owners = self.prefix, self.taught, np.array([piece.plot for piece in pieces], int)

        def total(values: Any) -> np.ndarray:
            return np.bincount(owners, np.array(values, float), plots)

        ground = total([piece.ground for piece in pieces])
        seen = ground > 0
        ground = np.where(seen, ground, np.nan)
        cover = total([piece.leaf for piece in pieces]) / ground if self.gives_cover else ground * np.nan
        found = Measurement(pd.DataFrame({f"{prefix}_cover": cover}), record={"mask": self.record})
        raised = {
            f"{prefix}_soil_uncertain": seen & self.doubtful,
            f"{prefix}_coarse_pixels": total([piece.guessed for piece in pieces]) / ground > cover / 2,
        }
        if taught:
            classes = np.reshape([piece.classes for piece in pieces], (-1, len(taught.names)))
            for name, areas in zip(taught.names, classes.T, strict=True):
                column, label = f"{prefix}_share_{name}", name.replace("_", " ")
                found.table[column] = total(areas) / ground
                found.columns[column] = Column(
                    f"Share of {label}", "fraction", f"Share of the pixels most like the examples of {label}."
                )
            found.record["examples"], found.notes = (
                taught.record,
                [f"For {prefix}_*, {note}" for note in taught.notes],
            )
            strange = total([piece.unfamiliar for piece in pieces]) / ground
            raised[f"{prefix}_unlike_examples"] = strange > _MOST_UNFAMILIAR
            raised[f"{prefix}_examples_confused"] = seen & taught.confused
        found.table = found.table.assign(**flags_column(raised))
        return found


def mask_flags(prefix: str) -> dict[str, str]:
    """What the flags of `PlantMask.measured` mean."""
    return {
        f"{prefix}_soil_uncertain": "The least green ground could be soil or plants, so cover may be far "
        "off. Look at the mask, and teach it with --examples if it is wrong.",
        f"{prefix}_coarse_pixels": f"Pixels are over {100 * _COARSEST_M:g} cm and mostly mix soil with "
        "leaves, so cover is a rough estimate.",
        f"{prefix}_unlike_examples": f"Over {_MOST_UNFAMILIAR:.0%} of the plot is unlike every example. "
        "Draw examples in it.",
        f"{prefix}_examples_confused": f"Under {LEAST_ACCURACY:.0%} of some class was recognised in held-out "
        "examples. Draw more of them, or merge classes that look alike.",
    }
