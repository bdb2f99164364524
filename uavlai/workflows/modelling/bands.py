"""Find the few bands that predict a trait."""

from collections.abc import Mapping, Sequence

import numpy as np

from uavlai.columns import STD_PREFIX
from uavlai.errors import InputError
from uavlai.models.bands.cameras import CAMERAS, Camera, camera_bands
from uavlai.models.bands.methods import METHODS
from uavlai.models.bands.spectra import usable_spectra
from uavlai.models.bands.study import Study
from uavlai.models.bands.summary import summarise_method, summarise_study
from uavlai.models.parallel import Progress
from uavlai.models.validation.scores import LITTLE_SKILL_R2
from uavlai.outputs.tables import json_values
from uavlai.readers.tables.band_columns import band_columns
from uavlai.readers.tables.table import TableLike
from uavlai.workflows.modelling.band_selection import BandSelection, TraitResult
from uavlai.workflows.modelling.source import Source, as_list
from uavlai.workflows.modelling.training_data import training_data

_ALL = ("pls", "vip", "bolasso", "ensemble")
MOST_SELECTED = 30


def bands(
    table: TableLike,
    *,
    target: str | Sequence[str],
    truth: TableLike | None = None,
    method: str | Sequence[str] = "all",
    n_bands: int = 10,
    cameras: str | Sequence[str] | Mapping[str, str | Camera] | None = None,
    group: str | None = None,
    features: str | Sequence[str] | None = None,
    keep_outliers: bool = False,
    preset: str | None = None,
    tolerance_days: float | None = None,
    id: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> BandSelection:
    """Find the few bands that predict a trait, and tell how accurate and how stable that choice is.

    Each method is run on a Kennard-Stone split, and again on resamples with every choice made anew.

    Parameters
    ----------
    table : Features, DataFrame or path
        A result with spectra, or any table with columns named by wavelength in nm.
    target : str or list of str
        The traits: columns of `table` or of `truth`.
    truth : DataFrame or path, optional
        Ground measurements, joined by plot and date. Not needed if `table` has the target.
    group : str, optional
        The column whose values are held out whole, such as `date` or `year`. By default, the plot.
    features : str or list of str, optional
        The wavelengths to use, in nm, such as `400-1000`. By default all.
    method : str or list of str, default "all"
        pls, vip, bolasso, ensemble, all (those four), search or rfecv.
    n_bands : int, default 10
        The most bands that a selector keeps, up to 30.
    cameras : str, list or dict, optional
        Cameras to try: names, texts such as "560:27,668:14", or a dict of (centre, width) pairs in nm. By
        default all that are known.
    keep_outliers : bool, default False
        Skip the outlier screen.
    preset : {"default", "published"}, optional
        `published` validates as the paper did.
    tolerance_days : float, default 3
        How far a measurement may be from its flight.
    id : str, optional
        The column that names the plots. By default it is found by its name.
    seed : int, default 0
        For the folds and trees.
    progress : callable, optional
        Called with a stage's name and the fraction of it that is done.

    Returns
    -------
    BandSelection
        With `table`, `summary`, `figures()` and `model()`.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", cube="sample_data/hsi.tif")
    >>> found = uavlai.bands(features, truth="sample_data/lai.csv", target="lai", method="vip", n_bands=3)
    >>> found.summary["vip"]["equation"]["text"]
    'lai = ...'
    """
    methods, cameras = _methods(method), _cameras(cameras)
    if not (isinstance(n_bands, int | np.integer) and 1 <= n_bands <= MOST_SELECTED):
        raise InputError(f"The number of bands is {n_bands!r}. Use a whole number from 1 to {MOST_SELECTED}.")
    if not as_list(target):
        raise InputError("No target is named. Give the trait's column, such as --target lai.")
    source = Source.read(table)
    columns, where = source.table.columns, source.where
    if not band_columns(columns):
        raise InputError(
            f"{where}: has no spectra. Give a table with columns named by wavelength, such as 550 or R550, "
            "or a result extracted with --cube."
        )
    deviations = "rfecv" in methods and bool(band_columns(columns, STD_PREFIX))
    features = features or ["bands", *[f"{STD_PREFIX}bands"] * deviations]

    # Every target is read before any is worked on, so that a mistake shows at once.
    datasets, options = {}, (truth, group, features, tolerance_days, id, preset, seed)
    for name in as_list(target):
        data = training_data(table, name, *options, whole_season=False)
        if data.target in datasets:
            raise InputError(f"The target '{data.target}' is named twice. Name each once.")
        datasets[data.target] = usable_spectra(data, deviations, where)

    results, needed = {}, dict.fromkeys(["pls", *methods])  # Full-band PLS is always the yardstick.
    for number, (name, data) in enumerate(datasets.items()):
        study, fits = Study(data, n_bands, keep_outliers), {}
        for each in needed:
            fits[each] = study.fit_method(each)
            if progress:
                progress(f"Choosing bands for {name}", (number + len(fits) / len(needed)) / len(datasets))
        summaries = {each: summarise_method(data, fits[each], each) for each in methods}
        if max(summary["resampled"]["r2"] for summary in summaries.values()) < LITTLE_SKILL_R2:
            data.warn(f"On resampled rows no method predicts {name} much better than its mean.")
        shared = {"study": summarise_study(study, fits["pls"], cameras)}
        by_method = {each: json_values(summaries[each] | shared) for each in methods}
        results[name] = TraitResult(data, fits, by_method)
    return BandSelection(results)


def _methods(method: str | Sequence[str]) -> list[str]:
    names = [part.strip().lower() for text in as_list(method) for part in text.split(",")]
    if not names or set(names) - {"all", *METHODS}:
        raise InputError(f"There is no method {method!r}. Use all, {', '.join(METHODS)}.")
    return [name for name in METHODS if name in names or ("all" in names and name in _ALL)]


def _cameras(cameras: str | Sequence[str] | Mapping[str, str | Camera] | None) -> dict[str, Camera]:
    if not isinstance(cameras, Mapping):
        cameras = {name: name for name in as_list(cameras) or CAMERAS}
    return {name: camera_bands(camera) for name, camera in cameras.items()}
