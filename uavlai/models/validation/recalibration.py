"""Correct a model's predictions for a new flight or site from a few ground readings.

The model's errors there, in units of its usual error, are taken as a Gaussian process (Kennedy and O'Hagan
2001): an offset for the site that drifts over its season, one for each flight, a factor on the prediction, a
smooth curve in it, a smooth surface in the features, one over the ground, an offset for each treatment, other
weights for the blend's members, and noise. How large these are is not known, so a grid of sizes is averaged
by how well each explains the readings. Readings that agree with the model change little.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from uavlai.models.data.arrays import squared_distances
from uavlai.models.estimators.functions import Shape, similarity

# Relative variances, and lengths in standard deviations over the new table. They were chosen on eight public
# tables, where halving or doubling any one changes the error from random readings by under 1 %.
_SITE, _FLIGHT, _CURVE, _SURFACE, _GROUND, _MEMBERS = 3.0, 0.7, 1.5, 1.5, 2.0, 6.0
_SEASON_LENGTH, _CURVE_LENGTH, _SURFACE_LENGTH = 1.5, 1.5, 1.0
# The kinds of site: a usual one; one whose offsets vary ten times as much; and one whose trait is a multiple
# of the prediction, with this standard deviation of the multiple.
_OFFSETS_AND_GAINS = ((1.0, 0.0), (10.0, 0.0), (1.0, 0.5))
# Treatments usually differ as flights do. In a further kind of site, those of one column differ as sites of
# the second kind do.
_TREATMENT, _OWN_TREATMENT = _FLIGHT, 10 * _SITE
# The rest of the grid: a factor on the variance of the whole process, and the variance of the noise.
_SIZES, _NOISES = (0.07, 0.2, 0.6, 1.8), (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
# An error that was found on new plots, and not on new sites, is nearly all noise that no reading removes.
_LEAST_PLOT_NOISE = 0.8
# The noise that is assumed in choosing which plots to read.
READING_NOISE = 1.0


@dataclass(frozen=True)
class NewRows:
    """Each row's prediction, usual `error` (a standard deviation), features, site, flight and day.

    Sites and flights are numbered. Days count from any start, and are all 0 where there are no dates.
    Each `lot` may be a site of its own. `departures` are those of the blend's members from the prediction.
    Rows that are near in `ground`, by their polygons or their plots' numbers, tend to be missed alike.
    `treatments` has the rows' numbered levels in each column of treatments.
    """

    predicted: np.ndarray
    error: np.ndarray
    features: np.ndarray
    site: np.ndarray
    flight: np.ndarray
    day: np.ndarray
    lot: np.ndarray | None = None
    departures: np.ndarray | None = None
    ground: np.ndarray | None = None
    treatments: tuple[np.ndarray, ...] = ()

    def _kinds(self) -> list[tuple[float, float, np.ndarray | None, float]]:
        """The factor on the offsets, the gain, the treatments that differ widely, and the prior weight."""
        plain = [(offsets, gain, None, 1.0) for offsets, gain in _OFFSETS_AND_GAINS]
        return [*plain, *((1.0, 0.0, levels, 1 / len(self.treatments)) for levels in self.treatments)]

    def _sites(self) -> list[np.ndarray]:
        """The ways in which the rows may be divided into sites, the finest first."""
        if self.lot is None or not np.ptp(self.lot):
            return [self.site]
        return [self.site * (self.lot.max() + 1) + self.lot, self.site]

    def covariance(
        self, rows: np.ndarray, offsets: float = 1.0, site: np.ndarray | None = None
    ) -> np.ndarray:
        """Between these rows and every row."""
        site = self._sites()[0] if site is None else site

        def alike(values: np.ndarray, length: float, shape: Shape) -> np.ndarray:
            places = values.reshape(len(values), -1) / (np.sqrt(values.var(axis=0).sum()) or 1)
            return similarity(squared_distances(places[rows], places), length, shape)

        same_site, same_flight = (numbers[rows, None] == numbers for numbers in (site, self.flight))
        season = alike(self.day, _SEASON_LENGTH, "gaussian")
        nearby = 0 if self.ground is None else alike(self.ground, _SURFACE_LENGTH, "matern")
        return (
            same_site * (offsets * (_SITE * season + _FLIGHT * same_flight) + _GROUND * nearby)
            + _CURVE * alike(self.predicted, _CURVE_LENGTH, "gaussian")
            + _SURFACE * alike(self.features, _SURFACE_LENGTH, "matern")
            + _TREATMENT * sum(levels[rows, None] == levels for levels in self.treatments)
        )

    def recalibrated(
        self, read: np.ndarray, readings: np.ndarray, transfer: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """New predictions and their standard deviations. A row in `read` does not see its own reading.

        `transfer` says that `error` is that on a new date or site.
        """
        noises = [noise for noise in _NOISES if transfer or noise >= _LEAST_PLOT_NOISE]
        z = (readings - self.predicted[read]) / self.error[read]
        candidates = []
        members = np.zeros((len(self.error), 1)) if self.departures is None else self.departures
        members = members / self.error[:, None] * np.sqrt(_MEMBERS / members.shape[1])
        for site, (offsets, gain, levels, weight) in product(self._sites(), self._kinds()):
            K, scaled = self.covariance(read, offsets, site), gain * self.predicted / self.error
            K += 0 if levels is None else _OWN_TREATMENT * (levels[read, None] == levels)
            prior = K[0, read[0]] + scaled**2 + np.vecdot(members, members)
            K += np.outer(scaled[read], scaled) * (site[read, None] == site) + members[read] @ members.T
            values, vectors = np.linalg.eigh(K[:, read])
            rotated, along = vectors.T @ K, z @ vectors
            squares = rotated**2
            for size, noise in product(_SIZES, noises):
                shrink = 1 / (size * values + noise)
                mean = size * (shrink * along) @ rotated
                variance = noise + size * prior - size**2 * shrink @ squares
                likelihood = np.full(len(mean), (np.log(shrink).sum() - shrink @ along**2) / 2)
                # Leave-one-out values in closed form (Rasmussen and Williams 2006, section 5.4.2).
                variance[read] = 1 / (vectors**2 @ shrink)
                mean[read] = z - variance[read] * (vectors @ (shrink * along))
                likelihood[read] += ((z - mean[read]) ** 2 / variance[read] + np.log(variance[read])) / 2
                candidates.append((mean, variance, likelihood + np.log(weight)))
        means, variances, likelihoods = np.swapaxes(candidates, 0, 1)
        weights = np.exp(likelihoods - np.max(likelihoods, axis=0))
        mean = np.average(means, axis=0, weights=weights)
        variance = np.average(variances + (means - mean) ** 2, axis=0, weights=weights)
        return self.predicted + self.error * mean, self.error * np.sqrt(variance)
