"""Painted trials in which the crop alone misleads: it has fallen over, or matches again one plot away."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from scipy import ndimage
from season_files import DATES

import uavlai

PIXEL, SPACING, LENGTH, RANGE = 0.05, 0.75, 3, 4
COLUMNS, RANGES, MARGIN = 16, 4, 4
WEST, SOUTH = 500000, 4500000
NORTH, EAST = np.mgrid[
    RANGES * RANGE + MARGIN : -MARGIN : -PIXEL, -MARGIN : COLUMNS * SPACING + MARGIN : PIXEL
]


def noise(seed, blur, east, north):
    """Fixed to the ground."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(512, 512)), blur, mode="wrap")
    return ndimage.map_coordinates(
        field / field.std(), [north / PIXEL, east / PIXEL], order=1, mode="grid-wrap"
    )


def paint(path, seed, radius, shift=(0, 0), fallen=0.0, marks=False, guards=0, spread=0.03):
    """One row to a plot. The soil is new on each date, but for its coarse `marks`."""
    east, north = EAST + PIXEL / 2 - shift[0], NORTH - PIXEL / 2 - shift[1]
    (column, across), (tier, along) = np.divmod(east - fallen, SPACING), np.divmod(north, RANGE)
    vigour = np.random.default_rng(0).normal(1, spread, (64, 64))[column.astype(int), tier.astype(int)]
    leaf = np.abs(across - SPACING / 2) < radius * vigour + 0.02 * noise(seed + 10, 2, east, north)
    leaf &= (column >= -guards) & (column < COLUMNS + guards) & (tier >= 0) & (tier < RANGES)
    leaf &= (along < LENGTH) & (radius > 0)
    soil = (
        1
        + 0.05 * noise(seed + 20, 0.7, east, north)
        + 0.05 * noise(1 if marks else seed + 30, 4, east, north)
    )
    colours = np.where(leaf, np.reshape([70, 120, 50], (3, 1, 1)), np.multiply.outer([160, 135, 110], soil))
    pixels = leaf[None].astype("f4") if "map" in path.name else colours.astype("u1")
    grid = rasterio.Affine(PIXEL, 0, WEST - MARGIN, 0, -PIXEL, SOUTH + NORTH.max())
    with rasterio.open(path, "w", "GTiff", *leaf.shape[::-1], len(pixels), 32616, grid, pixels.dtype) as file:
        file.write(pixels)
    return {"raster": {"green": path}} if "map" in path.name else {"rgb": path}


@pytest.fixture
def later(tmp_path):
    """How far the second flight's plots are left from their ground, and whether they are flagged."""

    def fly(first=0.15, shift=(0, 0), fallen=0.0, kind="rgb", **both):
        west, south = np.mgrid[:COLUMNS, :RANGES].reshape(2, -1) * [[SPACING], [RANGE]] + [[WEST], [SOUTH]]
        shapes = shapely.box(west, south, west + SPACING, south + LENGTH)
        gpd.GeoDataFrame({"plot_id": range(len(shapes))}, geometry=shapes, crs=32616).to_file(
            tmp_path / "p.gpkg"
        )
        flights = [
            {"date": DATES[0], **paint(tmp_path / f"{kind}0.tif", 0, first, **both)},
            {"date": DATES[1], **paint(tmp_path / f"{kind}1.tif", 1, 0.25, shift, fallen, **both)},
        ]
        season = uavlai.season({"plots": tmp_path / "p.gpkg", "flights": flights})
        row = season.flights.iloc[1]
        moved = (row["shift_east_m"], row["shift_north_m"]) if row["shift_applied"] else (0, 0)
        return np.hypot(*np.subtract(moved, shift)), season.table["qc_flags"].str.contains("in_doubt").any()

    return fly


@pytest.mark.parametrize("fallen", [0.3, 0.9])
def test_a_fallen_crop_is_flagged_unless_the_soil_places_it(later, fallen):
    assert later(fallen=fallen)[1]
    assert later(fallen=fallen, marks=True) == (0, False)


@pytest.mark.parametrize("fallen", [-0.3, 0.3])
def test_so_it_is_in_a_flight_that_also_lies_far_off(later, fallen):
    assert later(shift=(2, 0.5), fallen=fallen, spread=0.2)[1]
    miss, flagged = later(shift=(2, 0.5), fallen=fallen, spread=0.2, marks=True)
    assert miss < 0.1 and not flagged


@pytest.mark.parametrize(
    "sound",
    [{}, {"first": 0}, {"kind": "map"}, {"guards": 3, "spread": 0.2}, {"shift": (0.4, 0.2), "marks": True}],
)
def test_a_sound_flight_is_right_and_not_flagged(later, sound):
    miss, flagged = later(**sound)
    assert miss < 0.05 and not flagged


@pytest.mark.parametrize("shift", [(SPACING, 0), (0, RANGE), (12 * SPACING, 0)])
@pytest.mark.parametrize(
    "trial",
    [
        {},
        {"first": 0},
        {"first": 0, "guards": 20},
        {"guards": 20, "spread": 0.2},
        {"guards": 20},
        {"kind": "map"},
    ],
)
def test_a_flight_that_lies_whole_plots_away_is_right_or_flagged(later, shift, trial):
    miss, flagged = later(shift=shift, **trial)
    assert miss < 0.1 or flagged
