"""What a sensor is. Ours and those registered under the entry point `uavlai.sensors` are alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uavlai.columns import Column
from uavlai.settings import Settings

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame


@dataclass(frozen=True)
class Job:
    """The rest of a run that a sensor may need.

    `dtm` is the bare-soil terrain, if any, and `dtm_shift` the metres east and north by which it must move
    to lie under this flight. `layers` is a folder for masks and height models, if they are wanted.
    `advance(share)` reports that another share (0 to 1) of this sensor's work is done.
    """

    dtm: Path | None = None
    dtm_shift: tuple[float, float] = (0.0, 0.0)
    layers: Path | None = None
    advance: Callable[[float], None] = lambda share: None


@dataclass
class Measurement:
    """A sensor's answer.

    `table` has one row per plot, in the plots' order: `<prefix>_*`, `qc_<prefix>_*` and optionally
    `qc_flags`. Each of `layers` is a further table whose index gives each row's plot by position.
    `record` holds what was decided from the data (a scale, a threshold, an offset), as JSON values.
    `notes` are sentences for the user.
    """

    table: DataFrame
    layers: dict[str, DataFrame] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SourceInfo:
    """What one file is, found without reading all of it.

    `facts` are short texts such as {"CRS": "EPSG:32616", "resolution": "1.0 cm"}. `plots_covered` is None
    where the header does not tell. `files` are all that its content depends on, sidecars included.
    """

    path: Path
    facts: dict[str, str]
    plots_covered: int | None
    warnings: Sequence[str] = ()
    files: Sequence[Path] = ()


@dataclass(frozen=True)
class Sensor:
    """`measure` gets all the plots (`plot_id` and buffered polygons, in their own CRS) and all the files.

    `inspect` runs for every sensor before any is measured, and raises InputError for a bad file.
    `columns` and `flags` say what the names in the table mean. `layer_files` are what it saves on request.
    """

    prefix: str
    measure: Callable[[Sequence[Path], GeoDataFrame, Settings, Job], Measurement]
    columns: Mapping[str, Column] = field(default_factory=dict)
    flags: Mapping[str, str] = field(default_factory=dict)
    inspect: Callable[[Sequence[Path], GeoDataFrame, Settings, Job], list[SourceInfo]] | None = None
    layer_files: Sequence[str] = ()
