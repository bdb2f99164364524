"""The page as its readers use it, compared with the results that it was made from."""

import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from report_files import HOSTILE

import uavlai
from uavlai.outputs.classes import class_breaks, class_colours
from uavlai.results.trial import rows_of

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
DAY = "2024-06-24"
WIDTHS = pytest.mark.parametrize("width", [1366, 375])


@pytest.fixture(scope="module")
def opened(report):
    """Opens a page. It must raise no error and ask for nothing but itself."""
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)

        @contextmanager
        def open_page(file, width, scripts=True):
            heard = []
            tab = browser.new_page(viewport={"width": width, "height": 800}, java_script_enabled=scripts)
            tab.on("console", lambda message: heard.append(message.text))
            tab.on("pageerror", lambda error: heard.append(error.stack))
            tab.on("request", lambda request: heard.append(request.url))
            tab.goto(file.as_uri())
            yield tab
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert [line for line in heard if not line.startswith(("data:", "blob:"))] == [file.as_uri()]
            tab.close()

        yield open_page


def downloaded(tab, button):
    with tab.expect_download() as download:
        tab.click(button)
    return download.value.path()


def column(tab, number):
    return tab.locator(f".plots tbody td:nth-child({number})").all_text_contents()


def on_day(result, day=DAY):
    return result.table[result.table["date"] == day].set_index("plot_id")


@WIDTHS
def test_map_table_and_plot_show_the_results_values(opened, trial, width):
    rows = on_day(uavlai.load(trial.folder / "predictions.gpkg"))
    with opened(trial.folder / "report.html", width) as tab:
        tab.click(f"[data-day='{DAY}']")
        breaks = class_breaks(rows["lai_pred"].to_numpy(), "", trial.predictions.table["lai_pred"].to_numpy())
        colours = np.array(class_colours(breaks))[np.digitize(rows["lai_pred"][:-1], breaks[1:-1])]
        fills = tab.eval_on_selector_all(".map [data-plot]", "all => all.map(p => p.getAttribute('fill'))")
        assert fills == [*colours, "#d9d9d9"] and len(set(colours)) >= 4
        assert column(tab, 2) == list(rows["lai_pred"].sort_values(ascending=False).index)
        assert tab.locator(".map [data-flagged='12']").count() == 1

        tab.click(".map [data-plot='4']")
        plot = rows.iloc[4]
        assert tab.inner_text(".chosen .value") == "{:.2f} ({:.2f} to {:.2f})".format(
            *plot[["lai_pred", "lai_low", "lai_high"]]
        )
        assert tab.inner_text(".plots [aria-selected=true] td:nth-child(2)") == plot.name
        assert tab.locator(".curves [data-curve='4']").count() == 1
        assert (tab.locator(".chosen .mask").count(), tab.locator(".chosen .section").count()) == (2, 1)
        points = pd.read_csv(downloaded(tab, ".section >> text=CSV"))
        plants = points[points["Class"] == "Plant"]["Above mean ground (m)"]
        assert plants.quantile(0.95) == pytest.approx(plot["lidar_h95"], abs=0.15)

        before = tab.locator(".map [data-plot='4']").bounding_box()["width"]
        tab.click("[aria-label='Zoom in']")
        assert tab.locator(".map [data-plot='4']").bounding_box()["width"] == pytest.approx(
            2 * before, rel=0.1
        )

        tab.select_option(".trait", label="Green cover (fraction)")
        tab.click(".plots th >> text=Plot")
        assert column(tab, 3)[1:] == [f"{cover:.3f}" for cover in rows["rgb_cover"][:-1]]
        sizes = "all => all.map(text => parseFloat(getComputedStyle(text).fontSize))"
        assert min(tab.eval_on_selector_all(".view svg text", sizes)) >= 9


@WIDTHS
def test_groups_are_chosen_with_the_trials_estimates(opened, trial, width):
    rows, means = on_day(trial.predictions).iloc[:-1], trial.analysis.means
    level = rows["nitrogen"].iloc[0]
    with opened(trial.folder / "report.html", width) as tab:
        tab.click(f"[data-day='{DAY}']")
        tab.select_option(".factor", label="nitrogen")
        tab.select_option(".level", label=str(level))
        assert f"{rows[rows['nitrogen'] == level]['lai_pred'].mean():.2f}, from" in tab.inner_text(".spread")
        means = means[(means["trait"] == "lai_pred") & (means["date"] == DAY) & (means["term"] == "nitrogen")]
        saved = pd.read_csv(downloaded(tab, ".means:has-text('by nitrogen') >> text=CSV"))
        assert saved["adjusted"].tolist() == pytest.approx(means["adjusted"].tolist(), rel=1e-4)
        assert f"nitrogen {level}: adjusted mean" in tab.inner_text(".chosen")

        genotypes = trial.analysis.genotypes.pipe(rows_of, "lai_pred", pd.Timestamp(DAY)).set_index(
            "genotype"
        )
        saved = pd.read_csv(downloaded(tab, ".ranking >> text=CSV"), index_col="genotype")
        assert saved["blup"].to_dict() == pytest.approx(genotypes["blup"].to_dict(), rel=1e-4)
        tab.click(".ranking [data-level='Late']")
        chosen = tab.locator(".plots [aria-selected=true] td:nth-child(2)").all_text_contents()
        assert set(chosen) - {HOSTILE} == set(rows.index[rows["cultivar"] == "Late"])
        tab.click("text=Show the field's trend")
        assert "trend" in tab.inner_text(".map h4")


def test_names_stay_text_in_the_page_and_its_files(opened, trial):
    with opened(trial.folder / "report.html", 1366) as tab:
        assert tab.title() == HOSTILE
        tab.fill("[type=search]", "onerror")
        assert column(tab, 2) == [HOSTILE]
        tab.click("text=Choose these")
        assert HOSTILE in tab.inner_text(".chosen") and "No pixel with data" in tab.inner_text(".chosen")
        saved, table = pd.read_csv(downloaded(tab, "text=All traits and dates")), trial.predictions.table
        assert saved["plot_id"].tolist() == table["plot_id"].replace(HOSTILE, f"'{HOSTILE}").tolist()
        np.testing.assert_allclose(saved["Green cover (fraction)"], table["rgb_cover"], rtol=1e-5)
        for view in (".map", ".curves", "#accuracy figure"):
            drawing = ElementTree.parse(downloaded(tab, f"{view} >> text=SVG >> nth=0"))
            assert "m²/m²" in "".join(drawing.getroot().itertext())
            assert not drawing.findall(".//{*}script")


@pytest.mark.parametrize("scripts", [False, True], ids=["without scripts", "in print"])
def test_the_still_page_is_whole(opened, trial, scripts):
    with opened(trial.folder / "report.html", 720, scripts) as tab:
        tab.emulate_media(media="print" if scripts else "screen")
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth && image.offsetWidth)")
        shown = tab.inner_text("main")
        for words in ("Growth curves", "Plant masks", "Cross-sections", "Heritability", HOSTILE):
            assert words in shown
        assert f"{on_day(trial.predictions)['lai_pred'].iloc[3]:.2f} (" in shown
        assert not tab.is_visible(".explorer")


def test_the_potato_season(opened, real_data, tmp_path):
    folder = real_data / "imagery" / "potato"
    stems = {"2019-05-31": "1_30", "2019-06-10": "2_40", "2019-07-10": "3_70", "2019-08-09": "4_100"}
    flights = [
        {"date": day, "rgb": folder / f"MOSAIC/{stem}_RGB.tif", "dsm": folder / f"DSM/{stem}_dsm.tif"}
        for day, stem in stems.items()
    ]
    season = uavlai.season({"plots": folder / "Data_Total.shp", "dtm": flights[0]["dsm"], "flights": flights})
    assert uavlai.report(season, output=tmp_path / "potato.html").notes == []
    assert (tmp_path / "potato.html").stat().st_size < 10e6
    with opened(tmp_path / "potato.html", 375) as tab:
        assert "Bare soil on 31\xa0May" in tab.inner_text("#what-was-found")
        tab.click(".map [data-plot='76']")
        assert tab.inner_text(".chosen .value") == f"{on_day(season, '2019-07-10')['rgb_cover'].iloc[76]:.3f}"
