"""A model knows how its features were made, and flags those made another way."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from models_files import NM, trial_features, trial_table

import uavlai
from uavlai import InputError


def flight(seed, dtm=False, camera="one", version=1, pixels=10_000, **settings):
    features, truth = trial_features(trial_table(seed=seed, nm=NM[::9]), **settings)
    features.table = features.table.assign(qc_rgb_pixels=pixels, qc_rgb_coverage=1.0)
    features.run = deepcopy(features.run) | {"methods": {"lidar": version}}
    features.run["inputs"] = [{"sensor": "dtm", "path": "soil.tif", "date": None}] * dtm
    features.run["sensors"]["hsi"]["camera"] = camera
    return features, truth


def test_a_model_knows_how_its_features_were_made(tmp_path, caplog):
    features, truth = flight(0)
    model = uavlai.load_model(
        uavlai.train(features, truth=truth, target="lai", model="ridge").save(tmp_path / "m.uavlai")
    )
    assert model.plot_size == pytest.approx((2, 5), rel=0.01)
    assert model.summary["conditions"]["rgb"]["pixel_m"] == [0.032]
    assert "other_conditions" not in model.predict(flight(1, pixels=20_000)[0]).flag_counts()
    for change, words in (
        ({"dtm": True}, "with a terrain model"),
        ({"camera": "two"}, "by the camera two"),
        ({"version": 2}, "by version 2"),
        ({"pixels": 1000}, "at 10 cm pixels"),
    ):
        counts = model.predict(flight(1, **change)[0]).flag_counts()
        assert counts["other_conditions"] == counts["outside_training"] == 60 and words in caplog.text
    indices, broad = (flight(seed)[0] for seed in (0, 1))
    for each in (indices, broad):
        each.table["hsi_ndvi"] = each.table["lidar_cover"]
    broad.layers["band_mean"] = broad.layers["band_mean"].rename(columns={"720": "735"})
    of_index = uavlai.train(indices, truth=truth, target="lai", model="ridge", features="hsi_*")
    assert of_index.predict(broad).flag_counts()["other_conditions"] == 60
    colour = uavlai.train(features, truth=truth, target="lai", model="ridge", features="rgb_*")
    assert "other_conditions" not in colour.predict(flight(1, dtm=True, camera="two")[0]).flag_counts()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_flat_table_carries_how_it_was_made(tmp_path, caplog, suffix):
    def saved(seed, **change):
        return flight(seed, **change)[0].save(tmp_path / f"{seed}{suffix}", overwrite=True)

    features, truth = flight(0)
    of_result, model = (
        uavlai.train(t, truth=truth, target="lai", model="ridge") for t in (features, saved(0))
    )
    assert all(model.summary[key] == of_result.summary[key] for key in ("conditions", "settings"))
    assert not model.predict(saved(1))["qc_flags"].str.contains("conditions").any()
    for change, words in (
        ({"dtm": True}, "with a terrain model"),
        ({"camera": "A & B"}, "by the camera A & B"),
        ({"version": 2}, "by version 2"),
        ({"pixels": 1000}, "at 10 cm pixels"),
    ):
        assert model.predict(saved(1, **change))["qc_flags"].str.contains("other_conditions").all()
        assert words in caplog.text
    with pytest.raises(InputError, match=r"buffer is -0\.3 here"):
        model.predict(saved(1, buffer=-0.3))


def test_stacked_tables_are_judged_row_by_row(caplog):
    features, truth = flight(0)
    model = uavlai.train(features, truth=truth, target="lai", model="ridge")
    alike, other, bare = (flight(seed, dtm=seed == 2)[0].flat() for seed in (1, 2, 3))
    parts = [alike, other, bare.drop(columns="qc_made_with"), alike.assign(qc_made_with="lidar.dtm=yes?")]
    flags = model.predict(pd.concat(parts))["qc_flags"]
    assert flags.str.contains("other_conditions").tolist() == np.repeat([0, 1, 0, 0], 60).tolist()
    assert flags.str.contains("unknown_conditions").tolist() == np.repeat([0, 0, 1, 1], 60).tolist()
    mixed = pd.concat(flight(0, buffer=buffer)[0].flat().merge(truth) for buffer in (0, -0.3))
    assert len(uavlai.train(mixed, target="lai", model="ridge").predict(mixed)) == 120
    assert "different settings (buffer)" in caplog.text


def test_conditions_are_unknown_where_only_one_side_records_them(model):
    foreign, new = uavlai.train(trial_table(), target="lai", model="ridge"), trial_table(seed=1)
    for one, table, truth, flagged in (
        (model, new, None, True),
        (foreign, trial_features(new)[0].flat(), None, True),
        (foreign, new, None, False),
        (model, trial_table(), None, False),
        (model, new.drop(columns="lai"), new[["plot_id", "date", "lai"]][::9], False),
    ):
        assert (
            one.predict(table, truth=truth)["qc_flags"].str.contains("unknown_conditions") == flagged
        ).all()


def test_a_csv_without_a_record_gives_away_its_terrain_model_and_bands(caplog):
    def bare(seed, nm="720", **quality):
        table = trial_table(seed=seed, nm=NM[::9]).rename(columns={"720": nm})
        return table.assign(
            hsi_ndvi=table["lidar_cover"], qc_lidar_ground_seen=0.5, qc_hsi_pixels=9, **quality
        )

    model = uavlai.train(bare(0), target="lai", model="ridge", features="lidar_*,hsi_*")
    for change, words in (
        ({}, ""),
        ({"qc_lidar_dtm_offset": 0}, "with a terrain model"),
        ({"nm": "735"}, "from bands at 450 540 630 735"),
    ):
        flagged = model.predict(bare(1, **change))["qc_flags"].str.contains("other_conditions")
        assert (flagged == bool(change)).all() and words in caplog.text
