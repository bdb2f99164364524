"""Season traits against curves whose answers are known on paper."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import make_smoothing_spline

from uavlai import InputError, season_traits
from uavlai.methods import growth
from uavlai.readers.tables.weather import read_radiation, read_temperature

START = pd.Timestamp("2025-05-01")
DAYS = np.arange(0, 121, 10)


def table(days=DAYS, column="lai", **plots):
    dates = START + pd.to_timedelta(days, "D")
    return pd.concat(
        pd.DataFrame({"plot_id": name, "date": dates, column: values}) for name, values in plots.items()
    )


def traits(*args, column="lai", **plots):
    """The traits by plot, with dates as days from the start."""
    found = season_traits(table(*args, column=column, **plots), column).table.set_index("plot_id")
    for name in found.select_dtypes("datetime"):
        found[name] = (found[name] - START).dt.days
    return found.rename(columns=lambda name: name.removeprefix(f"{column}_"))


def bell(days, centre=63, width=18):
    return 5 * np.exp(-((days - centre) ** 2) / (2 * width**2))


def logistic(days, top=1.0):
    return top / (1 + np.exp(-(days - 44) / 7))


def test_a_bell_gives_its_own_parameters():
    found = traits(a=bell(DAYS)).loc["a"]
    at_80_percent = 18 * np.sqrt(-2 * np.log(0.8))
    assert found["peak"] == pytest.approx(5, rel=0.005)
    assert found["auc"] == pytest.approx(5 * 18 * np.sqrt(2 * np.pi), rel=0.005)
    assert found["max_rate"] == pytest.approx(5 / 18 * np.exp(-0.5), rel=0.02)
    dates = found[["peak_date", "max_rate_date", "closure_date", "senescence_date"]].tolist()
    assert dates == pytest.approx([63, 45, 63 - at_80_percent, 63 + at_80_percent], abs=1)


def test_a_cover_closes_at_a_fixed_level_and_a_plateau_has_no_dated_peak():
    found = traits(column="cover", full=logistic(DAYS), thin=logistic(DAYS, 0.6))
    assert found["closure_date"]["full"] == round(44 + 7 * np.log(4))
    assert np.isnan(found["closure_date"]["thin"])
    assert found["peak"].tolist() == pytest.approx([1, 0.6], abs=0.002)
    assert found[["peak_date", "senescence_date"]].isna().all(axis=None)


def test_what_the_flights_did_not_see_is_null():
    gap, ends_early = bell(DAYS), bell(DAYS)
    gap[3:9] = ends_early[-2:] = np.nan
    found = traits(
        rising=np.exp(DAYS / 70),
        falling=6 - DAYS / 30,
        bare=0.01 * np.sin(DAYS),
        twice=np.where(DAYS < 15, 1, np.nan),
        gap=gap,
        ends_early=ends_early,
    )
    found = found.drop(columns=found.filter(regex="_(after|before|above)$|qc_flags").columns)
    assert {plot: row.dropna().index.tolist() for plot, row in found[:4].iterrows()} == {
        "rising": ["auc", "max_rate"],
        "falling": ["auc"],
        "bare": ["peak", "auc", "max_rate"],
        "twice": [],
    }
    assert found.loc["gap"].dropna().index.tolist() == ["peak", "auc", "max_rate"]
    assert np.isnan(found["auc"]["ends_early"]) and found["peak_date"]["ends_early"] == 63


def test_not_reached_is_told_apart_from_unknown():
    gap = bell(DAYS, 50)
    gap[4:9] = np.nan
    plots = {"seen": bell(DAYS), "late": bell(DAYS, 115), "early": bell(DAYS, -20), "gap": gap}
    found = traits(**plots, twice=np.where(DAYS < 15, 1, np.nan))
    limits = found[["senescence_date", "senescence_date_after", "senescence_date_before"]].fillna(-1)
    assert limits.drop("early").to_numpy().tolist() == [[75, -1, -1], [-1, 120, -1], [-1, 30, 90], [-1] * 3]
    assert limits.loc["early", "senescence_date_before"] > 0 and found["peak_above"].count() == 1
    assert found["qc_flags"].str.contains("lai_senescence_not_reached").tolist() == [0, 1, 0, 0, 0]


@settings(max_examples=40)
@given(st.floats(10, 150), st.integers(4, 12))
def test_the_true_day_of_an_event_lies_within_its_limits(centre, flights):
    days, at_80_percent = DAYS[:flights], 18 * np.sqrt(-2 * np.log(0.8))
    values = bell(days, centre)[None]
    found = growth.curve_traits(days, values, growth.daily_curves(days, values), 0.8, 0.8, is_cover=False)
    true = {"peak": 0, "max_rate": -18, "closure": -at_80_percent, "senescence": at_80_percent}
    for event, (_, after, before) in found.events.items():
        assert not after > centre + true[event] + 5 and not before < centre + true[event] - 5


def test_timing_in_days_and_degree_days_after_sowing():
    # Sown ten days before the first flight. Every day has a mean of 17 °C, which is 12 above the base.
    crop = table(seen=bell(DAYS), later=bell(DAYS, 90), late=bell(DAYS, 115))
    warmth = weather("tmin", 9.0)
    found = season_traits(crop, "lai", sown="2025-04-21", temperature=warmth, base_temperature=5).table
    assert found["lai_senescence_das"][0] == pytest.approx(10 + 63 + 18 * np.sqrt(-2 * np.log(0.8)), abs=0.3)
    assert found["lai_peak_gdd"][0] == 73 * 12
    assert found.loc[2, ["lai_senescence_das_after", "lai_senescence_gdd_after"]].tolist() == [130, 1560]

    # The weather ends 100 days after sowing, so the later plots' degree days are known to exceed 1,200.
    short = season_traits(crop, "lai", sown="2025-04-21", temperature=warmth[:102], base_temperature=5)
    assert short.table["lai_senescence_gdd_after"].fillna(0).tolist() == [0, 1200, 1200]
    assert "degree days end" in short.notes[0]
    with pytest.raises(InputError, match="counted from sowing"):
        season_traits(crop, "lai", temperature=warmth)


def test_cold_days_add_nothing_and_hot_ones_no_more_than_the_ceiling():
    assert growth.degree_days(np.array([20.0, 4, 15, 35]), 10, 30).tolist() == [0, 0, 5, 25]


@pytest.mark.parametrize(
    "columns",
    [
        {"Tmin": 10, "Tmax": 20, "Tmean": 14},
        {"T2M_MIN": 10, "T2M_MAX": 20, "T2MDEW": 3},
        {"Min Temp (°F)": 50, "Max Temp (°F)": 68, "Max soil temp": 90},
        {"temperature_2m_min (°C)": 10, "temperature_2m_max (°C)": 20},
        {"TNK": 10, "TXK": 20},
        {"Air temperature (K)": 288.15, "rain": 2},
    ],
)
def test_temperatures_are_read_as_weather_services_name_them(columns):
    assert read_temperature(weather()[["date"]].assign(**columns)).mean() == pytest.approx(15)


@pytest.mark.parametrize(
    ("columns", "message"), [({"tmin": 55, "tmax": 80}, "name its unit"), ({"tmax": 20}, "cannot tell")]
)
def test_doubtful_temperatures_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read_temperature(weather()[["date"]].assign(**columns))


def test_a_loggers_zeros_are_no_weather_unless_it_is_that_cold():
    days = pd.DataFrame({"date": pd.date_range("2025-01-01", periods=9)})
    means = read_temperature(days.assign(temperature=[2, 0, 0, -1, 6, 12, 0, 0, 14]))
    assert means.tolist() == [2, 0, 0, -1, 6, 12, 14]
    assert len(read_temperature(days.assign(tmin=[9, 0, *[9] * 7], tmax=20))) == 9


def test_a_crop_that_stood_before_it_was_sown_is_refused():
    crop = table(column="rgb_cover", a=0.9 * bell(DAYS) / bell(DAYS).max())
    assert season_traits(crop, sown="2025-05-02").table["rgb_cover_peak_das"][0] == 62
    with pytest.raises(InputError, match="sown is 2025-06-20, but rgb_cover was already"):
        season_traits(crop, sown="2025-06-20")


def test_a_trait_takes_over_the_doubts_about_its_own_values():
    crop = table(column="dsm_h95", a=bell(DAYS), b=bell(DAYS), c=bell(DAYS)).assign(qc_flags="")
    crop.loc[5, "qc_flags"] = ["dsm_partial_coverage", "rgb_partial_coverage;dsm_no_plants", "flight_kept"]
    assert season_traits(crop).table["qc_flags"].tolist() == ["dsm_partial_coverage", "", ""]


def test_one_bad_flight_in_mid_season_is_not_senescence():
    dented = bell(DAYS, 60, 30)
    dented[5] /= 2
    assert traits(a=dented)["senescence_date"]["a"] == pytest.approx(80, abs=1)


def test_the_smoothing_is_scipys_spline():
    days = np.array([0, 3, 5, 12, 13, 20, 24, 31])
    values = np.array([0, 2.4, 2.9, 4.8, 4.6, 3.1, -0.5, 6.0])
    weights = np.gradient(days)
    peer = make_smoothing_spline(days, values, weights, lam=(14 / (2 * np.pi)) ** 4)
    levels, _ = growth._smoothing_spline(days, values[None])
    assert levels[0] == pytest.approx(peer(days).clip(-0.5, 6))


@settings(max_examples=100)
@given(st.lists(st.tuples(st.integers(1, 40), st.floats(0, 8) | st.just(np.nan)), min_size=3, max_size=9))
def test_any_curve_stays_above_its_lowest_value_and_its_dates_are_in_order(flights):
    gaps, values = map(np.array, zip(*flights, strict=True))
    days = np.cumsum(gaps) - gaps[0]
    curves = growth.daily_curves(days, values[None])
    found = growth.curve_traits(days, values[None], curves, 0.8, 0.8, is_cover=False)
    assert not (curves < np.fmin.reduce(values) - 1e-9).any()
    closure, peak, senescence = (found.events[name].day for name in ("closure", "peak", "senescence"))
    assert not closure > peak and not peak > senescence
    for day, after, before in found.events.values():
        assert np.isnan(day) or (np.isnan(after) and np.isnan(before))
        assert not after > before
    assert np.isfinite(curves).any() == (np.isfinite(values).sum() >= 3)


def test_order_repeats_and_the_kind_of_file_do_not_matter(tmp_path):
    clean = table(b=bell(DAYS), a=bell(DAYS, 50))
    twice = pd.concat([clean.assign(lai=clean["lai"] + step) for step in (0.25, -0.25)]).sort_values(
        "date", ascending=False
    )
    twice.rename(columns={"plot_id": "Plot"}).to_csv(
        tmp_path / "lai.csv", sep=";", decimal=",", index=False, date_format="%d.%m.%Y"
    )
    expected, found = (
        season_traits(source, "lai").table.sort_values("plot_id", ignore_index=True)
        for source in (clean, tmp_path / "lai.csv")
    )
    pd.testing.assert_frame_equal(found, expected)


def weather(name="radiation", value=20.0):
    return pd.DataFrame({"date": pd.date_range("2025-04-20", "2025-09-20"), "tmax": 25, name: value})


def test_intercepted_radiation_and_its_use():
    # Cover is t / 120, so by day t the crop has caught 20 t^2 / 240 MJ/m2. It then sheds biomass.
    biomass = 30 + 1.4 * 20 * DAYS**2 / 240
    biomass[-1] = 900
    crop = table(column="rgb_cover", a=DAYS / 120).assign(biomass=biomass)
    found = season_traits(crop, radiation=weather().drop(index=[40, 41]), biomass="biomass")
    assert found.table.loc[0, ["intercepted_radiation", "rue"]].tolist() == pytest.approx([1200, 1.4])
    assert "interpolated" in found.notes[0]
    for lacking in (weather()[:100], weather().drop(index=range(40, 50))):
        found = season_traits(crop, radiation=lacking, biomass="biomass")
        assert found.table[["intercepted_radiation", "rue"]].isna().all(axis=None)
        assert "no intercepted radiation" in found.notes[0]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SRAD", 18),
        ("Solar (MJ m-2 d-1)", 18),
        ("radiation_kWh_m2", 5),
        ("Radiation (kW-hr/m^2/day)", 5),
        ("SolarRadiationKWh", 5),
        ("solar (Wh/m2)", 5000),
        ("radiation (cal/cm2)", 430.21),
        ("radiation (kW/m2)", 0.208333),
        ("GHI (W/m2)", 208.333),
        ("Rg [J/cm²]", 1800),
        ("ALLSKY_SFC_SW_DWN", 18),
    ],
)
def test_radiation_is_read_in_the_unit_that_its_name_gives(name, value):
    assert read_radiation(weather(name, value)).mean() == pytest.approx(18, rel=1e-4)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (weather(value=230), "not a day's MJ/m2"),
        (weather(value=-999), "has no values"),
        (weather()[["date", "tmax"]], "cannot tell which"),
        (weather("Net radiation"), "cannot tell which"),
        (weather("PAR (mol/m2/d)"), "photons"),
        (pd.concat([weather(), weather()]), "several rows"),
    ],
)
def test_doubtful_radiation_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_radiation(source)


def test_unusable_tables_are_refused():
    for days, message in (([0, 10], "at least 3 dates"), ([0, 10, 3650], "each year on its own")):
        with pytest.raises(InputError, match=message):
            season_traits(table(days, a=1.0), "lai")
    with pytest.raises(InputError, match="cover from 0 to 1"):
        season_traits(table(column="cover", a=100 * logistic(DAYS)), radiation=weather())


def test_the_figure_has_a_panel_per_column_and_takes_any_name(tmp_path):
    figure = season_traits(table(a=bell(DAYS)).assign(**{"$x^{$": 1.0}), ["lai", "$x^{$"]).figure()
    figure.savefig(tmp_path / "curves.png", dpi=30)
    assert len(figure.axes) == 2


def test_a_crop_that_is_first_flown_at_its_plateau_has_no_fastest_growth():
    found = traits(DAYS[:9], a=[0.9, 0.9, 0.9, 0.9, 0.8, 0.6, 0.4, 0.2, 0.1]).loc["a"]
    assert found[["max_rate", "max_rate_date"]].isna().all()


def test_a_curve_that_falls_and_rises_again_is_flagged():
    dates = pd.date_range("2025-06-01", periods=6, freq="10D")
    curves = {
        "sound": [0.1, 0.5, 0.9, 0.87, 0.9, 0.4],
        "low flight": [0.1, 0.5, 0.9, 0.68, 0.9, 0.4],
        "low beside a gap": [0.1, 0.9, np.nan, 0.68, 0.9, 0.4],
        "failed": [0.01, 0.03, 0.01, 0.04, 0.0, 0.01],
    }
    rows = [(plot, *reading) for plot in curves for reading in zip(dates, curves[plot], strict=True)]
    found = season_traits(pd.DataFrame(rows, columns=["plot_id", "date", "cover"]), "cover")
    assert found.table.qc_flags.str.contains("cover_dips").tolist() == [False, True, True, False]
