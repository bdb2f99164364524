"""The tables that `trial` takes, and the files that it writes."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trial_files import split_plot, varieties, with_polygons

import uavlai
from uavlai.results.trial import rows_of
from uavlai.trials.positions import polygon_positions

PLAIN = ["--genotype", "entry_name", "--replicate", "rep"]
DAYS = pd.to_datetime(["2025-06-10", "2025-07-10"])


@pytest.fixture(scope="module")
def season():
    """A result with two flights, a prediction and a timing trait."""
    plots = with_polygons(varieties()).rename(columns={"plot": "plot_id"}).astype({"plot_id": str})
    noise = np.random.default_rng(1).normal(size=(2, len(plots)))
    table = pd.concat(
        [
            plots.assign(
                date=day,
                rgb_cover=plots["value"] / 20 + 0.01 * own,
                dsm_h95=own,
                lai_pred=plots["value"] - own,
            )
            for day, own in zip(DAYS, noise, strict=True)
        ],
        ignore_index=True,
    ).assign(lai_low=0.0, lai_high=9.0, qc_rgb_coverage=1.0, qc_flags="")
    table.loc[0, "qc_flags"] = "dsm_little_ground"
    closed = DAYS[0] + pd.to_timedelta((2 * plots["value"]).round(), "D")
    traits = plots[["plot_id", "geometry"]].assign(rgb_cover_closure_date=closed)
    run = {"attributes": ["entry_name", "rep", "row", "col", "true", "soil", "value"], "inputs": []}
    return uavlai.Features(table, {"traits": traits}, {"rgb_cover": uavlai.Column("Cover", "fraction")}, run)


@pytest.fixture(scope="module")
def analysed(season):
    return uavlai.trial(season, genotype="entry_name", replicate="rep")


def test_a_result_gives_every_trait_on_every_date(analysed, season):
    dated = [(name, day) for name in ("rgb_cover", "dsm_h95", "lai_pred") for day in DAYS]
    assert list(zip(analysed.traits["trait"], analysed.traits["date"], strict=True)) == [
        *dated,
        ("rgb_cover_closure_date", pd.NaT),
    ]
    assert list(analysed.traits["ranked"]) == [True, True, False, False, True, True, True]
    closure = analysed.genotypes.query("trait == 'rgb_cover_closure_date'")
    assert closure["mean"].mean() == pytest.approx(season.layers["traits"].iloc[:, -1].dt.day_of_year.mean())


def test_a_plots_flag_reaches_its_genotype_for_that_sensor(analysed, season):
    flagged = analysed.genotypes[analysed.genotypes["qc_flags"].str.contains("dsm_little_ground")]
    assert list(flagged["trait"]) == ["dsm_h95", "lai_pred"]
    assert set(flagged["genotype"]) == {season.table["entry_name"][0]}


def test_the_geopackage_opens_styled_and_loads_back(analysed, tmp_path):
    loaded = uavlai.load(analysed.save(tmp_path / "trial.gpkg"))
    assert isinstance(loaded, uavlai.Trial)
    assert loaded.summary == analysed.summary
    pd.testing.assert_frame_equal(loaded.genotypes, analysed.genotypes, check_dtype=False)
    assert loaded.columns["rgb_cover_trend"].unit == "fraction"
    with closing(sqlite3.connect(tmp_path / "trial.gpkg")) as database:
        styles = dict(database.execute("SELECT styleName, styleQML FROM layer_styles"))
    assert 'attr="lai_pred_corrected"' in styles["default"]
    assert 'attr="lai_pred_trend"' in styles["trend"]
    with pytest.raises(uavlai.InputError, match="Give the table that it was made from"):
        uavlai.trial(tmp_path / "trial.gpkg", genotype="entry_name")


def test_figures_show_the_results(analysed):
    ranking = analysed.figure("ranking", "rgb_cover", "2025-07-10").axes[0]
    rows = rows_of(analysed.genotypes, "rgb_cover", DAYS[1]).sort_values("rank")
    assert [label.get_text() for label in ranking.get_yticklabels()] == list(rows["genotype"])
    assert "No genetic signal" in analysed.figure("ranking", "dsm_h95").axes[0].get_title()
    shown = [text.get_text() for text in analysed.figure().axes[0].texts]
    assert shown == [f"{value:.2f}" for value in analysed.traits["heritability"]]
    assert len(analysed.figure("curves").legends[0].texts) == 6
    with pytest.raises(uavlai.InputError, match="no figure 'means'"):
        analysed.figure("means")


@given(st.floats(-44, 44), st.floats(-6, 6), st.integers(0, 99))
def test_polygons_give_back_their_rows_and_columns(degrees, shear, seed):
    table = varieties().sample(frac=0.9, random_state=seed, ignore_index=True)
    positions = polygon_positions(with_polygons(table, degrees, shear).geometry.to_numpy())
    found = sorted(map(tuple, positions.round().T))
    expected = [
        table[["row", "col"]].to_numpy().T,
        np.array([table["col"], 9 - table["row"]]),
        np.array([10 - table["col"], table["row"]]),
    ]
    assert found in [sorted(map(tuple, turned)) for turned in expected]


def test_the_grids_columns_go_before_the_polygons(season):
    table = season.table.rename(columns={"row": "grid_range", "col": "grid_row"})
    result = uavlai.trial(table, genotype="entry_name", traits="value")
    assert result.run["trial"]["positions"] == "grid_range and grid_row"
    assert result.traits["date"].isna().all()


def test_the_command_writes_the_flat_table_and_json_past_bad_traits(run):
    table = varieties().drop(columns=["true", "soil"])
    table = table.assign(same=3.0, typo=table["value"].astype(str).mask(table.index == 4, "12,3x"))
    table.assign(few=table["value"][:3], code=table["entry_name"].str[1:]).to_csv(
        "plots.csv", sep=";", index=False
    )
    answer = run(
        "trial", "plots.csv", *PLAIN, "--row", "ROW", "--column", "col", "-o", "out.csv", "--json", "out.json"
    )
    assert answer.exit_code == 0, answer.output
    flat = pd.read_csv("out.csv")
    assert (
        " ".join(flat) == "trait date genotype plots mean blue blue_se blup blup_se reliability rank qc_flags"
    )
    assert sorted(flat["rank"]) == list(range(1, 25))
    value, *bad = json.loads(Path("out.json").read_text(encoding="utf-8"))["traits"]
    assert (value["trait"], value["date"], value["converged"]) == ("value", None, True)
    assert value["variances"]["residual"] == pytest.approx(0.25, 0.4)
    for trait, cause in zip(bad, ["value 3", "12,3x", "Only 3 plots", "never differs"], strict=True):
        assert cause in trait["message"] and cause in answer.stderr
        assert trait["heritability"] is None


def test_treatments_go_to_sheets_or_side_files_with_figures(run):
    table = split_plot()
    pd.concat([table.assign(date=day, value=table["value"] * day.month) for day in DAYS]).to_csv(
        "plots.csv", index=False
    )
    words = [
        "trial",
        "plots.csv",
        "--treatment",
        "rate",
        "--genotype",
        "cultivar",
        "--row",
        "row",
        "--column",
        "col",
    ]
    assert "rate p" in run(*words, "-o", "out.csv", "--figures", "figures").stdout
    assert run(*words, "-o", "out.xlsx").exit_code == 0
    sheets = pd.read_excel("out.xlsx", sheet_name=None)
    assert list(sheets) == ["genotypes", "means", "tests", "traits", "plots"]
    np.testing.assert_allclose(sheets["tests"]["p"], pd.read_csv("out-tests.csv")["p"])
    assert len(pd.read_csv("out-means.csv")) == 2 * (4 + 3 + 12)
    kinds = ["curves-value", "heritability", "means-value", "ranking-value", "trend-value"]
    assert sorted(file.stem for file in Path("figures").iterdir()) == kinds
    Path("out.csv").unlink()
    assert "out-means.csv: already exists" in run(*words, "-o", "out.csv").output
    assert not Path("out.csv").exists()


def test_the_truth_gives_traits_and_the_design(season):
    book = varieties().rename(columns={"value": "tonnes", "entry_name": "line"})[["plot", "line", "tonnes"]]
    twice = pd.concat([book.assign(tonnes=book["tonnes"] + step) for step in (-1, 1)])
    twice["plot"] = twice["plot"].map("{:03}".format)
    joined = uavlai.trial(season, truth=twice, genotype="Line", traits="tonnes", spatial=False)
    alone = uavlai.trial(book, genotype="line")
    pd.testing.assert_frame_equal(joined.genotypes, alone.genotypes)
    assert "give --replicate rep" in joined.run["notes"][0]
    assert "averaged for tonnes" in joined.run["notes"][1]


def test_a_row_per_plot_and_trait_is_read_as_its_traits():
    wide = varieties()[["plot", "entry_name", "value", "soil"]].rename(columns={"value": "height"})
    long = wide.melt(["plot", "entry_name"], var_name="trait")
    pd.testing.assert_frame_equal(
        *(uavlai.trial(table, genotype="entry_name").genotypes for table in (wide, long))
    )


def test_plots_without_a_genotype_are_left_out():
    table = varieties()
    table.loc[[0, 1], "entry_name"] = [None, "NA"]
    result = uavlai.trial(table, genotype="entry_name", traits="value")
    assert repr(result) == "70 plots, 24 genotypes, 1 trait"
    assert result.run["notes"][0] == "Left out for having no entry_name: 1, 2."


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        (lambda table: table, [], "--genotype or --treatment"),
        (lambda table: table, ["--genotype", "entry_nam"], "Did you mean 'entry_name'"),
        (lambda table: table, [*PLAIN, "--traits", "value,hsi_*"], "'hsi_*' matches no trait"),
        (lambda table: table, [*PLAIN, "--treatment", "rep"], "a column of their own"),
        (lambda table: table, [*PLAIN, "-o", "plots.csv", "--overwrite"], "is an input"),
        (lambda table: table.assign(value=1), [*PLAIN, "--traits", "value"], "no trait could be analysed"),
        (
            lambda table: table.assign(row=table["row"] % 4),
            [*PLAIN, "--row", "row", "--column", "col"],
            "share their",
        ),
        (
            lambda table: pd.concat([table.assign(site=site) for site in "AB"]),
            PLAIN,
            "several values of 'site'",
        ),
    ],
)
def test_bad_input_is_refused(run, change, words, message):
    change(varieties()).to_csv("plots.csv", index=False)
    answer = run("trial", "plots.csv", *words)
    assert (answer.exit_code, message in answer.output) == (2, True), answer.output
    assert not Path("trial.gpkg").exists()


def test_measuring_that_took_two_days_is_one_date():
    table = varieties()
    days = pd.Timestamp("2025-07-01") + pd.to_timedelta(table.index // 40, "D")
    rounds = [
        table.assign(date=days + pd.Timedelta(days=later), value=table["value"] + later) for later in (0, 2)
    ]
    traits = uavlai.trial(pd.concat(rounds), genotype="entry_name", traits="value").traits
    assert list(zip(traits["date"].dt.day, traits["plots"], strict=True)) == [(1, 72), (3, 72)]


def test_the_summary_names_the_flags_of_the_plots(season, run):
    season.save("season.gpkg")
    assert "plots flagged dsm_little_ground" in run("trial", "season.gpkg", *PLAIN).stderr
