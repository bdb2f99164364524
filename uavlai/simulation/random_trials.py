"""Whole fields and flights drawn at random, to try methods on what nobody thought of."""

from dataclasses import replace

import numpy as np

from uavlai.simulation.field import Field, Flight
from uavlai.simulation.landforms import Landform


def random_trial(seed: int) -> tuple[Field, Flight]:
    """Draw a small trial of six plots, with its soil, crop and sensors.

    Two fields in five are ridged and one in seven has beds. Independently, half have terraces, ditches or
    wheel tracks. The crop is anything from bare soil to a closed stand of 2.5 m.

    Parameters
    ----------
    seed : int
        The same seed gives the same trial.

    Returns
    -------
    tuple of Field and Flight
        Ready for `write_flight` and `point_truth`.

    Examples
    --------
    >>> from uavlai.simulation import random_trial
    >>> field, flight = random_trial(1)
    >>> field.plots
    6
    """
    random = np.random.default_rng([seed, 9])
    between = random.uniform
    tillage = random.choice(["flat", "ridges", "beds"], p=[0.45, 0.4, 0.15])
    spacing = between(*{"flat": (0.35, 0.9), "ridges": (0.6, 1.1), "beds": (1.2, 1.8)}[tillage])
    tallest = float(np.exp(between(np.log(0.25), np.log(2.5))))
    densest = between(1, 5.5) * (random.random() > 0.06)
    field = Field(
        plots=6,
        columns=3,
        rows=max(2, round(between(1.5, 3) / spacing)),
        row_spacing=spacing,
        plot_length=between(3, 5),
        gap_rows=int(random.random() < 0.6),
        alley=between(0.7, 2),
        margin=between(2, 3),
        angle=between(0, 180),
        ridge=between(0.08, 0.3) * spacing * (tillage == "ridges"),
        crooked=between(0, 0.06) * (tillage != "beds"),
        slope=between(0, 0.08),
        soil=between(0.12, 0.45),
        lai=(densest * between(0.2, 0.7), densest),
        height=(tallest * between(0.6, 0.9), tallest),
        seed=seed,
    )
    first_across, first_along = field.corners[0].tolist()
    landforms = []
    if tillage == "beds":
        middle = first_across + spacing / 2
        landforms.append(Landform("beds", between(0.1, 0.25), spacing, 0.7 * spacing, 0.25, middle))
    # Steps and tracks lie between the plots, either way. A ditch may run anywhere.
    gap = field.gap_rows * spacing
    between_columns = {"spacing": field.plot_width + gap, "offset": first_across - gap / 2}
    pitch = field.plot_length + field.alley
    in_alleys = {"spacing": pitch, "offset": first_along - field.alley / 2, "angle": 90}
    place = between_columns if gap and random.random() < 0.6 else in_alleys
    feature = random.choice(["none", "terraces", "ditch", "tracks"], p=[0.5, 0.15, 0.15, 0.2])
    if feature == "terraces":
        landforms.append(Landform("terraces", between(0.2, 0.6), bank=0.35, **place))
    elif feature == "tracks":
        landforms.append(Landform("ditches", between(0.04, 0.12), width=0.35, bank=0.12, **place))
    elif feature == "ditch":
        size = between(0.2, 0.5), 50, between(0.8, 1.5), 0.5
        landforms.append(Landform("ditches", *size, between(-6, 6), random.choice([0, 90, between(0, 180)])))
    flight = Flight(
        density=float(np.exp(between(np.log(100), np.log(800)))),
        noise=between(0.01, 0.03),
        beam=between(0.02, 0.08),
        dead_zone=between(0.3, 1.5),
        leading_edge=bool(random.random() < 0.5),
        strip_offset=between(-0.1, 0.1) * (random.random() < 0.4),
        rgb_pixel=0.03,
        surface_pixel=between(0.03, 0.06),
        smear=between(0.02, 0.12),
        seed=seed,
    )
    return replace(field, landforms=tuple(landforms)), flight
