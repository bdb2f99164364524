"""Cubes, clouds, surface models and maps that lie apart from the mosaic of their own flight."""

import re
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from scipy.ndimage import gaussian_filter
from season_files import DATES

import uavlai
from uavlai.methods.alignment.glance import glance
from uavlai.methods.alignment.shading import match_shading
from uavlai.sensors.location import Location
from uavlai.simulation import Field, Flight, write_flight

FIELD = Field(plots=12, columns=4, plot_length=4, margin=2, lai=(1, 2.5), height=0.45, seed=11)
APART = (0.3, -0.2)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """One crop flown twice, the second time misplaced. Leaves and shade are cool in its thermal map."""
    flight, both = Flight(rgb_pixel=0.04, bands=8, density=200), []
    for own in (flight, replace(flight, shift=APART, seed=1)):
        folder = tmp_path_factory.mktemp("flight")
        both.append(dict(write_flight(FIELD, own, folder, sensors=("rgb", "cube", "dsm", "las"))))
        with rasterio.open(both[-1]["rgb"]) as colour:
            (red, green, _), profile = colour.read((1, 2, 3)).astype("float32"), colour.profile
        profile |= {"count": 1, "dtype": "float32", "photometric": "minisblack", "nodata": None}
        with rasterio.open(folder / "heat.tif", "w", **profile) as heat:
            heat.write(20 + red / 10 - 5 * (green > red), 1)
        both[-1]["raster"] = {"heat": folder / "heat.tif"}
    return both


def measured(*flights, plots=None, **top):
    """How far the plots were moved for each date's last sensor, and the prefix of that date's flag."""
    dated = [{"date": date, **flight} for date, flight in zip(DATES, flights, strict=False)]
    result = uavlai.season({"plots": FIELD.outlines() if plots is None else plots, "flights": dated, **top})
    last = result.flights.drop_duplicates("date", keep="last")
    moves = last[["shift_east_m", "shift_north_m"]].to_numpy() * last[["shift_applied"]].to_numpy()
    flags = result.table.drop_duplicates("date")["qc_flags"]
    return moves, flags.str.extract(r"(\w+)_shift_in_doubt", expand=False).fillna("").tolist()


@pytest.mark.parametrize("sensor", ["cube", "las", "dsm"])
def test_a_sensor_that_joins_the_season_late_is_placed_by_that_days_mosaic(files, sensor):
    placed, off = files
    later = [{"rgb": placed["rgb"], sensor: off[sensor]}, {"rgb": off["rgb"], sensor: placed[sensor]}]
    moves, flagged = measured({"rgb": placed["rgb"]}, *later)
    assert moves == pytest.approx(np.array([(0, 0), APART, (0, 0)]), abs=0.04) and not any(flagged)


def test_a_thermal_map_that_lies_apart_has_a_flag_of_its_own_as_shadows_may_be_the_cause(files):
    placed, _ = files
    moves, flagged = measured(*({"rgb": placed["rgb"], "raster": own["raster"]} for own in files))
    assert moves == pytest.approx(np.array([(0, 0), APART]), abs=0.04) and flagged == ["", "heat"]


def test_a_first_cloud_that_lies_off_its_mosaic_spoils_no_later_one(files):
    placed, off = files
    moves, flagged = measured(*({"rgb": placed["rgb"], "las": own["las"]} for own in (off, placed)))
    assert moves == pytest.approx(np.array([APART, (0, 0)]), abs=0.04) and not any(flagged)


def test_a_lone_cloud_that_matches_nothing_and_lies_beside_the_plots_is_flagged(files, monkeypatch):
    unmatched = Location(note="Unlike.", crop_m=APART)
    monkeypatch.setattr("uavlai.workflows.season.comparing.measure_shift", lambda *given: unmatched)
    assert measured({"rgb": files[0]["rgb"], "las": files[1]["las"]})[1] == ["lidar"]


def test_it_is_flagged_if_the_plots_or_the_terrain_may_be_the_clouds(files):
    placed, off = files
    flight, plots = {"rgb": placed["rgb"], "las": off["las"]}, FIELD.outlines()
    assert measured(flight, plots=plots.set_geometry(plots.translate(*APART)))[1] == ["flight"]
    assert measured(flight, dtm=off["dsm"])[1] == ["lidar"]


@pytest.mark.parametrize(("crop_m", "flag"), [(None, "lidar"), ((0, 0), "")])
def test_first_heights_that_show_a_crop_and_match_nothing_need_to_fit_the_plots(
    files, monkeypatch, crop_m, flag
):
    unmatched = Location(note="Unlike.", crop_m=crop_m)
    monkeypatch.setattr("uavlai.workflows.season.comparing.measure_shift", lambda *given: unmatched)
    assert measured({"rgb": files[0]["rgb"], "las": files[1]["las"]})[1] == [flag]


def test_bare_heights_need_match_nothing(tmp_path):
    bare = write_flight(replace(FIELD, lai=(0, 0)), Flight(rgb_pixel=0.04), tmp_path, sensors=("rgb", "dsm"))
    flight = {"rgb": bare["rgb"], "dsm": bare["dsm"]}
    assert measured(flight)[1] == [""] and not doubted(uavlai.extract(FIELD.outlines(), **flight))


def doubted(features):
    return [flag.removesuffix("_shift_in_doubt") for flag in features.flag_counts() if "shift" in flag]


@pytest.mark.parametrize(
    ("sensor", "prefix"), [("cube", "hsi"), ("las", "lidar"), ("dsm", "dsm"), ("raster", "flight")]
)
def test_extract_and_map_flag_a_sensor_that_lies_off_the_mosaic(files, sensor, prefix):
    together, apart = ({"rgb": files[0]["rgb"], sensor: own[sensor]} for own in files)
    assert not doubted(uavlai.extract(FIELD.outlines(), **together))
    features = uavlai.extract(FIELD.outlines(), **apart)
    assert doubted(features) == [prefix] and features.flag_counts()[f"{prefix}_shift_in_doubt"] == FIELD.plots
    (said,) = re.findall(r"(\S+) m east and (\S+) m north", " ".join(features.run["notes"]))
    assert np.array(said, float) == pytest.approx(APART, abs=0.04)
    flags = [uavlai.map(**flight)["qc_flags"].attrs["flag_meanings"] for flight in (together, apart)]
    assert ["flight_shift_in_doubt" in own for own in flags] == [False, True]


def test_extract_doubts_the_whole_flight_if_the_mosaic_is_the_one_that_is_off(files):
    assert doubted(uavlai.extract(FIELD.outlines(), rgb=files[1]["rgb"], las=files[0]["las"])) == ["flight"]


@pytest.mark.parametrize("pixel_m", [0.1, 2])
def test_a_smooth_or_coarse_map_need_match_nothing(files, tmp_path, pixel_m):
    with rasterio.open(files[0]["rgb"]) as colour:
        (west, south, east, north), crs = colour.bounds, colour.crs
    rows, columns = np.mgrid[0 : north - south : pixel_m, 0 : east - west : pixel_m]
    place = {"crs": crs, "transform": rasterio.Affine(pixel_m, 0, west, 0, -pixel_m, north)}
    with rasterio.open(
        tmp_path / "clay.tif", "w", "GTiff", *rows.shape[::-1], 1, dtype="float32", **place
    ) as clay:
        clay.write(20 + rows / 9 + columns, 1)
    assert not doubted(
        uavlai.extract(FIELD.outlines(), rgb=files[0]["rgb"], raster={"clay": tmp_path / "clay.tif"})
    )


def test_a_cloud_is_read_once_though_it_is_compared(files, monkeypatch):
    monkeypatch.delattr("uavlai.sensors.lidar.picture.gather_points")
    assert doubted(uavlai.extract(FIELD.outlines(), rgb=files[0]["rgb"], las=files[1]["las"])) == ["lidar"]


@pytest.mark.parametrize("seed", range(20))
def test_a_glance_gives_the_shift_or_nothing(seed):
    rng = np.random.default_rng(seed)
    rows = np.cos(np.arange(200) * 2 * np.pi / 15)
    crop = rows + 3 * gaussian_filter(rng.normal(size=(200, 200)), 2)
    other = np.tanh(crop) + 0.1 * rng.normal(size=crop.shape)
    for shift in ([0, 0], rng.integers(0, 8, 2)):
        moved = other[shift[0] : shift[0] + 66, shift[1] : shift[1] + 66]
        assert glance(crop[:66, :66], moved, 0.09) == pytest.approx(0.09 * np.array(shift), abs=0.04)
    one_row_out = glance(crop[:66, :66], other[:66, 15:81], 0.09)
    assert one_row_out is None or one_row_out == pytest.approx([0, 1.35], abs=0.09)
    # Other ground with the same slope and edge, and holes as a sparse cloud has.
    common = np.where(np.arange(66) < 25, np.nan, np.arange(66)[:, None] / 9)
    sparse = np.where(rng.random((66, 66)) < 0.3, np.nan, other[100:166, :66])
    assert glance(crop[:66, :66] + common, sparse + common, 0.09) is None


@pytest.mark.parametrize("seed", range(10))
def test_relief_is_placed_by_its_shading_whatever_the_sun(seed):
    rng = np.random.default_rng(seed)
    soil = np.cos(np.arange(240) * 2 * np.pi / 14) + 5 * gaussian_filter(
        rng.normal(size=(4, 240, 240)), (0, 2, 2)
    )
    sun, (down, across) = rng.uniform(0, 2 * np.pi), rng.integers(0, 30, 2)
    light = np.cos(sun) * np.gradient(soil, axis=1) + np.sin(sun) * np.gradient(soil, axis=2)
    light = (light + 0.2 * rng.normal(size=soil.shape))[:, down : down + 200, across : across + 200]
    match = match_shading(soil[:, :200, :200], light, 0.06)
    assert (
        match.known
        and not match.warp_m
        and match[:2] == pytest.approx((0.06 * down, 0.06 * across), abs=0.04)
    )
    assert not match_shading(soil[:, :200, :200], light[::-1], 0.06).known


@pytest.mark.parametrize(("relief_m", "flag"), [(0.05, ""), (0.2, "dsm")])
def test_ridges_that_nothing_places_cast_doubt_on_the_heights_above_them(
    files, tmp_path, monkeypatch, relief_m, flag
):
    def shift(flight, reference, *more):
        if {side["dsm"].paths[0].parent for side in (flight, reference) if "dsm" in side} & {tmp_path}:
            return Location(note="Unlike.", relief_m=relief_m)
        return Location((0, 0), 0.025, next(iter(flight)), against=next(iter(reference)))

    monkeypatch.setattr("uavlai.workflows.season.comparing.measure_shift", shift)
    bare = write_flight(replace(FIELD, lai=(0, 0)), Flight(rgb_pixel=0.04), tmp_path, sensors=("rgb", "dsm"))
    assert measured(*({"rgb": own["rgb"], "dsm": own["dsm"]} for own in (bare, files[0])))[1] == ["", flag]


def test_a_flight_that_is_placed_by_unchecked_heights_shares_their_doubt(files, monkeypatch):
    def shift(flight, reference, *more):
        return (
            Location((0, 0), 0.05, "las", against="las") if "las" in reference else Location(note="Unlike.")
        )

    monkeypatch.setattr("uavlai.workflows.season.comparing.measure_shift", shift)
    first = {"rgb": files[0]["rgb"], "las": files[1]["las"]}
    assert measured(first, {"las": files[1]["las"]})[1] == ["lidar", "flight"]
