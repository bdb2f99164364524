"""The field seen from straight above: what each ray meets, and how that spot is lit."""

from functools import cache
from typing import NamedTuple

import numpy as np

from uavlai.simulation.field import Field
from uavlai.simulation.foliage import CHLOROPHYLL, DEPTH, NX, NZ, Z, leaves_over
from uavlai.simulation.optics import CHLOROPHYLL_STEPS
from uavlai.simulation.rays import cast_parallel

# Metres east and north towards the sun per metre of height: south-east, 30 degrees from the zenith.
_SUN = (0.42, -0.4)
_TEXTURE_SIZE, _TEXTURE_CELL = 1024, 0.01


class Patch(NamedTuple):
    """A north-up grid of rays. Its corner is in metres from the middle of the trial."""

    west: float
    north: float
    pixel: float
    rows: int
    columns: int

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """A row of x and a column of y."""
        x = self.west + (np.arange(self.columns, dtype=np.float32) + 0.5) * self.pixel
        y = self.north - (np.arange(self.rows, dtype=np.float32) + 0.5) * self.pixel
        return x[None, :], y[:, None]

    def leaves(self, field: Field, reach: float = 0.0) -> np.ndarray:
        south, east = self.north - self.rows * self.pixel, self.west + self.columns * self.pixel
        return leaves_over(field, (self.west, south, east, self.north), reach)

    def cast(
        self, leaves: np.ndarray, floor: np.ndarray, lean: tuple[float, float] = (0.0, 0.0)
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each ray: the height that it reaches, the leaf there (-1 at the floor), and all its leaves."""
        top, hit, layers = floor.copy(), np.full(floor.shape, -1, np.int32), np.zeros(floor.shape, np.float32)
        cast_parallel(leaves, self.west, self.north, self.pixel, lean, top, hit, layers)
        return top, hit, layers


def surface(field: Field, patch: Patch) -> tuple[np.ndarray, np.ndarray]:
    """The height of what each ray meets, and whether that is a leaf."""
    top, hit, _ = patch.cast(patch.leaves(field), field.relief(*patch.centres()))
    return top, hit >= 0


def photographed(field: Field, patch: Patch, smear: float) -> np.ndarray:
    """The height of each pixel as the mean of four rays, blurred by a bell of deviation `smear` in m."""
    from scipy.ndimage import gaussian_filter

    rim, pixel = int(np.ceil(3 * smear / patch.pixel)), patch.pixel
    rows, columns = patch.rows + 2 * rim, patch.columns + 2 * rim
    rays = Patch(patch.west - rim * pixel, patch.north + rim * pixel, pixel / 2, 2 * rows, 2 * columns)
    top = surface(field, rays)[0].reshape(rows, 2, columns, 2).mean(axis=(1, 3))
    return gaussian_filter(top, smear / pixel)[rim : rows - rim, rim : columns - rim]


def appearance(field: Field, patch: Patch) -> tuple[np.ndarray, np.ndarray]:
    """For each ray, its shares of `optics.materials` and its strengths of `optics.lights`, bands first."""
    x, y = patch.centres()
    soil = field.relief(x, y)
    leaves = patch.leaves(field, 0.6 * (float(field.traits.height.max()) + field.ridge))
    leaves[:, Z] -= soil.mean()
    soil -= soil.mean()
    top, hit, layers = patch.cast(leaves, soil)
    sunlit = _sunlit(patch, leaves, top, hit)

    grain, clods, damp, straw = _ground_texture(field, patch)
    southward, eastward = np.gradient(soil + 0.004 * clods, patch.pixel)
    facing = np.maximum(1 - _SUN[0] * eastward + _SUN[1] * southward, 0) / np.sqrt(
        1 + eastward**2 + southward**2
    )
    moist = np.clip(0.15 + 0.1 * damp + 0.12 * np.sin(0.37 * x + 1) * np.sin(0.29 * y), 0, 1)
    bare = (hit < 0) * (1 + 0.07 * grain)
    material = np.zeros((len(CHLOROPHYLL_STEPS) + 3, *hit.shape), np.float32)
    material[-3:] = bare * ~straw * (1 - moist), bare * ~straw * moist, bare * straw
    light = np.array([facing * sunlit, np.where(sunlit, 1, 0.75), 0.2 * ~sunlit], np.float32)

    on_leaf = hit >= 0
    leaf = hit[on_leaf]
    for step, share in enumerate(np.eye(len(CHLOROPHYLL_STEPS))):
        material[step][on_leaf] = np.interp(leaves[:, CHLOROPHYLL], CHLOROPHYLL_STEPS, share)[leaf]
    # Real leaves curl and let light through, so none is wholly dark or bright.
    glance = 0.3 + 0.75 * np.abs(leaves[:, NX : NZ + 1] @ np.array([*_SUN, 1], np.float32))
    light[0][on_leaf] = glance[leaf] * (0.08 + 0.92 * sunlit[on_leaf])
    light[1][on_leaf] = (1 - 0.7 * leaves[:, DEPTH])[leaf]
    light[2][on_leaf] = 0.95 * layers[on_leaf] / (layers[on_leaf] + 2.5)
    return material, light


def _sunlit(patch: Patch, leaves: np.ndarray, top: np.ndarray, hit: np.ndarray) -> np.ndarray:
    """Whether the sun's ray to each visible spot meets no other leaf first."""
    x, y = patch.centres()
    x, y = x - _SUN[0] * top, y - _SUN[1] * top
    pixel, west, north = max(patch.pixel, 0.012), float(x.min()), float(y.max())
    row, column = ((north - y) / pixel).astype(np.int32), ((x - west) / pixel).astype(np.int32)
    beams = Patch(west, north, pixel, int(row.max()) + 1, int(column.max()) + 1)
    highest, first, _ = beams.cast(leaves, np.full((beams.rows, beams.columns), -np.inf, np.float32), _SUN)
    beam = row * beams.columns + column
    return (first.take(beam) == hit) | (highest.take(beam) < top + 0.02)


def _ground_texture(field: Field, patch: Patch) -> tuple[np.ndarray, ...]:
    """Grain, clods and damp patches (each of unit deviation), and where straw lies. Fixed to the ground."""
    row, column = (
        np.floor(v.ravel() / _TEXTURE_CELL).astype(int) % _TEXTURE_SIZE for v in patch.centres()[::-1]
    )
    grain, clods, damp, straw_rank = _textures().take(row, axis=1).take(column, axis=2)
    return grain, clods, damp, straw_rank < field.residue


@cache
def _textures() -> np.ndarray:
    random = np.random.default_rng(5)
    size = _TEXTURE_SIZE
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    textures = []
    for width in (1.5, 8, 70):
        noise = np.fft.rfft2(random.standard_normal((size, size))) / (1 + (frequency * width) ** 2)
        texture = np.fft.irfft2(noise)
        textures.append((texture - texture.mean()) / texture.std())
    # Straws are dropped one by one, and a cell holds the share of ground that was covered when it was.
    start, heading = random.uniform(0, size, (2, 60_000, 1)), random.uniform(0, np.pi, (60_000, 1))
    row, column = (start + np.array([np.sin(heading), np.cos(heading)]) * np.arange(24)).astype(int) % size
    cells, first = np.unique(row * size + column, return_index=True)
    rank = np.ones(size * size)
    rank[cells[np.argsort(first)]] = np.arange(cells.size) / rank.size
    return np.array([*textures, rank.reshape(size, size)], np.float32)
