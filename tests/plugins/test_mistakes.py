"""A sensor's mistakes are named, and never reach a result."""

from dataclasses import replace

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import uavlai
from uavlai import Measurement, Sensor, Setting

BOXES = [shapely.box(5e5 + x, 4e6, 5e5 + x + 2, 4e6 + 2) for x in (0, 3, 6)]
PLOTS = gpd.GeoDataFrame({"plot_id": list("abc")}, geometry=BOXES, crs=32616)
TABLE = pd.DataFrame({"own_x": [1.0, 2.0, 3.0]})
SOUND = Sensor("own", lambda *_: Measurement(TABLE))


@pytest.fixture
def extract(monkeypatch, tmp_path):
    def run(**sensors):
        monkeypatch.setattr("uavlai.sensors.registry.load_sensor", sensors.get)
        (file := tmp_path / "file.txt").write_text("1")
        return uavlai.extract(PLOTS, sensors=dict.fromkeys(sensors, file))

    return run


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (TABLE, "must return a Measurement"),
        (Measurement(TABLE[:2]), "2 rows for 3 plots"),
        (Measurement(TABLE[::-1]), "not in the plots' order"),
        (Measurement(TABLE.set_axis(list("bac"))), "not in the plots' order"),
        (Measurement(TABLE.assign(rgb_cover=9)), "rgb_cover.* must start with own_"),
        (Measurement(TABLE.assign(qc_flags=[["own_odd"]] * 3)), "qc_flags must be text"),
        (Measurement(TABLE, notes="Hello."), "list of sentences"),
        (Measurement(TABLE, {"Features": TABLE}), "no layer may be called 'Features'"),
        (Measurement(TABLE, {"own_more": TABLE.set_axis([1, 2, 3])}), "count the plots from 0"),
    ],
)
def test_a_wrong_answer_is_refused(extract, answer, cause):
    with pytest.raises(uavlai.InputError, match=f"Sensor 'own' .*{cause}"):
        extract(own=replace(SOUND, measure=lambda *_: answer))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"columns": {"own_x": "X"}}, "must be a Column"),
        ({"settings": {"own_gain": 1.0}}, "must be a Setting"),
        ({"settings": {"buffer": Setting(1.0)}}, "buffer.* need other names"),
        ({"uses": "rgb"}, "must list other sensors"),
        ({"uses": ["own"]}, "must list other sensors"),
        ({"preview": uavlai.PixelPreview(print, "")}, "needs `open=PlotPixels`"),
        ({"inspect": lambda paths, *_: uavlai.SourceInfo(paths[0], {}, None)}, "list of SourceInfo"),
        ({"methods": lambda *_: "One sentence."}, "list of sentences"),
    ],
)
def test_a_wrong_declaration_is_refused(extract, fields, cause):
    with pytest.raises(uavlai.InputError, match=f"Sensor 'own' .*{cause}"):
        extract(own=replace(SOUND, **fields))


@pytest.mark.parametrize("index", [list("abc"), [0, 0, 0], [7, 5, 3]])
def test_any_other_index_is_taken_in_order(extract, index):
    sensor = replace(SOUND, measure=lambda *_: Measurement(TABLE.set_axis(index)))
    assert extract(own=sensor).table["own_x"].tolist() == [1, 2, 3]


def test_sensors_that_use_each_other_are_named(extract):
    with pytest.raises(uavlai.InputError, match="use each other"):
        extract(own=replace(SOUND, uses=["other"]), other=replace(SOUND, prefix="other", uses=["own"]))


def test_a_sensor_cannot_change_the_plots_or_findings_of_another(extract):
    def meddle(paths, plots, settings, job):
        job.found["own"].measured.table["own_x"] *= 100
        plots["geometry"] = plots.buffer(-0.5)
        return Measurement(pd.DataFrame({"meddler_area": plots.area}))

    last = Sensor(
        "last", lambda _, plots, *__: Measurement(plots.area.to_frame("last_area")), uses=["meddler"]
    )
    table = extract(own=SOUND, meddler=Sensor("meddler", meddle, uses=["own"]), last=last).table
    assert table.loc[0, ["own_x", "meddler_area", "last_area"]].tolist() == [1, 1, 4]


@pytest.mark.parametrize(
    ("default", "given", "stored"),
    [(False, "True", True), (True, False, False), (3, "5", 5), (0.5, "2", 2.0), ("a", 2, "2")],
)
def test_a_setting_takes_the_type_of_its_default(default, given, stored):
    found = Setting(default).checked("own", given)
    assert (found, type(found)) == (stored, type(stored))


@pytest.mark.parametrize(("default", "given"), [(False, "maybe"), (3, 2.5), (0.5, "much")])
def test_a_value_of_another_type_is_refused(default, given):
    with pytest.raises(uavlai.InputError, match="Setting own is"):
        Setting(default).checked("own", given)
