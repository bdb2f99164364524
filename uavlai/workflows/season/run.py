"""Measure every flight of a season, redoing only what has changed since the last run."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import geopandas as gpd

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.installed import sensor_names
from uavlai.readers.plots import measured_outlines, read_plots
from uavlai.readers.season import SeasonFile, read_season
from uavlai.workflows.extract import Progress
from uavlai.workflows.features import check_result_output
from uavlai.workflows.season.cache import open_cache
from uavlai.workflows.season.extras import add_extras, read_truth
from uavlai.workflows.season.flights import (
    Delivery,
    find_deliveries,
    outlines_digest,
    repeated_files,
)
from uavlai.workflows.season.measuring import measure_deliveries
from uavlai.workflows.season.output import (
    check_figure,
    check_nothing_lost,
    check_own_result,
    named_files,
    save_curves,
    save_season,
)
from uavlai.workflows.season.result import Season, assemble
from uavlai.workflows.season.shifts import find_shifts
from uavlai.workflows.season.tasks import Runner, cluster_client

# The shares of a run's progress at which shifts, and then measurements, are done.
_SHIFTS_DONE, _MEASURED = 0.15, 0.9


class IncompleteSeason(UserWarning):
    """Part of a season failed, and the rest was kept."""


def season(
    file: PathLike | Mapping[str, Any],
    output: PathLike | None = None,
    *,
    scheduler: str | None = None,
    align: bool | None = None,
    figure: PathLike | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Season:
    """Measure all flights of a season, and read traits from the plots' growth curves.

    Parameters
    ----------
    file : path or dict
        A season file, or a dict with its keys.
    output : path, optional
        Where the result is saved. Later runs update it, and measure only what has changed.
    scheduler : str, optional
        The address of a Dask cluster to measure on.
    align : bool, optional
        Whether the plots follow each flight's shift. It takes precedence over the file.
    figure : path, optional
        Where to draw the growth curves.
    workers : int, optional
        The number of threads. It takes precedence over the file.
    overwrite : bool
        Whether to replace files that this season did not write, and give up flights whose files are gone.
    progress : callable, optional
        Called as `progress(stage, fraction)`.

    Returns
    -------
    Season
        A row for every plot on every date that could be measured.

    Warns
    -----
    IncompleteSeason
        If a flight failed. It is listed in the result's `failures`, and the rest is whole.

    Examples
    --------
    >>> import uavlai
    >>> flight = {"date": "2025-06-02", "rgb": "sample_data/rgb.tif"}
    >>> plan = {"plots": "sample_data/plots.geojson", "sown": "2025-05-01", "flights": [flight]}
    >>> result = uavlai.season(plan, "season.gpkg")
    >>> len(result.table), result.run["season"]["sown"]
    (32, '2025-05-01')
    """
    plan = read_season(file, sensor_names())
    if workers:
        flights = [
            replace(flight, settings=flight.settings.changed(workers=workers)) for flight in plan.flights
        ]
        plan = replace(plan, flights=flights)
    target = None if output is None else check_result_output(output, True, [*named_files(plan)])
    update = target is not None and check_own_result(target, plan, overwrite)
    report = progress or (lambda stage, done: None)
    plots = read_plots(plan.plots, plan.settings)
    truth = read_truth(plan)
    if plan.dtm:
        existing_file(plan.dtm)

    with cluster_client(scheduler) as client, open_cache(target) as cache:
        check_figure(figure, plan, cache, overwrite)
        runner = Runner(cache, client, report, set())
        deliveries, notes, reused = _measure(plan, plots, plan.align if align is None else align, runner)
        failures = [_failure(item) for item in deliveries if item.status != "ok"]
        if len(failures) == len(deliveries):
            reasons = [f"{item.title}: {item.failure or item.missing}" for item in deliveries]
            raise InputError("\n".join(["No flight could be measured, so nothing was written.", *reasons]))
        if target and update and not overwrite:
            check_nothing_lost(target, deliveries)
        result = assemble(plan, plots, deliveries)
        result.run["notes"] += [*plots.attrs.get("notes", []), *notes]
        result.run["season"]["failures"], result.reused = failures, reused
        del deliveries
        report("Finding season traits", _MEASURED)
        add_extras(result, plan, plots, truth)
        if target:
            report("Writing", _MEASURED)
            save_season(result, target, plan, cache, overwrite)
        if figure and "curves" in result.layers:
            save_curves(result, figure, cache)
        # After a failure everything stays: a disk that was not mounted today may be there tomorrow.
        if not failures:
            cache.forget_unused()
    report("Done", 1)
    if result.failures:
        warnings.warn("\n".join(result.failures), IncompleteSeason, stacklevel=2)
    return result


def _failure(item: Delivery) -> str:
    return f"{item.title}: " + (item.failure or f"{item.missing} Its earlier values are kept.")


def _measure(
    plan: SeasonFile, plots: gpd.GeoDataFrame, align: bool, runner: Runner
) -> tuple[list[Delivery], list[str], list[str]]:
    """Each delivery with its measurement or failure, notes, and the titles of those that were remembered."""
    runner.progress("Checking the files", 0)
    outlines = measured_outlines(plots, plan.settings)
    plots_key = outlines_digest(outlines)
    deliveries = find_deliveries(plan, outlines, runner.cache)
    notes = find_shifts(deliveries, outlines, plots_key, align, runner.within(0, _SHIFTS_DONE))
    measure_deliveries(deliveries, plots_key, runner.within(_SHIFTS_DONE, _MEASURED))
    reused = [item.title for item in deliveries if item.measurement and item.key not in runner.done]
    named = {(item.flight.day, item.sensor): item.paths for item in deliveries}
    return deliveries, [*repeated_files(named), *_sensor_notes(deliveries), *notes], reused


def _sensor_notes(deliveries: Sequence[Delivery]) -> list[str]:
    """The sensors' notes, each once, with the dates that it concerns."""
    dates: dict[str, dict[str, None]] = defaultdict(dict)
    bands = set()
    for item in deliveries:
        if item.measurement:
            for note in item.measurement.notes:
                dates[note][item.flight.day] = None
            if "band_mean" in item.measurement.layers:
                bands.add(tuple(item.measurement.layers["band_mean"].columns))
    notes = [f"{', '.join(days)}: {note}" for note, days in dates.items()]
    if len(bands) > 1:
        notes.append("The cubes differ in their wavelengths. A band is NULL on the dates that lack it.")
    return notes
