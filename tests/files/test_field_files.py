"""Ground truth and spectra as field programs and instruments write them."""

import datetime as dt
import json
import os

import numpy as np
import pandas as pd
import pytest
from instrument_files import asd, leaf, sig

import uavlai
from uavlai import InputError
from uavlai.readers.instruments.scan import local_times
from uavlai.readers.tables.truth import join_truth

FLIGHTS = pd.DataFrame({"plot_id": ["T_1", "T_2"] * 2, "date": ["2025-07-01"] * 2 + ["2025-07-15"] * 2})
READINGS = [
    ("T_1", "LAI|CO_321:0000184", "1.0", "2025-07-01 23:15:22.123-05:00"),
    ("T_1", "LAI|CO_321:0000184", "2.0", "2025-07-02T10:15:22Z"),
    ("T_1", "height", "55", "2025-07-01 10:15:22.123-05:00"),
    ("T_2", "notes", "lodged, badly", "2025-07-01 10:15:22.123-05:00"),
    ("T_2", "LAI|CO_321:0000184", "4.5", "2025-07-15 09:00:00.000-05:00"),
]
LAI = [1.5, np.nan, np.nan, 4.5]


def field_book(path):
    book = pd.DataFrame(READINGS, columns=["plot_name", "trait", "value", "timestamp"])
    book.insert(0, "plot_id", [8841, 8841, 8841, 8842, 8842])
    book.assign(person="A", location=[f"40.1{n} ; -88.2" for n in range(5)], number=1).to_csv(
        path, index=False
    )


def brapi_list(path):
    keys = ["observationUnitName", "observationVariableName", "value", "observationTimeStamp"]
    rows = [dict(zip(keys, row, strict=True), season={"year": 2025}) for row in READINGS]
    path.write_text(json.dumps({"metadata": {"pagination": {"totalPages": 1}}, "result": {"data": rows}}))


def brapi_table(path):
    result = {
        "headerRow": ["observationTimeStamp", "observationUnitDbId", "observationUnitName"],
        "observationVariables": [{"observationVariableName": "LAI|CO_321:0000184"}],
        "data": [[time, "f00", plot, value] for plot, trait, value, time in READINGS if "LAI" in trait],
    }
    path.write_text(json.dumps({"result": result}))


@pytest.mark.parametrize(
    ("write", "name"), [(field_book, "t.csv"), (brapi_list, "t.json"), (brapi_table, "t.json")]
)
def test_a_row_per_plot_and_trait(tmp_path, write, name):
    write(tmp_path / name)
    joined = join_truth(FLIGHTS, tmp_path / name, ["lai"])
    np.testing.assert_array_equal(joined.table[joined.targets[0]], LAI)
    assert joined.unmatched.empty


@pytest.mark.parametrize("target", ["value", "yield"])
def test_traits_are_never_mixed(tmp_path, target):
    field_book(tmp_path / "t.csv")
    with pytest.raises(InputError, match="height, notes"):
        join_truth(FLIGHTS, tmp_path / "t.csv", [target])


def test_the_id_column_that_matches_is_used_but_never_an_entry_number():
    flight = pd.DataFrame({"plot_id": ["1", "2"]})
    truth = pd.DataFrame({"plot_id": [901, 902], "id": [1, 2], "lai": [3.0, 4.0]})
    with pytest.raises(InputError, match="none of its plots"):
        join_truth(flight, truth, ["lai"])
    joined = join_truth(flight, truth.assign(plotNumber=[2, 1]), ["lai"])
    assert joined.table.lai.tolist() == [4, 3] and "plotNumber" in joined.notes[1]
    with pytest.raises(InputError, match="could both"):
        join_truth(flight, truth.assign(plotNumber=[2, 1], plot_name=[1, 2]), ["lai"])


@pytest.mark.parametrize("gap", ["\t", "   "])
def test_lai_2000_records_take_the_year_of_the_flights(tmp_path, gap):
    def record(*values):
        names = ["FILE", "DATE", "TIME", "CROP", "PLOT", "LAI", "SEL", "DIFN", "MTA", "SEM", "SMP"]
        return f"{gap.join(names)}\r\n{gap.join(values)}\r\nANGLES 7.000 23.00 38.00 53.00 68.00\r\n\r\n"

    results = ("0.13", "0.151", "61", "5", "8")
    text = record("5", "30 JUN", "15:54:03", "POTATO", "T_1", "1.50", *results)
    (tmp_path / "t.txt").write_text(
        text + record("6", "14 JUL", "09:01:00", "POTATO", "T_2", "4.50", *results)
    )
    np.testing.assert_array_equal(join_truth(FLIGHTS, tmp_path / "t.txt", ["lai"]).table.lai, LAI)


def test_numbered_asd_files_in_a_folder(tmp_path):
    for name, level in (("a.099", 0.2), ("a.100", 0.4), ("b.000", 0.5)):
        asd(tmp_path / name, np.full(2151, 1000 * level), np.full(2151, 1000.0))
    table = uavlai.spectra(tmp_path)
    assert (table.plot_id.tolist(), table["550"].tolist()) == (["a", "b"], [0.3, 0.5])


@pytest.mark.parametrize(
    "text",
    [
        *("07/15/2021 01:08:32PM", "15/07/2021 1:08:32 p.m.", "15/07/202101:08:32PM", "7/15/21 13:08:32"),
        *("15-lug-21 13.08.32", "15.07.2021 13:08:32", "2021-07-15 13:08:32", "2021/7/15 下午 01:08:32"),
        *("15-Jul-21 1:08:32 PM", "15-7-2021 13:08:32"),
    ],
)
def test_sig_times(text):
    assert list(local_times(text).values()) == [dt.datetime(2021, 7, 15, 13, 8, 32)]


@pytest.mark.parametrize(
    ("others", "day"), [(["15/07/2021"], "2021-07-05"), (["07/15/2021"], "2021-05-07"), ([], "NaT")]
)
def test_a_campaigns_other_files_show_the_order_of_day_and_month(tmp_path, others, day):
    nm = np.arange(400, 900, 2.0)
    for name, date in zip("ab", ["05/07/2021", *others], strict=False):
        sig(tmp_path / f"{name}.sig", nm, leaf(nm), f"{date} 11:00:00 AM")
    assert str(uavlai.spectra(tmp_path).date[0])[:10] == day


def test_an_american_date_is_flagged_unless_the_files_own_day_or_the_user_settles_it(tmp_path):
    nm = np.arange(400, 900, 2.0)
    file = sig(tmp_path / "a.sig", nm, leaf(nm), "7/2/2021 1:01:00 PM")

    def read(**options):
        row = uavlai.spectra(file, **options).iloc[0]
        return f"{row.date:%d %b}", row.qc_flags

    assert read() == ("02 Jul", "spectra_date_assumed")
    assert read(date="2021-02-07") == ("07 Feb", "")
    os.utime(file, (dt.datetime(2021, 2, 7, 13).timestamp(),) * 2)
    assert read() == ("07 Feb", "")


def test_one_page_of_several_is_warned_of_once(tmp_path, caplog):
    brapi_list(file := tmp_path / "t.json")
    file.write_text(file.read_text().replace('"totalPages": 1', '"totalPages": 3'))
    with pytest.raises(InputError):  # The readings are too few to learn from.
        uavlai.train(FLIGHTS.assign(ndvi=range(len(FLIGHTS))), truth=file, target="lai")
    assert caplog.text.count("one of 3 pages") == 1 and "t.json" in caplog.text
