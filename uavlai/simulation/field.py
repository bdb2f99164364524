"""The trial: its layout, its soil surface, and what grows in each plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.simulation.landforms import Landform

CRS = "EPSG:32616"
# The middle of the trial. Work is done relative to it, where single precision resolves a fraction of a mm.
EAST, NORTH, ELEVATION = 297_000.0, 4_888_000.0, 330.0

Trait = float | Sequence[float] | np.ndarray
Box = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Field:
    """A row-crop trial on one day.

    Parameters
    ----------
    plots, columns : int
        The number of plots, and of columns that they stand in.
    rows, gap_rows : int
        The crop rows in a plot, and the unplanted rows between columns.
    row_spacing, plot_length : float
        In m.
    alley, margin : float
        The bare ground between the plots' ends, and around them all, in m.
    angle : float
        The direction of the rows in degrees west of north.
    ridge : float
        The height of the ridges under the rows, in m.
    crooked : float
        About how far the rows wander, in m.
    slope : float
        The land's rise in m per m.
    soil : float
        The soil's reflectance at 800 nm.
    residue : float
        The share of the soil under straw.
    lai, height, chlorophyll : float, tuple or list
        In m²/m², m and µg/cm². Each is a number, a (low, high) tuple to be spread over the plots, or a
        list with a value per plot.
    seed : int
        Fields with one seed and layout have the same soil.
    landforms : tuple of Landform
        Terraces, beds, ditches and wheel tracks.

    Examples
    --------
    >>> from uavlai.simulation import Field
    >>> Field(plots=3, columns=3, lai=[1, 2, 4]).traits.lai.tolist()
    [1.0, 2.0, 4.0]
    """

    plots: int = 32
    columns: int = 8
    rows: int = 4
    row_spacing: float = 0.9
    plot_length: float = 6.0
    gap_rows: int = 1
    alley: float = 1.5
    margin: float = 3.0
    angle: float = 12.0
    ridge: float = 0.18
    crooked: float = 0.04
    slope: float = 0.02
    soil: float = 0.2
    residue: float = 0.0
    lai: Trait = (0.4, 5.5)
    height: Trait = (0.3, 0.8)
    chlorophyll: Trait = (30, 55)
    seed: int = 0
    landforms: tuple[Landform, ...] = ()

    @cached_property
    def traits(self) -> pd.DataFrame:
        """What was planted: `lai`, `height`, `chlorophyll`, and dry `biomass` above ground in g/m2."""
        random = np.random.default_rng([self.seed, 1])
        vigour, greenness = (random.permutation(np.linspace(0, 1, self.plots)) for _ in range(2))
        stature = 0.75 * vigour + 0.25 * random.random(self.plots)
        table = pd.DataFrame({"plot_id": [f"P{i + 1:0{len(str(self.plots))}}" for i in range(self.plots)]})
        for name, rank in (("lai", vigour), ("height", stature), ("chlorophyll", greenness)):
            value = getattr(self, name)
            table[name] = np.interp(rank, (0, 1), value) if isinstance(value, tuple) else np.float64(value)
        table["biomass"] = table.lai * (42 + 55 * table.height)  # leaves, and stems that grow with height
        return table

    @property
    def plot_width(self) -> float:
        return self.rows * self.row_spacing

    @cached_property
    def corners(self) -> np.ndarray:
        """Each plot's first corner, across and along the rows from the middle of the trial."""
        along, across = np.divmod(np.arange(self.plots), self.columns)
        corners = np.column_stack(
            [across * (self.rows + self.gap_rows) * self.row_spacing, along * (self.plot_length + self.alley)]
        )
        return corners - (corners.max(axis=0) + np.array([self.plot_width, self.plot_length])) / 2

    @cached_property
    def half_size(self) -> tuple[float, float]:
        """Half the planted width and length."""
        return -float(self.corners[0, 0]), -float(self.corners[0, 1])

    def to_rows(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From east and north of the middle, to across and along the rows."""
        return _turn(x, y, -self.angle)

    def from_rows(self, across: np.ndarray, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _turn(across, along, self.angle)

    def surveyed(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether places east and north of the middle lie in the trial or its margin."""
        across, along = self.to_rows(x, y)
        width, length = self.half_size
        return (np.abs(across) <= width + self.margin) & (np.abs(along) <= length + self.margin)

    @cached_property
    def extent(self) -> Box:
        """West, south, east and north limits of the surveyed ground, from the middle."""
        width, length = (half + self.margin for half in self.half_size)
        x, y = self.from_rows(np.array([width, width]), np.array([length, -length]))
        east, north = float(np.abs(x).max()), float(np.abs(y).max())
        return -east, -north, east, north

    @cached_property
    def rings(self) -> np.ndarray:
        """The four corners of each plot, east and north of the middle."""
        across = self.corners[:, :1] + np.array([0, 1, 1, 0]) * self.plot_width
        along = self.corners[:, 1:] + np.array([0, 0, 1, 1]) * self.plot_length
        return np.stack(self.from_rows(across, along), axis=-1)

    def outlines(self) -> gpd.GeoDataFrame:
        """The plots as a user would give them."""
        polygons = shapely.polygons(self.rings + np.array([EAST, NORTH]))
        return gpd.GeoDataFrame(self.traits[["plot_id"]], geometry=polygons, crs=CRS)

    def plot_at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The position in the table of the plot at places east and north of the middle, or -1."""
        across, along = self.to_rows(x, y)
        width, length = self.half_size
        column, sideways = np.divmod(across + width, (self.rows + self.gap_rows) * self.row_spacing)
        tier, onwards = np.divmod(along + length, self.plot_length + self.alley)
        plot = (tier * self.columns + column).astype(int)
        inside = (sideways < self.plot_width) & (onwards < self.plot_length) & (plot < self.plots)
        return np.where(inside & (column >= 0) & (column < self.columns) & (tier >= 0), plot, -1)

    @cached_property
    def _phases(self) -> list[float]:
        return np.random.default_rng([self.seed, 2]).uniform(0, 2 * np.pi, 8).tolist()

    def wander(self, across: np.ndarray, along: np.ndarray) -> np.ndarray:
        """How far the rows lie to the side of straight. Neighbouring rows wander nearly alike."""
        phase = self._phases
        slow = np.sin(0.55 * along + 0.21 * across + phase[0])
        return self.crooked * (slow + 0.45 * np.sin(1.7 * along - 0.43 * across + phase[1]))

    def relief(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Soil height at places east and north of the middle, above ELEVATION."""
        phase = self._phases
        across, along = self.to_rows(x, y)
        width, length = self.half_size
        z = self.slope * _turn(x, y, np.degrees(phase[2]))[0]
        z += 0.04 * np.sin(0.31 * x + phase[3]) * np.sin(0.23 * y + phase[4])
        z += 0.005 * np.sin(4.1 * x + 2.3 * y + phase[5]) * np.sin(5.3 * y - 1.9 * x + phase[6])
        if self.ridge:
            row = (across + width - self.wander(across, along)) / self.row_spacing
            tilled = np.clip(length + 1 - np.abs(along), 0, 1) * np.clip(
                4 * (width - np.abs(across)) + 1, 0, 1
            )
            uneven = 1 + 0.1 * np.sin(0.8 * along + 1.3 * across + phase[7])
            z += self.ridge * tilled * uneven * np.sin(np.pi * row) ** 2
        for landform in self.landforms:
            z += landform.relief(across, along)
        return z

    def terrain(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The true elevation of the soil at map coordinates."""
        return ELEVATION + self.relief(np.asarray(x) - EAST, np.asarray(y) - NORTH)


def _turn(x: np.ndarray, y: np.ndarray, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    cos, sin = float(np.cos(np.radians(degrees))), float(np.sin(np.radians(degrees)))
    return cos * x - sin * y, sin * x + cos * y


@dataclass(frozen=True)
class Flight:
    """How a field is recorded.

    Parameters
    ----------
    density : float
        Laser pulses per m².
    noise : float
        The standard deviation of a range, in m. A surface model has a quarter of it.
    strays : float
        The share of points that land below the soil.
    rgb_pixel, cube_pixel, surface_pixel : float
        Pixel sizes in m.
    bands : int or tuple of float
        The number of the cube's bands, spread from 400 to 1000 nm, or their wavelengths in nm.
    shift : tuple of float
        An error of georeferencing east and north, in m, in every product of the flight.
    z_offset : float
        The same upward.
    seed : int
        The same seed gives the same noise.
    beam : float
        The width of the laser's beam at the crop, in m.
    dead_zone : float
        Echoes closer together than this many m merge into one return.
    leading_edge : bool
        Whether a merged return lies at the first thing that the beam touched, and not the middle one. With a
        wide beam, a dense row then gives no return from the soil.
    strip_offset : float
        How much higher every second flight line is recorded, in m.
    smear : float
        The standard deviation, in m, of the blur with which photogrammetry rounds off a surface model.

    Examples
    --------
    >>> from uavlai.simulation import Flight
    >>> Flight(density=150, beam=0.06, leading_edge=True).noise
    0.02
    """

    density: float = 400
    noise: float = 0.02
    strays: float = 0.0002
    rgb_pixel: float = 0.01
    cube_pixel: float = 0.04
    surface_pixel: float = 0.04
    bands: int | tuple[float, ...] = 274
    shift: tuple[float, float] = (0.0, 0.0)
    z_offset: float = 0.0
    seed: int = 0
    beam: float = 0.024
    dead_zone: float = 0.5
    leading_edge: bool = False
    strip_offset: float = 0.0
    smear: float = 0.0
