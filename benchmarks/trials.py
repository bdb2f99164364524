"""Simulated field trials with known genotype values, trends and treatment effects."""

import numpy as np
import pandas as pd


def field_trend(row: np.ndarray, column: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Patches of soil a quarter of the field across (variance 1), and rows and columns (0.1 each).

    The patches are a sum of random waves, and share no basis with the fitted splines.
    """
    extent = max(np.ptp(row), np.ptp(column))
    waves = random.normal(0, 4 / extent, (2, 30))
    phases = np.column_stack([row, column]) @ waves + random.uniform(0, 2 * np.pi, 30)
    lines = sum(random.normal(0, 0.1**0.5, axis.max() + 1)[axis] for axis in (row, column))
    return np.cos(phases).sum(axis=1) / 15**0.5 + lines


def variety_trial(rows: int, columns: int, genotypes: int, random: np.random.Generator) -> pd.DataFrame:
    """Complete replicates, one after another along the rows."""
    plots = np.arange(rows * columns)
    entries = np.concatenate([random.permutation(genotypes) for _ in range(len(plots) // genotypes)])
    layout = {"row": plots // columns + 1, "col": plots % columns + 1, "rep": plots // genotypes + 1}
    return pd.DataFrame({"plot_id": plots + 1, "genotype": entries, **layout})


def factorial_trial(
    whole: int, sub: int, replicates: int, split: bool, random: np.random.Generator
) -> pd.DataFrame:
    """Factors a and b. A replicate is two rows; if `split`, each level of a has a whole plot in it."""
    parts = []
    for replicate in range(replicates):
        cells = np.concatenate([a * sub + random.permutation(sub) for a in random.permutation(whole)])
        cells = cells if split else random.permutation(cells)
        place = np.arange(len(cells))
        layout = {"row": 2 * replicate + place % 2 + 1, "col": place // 2 + 1, "rep": replicate + 1}
        parts.append(pd.DataFrame({"a": cells // sub, "b": cells % sub, **layout}))
    return pd.concat(parts, ignore_index=True)
