"""Analyse a field trial."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from uavlai import __version__
from uavlai.columns import FLAGS
from uavlai.errors import InputError
from uavlai.files import user_path
from uavlai.readers.tables.table import TableLike
from uavlai.trials.analysis import NOT_ANALYSED, TRIAL_FLAGS, Analysis, TraitResult
from uavlai.workflows.trial.layout import Layout, Roles, trial_layout
from uavlai.workflows.trial.methods_text import methods_text
from uavlai.workflows.trial.plots import read_trial_plots
from uavlai.workflows.trial.result import Trial
from uavlai.workflows.trial.tables import plot_columns, plot_table, result_layers
from uavlai.workflows.trial.traits import Trait, chosen_traits

Names = str | Sequence[str] | None


def trial(
    table: TableLike,
    *,
    genotype: str | None = None,
    traits: Names = None,
    truth: TableLike | None = None,
    row: str | None = None,
    column: str | None = None,
    replicate: str | None = None,
    block: str | None = None,
    treatment: Names = None,
    whole_plot: Names = None,
    spatial: bool = True,
    progress: Callable[[str, float], None] | None = None,
) -> Trial:
    """Genotype values, heritability and treatment effects, corrected for where each plot lies.

    Each trait on each date is fitted by REML to

        y = genotype + treatments + replicate + f(row, column) + block + row + column + error

    where f is a two-dimensional P-spline, and block, row and column are random (Rodriguez-Alvarez, Boer,
    van Eeuwijk and Eilers 2018). Genotypes are fixed for the BLUEs and random for the BLUPs. Treatments are
    tested as by Kenward and Roger (1997).

    Parameters
    ----------
    table : path, Features or DataFrame
        A result of `extract`, `season` or `predict`, or any table with a row per plot, or per plot and date.
    genotype : str, optional
        The column that names the genotypes. Needed unless `treatment` is given.
    traits : str or list of str, optional
        Columns or wildcards, such as ``"rgb_*"``. By default every measured trait on every date, the season
        traits and the predictions.
    truth : path or DataFrame, optional
        More traits by plot, such as yield. It may hold the design's columns too.
    row, column : str, optional
        The plots' positions, counted in plots. By default the columns of `grid`, or else from the polygons.
    replicate : str, optional
        The column of complete replicates, which are fixed.
    block : str, optional
        The column of blocks within replicates, which are random.
    treatment : str or list of str, optional
        Up to four factors, which are crossed with each other and with the genotype.
    whole_plot : str or list of str, optional
        In a split plot, the factors that were applied to whole plots, or the column that names those. By
        default they are found from the blocks and the plots' positions or order. ``"none"`` says that every
        plot was treated on its own.
    spatial : bool
        False ignores the positions, and fits no trend, rows or columns.
    progress : callable, optional
        Called with the stage and the fraction done.

    Returns
    -------
    Trial
        Its `genotypes`, `traits`, `means` and `tests` are tables, in each trait's own unit.

    Examples
    --------
    Three varieties in three replicates. The mean squares are 27 for varieties and 0.25 for error, so the
    heritability is 1 - 0.25 / 27.

    >>> import pandas as pd
    >>> import uavlai
    >>> plots = pd.DataFrame({"variety": list("ABC") * 3, "rep": [1, 1, 1, 2, 2, 2, 3, 3, 3]})
    >>> plots["tonnes"] = [4.5, 6.5, 10, 4.5, 8.5, 11, 6, 9, 12]
    >>> result = uavlai.trial(plots, genotype="variety", replicate="rep")
    >>> result.genotypes[["genotype", "blue", "rank"]].round(2)
      genotype  blue  rank
    0        A   5.0     3
    1        B   8.0     2
    2        C  11.0     1
    >>> result.traits["heritability"].round(3).item()
    0.991
    """
    whole = [name for name in _listed(whole_plot) if name.lower() != "none"] if whole_plot else None
    roles = Roles(genotype, _listed(treatment), replicate, block, whole, row, column)
    plots = read_trial_plots(table, truth, roles.names())
    roles = roles.spelt_as(plots.found)
    layout = trial_layout(plots, roles, spatial)
    whole_names = [name for source in plots.measurements for name in source.table]
    chosen = chosen_traits(plots, _listed(traits, whole_names), roles.replicate)
    # The matrices are so small that BLAS threads would slow the fits down.
    with threadpool_limits(1):
        results = dict(_analysed(layout, chosen, progress))
    analysed = [(trait, results[number]) for number, trait in enumerate(chosen)]
    if all(result.plots.empty for _, result in analysed):
        causes = [f"{trait.name}: {result.summary['message']}" for trait, result in analysed]
        raise InputError(
            "\n".join([f"{plots.where}: no trait could be analysed.", *dict.fromkeys(causes[:10])])
        )

    design = layout.design
    wholes = {" by ".join(names): int(codes.max()) + 1 for names, codes in design.whole_plots.items()}
    named = {"features": table, "truth": truth}
    paths = {role: path for role, path in named.items() if isinstance(path, str | os.PathLike)}
    files = {role: user_path(path).absolute() for role, path in paths.items()}
    return Trial(
        plot_table(plots, layout, analysed),
        result_layers(design, analysed),
        plot_columns(plots, analysed),
        {
            "trial": roles._asdict() | {"positions": layout.source, "whole_plots": wholes},
            "inputs": [{"sensor": role, "path": str(path), "date": None} for role, path in files.items()],
            "attributes": list(design.factors),
            "flags": plots.flags | TRIAL_FLAGS,
            "notes": plots.notes,
            "methods_text": {"trial": methods_text(layout, analysed)},
            "versions": {"uavlai": __version__},
        },
    )


def _listed(names: Names, whole: Iterable[str] = ()) -> list[str]:
    """One name, a list, or names with commas between. One of `whole` may have a comma in it."""
    texts = [names] if isinstance(names, str) else list(names or ())
    parts = (part.strip() for text in texts for part in ([text] if text in whole else str(text).split(",")))
    return list(filter(None, parts))


def _analysed(
    layout: Layout, traits: list[Trait], progress: Callable[[str, float], None] | None
) -> Iterator[tuple[int, TraitResult]]:
    """Each trait's number and result. Those that were measured on the same plots share their models."""
    design, used = layout.design, layout.used
    # A fault in the whole design stops the run. One caused by missing values only skips those traits.
    analysis = Analysis(design, every := np.ones(len(design), bool))
    known = [every if trait.problem else ~np.isnan(trait.values[used]) for trait in traits]
    for done, number in enumerate(sorted(range(len(traits)), key=lambda number: (~known[number]).tobytes())):
        trait = traits[number]
        if progress:
            progress(f"Fitting {trait.name}", done / len(traits))
        try:
            if trait.problem:
                raise InputError(trait.problem)
            if not np.array_equal(analysis.known, known[number]):
                analysis = Analysis(design, known[number])
            yield number, analysis.run(trait.values[used], trait.limits[used], trait.flags[used])
        except InputError as error:
            yield number, TraitResult({"message": str(error), FLAGS: NOT_ANALYSED})
