"""Read plot polygons, with their names and the user's attributes."""

import warnings
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely

from uavlai.columns import KEYS, free_names
from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.readers.crs import crs_name, metric_crs, parse_crs
from uavlai.readers.tables.ids import as_ids, id_column
from uavlai.readers.tables.names import find_column, listed
from uavlai.settings import Settings

MOST_PLOTS = 200_000
MOST_PLOT_AREA_HA = 2_000_000

_SUFFIXES = (".geojson", ".json", ".shp", ".zip", ".gpkg", ".kml", ".kmz", ".fgb")
_OUR_PREFIXES = ("rgb_", "hsi_", "lidar_", "dsm_", "qc_")
# These belong to KML's markup, and GDAL reports them whether or not they are filled.
_KML_FIELDS = ["id", "altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"]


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
    if not 0 < len(frame) <= MOST_PLOTS:
        raise InputError(f"{where}: holds {len(frame):,} plots. Give from 1 to {MOST_PLOTS:,}.")

    if frame.columns.has_duplicates:
        raise InputError(f"{where}: two columns have the same name. Rename one.")

    notes: list[str] = []
    geometry = _located(_polygons(frame.geometry, where), where, settings, notes)
    attributes = pd.DataFrame(frame.drop(columns=frame.geometry.name)).rename(columns=str)
    for name in attributes.columns[attributes.dtypes == "object"]:
        if pd.api.types.infer_dtype(attributes[name]).startswith("mixed"):
            attributes[name] = attributes[name].map(str, na_action="ignore")
    column = find_column(attributes.columns, settings.id, where) if settings.id else None
    column = column or id_column([name for name in attributes if as_ids(attributes[name]).notna().any()])
    if column is None:
        ids = pd.Series(np.arange(1, len(frame) + 1).astype(str))
        notes.append(
            f"{where}: no column names the plots, so they are numbered in order. Use --id to pick one."
        )
    else:
        ids = _checked_ids(as_ids(attributes[column]), f"{where}: column '{column}'")
        if column.lower() == "plot_id":
            attributes = attributes.drop(columns=column)

    names = free_names(attributes.columns, [*KEYS, "fid", "geom", "geometry"], _OUR_PREFIXES)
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
        grown = outlines.to_crs(metric_crs(plots)).buffer(settings.buffer, join_style="mitre")
        if grown.is_empty.all():
            raise InputError(f"A buffer of {settings.buffer} m leaves nothing of any plot. Shrink them less.")
        outlines = grown.to_crs(plots.crs)
    return gpd.GeoDataFrame({"plot_id": plots["plot_id"]}, geometry=outlines)


def read_polygons(file: Path, wanted: str | None) -> gpd.GeoDataFrame:
    """The one polygon layer of a file, or the one wanted, as it is stored."""
    suffix = file.suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"{file}: is not a file of plot polygons. Give one of: {' '.join(_SUFFIXES)}.")
    try:
        with warnings.catch_warnings():
            # GDAL remarks on repeated feature numbers and measured geometry; neither is used.
            warnings.simplefilter("ignore")
            dataset, layer = _polygon_layer(file, wanted)
            options = {"DATE_AS_STRING": "YES"} if suffix in (".geojson", ".json") else {}
            frame = pyogrio.read_dataframe(
                dataset, layer=layer, max_features=MOST_PLOTS + 1, on_invalid="fix", **options
            )
    except (RuntimeError, UnicodeError, zipfile.BadZipFile, shapely.errors.ShapelyError) as error:
        cause = str(error).split("; It might help")[0]
        raise InputError(
            f"{file}: cannot be read as plot polygons ({cause}). Export it again; a Shapefile needs its "
            ".shx, .dbf and .prj beside it."
        ) from None
    if suffix in (".kml", ".kmz"):
        frame = frame.drop(columns=_KML_FIELDS, errors="ignore").dropna(axis=1, how="all")
    return frame


def _polygon_layer(file: Path, wanted: str | None) -> tuple[str, str]:
    datasets = [str(file.absolute())]
    if file.suffix.lower() in (".zip", ".kmz"):
        with zipfile.ZipFile(file) as archive:
            datasets = [
                f"/vsizip/{{{file.absolute()}}}/{name}"
                for name in archive.namelist()
                if name.lower().endswith((".shp", ".kml", ".gpkg", ".geojson")) and "__MACOSX" not in name
            ]
    layers = [(dataset, name, kind) for dataset in datasets for name, kind in pyogrio.list_layers(dataset)]
    usable = [
        (dataset, name)
        for dataset, name, kind in layers
        if kind and (name.lower() == wanted.lower() if wanted else "Point" not in kind and "Line" not in kind)
    ]
    if len(usable) == 1:
        return usable[0]
    listing = ", ".join(f"{name} ({kind or 'table'})" for _, name, kind in layers) or "no layer"
    remedy = "Name the plots' layer with --layer." if usable or wanted else "Plots must be polygons."
    raise InputError(f"{file}: holds {listing}. {remedy}")


def _polygons(geometry: gpd.GeoSeries, where: str) -> gpd.GeoSeries:
    shapes = shapely.force_2d(geometry.to_numpy())
    shapes[shapely.is_missing(shapes) | shapely.is_empty(shapes)] = shapely.Polygon()
    if (shapely.get_dimensions(shapes) < 2).any():
        listing = ", ".join(f"{count} {kind}" for kind, count in geometry.geom_type.value_counts().items())
        raise InputError(f"{where}: holds {listing}. Plots must be polygons: remove or convert the others.")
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
    if geometry.crs is None or geometry.crs.name.lower().startswith("undefined") or impossible():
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
    largest_ha = plots.to_crs(metric_crs(plots)).area.max() / 1e4
    if not largest_ha <= most_ha:
        raise InputError(
            f"{where}: a plot covers {largest_ha:,.0f} ha; the limit is {most_ha:,} ha. "
            "Check the plots' CRS, or split the polygon."
        )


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
