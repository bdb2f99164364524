"""Speed of band selection on simulated canopy spectra, each beside the plain script that it replaces."""

import statistics
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LassoLars
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale
from sklearn.svm import SVR

from benchmarks.timing import UAVLAI, benchmark_parser, print_table, time_process
from uavlai import BoLasso
from uavlai.methods.vegetation.indices import INDICES
from uavlai.models.selection.band_search import SEARCH_RANGES_NM, BandSearch
from uavlai.models.selection.elimination import RecursiveElimination
from uavlai.simulation.optics import leaf_optics, materials

SPECTROMETER_NM = np.arange(501.0, 802)
CUBE_NM = np.linspace(398, 1002, 274).round(1)
Rows = Iterator[list[str]]


def canopies(rows: int, nm: np.ndarray, noise: float, seed: int = 0) -> tuple[np.ndarray, ...]:
    """Band means, band deviations and measured LAI of leaves over soil, with `noise` in each band."""
    random = np.random.default_rng(seed)
    lai = random.uniform(0.3, 6, (rows, 1))
    leaf, through = leaf_optics(nm, random.uniform(20, 60, (rows, 1)))
    absorbed = np.sqrt(1 - leaf - through)
    gap = np.exp(-(0.2 + absorbed) * lai * random.normal(0.6, 0.06, (rows, 1)))
    dense, soil = (
        (1 - absorbed) / (1 + absorbed),
        materials(nm, 0.23)[5] * random.uniform(0.6, 1.3, (rows, 1)),
    )
    means = (dense * (1 - gap) + soil * gap) * random.normal(1, 0.05, (rows, 1))
    deviations = np.abs(dense - soil) * np.sqrt(gap * (1 - gap)) * random.normal(1, 0.2, (rows, 1))
    noisy = np.array([means, deviations]) + random.normal(0, noise, (2, *means.shape))
    return *noisy, lai[:, 0] + random.normal(0, 0.3, rows)


def timed(work: Callable[..., Any], *inputs: Any, runs: int = 1) -> tuple[float, Any]:
    """Median seconds, and the answer. With several runs, one more comes first to load compiled code."""
    seconds = []
    for _ in range(runs + (runs > 1)):
        start = time.perf_counter()
        answer = work(*inputs)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[-runs:]), answer


def row(work: str, ours: float, plain: float, outcome: str) -> list[str]:
    return [work, f"{ours:.3g}", f"{plain:.3g}", f"{plain / ours:.0f}x", outcome]


def plain_bolasso(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    X, y = scale(X), scale(y)
    samples = np.random.RandomState(0).randint(len(y), size=(1000, len(y)))
    return np.mean([LassoLars(alpha=0.001).fit(X[rows], y[rows]).coef_ != 0 for rows in samples], axis=0)


def plain_search(X: np.ndarray, y: np.ndarray) -> dict[str, tuple[int, ...]]:
    best = {}
    for name, index in INDICES.items():
        ranges = (SEARCH_RANGES_NM[role] for role in index.roles)
        candidates = product(*(np.flatnonzero((low <= CUBE_NM) & (high >= CUBE_NM)) for low, high in ranges))
        strength = {
            bands: abs(np.corrcoef(index.formula(*(X[:, band] for band in bands)), y)[0, 1])
            for bands in candidates
            if list(bands) == sorted(set(bands))
        }
        best[name] = max(strength, key=strength.__getitem__)
    return best


def bolasso_rows(runs: int) -> Rows:
    # Noise lets more bands into each fit, which costs us more than it costs the loop.
    for kind, noise in (("smooth", 0.0002), ("noisy", 0.003)):
        X, _, y = canopies(307, SPECTROMETER_NM, noise)
        ours, fitted = timed(BoLasso(alpha=0.001, random_state=0).fit, X, y, runs=runs)
        plain, frequency = timed(plain_bolasso, X, y)
        outcome = f"frequencies differ by at most {np.abs(fitted.frequency_ - frequency).max():.3f}"
        yield row(
            f"BoLasso, 1,000 bootstraps of 307 x 301, {kind}; loop over LassoLars", ours, plain, outcome
        )


def search_rows(runs: int) -> Rows:
    X, _, y = canopies(160, CUBE_NM, 0.002)
    ours, fitted = timed(BandSearch(CUBE_NM).fit, X, y, runs=runs)
    plain, best = timed(plain_search, X, y)
    outcome = f"the same bands for {sum(fitted.bands_[name] == best[name] for name in best)} of 6 indices"
    yield row("Band search, 160 x 274; loop over np.corrcoef", ours, plain, outcome)


def rfecv_rows(runs: int) -> Rows:
    # The number of features kept varies much from trial to trial. The plain forest is too slow to repeat.
    for base, model, trials in (
        ("forest", RandomForestRegressor(random_state=0), 1),
        ("svr", SVR(kernel="linear"), 10),
    ):
        # RFECV's default step of one feature would make the script far slower still.
        peer = RFECV(model, step=0.05, cv=KFold(5, shuffle=True, random_state=0), n_jobs=2)
        results = []
        for seed in range(trials):
            means, deviations, y = canopies(2160, CUBE_NM, 0.002, seed)
            X = scale(np.hstack([means, deviations]))
            for selector, repeats in ((RecursiveElimination(base), runs), (peer, 1)):
                seconds, _ = timed(selector.fit, X[:160], y[:160], runs=repeats)
                kept = selector.support_
                judges = (judge.fit(X[:160, kept], y[:160]) for judge in (clone(model), SVR()))
                errors = [root_mean_squared_error(y[160:], judge.predict(X[160:, kept])) for judge in judges]
                results.append((seconds, *errors))
        (ours, *our_rmse), (plain, *plain_rmse) = np.reshape(results, (trials, 2, 3)).mean(axis=0)
        own, radial = (f"{a:.3f} against {b:.3f}" for a, b in zip(our_rmse, plain_rmse, strict=True))
        outcome = f"RMSE on new rows: base model {own}; untuned radial SVR {radial} (trials: {trials})"
        yield row(f"RFECV, {base}, 160 x 548; scikit-learn's, step 5 %, two jobs", ours, plain, outcome)


def command_rows(work: Path, runs: int) -> Rows:
    X, _, y = canopies(460, SPECTROMETER_NM, 0.003)
    table = work / "spectra-460x301.csv"
    pd.DataFrame(X, columns=SPECTROMETER_NM.astype(int)).assign(lai=y).round(6).to_csv(table, index=False)
    timing = time_process([*UAVLAI, "bands", table, "--target", "lai"], runs=runs)
    outcome = f"with 12 resamples and 5 cameras; {timing.peak_mb:.0f} MB"
    yield ["`uavlai bands`, four methods, 460 x 301, whole process", f"{timing.seconds:.3g}", "", "", outcome]


def main() -> None:
    options = benchmark_parser(__doc__).parse_args()
    runs = max(options.runs, 2)
    parts = bolasso_rows(runs), search_rows(runs), rfecv_rows(runs), command_rows(options.work, runs)
    header = ["Work; plain script", "uavlai (s)", "Plain (s)", "Speed-up", "Result"]
    print_table(header, (line for part in parts for line in part))


if __name__ == "__main__":
    main()
