"""How a result was measured, in sentences written from its own settings and records."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from uavlai.outputs.report.records import file_name, flight_records
from uavlai.results.result import Result

Records = list[dict[str, Any]]

_GREENNESS = "greenness, G - (3R + B) / 4"


def extraction_methods(result: Result) -> list[str]:
    """A paragraph on the plots and one for each sensor. A table that we did not measure has none."""
    if "settings" not in result.run:
        return []
    writers = {"rgb": _rgb, "hsi": _cube, "lidar": _lidar, "dsm": _surface}
    paragraphs = [_plots(result)]
    for prefix in result.run["sensors"]:
        if prefix in writers:
            paragraphs.append(writers[prefix](result, list(flight_records(result, prefix).values())))
        else:
            paragraphs.append([f"The columns {prefix}_* came from an added sensor."])
    return [" ".join(filter(None, sentences)) for sentences in paragraphs]


def counted(number: int, noun: str) -> str:
    """Such as `1 plot` or `2,000 plots`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def in_words(items: Iterable[object]) -> str:
    """Such as `a, b and c`."""
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def plots_and_dates(result: Result) -> str:
    """Such as `32 plots on 5 dates from 2024-06-10 to 2024-08-19`."""
    days = sorted(result.table["date"].dropna().dt.strftime("%Y-%m-%d").unique())
    when = (
        f" on {len(days)} dates from {days[0]} to {days[-1]}"
        if len(days) > 1
        else "".join(f" on {day}" for day in days)
    )
    return counted(result.table["plot_id"].nunique(), "plot") + when


def _span(values: Iterable[float | None], form: str = "g") -> str:
    """One value or a range; empty if there is none."""
    known = sorted(value for value in values if value is not None and np.isfinite(value))
    return " to ".join(dict.fromkeys(format(value, form) for value in known[:1] + known[-1:]))


def _column_span(result: Result, name: str, form: str) -> str:
    return _span(result.table[name].dropna().unique(), form) if name in result.table else ""


def _published(result: Result) -> bool:
    return result.run["settings"]["preset"] == "published"


def _plots(result: Result) -> list[str]:
    buffer, preset = result.run["settings"]["buffer"], " under the preset 'published'" * _published(result)
    sentences = [
        f"We measured {plots_and_dates(result)} with uavlai {result.run['versions']['uavlai']}{preset}."
    ]
    if buffer:
        sentences.append(f"Plot outlines were {'grown' if buffer > 0 else 'shrunk'} by {abs(buffer):g} m.")
    if {"rgb", "hsi", "dsm"} & set(result.run["sensors"]):
        sentences.append("A pixel belonged to a plot when its centre lay inside the outline.")
    if (flights := result.layers.get("flights")) is not None:
        sizes = np.hypot(flights["shift_east_m"].astype(float), flights["shift_north_m"].astype(float))
        moved = flights["shift_applied"].astype(bool)
        if moved.any():
            dates = counted(flights["date"][moved].nunique(), "date")
            sentences.append(
                f"On {dates} the outlines were moved with the flight, by up to {sizes[moved].max():.2f} m."
            )
        if (left := sizes[~moved].max()) >= 0.005:
            sentences.append(f"Shifts of up to {left:.2f} m between flights were measured but not corrected.")
    if "traits" in result.layers:
        sentences.append(
            "Season traits were read from a slope-limited smoothing spline through each plot's dates."
        )
    return sentences


def _rgb(result: Result, records: Records) -> list[str]:
    methods = [record["mask"]["method"] for record in records]
    if methods[0] == "none":
        return ["RGB mosaics were not masked, so colours and colour indices are means over whole plots."]
    by_plot = methods[0].endswith("by plot")
    rule = "Otsu's method" if methods[0].startswith("otsu") else "balanced histogram thresholding"
    levels = _span(record["mask"].get("threshold") for record in records) or _column_span(
        result, "qc_rgb_threshold", "g"
    )
    sentences = [
        f"In the RGB mosaics, plant pixels were told from background by their {_GREENNESS}, with a threshold "
        f"for each {'plot' if by_plot else 'flight'} ({levels or 'none found'} on the 0-255 scale)."
    ]
    if by_plot or methods[0] == "otsu":
        sentences.append(f"It was found by {rule}.")
    else:
        overruled = methods.count("balanced, overruled")
        where = f"{overruled} of {len(methods)} flights" if len(methods) > 1 else "this flight"
        sentences += [
            f"It was proposed by {rule} of the smoothed image, and checked against the soil's peak in the "
            "histogram" + f"; on {where} a level between soil and leaves replaced it" * bool(overruled) + ".",
            "The threshold was lowered in shade, and leaf edges were traced from the pixels above it.",
        ]
    return [*sentences, "Cover is the share of plant pixels; colours and colour indices are means over them."]


def _cube(result: Result, records: Records) -> list[str]:
    ranges = dict.fromkeys(file["wavelengths"] for record in records for file in record["files"])
    sentences = [f"Reflectance was read from {' or '.join(ranges)}."]
    if rules := [record["mask"] for record in records if record["mask"]]:
        guard = "" if rules[0]["ndvi"] is None else f" and an NDVI of at least {rules[0]['ndvi']:g}"
        nm = _span(rule["nir_nm"] for rule in rules)
        sentences += [
            f"Plant pixels had a reflectance of at least {rules[0]['nir']:g} at {nm} nm{guard}.",
            "Cover is their share of the plot"
            + ", with mixed pixels counted by their estimated share of leaf" * (not _published(result))
            + ".",
        ]
    if unmasked := len(records) - len(rules):
        sentences.append(
            f"On {counted(unmasked, 'flight')} the bands allowed no mask, so spectra include soil."
        )
    indices = []
    for name in records[0]["bands_nm"]:
        used = [record["bands_nm"][name] for record in records if record["bands_nm"].get(name)]
        if used and (column := result.columns.get(f"hsi_{name}")):
            bands = ", ".join(_span((own[role] for own in used), ".0f") for role in used[0])
            indices.append(f"{column.label} ({bands} nm)")
    if indices:
        sentences.append(f"Each plot's mean {'plant ' * bool(rules)}spectrum gave {in_words(indices)}.")
    return sentences


def _bare_soil(result: Result, records: Records) -> str:
    """The sentence on the terrain of another flight; empty if none was used."""
    names = [file_name(entry["path"]) for entry in result.run["inputs"] if entry["sensor"] == "dtm"]
    if not names:
        return ""
    offsets = [record.get("dtm_offset_m") for record in records]
    sentence = f"Heights are above the bare-soil terrain {names[0]}."
    if known := _span(offsets, "+.3f"):
        sentence += (
            f" The flights' vertical offset from it ({known} m) was measured on bare ground and removed."
        )
    if unknown := offsets.count(None):
        sentence += f" On {counted(unknown, 'flight')} the offset was unknown, and remains in the heights."
    return sentence


def _cloth(settings: Mapping[str, Any]) -> str:
    resolution = f", with a {settings['cloth_resolution']:g} m cloth" if settings["cloth_resolution"] else ""
    return f"cloth simulation (Zhang et al. 2016{resolution})"


def _lidar(result: Result, records: Records) -> list[str]:
    settings, published, terrain = result.run["settings"], _published(result), _bare_soil(result, records)
    medians = terrain or f"The terrain is their median in cells of at least {settings['terrain_cell']:g} m."
    if settings["ground"] == "classes":
        sentences = ["In the LiDAR clouds, ground points were those delivered as class 2.", medians]
    elif published:
        within = "" if settings["plant_threshold"] is None else f", within {settings['plant_threshold']:g} m"
        sentences = [f"LiDAR ground points were found plot by plot by {_cloth(settings)}{within}.", medians]
    else:
        levels = _column_span(result, "qc_lidar_threshold", ".2f")
        origin = ", as set from the ground's noise" * (settings["plant_threshold"] is None)
        sentences = [
            "Duplicate and stray points were removed from the LiDAR clouds.",
            terrain
            or f"The ground was found by {_cloth(settings)} and refined to follow the soil's returns.",
            f"Points more than {levels} m above the ground counted as plant{origin}." * bool(levels),
        ]
    weights = {
        "counts": "counting returns",
        "pulse shares": "weighting each return by its share of its pulse's intensity (Arnqvist et al. 2020)",
    }
    used = " or ".join(weights[name] for name in dict.fromkeys(record["pai_weights"] for record in records))
    density = _column_span(result, "qc_lidar_density", ",.0f")
    return [
        *sentences,
        f"Plots had {density} points per m²." * bool(density),
        "Heights are percentiles of the plant points, and cover is their share of all points.",
        "Effective plant area index follows the Beer-Lambert law with an extinction coefficient of "
        f"{settings['extinction']:g}, {used}, and with no correction for clumping.",
    ]


def _surface(result: Result, records: Records) -> list[str]:
    own = f"The ground was found in the furrows and alleys by {_cloth(result.run['settings'])}."
    return [
        "Canopy height came from photogrammetric surface models.",
        _bare_soil(result, records) or own,
        f"Pixels more than {_span(record['plant_threshold_m'] for record in records)} m above the ground "
        "counted "
        "as plant, and heights are their percentiles.",
    ]
