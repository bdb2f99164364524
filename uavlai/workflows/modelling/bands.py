"""Find the few bands that predict a trait."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from uavlai import __version__
from uavlai.columns import STD_PREFIX
from uavlai.errors import InputError
from uavlai.models.bands.cameras import CAMERAS, Camera, band_responses, camera_bands
from uavlai.models.bands.methods import METHODS
from uavlai.models.bands.spectra import usable_spectra
from uavlai.models.bands.summary import summarise_method, summarise_study
from uavlai.models.bands.trials import run_trials
from uavlai.models.scores import LITTLE_SKILL_R2
from uavlai.outputs.tables import json_values
from uavlai.readers.tables.band_columns import band_columns
from uavlai.readers.tables.table import TableLike
from uavlai.workflows.modelling.band_selection import BandSelection, TraitResult
from uavlai.workflows.modelling.training_data import Source, as_list, is_published, training_data

log = logging.getLogger(__name__)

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
    progress: Callable[[str, float], None] | None = None,
) -> BandSelection:
    """Choose at most `n_bands` bands for each `target`, and tell how accurate and how stable the choice is.

    `method` is pls, vip, bolasso, ensemble, all (those four), search or rfecv, or several of them.
    `cameras` are names, texts such as "560:27,668:14", or a mapping of names to (centre, width) pairs in nm;
    by default all that we know. `features` narrows the wavelengths, as in "400-1000". The other arguments
    are those of `train`.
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
    read = partial(
        training_data, truth=truth, group=group, features=features, tolerance_days=tolerance_days, id=id
    )

    # Every target is read before any is worked on, so that a mistake shows at once.
    datasets = {}
    for name in as_list(target):
        given = read(table, target=name)
        if given.target in datasets:
            raise InputError(f"The target '{given.target}' is named twice. Name each once.")
        data = usable_spectra(given, deviations, where)
        for note in data.notes[len(given.notes) :]:
            log.warning(note)
        datasets[data.target] = data, is_published(preset, data, group)

    def advance(number: int, name: str, done: float) -> None:
        if progress:
            progress(f"Choosing bands for {name}", (number + done) / len(datasets))

    results = {}
    for number, (name, (data, published)) in enumerate(datasets.items()):
        responses = {
            camera: band_responses(data.layout.wavelengths, pairs) for camera, pairs in cameras.items()
        }
        covered = {camera: np.isfinite(weights[:, 0]) for camera, weights in responses.items()}
        trials = run_trials(
            data,
            methods,
            {camera: responses[camera][seen] for camera, seen in covered.items() if seen.any()},
            n_bands=n_bands,
            published=published,
            keep_outliers=keep_outliers,
            seed=seed,
            advance=partial(advance, number, name),
        )
        summaries = {method: summarise_method(data, trials, method) for method in methods}
        if max(summary["resampled"]["r2"] for summary in summaries.values()) < LITTLE_SKILL_R2:
            data.notes.append(f"On resampled rows no method predicts {name} much better than its mean.")
            log.warning(data.notes[-1])
        study = summarise_study(data, trials, cameras, covered) | {
            "preset": "published" if published else "default",
            "group": None if published else data.group,
            "seed": seed,
            "truth": data.truth,
            "notes": data.notes,
            "version": __version__,
        }
        summaries = {method: json_values(summary | {"study": study}) for method, summary in summaries.items()}
        results[name] = TraitResult(data, trials, summaries)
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
