"""End-of-season traits, on simulated growth curves from which the yield follows."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import uavlai
from uavlai import InputError
from uavlai.models.data.season_table import Schedule
from uavlai.workflows.modelling.training_data import training_data


def season(seed=0, sown="2024-05-01", days=(30, 50, 70, 90), plots=40):
    """Cover rises with a plot's vigour and falls with its earliness. Yield depends on the latter alone."""
    random = np.random.default_rng(seed)
    vigour, lateness = random.uniform(0.8, 1.2, plots), random.uniform(0, 1, plots // 2).repeat(2)
    day = np.array(days)[:, None]
    cover = np.clip(day * vigour / 70, 0, 1) - np.maximum(day - 70, 0) / 25 * (1 - lateness)
    table = pd.DataFrame({"plot_id": np.tile([f"P{plot}" for plot in range(plots)], len(days))})
    table["date"] = (pd.Timestamp(sown) + pd.to_timedelta(days, "D")).repeat(plots)
    table["Variety"] = np.tile(np.arange(plots) // 2, len(days))
    table["rgb_cover"] = cover.ravel() + random.normal(0, 0.01, cover.size)
    table["qc_flags"] = np.where(table.index == 1, "partial", "")
    boxes = [shapely.box(3 * plot, 0, 3 * plot + 2, 5) for plot in range(plots)] * len(days)
    run = {"attributes": ["Variety"], "season": {"sown": sown, "flights": {}}}
    truth = pd.DataFrame({"plot_id": table["plot_id"][:plots], "yield": 30 + 20 * lateness})
    return uavlai.Features(gpd.GeoDataFrame(table, geometry=boxes, crs=32616), {}, {}, run), truth


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    features, truth = season()
    trained = uavlai.train(features, truth=truth, target="yield")
    return uavlai.load_model(trained.save(tmp_path_factory.mktemp("model") / "yield.uavlai"))


def test_an_undated_trait_is_learnt_from_one_row_per_plot_with_replicates_together(model):
    assert model.scores["n"] == 40 and model.scores["r2"] > 0.95 and model.summary["group"] == "Variety"
    assert {"rgb_cover@day30", "rgb_cover@day90", "rgb_cover_auc"} <= set(model.predictors)
    folds = model.held_out.groupby(model.held_out["plot_id"].str[1:].astype(int) // 2)["fold"]
    assert folds.nunique().max() == 1


def test_a_trait_repeated_on_every_date_of_a_csv_gives_the_same_model(model, tmp_path):
    features, truth = season()
    features.flat().merge(truth).assign(sown="2024-05-01").to_csv(tmp_path / "t.csv", index=False)
    assert uavlai.train(tmp_path / "t.csv", target="yield").scores == pytest.approx(model.scores)
    predicted = model.predict(tmp_path / "t.csv")
    assert len(predicted) == 40 and predicted["in_training"].all() and "Variety" in predicted


def test_another_year_is_matched_by_days_after_sowing_and_keeps_its_polygons(model, tmp_path):
    features, truth = season(1, "2025-04-11", (20, 33, 48, 70, 86, 94))
    result = uavlai.load(model.predict(features).save(tmp_path / "p.gpkg")).table
    assert result.geom_equals(features.table.geometry[:40]).all() and not result["in_training"].any()
    assert np.abs(result["yield_pred"] - truth["yield"]).mean() < 1
    assert "partial" in result["qc_flags"][1]
    recalibrated = model.predict(features, truth=truth.assign(**{"yield": truth["yield"] + 8})[:5])
    assert (recalibrated.table["yield_pred"] - truth["yield"]).mean() == pytest.approx(8, abs=1)


def test_flights_that_do_not_match_are_refused_or_flagged(model):
    with pytest.raises(InputError, match="needs day 90"):
        model.predict(season(1, "2025-04-11", (30, 50, 70))[0])
    with pytest.raises(InputError, match="days after sowing"):
        model.predict(season(1, "2025-04-11")[0].flat())
    assert model.predict(season(1, "2025-04-11", (30, 60, 90))[0]).flag_counts()["other_conditions"] == 40


def test_a_seasons_csv_carries_its_sowing_date(model, tmp_path):
    seasons = [season(seed, sown) for seed, sown in ((1, "2025-04-11"), (2, "2026-05-20"))]
    for features, _ in seasons:
        features.run["settings"] = {}
        features.run["sensors"] = {"rgb": {}}
    features = seasons[0][0]
    features.flat().to_csv(path := tmp_path / "season.csv", index=False)
    assert model.predict(path)["yield_pred"].tolist() == pytest.approx(
        model.predict(features).table["yield_pred"]
    )
    assert len(model.predict(pd.concat([features.flat() for features, _ in seasons]))) == 80


def test_until_in_a_second_year_gives_a_model_that_predicts_as_early():
    years = []
    for seed, sown in enumerate(("2024-05-01", "2025-04-11", "2026-04-20")):
        features, truth = season(seed, sown)
        years.append(features.flat().merge(truth).assign(sown=sown))
    model = uavlai.train(pd.concat(years[:2]), target="yield", model="ridge", until="2025-06-01")
    assert model.summary["season"]["days"] == [30, 50] and model.scores["n"] == 80
    assert model.predict(years[2][:80])["yield_pred"].notna().sum() == 40


def test_compare_shows_how_early_as_until_does():
    features, truth = season()
    options = {"truth": truth, "target": "yield", "model": "ridge"}
    comparison = uavlai.compare(features, **options, models=[])
    r2 = comparison.by_flight.set_index("until")["r2"]
    assert r2["2024-07-10"] < 0.2 and r2["2024-07-30"] > 0.95 and "by_flight" in comparison.figures()
    assert uavlai.train(features, **options, until="2024-07-15").scores["r2"] == pytest.approx(
        r2["2024-07-10"]
    )
    with pytest.raises(InputError, match="no flight on or before"):
        uavlai.train(features, **options, until="2024-01-01")
    with pytest.raises(InputError, match="changes within a plot"):
        uavlai.train(features, **options, group="date")


def test_two_years_in_one_table_need_their_sowing_dates():
    years = [
        (season(seed, sown, days), sown)
        for seed, sown, days in ((0, "2024-05-01", (30, 70, 90)), (1, "2025-04-11", (32, 69, 91)))
    ]
    table = pd.concat(f.flat().merge(truth).assign(sown=sown, year=sown[:4]) for (f, truth), sown in years)
    model = uavlai.train(table, target="yield", group="year", model="ridge")
    assert model.scores["n"] == 80 and model.scores["r2"] > 0.8
    with pytest.raises(InputError, match="column named sown"):
        uavlai.train(table.drop(columns="sown"), target="yield")


@given(st.sets(st.integers(0, 120), min_size=1, max_size=6), st.integers(0, 120))
def test_flights_are_interpolated_in_a_line_and_never_far_beyond(flown, wanted):
    day = np.array(list(flown), float)
    schedule = Schedule(["a"], [wanted], True, True, ["x"])
    table, away = schedule.by_plot(2 * day[:, None], np.zeros(len(day), int), day)
    expected = (
        2 * np.clip(wanted, day.min(), day.max()) if day.min() - 7 <= wanted <= day.max() + 7 else np.nan
    )
    assert table["x@day" + str(wanted)].item() == pytest.approx(expected, nan_ok=True)
    assert away.item() == np.abs(day - wanted).min()


def test_one_years_yield_is_not_copied_onto_another_year():
    years = [(season(seed, sown), sown) for seed, sown in enumerate(["2024-05-01", "2025-05-01"])]
    table = pd.concat(features.flat().assign(sown=sown) for (features, _), sown in years)
    truth = years[0][0][1]
    with pytest.raises(InputError, match="of which season"):
        uavlai.train(table, truth=truth, target=truth.columns[-1], model="ridge")


@pytest.mark.parametrize(
    "name", ["germplasmName", "accession_name", "Genotype ID", "entry_no", "clone", "GID"]
)
def test_genotypes_are_known_by_their_usual_names(name):
    table = pd.DataFrame({"plot": range(36), name: np.arange(36) % 12, "rgb_g": range(36), "y": range(36)})
    assert training_data(table, "y").group == name


def test_last_years_yields_are_not_taken_for_this_years(model):
    features, truth = season(1, "2025-04-11")
    assert model.predict(features, truth=truth[:5]).table["in_training"].sum() == 5
    with pytest.raises(InputError, match="5 of the readings are those that the model was trained on"):
        model.predict(features, truth=season()[1][:5])


def at_site(number, sown, plots=24):
    features, truth = season(number, sown, plots=plots)
    return features.flat().merge(truth).assign(site=f"S{number}", sown=sown)


@pytest.fixture(scope="module")
def three_sites():
    sites = pd.concat(at_site(number, f"2024-05-0{1 + 3 * number}") for number in range(3))
    return uavlai.train(sites, target="yield", model="ridge")


@pytest.mark.parametrize(("sown", "untested"), [("2024-05-12", False), ("2025-05-12", True)])
def test_three_sites_speak_for_a_fourth_that_was_sown_on_another_day_of_their_year(
    three_sites, sown, untested
):
    flags = three_sites.predict(at_site(5, sown))["qc_flags"]
    assert (flags.str.contains("untested_flight") == untested).all()


def test_further_plots_of_each_training_site_are_not_untested():
    sites = pd.concat(at_site(number, f"2024-05-0{1 + 3 * number}") for number in range(3))
    model = uavlai.train(sites[~sites["plot_id"].isin(["P4", "P5"])], target="yield", model="ridge")
    assert not model.predict(sites)["qc_flags"].str.contains("untested_flight").any()


def test_sites_that_number_their_plots_alike_are_folded_by_genotype(three_sites):
    assert three_sites.summary["group"] == "Variety" and not three_sites.trained.interval.is_for_transfer
