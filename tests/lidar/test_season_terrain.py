"""One terrain for a season."""

import numpy as np
import pandas as pd
import pytest
from height_files import LANDFORMS, PLOTS, X, Y, rows, sown, write_surface

import uavlai

RIDGES = LANDFORMS["ridges"](X, Y)
CLOSED = 0.6 * sown(X, Y)


def season(folder, surfaces, output=None):
    text = 'plots = "plots.gpkg"\nalign = false\n'
    if not (folder / "plots.gpkg").exists():
        PLOTS.to_file(folder / "plots.gpkg")
    for month, surface in enumerate(surfaces, 5):
        if not (folder / f"{month}.tif").exists():
            write_surface(folder / f"{month}.tif", surface, seed=month)
        text += f'[[flights]]\ndate = 2024-0{month}-01\ndsm = "{month}.tif"\n'
    (folder / "season.toml").write_text(text, encoding="utf-8")
    return uavlai.season(folder / "season.toml", output)


@pytest.mark.parametrize("bare", [0, 1], ids=["before sowing", "after harvest"])
def test_soil_seen_in_any_flight_serves_the_others(tmp_path, bare):
    soil = RIDGES - 0.08 * np.exp(-((Y - 5.5) ** 2) / 2)
    flights = [soil + CLOSED + 0.4]
    flights.insert(bare, soil)
    table = season(tmp_path, flights).table.query("dsm_cover > 0.5")
    np.testing.assert_allclose(table.dsm_h95, [0.61] * 6, atol=0.015)
    assert not table.qc_flags.any()


def test_hilling_is_noticed(tmp_path):
    table = season(tmp_path, [0 * X, RIDGES - 0.1 + rows(X, Y, 0.15), RIDGES - 0.1 + CLOSED]).table
    np.testing.assert_allclose(table.dsm_h95[table.date == "2024-06-01"], 0.155, atol=0.02)
    np.testing.assert_allclose(table.dsm_h95[table.date == "2024-07-01"], 0.61, atol=0.025)


def test_an_added_flight_leaves_the_others_and_equals_a_fresh_run(tmp_path):
    flights = [RIDGES, RIDGES + rows(X, Y), RIDGES + CLOSED]
    before = season(tmp_path, flights[:2], tmp_path / "season.gpkg").table
    after = season(tmp_path, flights, tmp_path / "season.gpkg").table
    columns = after.filter(like="dsm_").columns
    earlier = after[after.date < "2024-07-01"].reset_index(drop=True)
    pd.testing.assert_frame_equal(earlier[columns], before[columns])
    pd.testing.assert_frame_equal(after[columns], season(tmp_path, flights).table[columns])


def test_doubt_about_a_first_flight_that_may_be_bare_is_carried_forward(tmp_path):
    beds = 0.15 * sown(X, Y)
    leaves = np.random.default_rng(0).normal(0, 0.05, X.shape) * sown(X, Y)
    found = season(tmp_path, [beds, beds + CLOSED + leaves])
    assert found.table.qc_flags.str.contains("dsm_terrain_unsure").all()
    assert any("give that flight as dtm" in note for note in found.run["notes"])


def test_a_young_crop_on_ridges_serves_the_season(tmp_path):
    young = RIDGES + rows(X, Y, 0.15) * (RIDGES > 0.17)
    table = season(tmp_path, [young, RIDGES + CLOSED]).table
    assert (table.qc_dsm_ground_seen > 0.5).all()
