import datetime as dt

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from uavlai import InputError
from uavlai.outputs.geopackage.write import write_geopackage
from uavlai.outputs.tables import write_table
from uavlai.readers.tables.band_columns import as_fraction, band_columns
from uavlai.readers.tables.cells import numbers
from uavlai.readers.tables.dates import parse_date, parse_dates
from uavlai.readers.tables.ids import as_ids, id_column, match_ids
from uavlai.readers.tables.names import find_column
from uavlai.readers.tables.table import read_table
from uavlai.results.result import Result

CLEAN = "plot,variety,lai,550.2\n007,Désirée,1.25,0.08\n8,Müller,,0.07\nA9,Russet,3,0.06\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "quoted decimal commas": "".join('"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()),
    "titles": "Trial 4, Hancock, 2021\nName:;Ana\n\n" + GERMAN,
    "padded title": "LAI readings,,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": CLEAN.replace("lai", "LAI "),
    "unit in the name": CLEAN.replace("lai", "LAI (m2/m2)"),
    "row of units": CLEAN.replace("2\n", "2\n,,m2/m2,-\n", 1),
    "NA": CLEAN.replace(",,", ",NA,"),
    "dot": GERMAN.replace(";;", ";.;"),
    "fill value": CLEAN.replace(",,", ",-9999,"),
    "repeated header": CLEAN.replace("A9", CLEAN.splitlines()[0] + "\nA9"),
    "footer": CLEAN + "Mean,,2.125,0.07\nNote: plot 8 was flooded\n",
    "ragged": "Trial 4\n\n" + CLEAN.replace("\n8", ",,,\n\n8").replace("Russet", ' "Russet"'),
    "old Mac lines": CLEAN.replace("\n", "\r"),
}


def read(folder, text, encoding="utf-8"):
    (folder / "t.csv").write_bytes(text.encode(encoding))
    return read_table(folder / "t.csv")


def assert_clean(table):
    assert table.shape == (3, 4)
    assert list(table["plot"]) == ["007", "8", "A9"]
    assert list(table["variety"]) == ["Désirée", "Müller", "Russet"]
    np.testing.assert_array_equal(numbers(table, find_column(table, "lai", "t"), "t"), [1.25, np.nan, 3])
    ((band, nm),) = band_columns(table).items()
    assert (nm, list(table[band])) == (550.2, [0.08, 0.07, 0.06])


@pytest.mark.parametrize("way", SAVED)
def test_csv_as_users_save_it(tmp_path, way):
    assert_clean(read(tmp_path, SAVED[way]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert_clean(read(tmp_path, GERMAN.replace("\n", "\r\n"), encoding))


def test_workbook_with_a_title_notes_and_numbers_stored_as_text(tmp_path):
    rows = [
        ["Trial 4", "", "", ""],
        [""] * 4,
        ["plot", "variety", "LAI ", 550.2],
        ["007", "Désirée", "1,25", 0.08],
        [""] * 4,
    ]
    rows += [[8, "Müller", "NA", 0.07], ["A9", "Russet", 3, 0.06]]
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame([["Measured by", "Ana"]]).to_excel(book, sheet_name="Notes", header=False, index=False)
        pd.DataFrame(rows).to_excel(book, sheet_name="Data", header=False, index=False)
    assert_clean(read_table(tmp_path / "t.xlsx"))


def test_a_workbooks_own_numbers_are_never_read_as_thousands(tmp_path):
    pd.DataFrame({"lai": [1.234, "2,5"], "x": [1.234, 2], "y": "0,5"}).to_excel(
        tmp_path / "t.xlsx", index=False
    )
    assert read_table(tmp_path / "t.xlsx").to_numpy().tolist() == [[1.234, 1.234, 0.5], [2.5, 2, 0.5]]


def test_workbook_with_a_sheet_per_date_is_not_read_in_part(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name in ("June", "July"):
            pd.DataFrame({"plot": [1], "lai": [2]}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="June, July"):
        read_table(tmp_path / "t.xlsx")


def test_parquet_and_frames(tmp_path):
    table = read(tmp_path, CLEAN)
    table.to_parquet(tmp_path / "t.parquet")
    assert_clean(read_table(tmp_path / "t.parquet"))
    assert_clean(read_table(table.set_index("plot").rename(columns={"550.2": 550.2})))


def test_our_geopackage_is_one_flat_table(tmp_path):
    keys = pd.DataFrame({"plot_id": ["007"], "date": pd.to_datetime(["2021-07-20"]).as_unit("ns")})
    layers = {"band_mean": keys.assign(**{"550.2": 0.1}), "band_std": keys.assign(**{"550.2": 0.01})}
    result = Result(gpd.GeoDataFrame(keys, geometry=[shapely.box(0, 0, 1, 1)], crs=32616), layers)
    write_geopackage(result, tmp_path / "f.gpkg")
    for source in (result, tmp_path / "f.gpkg"):
        assert read_table(source).iloc[0].to_dict() == {**keys.iloc[0], "550.2": 0.1, "std_550.2": 0.01}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('plot,x\n1,"1,250.5"\n2,"2,000"\n', [1250.5, 2000]),
        ("plot;x\n1;1.250,5\n2;2.000\n", [1250.5, 2000]),
        ("plot;x\n1;1,250\n2;2,000\n", [1.25, 2]),
        ("plot;x\n1;1.250\n2;2.000\n", [1.25, 2]),
        ("plot;x\n1;1 250,5\n2;\N{MINUS SIGN}2\n", [1250.5, -2]),
        ("plot\tx\ty\n1\t1,250\t0,5\n2\t2,000\t1\n", [1.25, 2]),
        ("plot;x\n1;1,25\n2;2.5\n", [1.25, 2.5]),
        ("plot,x\n1,45%\n2,5 %\n", [45, 5]),
        ("plot x\n1  1.5\n2 2\n", [1.5, 2]),
        ("plot,x,note\n1,1.5\n2,2,wet\n", [1.5, 2]),
    ],
)
def test_numbers(tmp_path, text, expected):
    assert list(read(tmp_path, text)["x"]) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("plot,lai\n", "no rows"),
        ("plot,lai\n1,2,5\n2,3,5\n", "decimal commas"),
        ('plot,lai\n1,"1,250"\n', "ambiguous"),
        ("plot;lai;x\n1;1.250;0,5\n", "ambiguous"),
        ("plot;lai\n1;1.250\n2;0,5\n", "ambiguous"),
        ("plot,lai,lai\n1,2,3\n", "named 'lai'"),
        ('plot,lai\n"1,2\n3,4\n', "quotation mark"),
        ("plot,lai\n1,2\n2,about 3\n", "'about 3' in data row 2"),
        ("plot,lai\n1,\0\n", "not a text table"),
        ("x," * 30_000 + "\n", "limit"),
    ],
    ids=range(11),
)
def test_refusals_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        numbers(read(tmp_path, text), "lai", "t")


def test_hostile_plot_names_stay_text_through_our_csv(tmp_path):
    names = ["=1+1", "<b>", "../x", "@a", "-x", "'=2", "'quoted", "NA", "1e5", "-3", 'a"b,c']
    write_table(pd.DataFrame({"plot_id": names, "=x": 1.5}), tmp_path / "t.csv")
    assert '\n"\'=1+1",' in (tmp_path / "t.csv").read_text()
    assert read_table(tmp_path / "t.csv").to_dict("list") == {"plot_id": names, "=x": [1.5] * len(names)}


@given(
    st.lists(st.lists(st.floats(-1e9, 1e9), min_size=3, max_size=3), min_size=1, max_size=6),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", "."), (";", ".")]),
    st.sampled_from(["", "Title\n", "Potato, 2021; north\n\n"]),
)
def test_any_numbers_survive_any_dialect(tmp_path, rows, dialect, title):
    frame = pd.DataFrame([[0.5] * 3, *rows], columns=["lai", "550", "R800"]).rename_axis("plot")
    table = read(tmp_path, title + frame.to_csv(sep=dialect[0], decimal=dialect[1]))
    np.testing.assert_array_equal(table[frame.columns], frame)


def test_any_bytes_give_a_table_or_our_error(tmp_path):
    random = np.random.default_rng(0)
    pieces = [*",,;;\t\n\n\r\" .-%'(#", "1", "2,5", "plot", "NA", "Mean", "é", "550", "1e999", "1.000"]
    outcomes = set()
    for _ in range(300):
        try:
            outcomes.add(len(read(tmp_path, "".join(random.choice(pieces, random.integers(40))))) > 0)
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(
    "value",
    [
        *(
            "2021-07-20",
            "20.07.2021",
            "7/20/2021",
            "20/07/21",
            "20210720",
            20210720,
            20210720.0,
            44397,
            "2021/7/20",
        ),
        *("20-Jul-21", "July 20, 2021", "2021-201", "2021-07-20T23:30:00-06:00", "7/20/2021 1:05 PM"),
        *(dt.date(2021, 7, 20), dt.datetime(2021, 7, 20, 13), np.datetime64("2021-07-20T10:00")),
    ],
)
def test_dates(value):
    assert parse_date(value) == pd.Timestamp(2021, 7, 20)


def test_excel_dates(tmp_path):
    pd.DataFrame({"plot": [1], "date": [dt.datetime(2021, 7, 2, 9)]}).to_excel(
        tmp_path / "t.xlsx", index=False
    )
    assert parse_dates(read_table(tmp_path / "t.xlsx")["date"], "t")[0] == pd.Timestamp(2021, 7, 2)


def test_one_date_settles_the_order_for_its_column():
    for other, month in (("7/20/2021", 6), ("20/7/2021", 8)):
        dates = parse_dates(pd.Series(["6/8/2021", other, "NA", None]), "t")
        assert dates[0].month == month
        assert dates[2:].isna().all()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["6/8/2021", "7/7/2021"], "2021-06-08 or 2021-08-06"),
        (["7/20/2021", "20/7/2021"], "different orders"),
        (["2021-02-30"], "not a date"),
        (["21-07-20"], "not a date"),
    ],
)
def test_doubtful_dates_are_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        parse_dates(pd.Series(values), "t")


@given(
    st.dates(dt.date(1990, 1, 1), dt.date(2060, 1, 1)),
    st.sampled_from(["%d.%m.%Y", "%Y%m%d", "%d %b %y", "%Y-%j"]),
)
def test_any_day_survives(day, form):
    assert parse_date(day.strftime(form)).date() == day


def test_ids():
    assert id_column(["Name", "ID", "Plot"]) == "Plot"
    assert id_column(["Name", "plot id"]) == "plot id"
    assert id_column(["plot_area", "lai"]) is None
    assert list(as_ids(pd.Series([7.0, 7.5, np.nan, "007"]))) == ["7", "7.5", None, "007"]
    assert match_ids(["7", "7.0", "a1", "1.1", "9"], ["007", "A1", "1.10"]) == {
        "7": "007",
        "7.0": "007",
        "a1": "A1",
    }
    assert match_ids(["7", "07"], ["007", "07"]) == {"07": "07"}


def test_band_columns_as_numpy_writes_them():
    assert band_columns(["5.000000000000000000e+02", "5.5E+02"]) == {
        "5.000000000000000000e+02": 500,
        "5.5E+02": 550,
    }


def test_band_columns():
    names = [
        "800nm",
        "550",
        "550.2",
        "X560",
        "R570",
        "std_550.2",
        "Band 12",
        "2021",
        "plot",
        "mean_R",
        "cc300",
    ]
    assert list(band_columns(names).items()) == [
        ("550", 550),
        ("550.2", 550.2),
        ("X560", 560),
        ("R570", 570),
        ("800nm", 800),
    ]
    assert band_columns(names, "std_") == {"std_550.2": 550.2}
    assert list(band_columns(["0.45", "0.55", "0.8"]).values()) == [450, 550, 800]
    assert band_columns(f"Band {number}" for number in range(1, 275)) == {}
    assert len(band_columns(map(str, range(350, 2501)))) == 2151
    with pytest.raises(InputError, match="both 550 nm"):
        band_columns(["550", "R550"])
    with pytest.raises(InputError, match="no column '5502'"):
        find_column(names, "5502", "t")


@pytest.mark.parametrize("scale", [1, 100, 10_000])
def test_percent_or_fraction(scale):
    spectra = np.array([[0.03, 0.08, 0.04, 0.3, 0.5, np.nan], [0.02, 0.06, 0.03, 0.4, 0.6, 9]])
    values, divisor = as_fraction(spectra * scale)
    assert divisor == scale
    np.testing.assert_allclose(values, spectra)


def test_real_tables_read_as_pandas_reads_them(real_data):
    files = sorted((real_data / "tables").glob("*.csv"))
    assert files
    for file in files:
        expected = pd.read_csv(file).select_dtypes("number")
        np.testing.assert_allclose(read_table(file)[expected.columns].astype(float), expected, rtol=1e-12)
