import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from report_files import HOSTILE, Page

import uavlai
from uavlai.outputs.report.methods import extraction_methods
from uavlai.outputs.report.records import without_folders
from uavlai.outputs.report.trial import is_analysis_of
from uavlai.workflows.report import gallery


@pytest.fixture(scope="module")
def page(report):
    return Page(report.html)


def bare(result, **columns):
    """Some of a result's columns, without the imagery that takes time to draw."""
    table = pd.DataFrame(result.table[["plot_id", "date", "qc_flags"]]).assign(**columns)
    return replace(result, table=table, layers={}, run={"flags": result.run["flags"]})


def test_every_section_is_there_and_every_figure_has_its_numbers(trial, report, page):
    assert report.notes == [] and len(page.fields) == 1
    sections = [
        "overview",
        "plots",
        "trial",
        "accuracy",
        "quality",
        "spectra",
        "comparison",
        "bands",
        "methods",
    ]
    assert list(page.text) == sections
    lacking = [figure.h4.text for figure in page.soup("figure") if not figure.find("a", download=True)]
    assert lacking == ["Plant masks", "Plant masks", "Cross-sections"]
    everywhere = set(trial.season.table["plot_id"]) - {HOSTILE}
    assert [list(page.pictured(sensor).values()) for sensor in range(3)] == [[everywhere] * 5] * 3


def test_users_text_stays_text_and_folders_stay_private(trial, report, page):
    assert len(page.soup("script")) == 2
    assert f"(rgb_no_data) Every date 1 of 13 {HOSTILE}" in page.text["quality"]
    assert f"'{HOSTILE}" in page.downloads["flagged-plots.csv"]["plot_id"].tolist()
    readable = report.html + "".join(table.to_csv() for table in page.downloads.values())
    north = f"{trial.season.table.total_bounds[1]:.0f}"[:-1]
    assert not any(
        private in readable for private in ("Private folder", trial.folder.parent.name, f"{north}.")
    )


def test_numbers_are_the_results_own(trial, page):
    first, text = trial.predictions.table["lai_pred"].iloc[:13], page.text
    assert f"2024-06-10 {first.median():.2f} ({first.min():.2f} to {first.max():.2f})" in text["plots"]
    np.testing.assert_allclose(
        page.downloads["predicted-lai-m²-m².csv"]["lai_pred 2024-06-10"], first, atol=1e-5
    )
    assert f"{trial.model.scores['r2']:.3f} {trial.model.scores['rmse']:.3g}" in text["accuracy"]
    assert (
        f"± {trial.model.scores['rmse']:.2g}" in text["overview"]
        and "13 plots flown on 5 dates" in text["overview"]
    )
    assert trial.bands.table["equation"][0] in text["bands"]
    for words in ("13 plots on 5 dates", "shrunk by 0.15 m", "by up to 0.45 m", "by ridge regression"):
        assert words in text["methods"]


def test_every_work_that_is_cited_is_listed(page):
    paragraphs = " ".join(own.text for own in page.soup.select("#methods .paragraph"))
    cited = set(re.findall(r"(?:et al\.|[A-Z][a-z]+),? \(?((?:19|20)\d\d)[);,.]", paragraphs))
    assert (
        cited == {re.search(r"\((\d{4})\)", own.text)[1] for own in page.soup.select(".reference")} != set()
    )


def test_a_score_is_not_claimed_for_another_date(trial):
    readings = pd.read_csv(trial.folder / "lai.csv").query("date == '2024-06-24'")
    season = bare(trial.season, rgb_cover=trial.season.table["rgb_cover"], rgb_g=trial.season.table["rgb_g"])
    model = uavlai.train(season, truth=readings, target="lai", model="ridge")
    page = Page(uavlai.report(model.predict(season)).html)
    assert "the score does not apply to 4 dates" in page.text["overview"]
    assert list(page.fields[0]["traits"][0]["caveats"]) == [
        "2024-06-10",
        "2024-07-10",
        "2024-07-29",
        "2024-08-19",
    ]


def test_bare_soil_is_a_finding_and_every_flagged_plot_is_named():
    names = [f"plot{number}" for number in range(40)]
    table = pd.DataFrame({"plot_id": names, "rgb_cover": 0.0, "qc_flags": "rgb_no_plants"})
    text = Page(uavlai.report(uavlai.Features(table)).html).text
    assert "Bare soil" in text["overview"] and "What went wrong Nothing" in text["overview"]
    table.loc[:29, "qc_flags"] = "rgb_partial_coverage"
    text = Page(uavlai.report(uavlai.Features(table)).html).text
    assert "30 of 40 plots carry" in text["overview"] and ", ".join(names[:30]) in text["quality"]


def test_a_renamed_project_keeps_its_pictures_and_named_plots_survive_thinning(
    trial, tmp_path, run, monkeypatch
):
    shutil.copytree(trial.folder / "2024-07-10", tmp_path / "old" / "flights")
    features = uavlai.extract(trial.folder / "plots.geojson", las=tmp_path / "old/flights/lidar.las")
    features.save(tmp_path / "old/results/flight.gpkg")
    (tmp_path / "old").rename(tmp_path / "new")
    shutil.copytree(trial.folder / "2024-06-10", tmp_path / "old" / "flights")  # Another took its name.
    monkeypatch.setattr(gallery, "MOST_PLOT_VISITS", 5)
    thinned = uavlai.report(tmp_path / "new/results/flight.gpkg")
    (kept,) = Page(thinned.html).pictured(0).values()
    assert len(kept) == 4 and "--plots" in thinned.notes[0]
    named = sorted(set(features.table["plot_id"]) - kept)[:2]
    assert run("report", "new/results/flight.gpkg", "--plots", ",".join(named)).exit_code == 0
    assert Page((tmp_path / "report.html").read_text(encoding="utf-8")).pictured(0) == {"": kept | set(named)}
    assert "no plot 'P99'" in run("report", "new/results/flight.gpkg", "--plots", "P99", "--overwrite").stderr


def test_a_map_is_shown_from_its_file_as_from_memory(trial, tmp_path):
    cells = uavlai.map(rgb=trial.folder / "2024-06-24/rgb.tif", cell=2, output=tmp_path / "map.tif")
    for source in (cells, tmp_path / "map.tif"):
        page = Page(uavlai.report(source).html)
        assert f"{cells['rgb_cover'].mean():.3f} Green cover" in page.text["overview"]
        saved = page.downloads["green-cover-fraction.csv"].iloc[:, 1:]
        np.testing.assert_allclose(saved, cells["rgb_cover"], atol=1e-4)


def test_a_trial_of_other_values_is_not_joined_to_the_plots(trial):
    table = trial.predictions.table[["plot_id", "date", "geometry", "rgb_cover"]]
    same, other = (uavlai.Features(table.assign(rgb_cover=table["rgb_cover"] * gain)) for gain in (1, 0.9))
    assert is_analysis_of(trial.analysis, same) and not is_analysis_of(trial.analysis, other)


@pytest.mark.parametrize(
    ("settings", "said", "unsaid"),
    [
        ({}, ["each flight", "NDVI of at least 0.3", "share of leaf", "of 0.5,"], ["published", "shrunk"]),
        (
            {"preset": "published"},
            ["published", "for each plot", "plot by plot"],
            ["NDVI of at", "share of leaf", "stray"],
        ),
        (
            {
                "rgb_mask": "otsu",
                "nir_threshold": 0.2,
                "extinction": 0.7,
                "cloth_resolution": 0.8,
                "buffer": 0.05,
            },
            ["Otsu", "at least 0.2 at 8", "of 0.7,", "0.8 m cloth", "grown by 0.05 m"],
            ["balanced"],
        ),
        (
            {"rgb_mask": "none", "plant_threshold": 0.12},
            ["not masked", "more than 0.12 m"],
            ["greenness", "noise"],
        ),
    ],
)
def test_methods_and_pictures_follow_the_settings(sample_data, settings, said, unsaid):
    files = {
        "rgb": sample_data / "rgb.tif",
        "cube": sample_data / "hsi.tif",
        "las": sample_data / "lidar.las",
    }
    features = uavlai.extract(sample_data / "plots.geojson", **files, **settings)
    text = " ".join(extraction_methods(features))
    assert [words for words in said if words not in text] == []
    assert [words for words in unsaid if words in text] == []
    # A picture is refused unless it gives the stored values again.
    for sensor in ("rgb", "cube"):
        assert len(uavlai.figures.masks(features, sensor=sensor).axes[0].images) == 8
    assert len(uavlai.figures.cross_sections(features).axes) == 4


def test_moved_and_changed_imagery_is_named_and_left_out(trial, tmp_path, run):
    for day in ("2024-06-10", "2024-07-10"):
        shutil.copytree(trial.folder / day, tmp_path / day)
    names = {"rgb": "rgb.tif", "cube": "hsi.tif", "las": "lidar.las"}
    files = {sensor: tmp_path / "2024-06-10" / name for sensor, name in names.items()}
    uavlai.extract(trial.folder / "plots.geojson", **files).save("features.gpkg")
    for name in names.values():
        shutil.copy(tmp_path / "2024-07-10" / name, tmp_path / "2024-06-10" / name)
    assert run("report", "features.gpkg").stderr.count("have changed since the run") == 3
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert [page.pictured(sensor) for sensor in range(3)] == [{}, {}, {}]
    assert "No cube pictures. hsi.tif" in page.text["quality"]

    files["rgb"].unlink()
    files["cube"].write_bytes(b"not a raster")
    notes = uavlai.report("features.gpkg").notes
    assert "rgb.tif: has been moved" in notes[0]
    assert notes[1].startswith("No cube pictures. hsi.tif:")


def test_a_failed_flight_comes_first_without_its_folder(trial):
    days = {"2024-06-10": trial.folder / "2024-06-10/rgb.tif", "2024-06-24": trial.folder / "Lost, 2/rgb.tif"}
    plan = {
        "plots": trial.folder / "plots.geojson",
        "flights": [{"date": d, "rgb": p} for d, p in days.items()],
    }
    with pytest.warns(UserWarning):
        text = Page(uavlai.report(uavlai.season(plan)).html).text
    assert "What went wrong 24 Jun 2024 rgb:" in text["overview"] and "Lost" not in text["quality"]
    assert "Private" not in " ".join(text.values())


def test_a_flight_with_its_own_wavelengths_is_opened_with_them(trial):
    wavelengths = [405 + 20 * band for band in range(31)]
    flight = {
        "date": "2024-07-10",
        "cube": trial.folder / "2024-07-10/hsi.tif",
        "wavelengths": [nm - 60 for nm in wavelengths],
    }
    season = uavlai.season({"plots": trial.folder / "plots.geojson", "flights": [flight]})
    assert len(uavlai.figures.masks(season).axes[0].images) == 8


def test_predictions_for_a_plain_table(trial, run):
    trial.season.flat().drop(columns=["plot_id", "date"]).to_csv("plain.csv", index=False)
    assert run("predict", trial.folder / "model.uavlai", "plain.csv").exit_code == 0
    result = run("report", "predictions.gpkg", "-o", "plain.html")
    assert result.stdout == "Wrote plain.html: plots, accuracy, quality, methods\n"


def test_objects_are_reported_and_shown_in_a_notebook(trial):
    page = uavlai.report(trial.comparison, trial.bands.model())
    assert page.sections == ["Accuracy", "Comparison", "Methods"]
    assert Page(page.html).text["accuracy"].count("Predicted against measured") == 2
    assert [tag.name for tag in BeautifulSoup(page._repr_html_(), "html.parser")()] == ["iframe"]


def test_results_that_differ_are_both_shown(trial):
    first, second = (bare(trial.season, rgb_g=g) for g in (1.5, 2.5))
    text = Page(uavlai.report(first, second, first).html).text["plots"]
    assert (text.count("1.50 (1.50 to 1.50)"), text.count("2.50 (2.50 to 2.50)")) == (5, 5)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("gone.gpkg", None, "no such file"),
        ("other.gpkg", "text", "not a uavlai GeoPackage"),
        ("model.uavlai", "text", "not a uavlai model"),
        ("features.csv", "plot_id\n1", "not a result of uavlai"),
        ("map.tif", "text", "not a map of uavlai"),
        ("cut.json", '{"kind": "tr', "not valid JSON"),
        ("list.json", "[1]", "not a result of uavlai"),
        ("other.json", '{"a": {"b": 1}}', "not a result of uavlai"),
        ("edited.json", '{"kind": "train"}', "not as train wrote it"),
    ],
)
def test_bad_input_is_refused(run, tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_text(content)
    result = run("report", name)
    assert result.exit_code == 2
    assert f"{name}: " in result.stderr and message in result.stderr
    assert not (tmp_path / "report.html").exists()


def test_output_is_guarded(trial, run, tmp_path):
    (tmp_path / "train.json").write_text(json.dumps(trial.model.summary), encoding="utf-16")
    (tmp_path / "report.html").write_text("mine")
    assert run("report", "train.json").exit_code == 2
    assert run("report", "train.json", "-o", "train.json", "--overwrite").exit_code == 2
    assert (tmp_path / "report.html").read_text() == "mine"
    assert run("report", "train.json", "--overwrite").exit_code == 0


@given(
    st.sampled_from(
        [("", "/"), ("../", "/"), ("", "\\"), ("/", "/"), ("C:\\", "\\"), ("\\\\", "\\"), ("D:/", "/")]
    ),
    st.lists(st.from_regex(r"[a-zé(][a-zé (&),.]{0,8}[a-z)]", fullmatch=True), min_size=1, max_size=4),
    st.booleans(),
)
def test_paths_lose_their_folders(system, folders, known):
    path = system[0] + system[1].join([*folders, "hsi.tif"])
    message = "Flight 2: {}: is in m2/m2, or R / G / B. See docs/season.md."
    assert without_folders(message.format(path), [path] * known) == message.format("hsi.tif")


def test_relative_paths_within_sentences_lose_their_folders():
    known = ["/home/me/Client A/trial 2/soil.tif"]
    message = "It lies above Client A/trial 2/soil.tif, as in ../secret/lai.csv and 'a\\\\b.las'."
    assert without_folders(message, known) == "It lies above soil.tif, as in lai.csv and 'b.las'."
