"""Excel output holds the table's values, and users' text stays text."""

import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pytest

from uavlai import OutputError
from uavlai.outputs.tables import write_table, write_workbook
from uavlai.readers.tables.table import read_table

TABLE = pd.DataFrame(
    {
        "plot_id": ["007", "=1+1", "#REF!"],
        "date": pd.to_datetime(["2021-07-20", None, "2021-08-03"]),
        "=height": [0.25, np.nan, np.inf],
        "rank": pd.array([1, None, 2], "Int64"),
        "remark": ["bell\x07", None, "@home"],
    }
)


def test_cells_keep_their_types_and_no_text_is_a_formula(tmp_path):
    write_workbook({"first": TABLE, "second": TABLE[:0]}, tmp_path / "book.xlsx")
    book = openpyxl.load_workbook(tmp_path / "book.xlsx")
    assert book.sheetnames == ["first", "second"]
    assert list(book["first"].values) == [
        ("plot_id", "date", "=height", "rank", "remark"),
        ("007", dt.datetime(2021, 7, 20), 0.25, 1, "bell "),
        ("=1+1", None, None, None, None),
        ("#REF!", dt.datetime(2021, 8, 3), None, 2, "@home"),
    ]
    assert {cell.data_type for row in book["first"] for cell in row} == {"s", "n", "d"}


def test_a_written_table_reads_back(tmp_path):
    write_table(TABLE[:2], tmp_path / "table.XLSX")
    back = read_table(tmp_path / "table.XLSX")
    assert list(back["plot_id"]) == ["007", "=1+1"]
    assert back["=height"][0] == 0.25


def test_more_rows_than_excel_holds_are_refused(tmp_path):
    with pytest.raises(OutputError, match=r"Write \.csv instead"):
        write_table(pd.DataFrame({"x": np.zeros(2**20)}), tmp_path / "long.xlsx")
    assert not list(tmp_path.iterdir())
