"""Teach a flight's mask from the user's example polygons."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uavlai.errors import InputError
from uavlai.methods.vegetation.prototypes import Prototypes, held_out_recall, learn_prototypes
from uavlai.readers.examples import read_examples
from uavlai.readers.rasters.channels import scaled_bands
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.results.words import counted, in_words, span
from uavlai.sensors.contract import SourceInfo
from uavlai.sensors.plants.sample import over
from uavlai.settings import Settings

PLANT_CLASSES = ("plant", "plants", "crop", "crops")
LEAST_ACCURACY = 0.7  # Share of a class's held-out pixels. Below it, the class's column says little.
_MOST_BANDS = 12  # A crop's spectrum has fewer independent parts than this.
_PIECE_PIXELS = 2000  # The most that are kept of one piece of a polygon.


@dataclass(frozen=True)
class Taught:
    """The classes' `names`, the `polygons` of each that lie on the imagery, and their held-out `recall`."""

    path: Path
    files: list[Path]
    names: list[str]
    polygons: np.ndarray
    missed: int
    recall: np.ndarray
    prototypes: Prototypes

    @property
    def plants(self) -> list[int]:
        """The classes that make up the plant mask."""
        return [label for label, name in enumerate(self.names) if name in PLANT_CLASSES]

    @property
    def confused(self) -> bool:
        return bool((self.recall < LEAST_ACCURACY).any())

    def classify(self, piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        """Each counted pixel's class, and whether it is unlike every example."""
        return self.prototypes.classify(_bands(piece), piece.inside)

    @property
    def record(self) -> dict[str, Any]:
        known = self.recall[np.isfinite(self.recall)]
        return {
            "path": str(self.path),
            "polygons": dict(zip(self.names, self.polygons.tolist(), strict=True)),
            "held_out_accuracy": round(float(known.mean()), 4) if len(known) else None,
            "held_out_by_class": {
                name: round(float(recall), 4)
                for name, recall in zip(self.names, self.recall, strict=True)
                if np.isfinite(recall)
            },
        }

    @property
    def notes(self) -> list[str]:
        record, notes = self.record, []
        if scores := [f"{name} {recall:.0%}" for name, recall in record["held_out_by_class"].items()]:
            notes.append(
                f"{self.path.name}: the accuracy on held-out polygons is {record['held_out_accuracy']:.0%} "
                f"({', '.join(scores)})."
            )
        return notes + self.warnings

    @property
    def warnings(self) -> list[str]:
        notes = []
        if single := [name for name, count in zip(self.names, self.polygons, strict=True) if count == 1]:
            notes.append(
                f"accuracy cannot be measured for {in_words(single)}. Draw a second polygon of each."
            )
        if self.missed:
            notes.append(f"{counted(self.missed, 'polygon')} with no pixel of the imagery went unused.")
        if not self.plants:
            notes.append("no class is called plant or crop, so cover is that of the usual mask.")
        return [f"{self.path.name}: {note}" for note in notes]


def examples_info(taught: Taught | None) -> list[SourceInfo]:
    """What the file of examples is, if there is one."""
    if not taught:
        return []
    facts = {"examples": ", ".join(f"{count} {name}" for name, count in taught.record["polygons"].items())}
    if (accuracy := taught.record["held_out_accuracy"]) is not None:
        facts["held-out accuracy"] = f"{accuracy:.0%}"
    return [SourceInfo(taught.path, facts, None, taught.warnings, taught.files)]


def examples_sentences(imagery: str, records: Sequence[Mapping[str, Any]]) -> list[str]:
    """For a paper's methods, from each flight's record."""
    taught = [record["examples"] for record in records if "examples" in record]
    if not taught:
        return []
    names = list(dict.fromkeys(name for own in taught for name in own["polygons"]))
    accuracy = span((own["held_out_accuracy"] for own in taught), ".0%")
    where = f" of {counted(len(taught), 'flight')}" if len(records) > 1 else ""
    return [
        f"In the {imagery}{where}, pixels were classed as {in_words(names)} by their likeness to clusters of "
        "pixels from example polygons" + f" ({accuracy} right on held-out polygons)" * bool(accuracy) + ".",
        *["There, the plant pixels and cover were those of the plants' class."]
        * any(name in PLANT_CLASSES for name in names),
    ]


def teach(mosaic: Mosaic, settings: Settings) -> Taught | None:
    """What the examples teach about this mosaic, if the settings name any."""
    if not settings.examples:
        return None
    path, files, examples = read_examples(settings.examples, settings)
    found: dict[int, list[np.ndarray]] = {}
    if placed := over(mosaic, examples.geometry):
        for polygon, part in placed.map(_some_pixels, workers=settings.workers):
            found.setdefault(polygon, []).append(part)
    names, labels = np.unique(examples["class"].to_numpy(str), return_inverse=True)
    used = sorted(found)
    polygons = np.bincount(labels[used], minlength=len(names))
    if not polygons.all():
        raise InputError(
            f"{path}: no polygon of {in_words(names[polygons == 0])} holds a pixel of "
            f"{mosaic.rasters[0].path.name}. Draw them on this flight's imagery, and check the file's CRS."
        )
    pixels = [np.concatenate(found[polygon]) for polygon in used]
    recall, prototypes = held_out_recall(pixels, labels[used]), learn_prototypes(pixels, labels[used])
    return Taught(path, files, names.tolist(), polygons, len(examples) - len(used), recall, prototypes)


def _bands(piece: Piece) -> np.ndarray:
    """All the bands, or some that are evenly spread and clear of the noisy ends of the range."""
    count = len(piece.raster.bands)
    spread = np.arange(1, _MOST_BANDS + 1) * count // (_MOST_BANDS + 1)
    return scaled_bands(piece, spread if count > _MOST_BANDS else slice(None))


def _some_pixels(piece: Piece) -> np.ndarray:
    pixels = _bands(piece)[piece.inside]
    return pixels[:: len(pixels) // _PIECE_PIXELS + 1].copy()
