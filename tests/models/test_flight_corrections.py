"""Which rows get a training flight's correction, and what it does to them."""

import numpy as np
import pandas as pd
import pytest
from models_files import DATES, VALUES, lit_differently, trial_features

import uavlai
from uavlai.models.validation.flight_lines import flight_widening
from uavlai.models.validation.intervals import Interval


def untested(predicted):
    return predicted["qc_flags"].str.contains("untested_flight")


@pytest.fixture(scope="module")
def by_flight(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.uavlai"
    return uavlai.load_model(uavlai.train(lit_differently(0), target="lai").save(path))


def test_more_plots_of_the_training_flights_gain_from_their_readings(by_flight):
    new = lit_differently(1, plots=100)
    dated, undated = by_flight.predict(new), by_flight.predict(new.drop(columns="date"))
    errors = [table.eval("(lai - lai_pred) ** 2").mean() ** 0.5 for table in (dated, undated)]
    assert errors[0] < 0.25 and errors[1] > 0.45
    assert by_flight.scores["rmse"] == pytest.approx(errors[0], rel=0.25)
    for table in (dated, undated):
        assert 0.82 < table.eval("lai_low <= lai <= lai_high").mean() < 0.98
    assert not untested(dated).any() and untested(undated).all()
    np.testing.assert_allclose(by_flight.predict(new.assign(site="Vale"))["lai_pred"], undated["lai_pred"])


def test_another_field_with_the_same_plot_names_gets_no_flights_correction(by_flight):
    other = lit_differently(1).assign(plot_id=lit_differently(0)["plot_id"])
    plain = by_flight.predict(other.assign(site="Vale"))
    np.testing.assert_allclose(by_flight.predict(other)[VALUES], plain[VALUES])
    assert (by_flight.predict(lit_differently(1))["lai_pred"] - plain["lai_pred"]).abs().mean() > 0.3


def test_a_date_alone_earns_no_flights_correction(by_flight, caplog):
    caplog.set_level("INFO", "uavlai")
    other = lit_differently(1).drop(columns="site")
    for table in (other, other.drop(columns="plot_id")):
        plain = by_flight.predict(table.drop(columns="date"))
        np.testing.assert_allclose(by_flight.predict(table)[VALUES], plain[VALUES])
    assert "nothing shows that they are of its field" in caplog.text


def test_a_training_plot_is_corrected_on_a_flight_on_which_it_was_not_read():
    table = lit_differently(0, plots=25).drop(columns="site")
    unread = table.index % 6 == 0
    found = uavlai.train(table[~unread], target="lai").predict(table[unread])
    assert not found["in_training"].any() and found.eval("(lai - lai_pred) ** 2").mean() ** 0.5 < 0.3


def test_a_further_sample_of_a_plot_is_not_taken_for_another_field():
    table = lit_differently(0, plots=25).drop(columns="site")
    table["plot_id"] = table["plot_id"].replace({"0-001": "0-000", "0-003": "0-002"})
    unread = table.index % 6 == 0
    model = uavlai.train(table[~unread], target="lai")
    found = model.predict(table[unread])
    np.testing.assert_allclose(found[VALUES], model.predict(table)[unread][VALUES])


def test_sample_numbers_that_run_alike_earn_no_flights_correction():
    table, other = (lit_differently(seed).drop(columns="site") for seed in (0, 1))
    model = uavlai.train(table.assign(plot_id=range(80)), target="lai")
    other = other[60:].assign(plot_id=range(20))
    assert model.summary["calibrated_flights"]
    plain = model.predict(other.drop(columns=["date", "plot_id"]))
    np.testing.assert_allclose(model.predict(other)[VALUES], plain[VALUES])


def test_the_files_of_a_training_flight_earn_its_correction(tmp_path):
    def measured(table, path):
        features, truth = trial_features(table.assign(biomass=0, plot_id=table["plot_id"].str[2:]))
        features.table = features.table.drop(columns="site")
        features.run["inputs"] = [{"sensor": "rgb", "path": path, "date": str(day.date())} for day in DATES]
        return features, truth

    features, truth = measured(lit_differently(0), "/hill/rgb.tif")
    model = uavlai.load_model(uavlai.train(features, truth=truth, target="lai").save(tmp_path / "m.uavlai"))
    new, errors = lit_differently(1, plots=100), []
    for path in ("/hill/rgb.tif", "/vale/rgb.tif"):
        predicted = model.predict(measured(new, path)[0]).table["lai_pred"]
        errors.append(((predicted - new["lai"]) ** 2).mean() ** 0.5)
    assert errors[0] < 0.25 and errors[1] > 0.45


def test_flights_are_not_calibrated_without_cause(model):
    assert not model.summary["calibrated_flights"]
    assert not uavlai.train(lit_differently(0), target="lai", group="date").summary["calibrated_flights"]


def test_a_flights_correction_keeps_the_order_of_its_plots_and_leaves_far_ones_alone(by_flight):
    flight = pd.DataFrame({"rgb_g": np.linspace(-2, 9, 200), "date": DATES[0], "site": "Hill"})
    corrected, plain = (by_flight.predict(t)["lai_pred"] for t in (flight, flight.drop(columns="date")))
    assert np.diff(corrected[flight["rgb_g"].between(0.5, 3)]).min() > 0
    assert (corrected - plain).min() < -0.3 and corrected[185:].equals(plain[185:])


@pytest.mark.parametrize("clue", ["same names", "other names", "other record"])
def test_a_field_that_is_stacked_under_the_training_field_gets_no_flights_correction(by_flight, clue):
    own, other = (lit_differently(seed).drop(columns="site") for seed in (0, 1))
    if clue == "same names":
        other["plot_id"] = own["plot_id"]
    elif clue == "other record":
        other = other.assign(plot_id="0-1" + other["plot_id"].str[-2:], qc_made_with="rgb.pixel_m=0.02")
    stacked = by_flight.predict(pd.concat([own, other]))
    np.testing.assert_allclose(stacked[VALUES][:80], by_flight.predict(own)[VALUES])
    np.testing.assert_allclose(stacked[VALUES][80:], by_flight.predict(other)[VALUES])


def test_a_flights_interval_grows_with_its_mean_error_and_with_the_scarcity_of_its_readings():
    """The errors' deviation is 1. Flight b has one reading, which misses by 3, and flight a has 99."""
    held_out = pd.DataFrame({"row": range(100), "observed": 0.0, "predicted": [0.0] * 99 + [3], "site": None})
    held_out["date"] = ["a"] * 99 + ["b"]
    dates, sites = np.array(["a", "b", "b", "c"]), np.array(["", "", "Hill", ""])
    usual = (1 + 10) / 100
    expected = [1, np.sqrt(1 + 10 - usual), np.sqrt(1 + 10 - usual), 1]
    assert flight_widening(held_out, Interval(1.645, 0, 0), dates, sites) == pytest.approx(expected)


def test_one_reading_does_not_vouch_for_a_biased_flight():
    table = lit_differently(0, plots=100).query("date in @DATES[:2]")
    is_read = (table["plot_id"] < "0-060") & ((table["date"] == DATES[0]) | (table["plot_id"] == "0-001"))
    found = uavlai.train(table[is_read], target="lai").predict(table)[~is_read]
    assert found.eval("lai_low <= lai <= lai_high").groupby(found["date"]).mean().min() > 0.8


@pytest.mark.parametrize("first", [1001, 121], ids=["a jump", "unread plots twice"])
def test_a_stacked_field_is_known_by_its_numbers(first):
    own, other = (
        lit_differently(seed, plots)
        .drop(columns="site")
        .assign(plot_id=lambda t, n=n: t["plot_id"].str[2:].astype(int) + n)
        for seed, plots, n in ((0, 40, 100), (1, 20, first - 1))
    )
    model = uavlai.train(own[own["plot_id"] <= 120], target="lai")
    assert model.summary["calibrated_flights"]
    stacked = model.predict(pd.concat([own, other]))["lai_pred"][len(own) :]
    np.testing.assert_allclose(stacked, model.predict(other.drop(columns="date"))["lai_pred"])


@pytest.fixture(scope="module")
def three_fields():
    """Fields of 60 plots, numbered straight on, and a model of every third plot of the outer two."""
    table = lit_differently(0, plots=180).drop(columns="site")
    table["plot_id"] = table["plot_id"].str[2:].astype(int)
    is_read = (table["plot_id"] % 3 == 2) & ~table["plot_id"].between(60, 119)
    return table, is_read, uavlai.train(table[is_read], target="lai")


@pytest.mark.parametrize("form", ["as it is", "shuffled", "unread rows only", "no names"])
def test_only_plots_among_the_training_plots_get_a_flights_correction(three_fields, form):
    table, is_read, model = three_fields
    given = {"shuffled": table.sample(frac=1, random_state=0), "unread rows only": table[~is_read]}
    given |= {"as it is": table, "no names": table.drop(columns="plot_id")}
    found, plot = model.predict(given[form]).loc[table.index[~is_read]], table["plot_id"][~is_read]
    plain = model.predict(table[~is_read].drop(columns=["date", "plot_id"]))
    between, among = plot.between(60, 119), plot.between(2, 59) | (plot > 122)
    assert untested(found)[between].all() and not untested(found)[among | (plot < 2)].any()
    np.testing.assert_allclose(found["lai_pred"][between], plain["lai_pred"][between])
    assert found[among].eval("(lai - lai_pred) ** 2").mean() ** 0.5 < 0.25


def test_a_field_that_is_numbered_straight_on_is_flagged_until_a_site_column_speaks_for_it(by_flight):
    own, more = lit_differently(0), lit_differently(1)
    both = pd.concat([own, more.assign(plot_id="0-" + (more.index % 20 + 20).map("{:03}".format))])
    assert not untested(by_flight.predict(both)).any()
    found = by_flight.predict(both.drop(columns="site"))
    assert untested(found).tolist() == [False] * 80 + [True] * 80
    np.testing.assert_allclose(found[VALUES][80:], by_flight.predict(more.drop(columns="date"))[VALUES])


def test_the_readings_of_a_stacked_field_correct_that_field_alone(three_fields):
    table, _, model = three_fields
    few = table.query("plot_id in [70, 80, 90] and date == @DATES[0]").eval("lai = lai + 2")
    before, after = model.predict(table), model.predict(table, truth=few[["plot_id", "date", "lai"]])
    np.testing.assert_allclose(after[VALUES][~untested(before)], before[VALUES][~untested(before)])
    assert untested(after).equals(untested(before) & (table["date"] != DATES[0]))
