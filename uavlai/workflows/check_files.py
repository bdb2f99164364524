"""Inspect the plots and each sensor's files, going on past every problem."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.installed import sensor_names
from uavlai.readers.crs import PlotsElsewhere, crs_name, metric_crs, reproject
from uavlai.readers.plots import measured_outlines, read_plots, read_polygons
from uavlai.readers.season import noting
from uavlai.readers.tables.names import listed
from uavlai.sensors.contract import Job, SourceInfo
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.source import Source
from uavlai.settings import Settings

# Neighbours drawn edge to edge overlap by slivers, which do no harm.
_NOTABLE_OVERLAP = 0.05


@dataclass(repr=False)
class CheckReport:
    """`problems` would stop the run or fail a flight. `warnings` would leave values missing or doubtful."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    plots: int = 0
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def files(self) -> pd.DataFrame:
        """A row per readable file: `date`, `sensor`, `path`, `plots_covered`, and a column per fact."""
        flat = [
            {key: value for key, value in row.items() if key != "facts"} | row["facts"] for row in self.rows
        ]
        return pd.DataFrame(flat)

    def describe_files(self) -> str:
        lines = []
        for row in self.rows:
            facts = [f"{name} {fact}" for name, fact in row["facts"].items()]
            if row["plots_covered"] is not None:
                facts.append(f"covers {row['plots_covered']:,} of {self.plots:,} plots")
            lines += [
                " ".join(filter(None, (row["date"], f"{row['sensor']}:", row["path"]))),
                "  " + "; ".join(facts),
            ]
        return "\n".join(filter(str.strip, lines))

    def __repr__(self) -> str:
        remarks = [f"Warning: {text}" for text in self.warnings] + [
            f"Problem: {text}" for text in self.problems
        ]
        return "\n".join([self.describe_files(), *remarks])


def check_plots(
    report: CheckReport, source: Any, settings: Settings
) -> tuple[gpd.GeoDataFrame | None, gpd.GeoDataFrame | None]:
    """The plots if they are sound, and outlines to inspect the other files with, if there are any."""
    in_memory, plots = isinstance(source, pd.DataFrame | pd.Series), None
    with noting(report.problems):
        outlines = plots = read_plots(source, settings)
        report.warnings += plots.attrs["notes"]
    if plots is None:
        # Where only the names are at fault, the polygons still show what each file covers.
        try:
            polygons = source if in_memory else read_polygons(existing_file(source), settings.layer)
            outlines = read_plots(polygons.geometry, Settings(crs=settings.crs))
        except InputError:
            report.warnings.append("Until the plots can be read, the other files are checked only in part.")
            return None, None
    with noting(report.problems):
        outlines = measured_outlines(outlines, settings)

    shapes, names = reproject(outlines, metric_crs(outlines)), outlines["plot_id"].to_numpy()
    areas = shapely.area(shapes)
    facts = {"count": f"{len(names):,} ({listed(names, 3)})", "CRS": crs_name(outlines.crs)}
    facts["area"] = f"{areas.min():.1f} to {areas.max():.1f} m2"
    report.plots = len(outlines)
    _add_row(report, "", "plots", SourceInfo(Path("(in memory)" if in_memory else source), facts, None))
    if (areas == 0).any():
        report.warnings.append(
            f"Plots with no area, after any buffer, get no values: {listed(names[areas == 0])}."
        )
    if pairs := [f"{names[one]} with {names[other]}" for one, other in _overlapping(shapes)]:
        report.warnings.append(f"Plots overlap, so some ground counts in both: {listed(pairs, 4)}.")
    return plots, outlines


def _overlapping(shapes: np.ndarray) -> np.ndarray:
    pairs = shapely.STRtree(shapes).query(shapes, "intersects").T
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    shared = shapely.area(shapely.intersection(*shapes[pairs.T]))
    return pairs[shared > _NOTABLE_OVERLAP * shapely.area(shapes)[pairs].min(axis=1)]


def check_sensor(
    report: CheckReport,
    day: str,
    sensor: str,
    files: Sequence[PathLike],
    outlines: gpd.GeoDataFrame | None,
    settings: Settings,
    dtm: Path | None,
) -> None:
    """Add one sensor's files to the report. `day` is empty outside a season."""
    problems: list[str] = []
    unique: dict[Path, Path] = {}
    for file in files:
        with noting(problems):
            unique.setdefault(existing_file(file).resolve(), existing_file(file))
    paths = list(unique.values())
    sources = _inspect(sensor, paths, outlines, settings, dtm, problems)
    for source in sources:
        _add_row(report, day, sensor, source)
    report.problems += [f"{day} {sensor}: {text}" if day else text for text in problems]

    covered = [source.plots_covered for source in sources if source.path in paths]
    lacking = report.plots - sum(filter(None, covered))
    if lacking > 0 and covered and None not in covered and not problems:
        count = "at least " * (len(covered) > 1) + f"{lacking:,} of {report.plots:,} plots"
        report.warnings.append(f"{day} {sensor}: {count} lie outside the data, and get no values.".strip())


def _inspect(
    sensor: str,
    paths: list[Path],
    outlines: gpd.GeoDataFrame | None,
    settings: Settings,
    dtm: Path | None,
    errors: list[str],
) -> list[SourceInfo]:
    """What the sound files are. A sensor stops at its first bad file, so after one they are tried in turn."""
    ignored = [PlotsElsewhere] if outlines is None else []
    if outlines is None:
        # Any polygon lets the readers get through the headers. That it lies elsewhere is of no interest.
        outlines = gpd.GeoDataFrame({"plot_id": ["1"]}, geometry=[shapely.box(3, 0, 3.001, 0.001)], crs=4326)

    def attempt(some: list[Path], problems: list[str], terrain: Path | None = None) -> list[SourceInfo]:
        with noting(problems), suppress(*ignored):
            return Source(sensor, some, outlines, settings, Job(dtm=terrain)).infos if some else []
        return []

    if sources := attempt(paths, [], dtm):
        return sources
    sound = [path for path in paths if attempt([path], [])]
    if not sound and sensor in sensor_names() and find_sensor(sensor).file_per_band:
        attempt(paths, errors)
        return []
    # A tile that no plot touches is refused on its own, so it is tried again beside a sound file.
    sound += [path for path in paths if path not in sound and attempt([*sound[:1], path], errors)]
    return (
        attempt(sound, errors, dtm)
        or attempt(sound, [])
        or [info for path in sound for info in attempt([path], [])]
    )


def _add_row(report: CheckReport, day: str, sensor: str, source: SourceInfo) -> None:
    row = {"date": day, "sensor": sensor, "path": str(source.path), "plots_covered": source.plots_covered}
    report.rows.append(row | {"facts": dict(source.facts)})
    report.warnings += [
        text if source.path.name in text else f"{source.path}: {text}" for text in source.warnings
    ]
