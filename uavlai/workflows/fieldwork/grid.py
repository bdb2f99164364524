"""Plot polygons from a trial's corners or origin, named by a numbering, a field map or a field book."""

import logging
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import free_names
from uavlai.errors import InputError
from uavlai.files import PathLike, check_output
from uavlai.methods import trial_layout as layout
from uavlai.outputs.figures.files import FIGURE_SUFFIXES, save_figure
from uavlai.outputs.geopackage.write import PLOT_SUFFIXES, write_plots
from uavlai.readers.crs import crs_name, reproject
from uavlai.readers.field_plan import book_positions, position_columns, read_field_book, read_field_map
from uavlai.readers.plots import MOST_PLOTS
from uavlai.readers.rasters.channels import scaled_bands
from uavlai.readers.rasters.orthomosaic import open_orthomosaic
from uavlai.readers.rasters.preview import preview as thinned
from uavlai.readers.rasters.raster import Raster, open_raster
from uavlai.readers.site import Site, given_numbers, read_site
from uavlai.readers.tables.ids import match_ids
from uavlai.readers.tables.names import listed, natural_order
from uavlai.readers.tables.table import TableLike, source_name
from uavlai.settings import Settings

log = logging.getLogger(__name__)

_LONGEST_SIDE_M = 20_000


def grid(
    output: PathLike | None = None,
    *,
    corners: Any = None,
    origin: Any = None,
    angle: float | None = None,
    crs: Any = None,
    rows: int | None = None,
    ranges: int | None = None,
    plot_size: Any = None,
    alleys: Any = None,
    start: str = "bottom-left",
    direction: str | None = None,
    serpentine: bool = False,
    first: int | None = None,
    hundreds: bool = False,
    field_map: Any = None,
    book: TableLike | None = None,
    id: str | None = None,
    rgb: PathLike | None = None,
    preview: PathLike | None = None,
    overwrite: bool = False,
) -> gpd.GeoDataFrame:
    """Draw a polygon for each plot of a rectangular trial.

    Say where the trial is with `corners` or `origin`, and which plot is which with a `field_map`, a `book`
    or a numbering. Directions are those of the field map: ranges count up it, and rows across it.

    Parameters
    ----------
    output : path, optional
        A GeoPackage or GeoJSON file to write the plots to.
    corners : path, str or array of shape (4, 2), optional
        The trial's four outer corners, in any order: a vector file, a table of x and y, or coordinates.
    origin : (float, float) or str, optional
        The outer corner at `start`, instead of `corners`. It needs `plot_size`.
    angle : float, optional
        The direction of the top of the map, in degrees clockwise from north. With `corners` it need only
        be rough.
    crs : str, optional
        The CRS of bare coordinates, such as ``"EPSG:32616"``. By default they are longitude and latitude
        if they can be, and else in the CRS of `rgb`.
    rows, ranges : int, optional
        The number of plots across the map and up it.
    plot_size, alleys : (float, float), optional
        A plot's size, and the gaps between plots, in metres: across the map and then up it.
    start : {"bottom-left", "bottom-right", "top-left", "top-right"}
        The corner from which plots, rows and ranges are counted.
    direction : {"horizontal", "vertical"}, optional
        The way in which the numbering runs. By default it is horizontal.
    serpentine : bool
        The numbering turns back at the end of each line.
    first : int, optional
        The first plot's number.
    hundreds : bool
        Number the lines 101, 102, ..., 201, 202, ...
    field_map : path or 2-D array, optional
        A sheet of plot IDs, laid out as in the field.
    book : path or DataFrame, optional
        A field book with a row per plot, whose columns the polygons get. Without a map or a numbering,
        its columns Range and Row place the plots.
    id : str, optional
        The book's column of plot IDs, if it has an unusual name.
    rgb : path, optional
        A mosaic to check the position against, and to show beneath the preview.
    preview : path, optional
        A picture to draw the numbered plots in.
    overwrite : bool
        Replace an existing `output` or `preview`.

    Returns
    -------
    geopandas.GeoDataFrame
        ``plot_id``, ``grid_range``, ``grid_row``, the book's columns and the polygons.
        ``attrs["notes"]`` describes the layout in words.

    Examples
    --------
    >>> import uavlai
    >>> plots = uavlai.grid(
    ...     origin=(500000, 4800000), crs="EPSG:32616", rows=3, ranges=2, plot_size=(1.5, 6), hundreds=True
    ... )
    >>> plots["plot_id"].tolist()
    ['101', '102', '103', '201', '202', '203']
    >>> float(plots.area.round(6).max())
    9.0
    """
    for path, suffixes in ((output, PLOT_SUFFIXES), (preview, FIGURE_SUFFIXES)):
        if path is not None:
            check_output(path, overwrite=overwrite, inputs=[corners, field_map, book, rgb], suffixes=suffixes)
    if (corners is None) == (origin is None):
        raise InputError("Say where the trial is, with either --corners or --origin.")
    if start not in layout.STARTS or direction not in (None, "horizontal", "vertical"):
        raise InputError(
            f"--start is one of {listed(layout.STARTS)}, and --direction is horizontal or vertical."
        )
    numbered = bool(direction or serpentine or hundreds or first is not None)
    if field_map is not None and numbered:
        raise InputError(
            "A field map names the plots itself. Leave out --direction, --serpentine, --first and --hundreds."
        )

    notes: list[str] = []
    entries = None if book is None else read_field_book(book, id)
    book_name = source_name(book, "The field book")
    if field_map is not None:
        names = _fitting(read_field_map(field_map), rows, ranges, source_name(field_map, "The field map"))
    elif entries is not None and not numbered and (placed := book_positions(entries, book_name)):
        names = layout.from_start(_fitting(placed[0], rows, ranges, book_name), start)
        notes.append(f"{book_name}: plots are placed by {' and '.join(placed[1])}, counted from the {start}.")
    else:
        shape = _shape(rows, ranges)
        numbers = layout.numbering(shape, direction or "horizontal", serpentine, hundreds, first)
        names = layout.from_start(numbers.astype(str).astype(object), start)

    settings = Settings(crs=crs)
    site = read_site(corners, origin, crs, None if rgb is None else open_raster(rgb, settings).crs)
    polygons = _polygons(site, names.shape, angle, plot_size, alleys, start, notes)
    plots = _table(names, site.to_crs(polygons), site, start)
    for note in notes:
        log.info("%s", note)
    if entries is not None:
        plots = _with_book(plots, entries, book_name, notes)
        if numbered:
            _check_numbering(plots, position_columns(entries), book_name)
    plots.attrs["notes"] = notes

    raster = None if rgb is None else open_orthomosaic([rgb], plots, settings).rasters[0]
    if preview is not None:
        _draw(plots, raster, preview)
    if output is not None:
        write_plots(plots, output)
    return plots


def _shape(rows: int | None, ranges: int | None) -> tuple[int, int]:
    if rows is None or ranges is None:
        raise InputError("Give --rows and --ranges, a --map, or a --book with the columns Range and Row.")
    if min(rows, ranges) < 1 or rows * ranges > MOST_PLOTS or rows % 1 or ranges % 1:
        raise InputError(
            f"--rows {rows} and --ranges {ranges}: give whole numbers, for 1 to {MOST_PLOTS:,} plots."
        )
    return int(ranges), int(rows)


def _fitting(names: np.ndarray, rows: int | None, ranges: int | None, where: str) -> np.ndarray:
    high, wide = _shape(names.shape[1], names.shape[0])
    if rows not in (None, wide) or ranges not in (None, high):
        raise InputError(
            f"{where}: is {wide} plots wide (rows) and {high} high (ranges), which is not what --rows and "
            "--ranges say. Leave them out, or correct the file."
        )
    return names


def _polygons(
    site: Site,
    shape: tuple[int, ...],
    angle: float | None,
    plot_size: Any,
    alleys: Any,
    start: str,
    notes: list[str],
) -> np.ndarray:
    """The plots in the site's plane, as (ranges, rows)."""
    counts = np.array(shape[::-1])
    size = None if plot_size is None else given_numbers(plot_size, 2, "--plot-size", "1.5,6")
    gaps = None if alleys is None else given_numbers(alleys, 2, "--alleys", "0.3,1")
    too_small = (size is not None and size.min() <= 0) or (gaps is not None and gaps.min() < 0)
    if too_small or not abs(angle or 0) <= 360:
        raise InputError("--plot-size must be above 0, --alleys 0 or more, and --angle within 360 degrees.")
    bearing = (angle or 0) + site.north
    if len(site.points) == 4:
        corners = layout.ordered_corners(site.points, bearing)
    elif size is None:
        raise InputError("--origin needs --plot-size, as in --plot-size 1.5,6.")
    else:
        gaps = np.zeros(2) if gaps is None else gaps
        corners = layout.corners_from_origin(site.points[0], bearing, counts * (size + gaps) - gaps, start)
    extent, top = layout.side_lengths(corners), layout.top_bearing(corners) - site.north
    if not extent.max() <= _LONGEST_SIDE_M:
        raise InputError(
            f"The trial would be {extent.max() / 1000:,.0f} km long. Check the coordinates, sizes and --crs."
        )
    if angle is None and abs(top) > 35:
        raise InputError(
            "The trial lies diagonally, so either of two sides could be the top of its map. Give the compass "
            f"direction of the top: --angle {top:.0f} or --angle {top - np.copysign(90, top):.0f}."
        )
    sizes, spaces = ((None, None) if pair is None else pair for pair in (size, gaps))
    across, up = map(layout.spans, counts, extent, sizes, spaces, ("rows", "ranges"))
    width, length = np.ptp(across[0]) * extent[0], np.ptp(up[0]) * extent[1]
    notes.append(
        f"{counts[0]} rows by {counts[1]} ranges over {extent[0]:.2f} by {extent[1]:.2f} m, "
        f"in {crs_name(site.crs)}. Each plot is {width:.2f} by {length:.2f} m, "
        f"and the top of the map faces {round(top, 1) % 360:.1f} degrees."
    )
    return layout.plot_polygons(corners, across, up)


def _table(names: np.ndarray, polygons: np.ndarray, site: Site, start: str) -> gpd.GeoDataFrame:
    """The plots in the order of their IDs, with 2 before 10."""
    up, across = (layout.from_start(np.add(index, 1), start).ravel() for index in np.indices(names.shape))
    table = {"plot_id": names.ravel(), "grid_range": up, "grid_row": across}
    plots = gpd.GeoDataFrame(table, geometry=polygons.ravel(), crs=site.crs).dropna(subset="plot_id")
    return plots.sort_values("plot_id", key=lambda ids: ids.map(natural_order), ignore_index=True)


def _with_book(plots: gpd.GeoDataFrame, book: pd.DataFrame, where: str, notes: list[str]) -> gpd.GeoDataFrame:
    ids = plots["plot_id"].map(match_ids(plots["plot_id"], book.index))
    if ids.isna().all() or ids.dropna().duplicated().any():
        raise InputError(
            f"{where}: its plots ({listed(book.index, 5)}) are not the grid's "
            f"({listed(plots['plot_id'], 5)}). Number the grid to match (--first, --hundreds), give a --map, "
            "or pick the book's column with --id."
        )
    for what, missing in (
        ("has no entry for the plots", plots["plot_id"][ids.isna()]),
        ("lists plots that are not in the grid:", book.index[~book.index.isin(ids)]),
    ):
        if len(missing):
            log.warning("%s", note := f"{where} {what} {listed(missing, 20)}.")
            notes.append(note)
    whole_numbers = dict.fromkeys(book.select_dtypes("integer"), "Int64")
    entries = book.astype(whole_numbers).reindex(ids).set_axis(plots.index)
    entries = entries.rename(columns=free_names(entries.columns, [*plots.columns, "fid", "geom"]))
    keys = plots.drop(columns="geometry").assign(plot_id=ids.fillna(plots["plot_id"]))
    return gpd.GeoDataFrame(pd.concat([keys, entries], axis=1), geometry=plots.geometry)


def _check_numbering(plots: gpd.GeoDataFrame, places: list[str], where: str) -> None:
    """Refuse a numbering that contradicts the book's own positions, such as a forgotten serpentine."""
    placed = plots.dropna(subset=places)
    if not places or placed.duplicated(places).any():
        return
    for name in places:
        if all(placed.groupby(line)[name].nunique().max() > 1 for line in ("grid_range", "grid_row")):
            raise InputError(
                f"{where}: its column {name} puts the plots elsewhere than this numbering does. Leave out "
                "--direction, --serpentine, --first and --hundreds, and the book places them."
            )


def _draw(plots: gpd.GeoDataFrame, raster: Raster | None, path: PathLike) -> None:
    from uavlai.outputs.figures.grid import grid_preview

    crs: Any = plots.crs if raster is None else raster.crs
    polygons, backdrop = reproject(plots, crs), None
    west, south, east, north = gpd.GeoSeries(polygons).total_bounds
    if raster is not None:
        margin = 0.08 * max(east - west, north - south)
        piece = thinned(raster, 2400, (west - margin, south - margin, east + margin, north + margin))
        image = np.dstack([scaled_bands(piece).clip(0, 255), piece.valid * 255]).astype(np.uint8)
        backdrop = (image, np.reshape(tuple(piece.transform), (3, 3)))
    aspect = 1 / np.cos(np.radians(south)) if crs.is_geographic else 1.0
    save_figure(grid_preview(polygons, list(plots["plot_id"]), crs_name(crs), backdrop, aspect), path)
