"""From the columns that the user names to the trial's design."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from uavlai.errors import InputError
from uavlai.missing_codes import likely_codes
from uavlai.readers.crs import in_metres
from uavlai.readers.field_plan import position_columns
from uavlai.readers.tables.cells import numbers
from uavlai.readers.tables.names import listed, match_column, natural_order
from uavlai.readers.tables.truth import PLACES
from uavlai.trials.design import Design
from uavlai.trials.matrix import is_nested
from uavlai.trials.positions import polygon_positions
from uavlai.trials.whole_plots import with_whole_plots
from uavlai.workflows.trial.levels import BLANK, check_unmerged, factor, without_blanks
from uavlai.workflows.trial.plots import REPLICATE_NAMES, Plots, context_columns

MOST_TREATMENTS = 4
# The trend has three fixed effects and up to seven variances, which fewer plots cannot support.
_FEWEST_PLOTS_FOR_TREND = 20
# With 9 degrees of freedom for error, a trend made simulated BLUEs worse. With 19 it broke even.
_FEWEST_DF_FOR_TREND = 18
# A column `location` with fewer plots to each value names places within one field.
_FEWEST_PLOTS_IN_TRIAL = 4


class Roles(NamedTuple):
    """The columns of the design, as the user names them. `whole_plot` is None unless the user says."""

    genotype: str | None
    treatments: list[str]
    replicate: str | None
    block: str | None
    whole_plot: list[str] | None
    row: str | None
    column: str | None

    def names(self) -> list[str]:
        """All of them. Roles that cannot go together are refused."""
        compared = [*filter(None, [self.genotype]), *self.treatments]
        if not compared:
            raise InputError("Name what to compare, with --genotype or --treatment.")
        if len(self.treatments) > MOST_TREATMENTS:
            raise InputError(
                f"At most {MOST_TREATMENTS} treatments can be crossed. Combine some in one column."
            )
        if len({name.lower() for name in (*compared, self.replicate or "")}) <= len(compared):
            raise InputError("Genotype, treatments and replicate each need a column of their own.")
        others = (self.replicate, self.block, *(self.whole_plot or ()), self.row, self.column)
        return list(dict.fromkeys([*compared, *filter(None, others)]))

    def spelt_as(self, found: dict[str, str]) -> "Roles":
        """With the columns' own spelling."""
        spelt = (
            [found[name] for name in role] if isinstance(role, list) else role and found[role]
            for role in self
        )
        return Roles._make(spelt)


class Layout(NamedTuple):
    """The `design` of the plots that are `used`. `source` says where its positions are from, if anywhere."""

    design: Design
    used: np.ndarray
    source: str | None


def trial_layout(plots: Plots, roles: Roles, spatial: bool) -> Layout:
    """The design. Plots without a genotype, treatment or position are left out, with a note."""
    compared = [*filter(None, [roles.genotype]), *roles.treatments]
    names = filter(None, (*compared, roles.replicate, roles.block, *(roles.whole_plot or ())))
    given = plots.table[list(dict.fromkeys(names))]
    check_unmerged(plots, given, [*filter(None, (roles.row, roles.column))] * spatial)
    labels = given.astype(object).apply(without_blanks)
    source, positions = _positions(plots, roles) if spatial else (None, None)
    lacking = labels[compared].isna()
    if positions is not None:
        lacking = pd.concat([lacking, pd.Series(np.isnan(positions).any(axis=1), name="position")], axis=1)
    used = ~lacking.any(axis=1).to_numpy()
    if not used.any():
        raise InputError(
            f"{plots.where}: no plot has its {listed(lacking.columns[lacking.any()])}. Fill them in."
        )
    for name, blank in lacking.items():
        if blank.any():
            plots.notes.append(f"Left out for having no {name}: {listed(plots.ids[blank])}.")
    labels = labels[used]
    # A replicate's own spellings never meet, as each plot is in one.
    groups = {name: labels.get(roles.replicate) if name in compared else labels[name] for name in labels}
    factors = pd.DataFrame({name: factor(plots, labels[name], groups[name]) for name in labels})
    placed = None if positions is None else positions[used]
    design = Design(factors, roles.genotype, tuple(roles.treatments), roles.replicate, roles.block, placed)
    if design.replicate and positions is None and not plots.named:
        repeats = np.bincount(design.codes(*design.compared, design.replicate, design.block))
        design = replace(design, rows_unsure=bool(np.median(repeats) > 1))
    order = np.argsort([natural_order(name) for name in plots.ids[used]], kind="stable")
    design = with_whole_plots(design, roles.whole_plot, order)
    if reason := _why_no_trend(design):
        plots.notes.append(f"No trend was fitted, as {reason}.")
        design, source = replace(design, positions=None), None
    design = replace(design, several_trials=_spans_trials(plots, design, used))
    _remark(plots, design, spatial and positions is None)
    return Layout(design, used, source)


def _why_no_trend(design: Design) -> str:
    """Why the positions are not to be used; empty if they are."""
    if design.positions is None:
        return ""
    if len(design) < _FEWEST_PLOTS_FOR_TREND:
        return f"that takes {_FEWEST_PLOTS_FOR_TREND} plots"
    if not design.treatments and design.is_short_of(_FEWEST_DF_FOR_TREND):
        return f"that takes {_FEWEST_DF_FOR_TREND} degrees of freedom for error, and so more replicates"
    incomplete = design.codes(design.replicate, design.block).max() > design.codes(design.replicate).max() > 0
    if incomplete and not np.ptp(design.positions, axis=0).all():
        return "the blocks stand for it along a single line of plots. Leave out --block for a smooth one"
    return ""


def _positions(plots: Plots, roles: Roles) -> tuple[str | None, np.ndarray | None]:
    """From the options, else the columns that `grid` wrote, else the polygons."""
    table, names = plots.table, [roles.row, roles.column]
    if not any(names) and {"grid_range", "grid_row"} <= set(table):
        # If two grids were merged into one file, their numbers repeat and cannot serve as positions.
        names = names if table.duplicated(["grid_range", "grid_row"]).any() else ["grid_range", "grid_row"]
    if not any(names):
        return (None, None) if plots.geometry is None else ("polygons", _from_polygons(plots))
    positions = np.column_stack([_axis(plots, name) if name else np.ones(len(table)) for name in names])
    source = " and ".join(filter(None, names))
    shared = pd.DataFrame(positions).dropna().duplicated(keep=False)
    if all(names) and shared.any():
        raise InputError(
            f"{plots.where}: the plots {listed(plots.ids[shared.index[shared]])} share their "
            f"{source} with others. Number rows and columns over the whole field, give one trial at a time, "
            "and name each plot in a column plot_id if it has several readings."
        )
    return source, positions


def _axis(plots: Plots, name: str) -> np.ndarray:
    """Numbers, or labels such as A, B, ..., AA or R1, R2, which are counted in order."""
    labels = plots.table[name].mask(plots.table[name].isin(BLANK))
    if not labels.dropna().astype(str).str[0].str.isalpha().all():
        places = numbers(plots.table, name, plots.where)
        return np.where(likely_codes(places) & ~np.isin(places, (0, -1)), np.nan, places)
    ordered = sorted(labels.dropna().unique(), key=lambda label: (len(label), natural_order(label.upper())))
    return labels.map({label: number for number, label in enumerate(ordered, 1)}).to_numpy(float)


def _from_polygons(plots: Plots) -> np.ndarray:
    shapes = in_metres(plots.geometry).to_numpy()
    drawn = shapely.area(shapes) > 0
    positions = np.full((len(shapes), 2), np.nan)
    positions[drawn] = polygon_positions(shapes[drawn])
    return positions


def _outside_design(plots: Plots) -> pd.DataFrame:
    """The table's columns that have no role in the design."""
    return plots.measurements[0].table.drop(columns=list(plots.found.values()), errors="ignore")


def _spans_trials(plots: Plots, design: Design, used: np.ndarray) -> bool:
    """Whether a column names several sites or years, and no replicate or treatment stands for them."""
    rows, others = plots.measurements[0], _outside_design(plots)
    modelled = [design.codes(name) for name in (design.replicate, *design.treatments) if name]
    for name in filter(None, (match_column(others.columns, kind) for kind in (*PLACES, "year", "season"))):
        trials, names = pd.factorize(others[name].groupby(rows.plot).first()[used])
        several = 1 < len(names) <= len(design) / _FEWEST_PLOTS_IN_TRIAL
        if several and not any(is_nested(codes[trials >= 0], trials[trials >= 0]) for codes in modelled):
            return True
    return False


def _remark(plots: Plots, design: Design, unplaced: bool) -> None:
    """Say what the model takes for granted, and which columns suggest otherwise."""
    rows, others = plots.measurements[0], _outside_design(plots)
    for name in context_columns(others):
        if others[name].groupby(rows.date, dropna=False).nunique().max() > 1:
            plots.notes.append(
                f"The plots differ in '{name}', but were analysed as one trial at one time. "
                "If that column is a trait, it is analysed only when --traits names it."
            )
    replicates = filter(None, (match_column(others.columns, name) for name in REPLICATE_NAMES))
    if not (design.replicate or design.block) and (own := next(replicates, None)):
        plots.notes.append(f"No replicates were fitted. If '{own}' names them, give --replicate {own}.")
    if unplaced:
        row, column = position_columns(others) or ("COLUMN", "COLUMN")
        plots.notes.append(
            f"No trend was fitted, as the plots have no positions. Give --row {row} --column {column}."
        )
    for names, groups in design.whole_plots.items():
        plots.notes.append(f"{' by '.join(names)} was analysed as applied to {groups.max() + 1} whole plots.")
    if design.whole_plots_unsure and len(design.compared) > 1:
        plots.notes.append(
            "Each plot was taken to be treated on its own. If so, give --whole-plot none; "
            "for a split plot, name the factor there."
        )
