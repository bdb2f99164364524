"""Measure every flight of a season, redoing only what has changed since the last run."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.installed import sensor_names
from uavlai.process import return_freed_memory
from uavlai.readers.plots import measured_outlines, read_plots
from uavlai.readers.season import read_season
from uavlai.workflows.extract import Progress
from uavlai.workflows.features import check_result_output
from uavlai.workflows.season.assembly import assemble
from uavlai.workflows.season.cache import open_cache
from uavlai.workflows.season.earlier import Earlier
from uavlai.workflows.season.extras import add_extras, read_truth
from uavlai.workflows.season.flights import Delivery, find_deliveries, repeated_files
from uavlai.workflows.season.keeping import Keeper
from uavlai.workflows.season.layers import SeasonLayers
from uavlai.workflows.season.measuring import measure_deliveries
from uavlai.workflows.season.output import SideFiles, check_distinct, named_files, own_record, save_season
from uavlai.workflows.season.result import Season
from uavlai.workflows.season.shift_notes import shift_notes
from uavlai.workflows.season.shifts import doubt_unchecked, find_shifts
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
    traits: PathLike | None = None,
    wide: PathLike | None = None,
    save_layers: PathLike | None = None,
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
        Whether the plots follow each flight's shift where it is sure. By default they do, unless the file
        says otherwise.
    figure : path, optional
        Where to draw the growth curves.
    traits : path, optional
        Where to write the season traits, as `.csv`, `.xlsx` or `.parquet`.
    wide : path, optional
        Where to write `Season.wide()`, likewise: a row per plot, with a column for each feature and date.
    save_layers : path, optional
        A folder for masks, height models and classified points, with a subfolder for each date.
    workers : int, optional
        The number of threads. It takes precedence over the file.
    overwrite : bool
        Whether to replace files that this season did not write, and to drop stored values that cannot be
        measured again because their files are gone.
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
        flights = [replace(own, settings=own.settings.changed(workers=workers)) for own in plan.flights]
        plan = replace(plan, flights=flights)
    inputs = named_files(plan)
    check_distinct([output, figure, traits, wide])
    target = None if output is None else check_result_output(output, True, [*inputs])
    update = target and own_record(target, plan, overwrite)
    report = progress or (lambda stage, done: None)
    plots = read_plots(plan.plots, plan.settings)
    truth = read_truth(plan)
    if plan.dtm and not update:
        existing_file(plan.dtm)

    with cluster_client(scheduler) as client, open_cache(target) as cache:
        beside = SideFiles({"figure": figure, "traits": traits, "wide": wide}, inputs, cache, overwrite)
        # Read again, now that no other run can be writing it.
        stored = own_record(target, plan, overwrite) if target else None
        keeper = Keeper(Earlier(target, stored, plan, plots), cache, overwrite) if target and stored else None
        report("Checking the files", 0)
        deliveries = find_deliveries(plan, measured_outlines(plots, plan.settings))
        if keeper:
            keeper.check_plots(deliveries)
            keeper.check_truth(truth)
            keeper.review(deliveries)
        layers = SeasonLayers(save_layers, deliveries, inputs, overwrite) if save_layers else None
        runner, align = Runner(cache, client, report, set()), plan.align if align is None else align
        _measure(deliveries, align, runner, keeper, layers)

        result = assemble(plan, plots, deliveries, keeper.earlier.run if keeper else {})
        named = {(item.flight.day, item.sensor): item.paths for item in deliveries}
        result.run["notes"] += [*plots.attrs.get("notes", []), *repeated_files(named)]
        result.run["notes"] += [*_sensor_notes(deliveries), *shift_notes(deliveries, align)]
        result.reused = [own.title for own in deliveries if own.measurement and own.key not in runner.done]
        failures = [_failure(item) for item in deliveries if item.status != "ok"]
        report("Finding season traits", _MEASURED)
        add_extras(result, plan, plots, truth)
        if keeper:
            keeper.check_extras(result, result.failures)
        result.failures[:0] = failures
        if target:
            report("Writing", _MEASURED)
            save_season(result, target, plan, cache, overwrite)
        beside.save(result)
        # After a failure the cache is not pruned, since a missing disk may be back for the next run.
        if not failures:
            cache.forget_unused()
    report("Done", 1)
    if result.failures:
        warnings.warn("\n".join(result.failures), IncompleteSeason, stacklevel=2)
    return result


def _measure(
    deliveries: Sequence[Delivery],
    align: bool,
    runner: Runner,
    keeper: Keeper | None,
    layers: SeasonLayers | None,
) -> None:
    """Go round again if measuring shows damage, which may have spoilt other flights' shifts or terrain."""
    while True:
        settled = {}
        if keeper:
            settled = keeper.settled(deliveries)
            keeper.earlier.release()
        find_shifts(deliveries, align, settled, runner.within(0, _SHIFTS_DONE))
        return_freed_memory()
        measure_deliveries(deliveries, runner.within(_SHIFTS_DONE, _MEASURED), layers)
        if not (keeper and keeper.review(deliveries)):
            break
    doubt_unchecked(deliveries)
    # A season that is wholly in the archive can still get new traits, predictions and tables.
    if not any(item.status == "ok" or (item.kept and not item.source) for item in deliveries):
        reasons = [f"{item.title}: {item.failure or item.kept}" for item in deliveries]
        raise InputError("\n".join(["No flight could be measured, so nothing was written.", *reasons]))


def _failure(item: Delivery) -> str:
    if item.failure:
        return f"{item.title}: {item.failure}"
    older = ", and marked as those of another version of the method" * item.outdated
    return f"{item.title}: {item.kept} Its earlier values are kept{older}."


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
