"""Which shifts a season applies and which it flags, given what was measured between its flights."""

import pytest
from season_files import DATES, gauge_season, mosaic_season, write_season

import uavlai
from uavlai.sensors.location import Location
from uavlai.sensors.patches import patch_means

pytestmark = pytest.mark.usefixtures("gauge")


@pytest.fixture
def season(tmp_path, monkeypatch):
    """Write a season whose flights can be compared only with the one before, and lie these steps east."""

    def write(*steps, error=0.05, given=(), crops=(), warped=0, **doubts):
        def between_neighbours(flight, reference, recall, reference_m):
            rank, other = (int(side["gauge"].paths[0].stem) for side in (flight, reference))
            known = rank == other + 1 and steps[other] is not None
            crop = dict(crops).get(rank)
            if not known:
                return Location(note="Unlike.", crop_m=crop)
            warp = 0.3 * (rank == warped)
            return Location(
                (steps[other], 0), error, "gauge", against="gauge", warp_m=warp, crop_m=crop, **doubts
            )

        monkeypatch.setattr("uavlai.workflows.season.comparing.measure_shift", between_neighbours)
        monkeypatch.setattr("uavlai.workflows.season.comparing.comparable", lambda *flights: [("gauge",) * 2])
        gauge_season(tmp_path, range(len(steps) + 1))
        lines = {DATES[rank]: f'gauge = "{rank}.txt"' for rank in range(len(steps) + 1)}
        for rank, east in dict(given).items():
            lines[DATES[rank]] += f"\nshift = [{east}, 0]"
        return write_season(tmp_path, lines)

    return write


def moves(result):
    plot = result.table[result.table["plot_id"] == "10"]
    assert (plot["gauge_x"] - 500002).tolist() == pytest.approx(plot["gauge_terrain_x"].tolist(), abs=1e-3)
    return plot["gauge_terrain_x"].tolist()


def doubts(result):
    return result.table["qc_flags"].str.contains("flight_shift_in_doubt")[::4].tolist()


def test_shifts_add_up_through_a_neighbouring_date_or_are_given_by_the_user(season):
    file = season(0.25, 0.25, None, None, given={4: -1})
    for align, expected in ((None, [0, 0.25, 0.5, 0, -1]), (False, [0, 0, 0, 0, -1])):
        result = uavlai.season(file, align=align)
        assert moves(result) == expected
        assert any(f"{DATES[3]}: the shift from" in note for note in result.run["notes"]) == (align is None)
    assert result.flights["shift_error_m"][:3].tolist() == [0, 0.05, 0.071]


def test_a_shift_within_its_error_is_not_applied_and_is_flagged_if_it_is_large(season):
    result = uavlai.season(season(0.06, 0.09, 0.4, error=0.2))
    assert moves(result) == [0, 0, 0, 0.55] and doubts(result) == [False, False, True, False]


def test_a_small_shift_in_doubt_is_flagged_if_it_changes_the_values(season):
    assert doubts(uavlai.season(season(0.04, 0.03, error=0.2, harmless_m=0))) == [False, False, True]


def test_a_shift_that_a_lean_explains_is_flagged_and_not_applied(season):
    result = uavlai.season(season(0.02, 0.16, 0.16, 0.5, lean_m=0.25))
    assert moves(result) == [0, 0, 0, 0, 0.84] and doubts(result) == [False, False, True, True, True]
    assert [note[:10] for note in result.run["notes"] if "leaning" in note] == list(DATES[2:4])


@pytest.mark.parametrize("step", [0.4, 2])
@pytest.mark.parametrize(("lean", "crop", "flagged"), [(0.25, 0, True), (0.06, 0, False), (0.06, 0.25, True)])
def test_a_crop_that_alone_moves_is_followed_and_flagged_if_it_can_lean(season, step, lean, crop, flagged):
    result = uavlai.season(season(step, lean_m=lean, crops={1: [crop, 0]}))
    assert moves(result) == [0, step] and doubts(result) == [False, flagged]
    assert any("fallen over" in note for note in result.run["notes"]) == flagged


def test_a_crop_that_may_have_fallen_is_followed_only_once_flights_are_known_to_lie_apart(season):
    result = uavlai.season(season(0.02, 0.5, lean_m=0.25, fall_m=0.75))
    assert moves(result) == [0, 0, 0] and doubts(result) == [False, False, True]
    assert any("shift = [0.52, 0.00]" in note for note in result.run["notes"])
    assert moves(uavlai.season(season(2, -1.5, lean_m=0.25, fall_m=0.75))) == [0, 2, 0.5]


@pytest.mark.parametrize(("hint", "flagged"), [([0.02, 0], False), ([-0.13, 0], True)])
def test_a_shift_that_a_lean_cancels_is_flagged_by_the_soils_hint(season, hint, flagged):
    result = uavlai.season(season(0.02, error=0.18, lean_m=0.25, hint_m=hint))
    assert moves(result) == [0, 0] and doubts(result) == [False, flagged]


@pytest.mark.parametrize(("error", "flagged"), [(0.05, False), (0.2, True)])
def test_a_vague_shift_of_nothing_is_flagged_if_the_crop_lies_beside_the_plots(season, error, flagged):
    assert doubts(uavlai.season(season(0.02, error=error, lean_m=0.25, crops={1: [0, 0.15]}))) == [
        False,
        flagged,
    ]


def test_a_turned_flight_is_moved_and_flagged(season):
    result = uavlai.season(season(0, 0.25, warped=2))
    assert moves(result) == [0, 0, 0.25] and doubts(result) == [False, False, True]
    assert [note[:10] for note in result.run["notes"] if "0.30 m from the rest" in note] == [DATES[2]]


def test_a_flight_that_matches_no_other_is_flagged_until_the_user_places_it(season):
    assert doubts(uavlai.season(season(0, None))) == [False, False, True]
    assert not any(doubts(uavlai.season(season(0, None, given={2: 0}))))


def test_flights_that_agree_only_with_each_other_are_flagged_if_the_plots_lie_beside_the_crop(season):
    assert doubts(uavlai.season(season(None, 0, 0, crops={2: [0.2, 0]}))) == [False, True, True, True]


def test_a_flight_whose_crop_fits_the_plots_places_the_later_ones(season):
    result = uavlai.season(season(None, 0.3, crops={1: [0, 0.05]}))
    assert moves(result) == [0, 0, 0.3] and not any(doubts(result))


def test_a_flight_placed_so_is_flagged_if_its_own_crop_lies_elsewhere(season):
    assert doubts(uavlai.season(season(None, 0.3, crops={1: [0, 0.05], 2: [0.15, 0]}))) == [
        False,
        False,
        True,
    ]


def test_the_crop_shows_whether_the_plots_were_drawn_on_the_first_flight(season):
    assert all(doubts(uavlai.season(season(0.3, crops={1: [-0.3, 0]}))))
    assert not any(doubts(uavlai.season(season(0.3, 0.01, 0, crops={1: [0, 0]}))))


def test_a_first_flight_that_stands_apart_is_flagged_until_the_user_decides(season):
    assert all(doubts(uavlai.season(season(0.3, 0.01, 0))))
    result = uavlai.season(season(0.3, 0.01, 0, given={0: -0.3}))
    assert moves(result) == [-0.3, 0, 0, 0] and not any(doubts(result))


def test_shifts_outlast_the_flight_that_they_were_measured_against(season, tmp_path):
    uavlai.season(season(0.3), tmp_path / "season.gpkg")
    file = season(0.3, 0.2)
    (tmp_path / "0.txt").unlink()
    with pytest.warns(UserWarning, match="are kept"):
        assert moves(uavlai.season(file, tmp_path / "season.gpkg")) == [0, 0.3, 0.5]


def test_flights_that_cannot_be_tied_to_the_first_are_flagged_though_they_agree(season):
    file = season(None, 0.06, 0.06)
    result = uavlai.season(file)
    assert not any(moves(result)) and doubts(result) == [False, True, True, True]
    assert not any(doubts(uavlai.season(file, align=False)))


def test_a_sensor_that_cannot_show_a_shift_is_flagged(tmp_path):
    assert doubts(uavlai.season(gauge_season(tmp_path))) == [False, True, True]


def test_a_flight_is_sampled_once_however_often_it_is_compared(tmp_path, monkeypatch):
    sampled = []
    monkeypatch.setattr(
        "uavlai.sensors.shift.patch_means", lambda *given: sampled.append(1) or patch_means(*given)
    )
    uavlai.season(mosaic_season(tmp_path, (0.2, 0.5)), output := tmp_path / "season.csv")
    uavlai.season(tmp_path / "season.toml", output)
    uavlai.season(mosaic_season(tmp_path, (0.2, 0.5, 0.9)), output)
    assert len(sampled) == 3
