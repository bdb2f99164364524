"""Read plot polygons, with their names and the user's attributes."""

import re
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.columns import KEYS, free_names
from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.installed import own_prefixes
from uavlai.readers.crs import crs_name, in_metres, parse_crs, reproject
from uavlai.readers.tables.ids import as_ids, id_column
from uavlai.readers.tables.names import MISSING, find_column, listed
from uavlai.readers.vectors.kml import FOLDER
from uavlai.readers.vectors.layers import SUFFIXES, open_layers
from uavlai.readers.vectors.outlines import closed_as_polygons, is_boundary
from uavlai.settings import Settings

MOST_PLOTS = 200_000
MOST_PLOT_AREA_HA = 2_000_000

# These have no layer that is meant for plots alone, as a GIS file has.
_DRAWINGS = (".kml", ".kmz", ".dxf")
# The kinds of layer that may hold plots. Lines are tried only if there are no polygons.
_OUTLINE_KINDS = ("Polygon|Surface|Unknown|Collection", "Line|Curve")
# What programs put in an ID column that nobody filled in.
_UNFILLED = re.compile(r"0+|-1|-?9999?|untitled.*|(sin título|unbenannt).*|.*sans titre", re.IGNORECASE)


def read_plots(source: PathLike | gpd.GeoDataFrame, settings: Settings) -> gpd.GeoDataFrame:
    """`plot_id` (text), the user's attributes and valid 2-D polygons, in the source's order and CRS.

    Whatever had to be assumed is listed in `attrs["notes"]`.
    """
    if isinstance(source, gpd.GeoSeries):
        source = gpd.GeoDataFrame(geometry=source)
    if isinstance(source, gpd.GeoDataFrame):
        where, frame = "The plots", source.reset_index(drop=not any(source.index.names))
    else:
        where, frame = str(source), read_polygons(existing_file(source), settings.layer)
        if Path(source).suffix.lower() in _DRAWINGS:
            frame = _without_boundary(frame)
    if not 0 < len(frame) <= MOST_PLOTS:
        raise InputError(f"{where}: holds {len(frame):,} plots. Give from 1 to {MOST_PLOTS:,}.")

    if frame.columns.has_duplicates:
        raise InputError(f"{where}: two columns have the same name. Rename one.")

    left_out = [] if isinstance(source, gpd.GeoDataFrame) else frame.attrs.get("notes", [])
    notes = [f"{where}: {note}" for note in left_out]
    geometry = checked_outlines(frame.geometry, where, settings, notes)
    attributes = pd.DataFrame(frame.drop(columns=frame.geometry.name)).rename(columns=str)
    for name in attributes.columns[attributes.dtypes == "object"]:
        if pd.api.types.infer_dtype(attributes[name]).startswith("mixed"):
            attributes[name] = attributes[name].map(str, na_action="ignore")
    column = find_column(attributes.columns, settings.id, where) if settings.id else None
    column = column or id_column([name for name in attributes if _filled_in(as_ids(attributes[name]))])
    if column is None:
        ids = pd.Series(np.arange(1, len(frame) + 1).astype(str))
        notes.append(
            f"{where}: no column names the plots, so they are numbered in order. Use --id to pick one."
        )
    else:
        ids = _checked_ids(as_ids(attributes[column]), f"{where}: column '{column}'")
        if column.lower() == "plot_id":
            attributes = attributes.drop(columns=column)

    names = free_names(attributes.columns, [*KEYS, "fid", "geom", "geometry"], own_prefixes())
    if changes := [f"{old} to {new}" for old, new in names.items() if old != new]:
        notes.append(f"{where}: columns were renamed to avoid a clash: {', '.join(changes)}.")
    table = pd.concat([ids.astype(str).rename("plot_id"), attributes.rename(columns=names)], axis=1)
    plots = gpd.GeoDataFrame(table, geometry=geometry)
    plots.attrs["notes"] = notes
    return plots


def measured_outlines(plots: gpd.GeoDataFrame, settings: Settings) -> gpd.GeoDataFrame:
    """`plot_id` and the polygons that the sensors measure: the plots, buffered by metres on the ground."""
    outlines = plots.geometry
    if settings.buffer:
        grown = in_metres(plots).buffer(settings.buffer, join_style="mitre")
        if grown.is_empty.all():
            raise InputError(f"A buffer of {settings.buffer} m leaves nothing of any plot. Shrink them less.")
        outlines = gpd.GeoSeries(reproject(grown, plots.crs), plots.index, plots.crs)
    return gpd.GeoDataFrame({"plot_id": plots["plot_id"]}, geometry=outlines)


def checked_outlines(
    shapes: gpd.GeoSeries, where: str, settings: Settings, notes: list[str]
) -> gpd.GeoSeries:
    """Valid 2-D polygons with a CRS. What had to be assumed is added to `notes`."""
    return _located(_polygons(shapes, where), where, settings, notes)


def read_polygons(file: Path, wanted: str | None, usual: str = "") -> gpd.GeoDataFrame:
    """The one polygon layer of a file, or the one wanted, as it is stored.

    With `usual`, a layer of that name is taken from among several.
    """
    if file.suffix.lower() not in SUFFIXES:
        raise InputError(f"{file}: is not a file of plot polygons. Give one of: {' '.join(SUFFIXES)}.")
    with open_layers(file, MOST_PLOTS + 1) as layers:
        if file.suffix.lower() in (".kml", ".kmz") and len(layers) == 1:
            return _plot_folders(layers[0].read(), file, None if wanted == layers[0].name else wanted)
        if wanted:
            usable = [layer for layer in layers if layer.kind and layer.name.lower() == wanted.lower()]
        else:
            drawn = ([own for own in layers if re.search(kinds, own.kind or "")] for kinds in _OUTLINE_KINDS)
            usable = next(filter(None, drawn), [])
            usable = [layer for layer in usable if layer.name.lower() == usual] or usable
        if len(usable) == 1:
            return usable[0].read()
    listing = ", ".join(f"{layer.name} ({layer.kind or 'table'})" for layer in layers) or "no layer"
    remedy = "Name the plots' layer with --layer." if usable or wanted else "Plots must be polygons."
    if usual:
        remedy = f"Give one layer of polygons, or call it '{usual}'."
    raise InputError(f"{file}: holds {listing}. {remedy}")


def _plot_folders(marks: gpd.GeoDataFrame, file: Path, wanted: str | None) -> gpd.GeoDataFrame:
    """The placemarks of the wanted folder, or else of every folder that holds an outline."""
    folders = marks.get(FOLDER, pd.Series("", marks.index)).fillna("")
    notes = marks.attrs.get("notes", [])
    if wanted:
        keep = folders.str.lower() == wanted.lower()
        if not keep.any():
            raise InputError(
                f"{file}: has no folder '{wanted}', only {listed(folders.unique())}. Correct --layer."
            )
    else:
        outlines = shapely.get_dimensions(closed_as_polygons(marks.geometry.to_numpy())) == 2
        keep = (outlines | marks.geometry.isna()) | (not outlines.any())
        if not keep.all():
            others = listed(marks.get("Name", folders)[~keep].fillna("unnamed"))
            notes.append(f"{(~keep).sum()} points and open lines were left out: {others}.")
    plots = marks[keep].reset_index(drop=True)
    if folders[keep].nunique() > 1:
        notes.append(f"the folders {listed(folders[keep].unique())} were read together; --layer picks one.")
    else:
        plots = plots.drop(columns=FOLDER, errors="ignore")
    plots.attrs["notes"] = notes
    return plots


def _without_boundary(drawn: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    boundary = is_boundary(drawn.geometry.to_numpy())
    plots = drawn[~boundary].reset_index(drop=True)
    if boundary.any():
        names = listed(drawn.get("Name", pd.Series(index=drawn.index))[boundary].fillna("unnamed"))
        note = f"an outline round most of the others is the field's boundary, and was left out: {names}."
        plots.attrs["notes"] = [*drawn.attrs.get("notes", []), note]
    return plots


def _polygons(geometry: gpd.GeoSeries, where: str) -> gpd.GeoSeries:
    shapes = closed_as_polygons(geometry.to_numpy())
    shapes[shapely.is_missing(shapes) | shapely.is_empty(shapes)] = shapely.Polygon()
    if (shapely.get_dimensions(shapes) < 2).any():
        listing = ", ".join(f"{count} {kind}" for kind, count in geometry.geom_type.value_counts().items())
        raise InputError(
            f"{where}: holds {listing}. Plots must be polygons or closed lines: remove the others."
        )
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise InputError(f"{where}: a polygon has a corner that is not a number. Export the plots again.")
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    shapes[mixed] = shapely.buffer(shapely.make_valid(shapes[mixed]), 0)
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    if shapely.is_empty(shapes).all():
        raise InputError(f"{where}: no row has a polygon. Give the file with the plots' outlines.")
    return gpd.GeoSeries(shapes, crs=geometry.crs)


def _located(geometry: gpd.GeoSeries, where: str, settings: Settings, notes: list[str]) -> gpd.GeoSeries:
    def impossible() -> bool:
        return geometry.crs.is_geographic and bool((abs(geometry.total_bounds) > [360, 90, 360, 90]).any())

    # GeoJSON without a `crs` member is read as lon/lat whatever its numbers are.
    local = settings.crs and parse_crs(settings.crs).is_engineering and geometry.crs == "EPSG:4326"
    if geometry.crs is None or geometry.crs.name.lower().startswith("undefined") or local or impossible():
        if settings.crs:
            geometry = geometry.set_crs(parse_crs(settings.crs), allow_override=True)
        if not settings.crs or impossible():
            x, y = geometry.total_bounds[:2]
            raise InputError(
                f"{where}: states no CRS that fits coordinates such as {x:.10g}, {y:.10g}. "
                "Give it with --crs, as in --crs EPSG:32616."
            )
        notes.append(f"{where}: states no CRS; {crs_name(geometry.crs)} was taken from --crs.")
    if len(geometry.crs.axis_info) > 2:
        geometry = geometry.set_crs(geometry.crs.to_2d(), allow_override=True)
    check_plot_area(geometry, MOST_PLOT_AREA_HA, where)
    return geometry


def check_plot_area(plots: gpd.GeoDataFrame | gpd.GeoSeries, most_ha: int, where: str) -> None:
    """Refuse a plot past a size limit. A wrong CRS is the usual cause."""
    largest_ha = in_metres(plots).area.max() / 1e4
    if not largest_ha <= most_ha:
        raise InputError(
            f"{where}: a plot covers {largest_ha:,.0f} ha; the limit is {most_ha:,} ha. "
            "Check the plots' CRS, or split the polygon."
        )


def _filled_in(ids: pd.Series) -> bool:
    """Whether a column holds more than blanks, or the same default in every row."""
    values = set(ids.dropna())
    if len(ids) > 1 and len(values) == 1:
        return not any(value.lower() in MISSING or _UNFILLED.fullmatch(value) for value in values)
    return bool(values)


def _checked_ids(ids: pd.Series, where: str) -> pd.Series:
    if ids.isna().any():
        rows = listed(np.flatnonzero(ids.isna()) + 1, 20)
        raise InputError(
            f"{where} is empty in rows {rows}. Name every plot, or pick another column with --id."
        )
    if ids.duplicated().any():
        repeated = listed(ids[ids.duplicated()].unique(), 20)
        raise InputError(f"{where} repeats the IDs {repeated}. Make them unique, or pick another with --id.")
    return ids
