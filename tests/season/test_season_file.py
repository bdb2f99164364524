import datetime
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uavlai import InputError
from uavlai.cli.season import TEMPLATE
from uavlai.readers.season import read_season

SENSORS = ["rgb", "cube", "las", "dsm"]
FLIGHT = '[[flights]]\ndate = 2025-06-20\nrgb = "a.tif"\n'
PLOTS = 'plots = "plots.gpkg"\n'


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "season.toml").write_bytes(text.encode(errors="replace"))
        return read_season(tmp_path / "season.toml", SENSORS)

    return read_text


def test_the_template_is_valid_also_with_every_line_switched_on(run, read, tmp_path):
    template = run("season", "--template").stdout
    assert [flight.day for flight in read(template).flights] == ["2025-06-02", "2025-06-16"]
    season = read(template.replace("\n# ", "\n"))
    assert read(template).align and not season.align
    assert season.settings.buffer == -0.1 and season.models == [tmp_path / "lai.uavlai"]
    assert list(season.flights[1].patterns) == ["rgb", "cube", "las", "raster:heat"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + (PLOTS + "[settings]\nbuffer = -1\n" + FLIGHT).replace("\n", "\r\n"),
        'Version = "1"\nPlots = " plots.gpkg"\nBuffer = "-1"\n'
        '[[Flight]]\nDate = "20.06.2025"\nRGB = ["a.tif"]\ncube = ""',
        PLOTS + "buffer = -1\n[flight]\ndate = 20250620\nrgb = 'a.tif'",
        PLOTS + "buffer = -1\nflights = [{date = 2025-06-20T23:30:00-06:00, rgb = 'a.tif', lidar = []}]",
    ],
)
def test_spellings_that_mean_the_same(read, text):
    assert read(text) == read(PLOTS + "[settings]\nbuffer = -1\n" + FLIGHT)


def test_flights_are_sorted_and_one_date_settles_the_order_of_day_and_month(read):
    season = read(
        PLOTS + 'sown = "5/4/2025"\n'
        '[[flights]]\ndate = "7/20/2025"\nrgb = "a"\n[[flight]]\ndate = "6/7/2025"\nhsi = "b"'
    )
    assert season.sown.date() == datetime.date(2025, 5, 4)
    assert [(flight.day, *flight.patterns) for flight in season.flights] == [
        ("2025-06-07", "cube"),
        ("2025-07-20", "rgb"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2\n" + PLOTS + FLIGHT, "Upgrade"),
        (FLIGHT, "names no plots"),
        (PLOTS, "names no flights"),
        (PLOTS + "truht = 'a'\n" + FLIGHT, "Did you mean 'truth'"),
        (PLOTS + FLIGHT + "cub = 'a'", "Did you mean 'cube'"),
        (PLOTS + FLIGHT + "dtm = 'a'", "move it above"),
        (PLOTS + FLIGHT + "buffer = 1", r"under \[settings\]"),
        (PLOTS + FLIGHT + "RGB = 'b'", "given twice"),
        (PLOTS + FLIGHT + FLIGHT, "two flights are dated 2025-06-20"),
        (PLOTS + FLIGHT + 'cube = "june\\north.tif"', "backslash"),
        (PLOTS + FLIGHT + "shift = [nan, 0]", "east and north"),
        (PLOTS + "[[flights]]\nrgb = 'a'", "needs a date"),
        (PLOTS + "[[flights]]\ndate = '6/7/2025'\nrgb = 'a'", "ambiguous"),
        (PLOTS + "[[flights]]\ndate = 2025-06-20", "names no files"),
        (PLOTS + "sown = 2026-05-01\n" + FLIGHT, "after the last flight"),
        (PLOTS + "sown = true\n" + FLIGHT, "sown"),
        (PLOTS + "[traits]\nclosure = 80\n" + FLIGHT, "fraction"),
        (PLOTS + "align = 'maybe'\nbuffer = 'wide'\n" + FLIGHT, r"buffer(?s:.*)align"),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(InputError, match=f"season.toml.*{message}"):
        read(text)


def test_paths_and_patterns_start_from_the_file(read, tmp_path):
    (tmp_path / "day").mkdir()
    for name in ("b.tif", "a.TIF", "a.TIF.aux.xml", "._b.tif", "c[1].img", "c[1].hdr"):
        (tmp_path / "day" / name).touch()
    season = read(
        PLOTS + "wavelengths = 'nm.txt'\n" + FLIGHT + "cube = 'day\\c[1].img'\nreflectance-scale = 100"
    )
    assert season.plots == tmp_path / "plots.gpkg" and season.settings.wavelengths == str(tmp_path / "nm.txt")
    assert (season.settings.reflectance_scale, season.flights[0].settings.reflectance_scale) == (None, 100)

    def names(*patterns):
        return [file.name for file in season.files(patterns)]

    assert names("day/*.tif", "day/b.tif") == names(f"{tmp_path.as_posix()}/**/*.tif") == ["a.TIF", "b.tif"]
    assert names("day/*") == ["a.TIF", "b.tif", "c[1].img"]
    assert names("day/*.hdr") == ["c[1].hdr"]
    assert names(*season.flights[0].patterns["cube"]) == ["c[1].img"]
    for pattern, message in (
        ("day", "is a folder"),
        ("day/*.laz", "no such file"),
        ("x" * 5000, "no such file"),
    ):
        with pytest.raises(InputError, match=message):
            names(pattern)


KEYS = st.sampled_from(
    [
        "version",
        "plots",
        "dtm",
        "truth",
        "align",
        "sown",
        "settings",
        "traits",
        "flights",
        "date",
        "rgb",
        "shift",
        "wavelengths",
        "id",
        "models",
        "columns",
        "closure",
        "radiation",
    ]
)
WORDS = st.text("ab.*[]~\\\0 1,", max_size=6)
VALUES = st.recursive(
    WORDS | st.integers() | st.floats() | st.booleans() | st.dates() | st.times() | st.datetimes(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=300)
@given(top=st.dictionaries(KEYS, VALUES, max_size=2), flight=st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_values_give_a_season_or_our_own_error(top, flight):
    flight = {"date": datetime.date(2025, 6, 1), "rgb": "a.tif"} | flight
    with suppress(InputError):
        assert read_season({"plots": "p.gpkg", "flights": [flight]} | top, SENSORS).flights


@settings(max_examples=200)
@given(start=st.integers(0, len(TEMPLATE)), length=st.integers(0, 40), inserted=st.text(max_size=4))
def test_any_edit_of_the_template_gives_a_season_or_our_own_error(read, start, length, inserted):
    text = TEMPLATE.replace("\n# ", "\n")
    with suppress(InputError):
        assert read(text[:start] + inserted + text[start + length :]).flights
