"""Pair each target scan with its white and dark readings, and form the reflectance."""

import math
import re
from dataclasses import dataclass

import numpy as np

from uavlai.errors import InputError
from uavlai.methods.vegetation.reflectance import dark_level, ratio
from uavlai.readers.instruments.scan import UNSTATED, Scan
from uavlai.readers.tables.names import listed

_ROLES = {"dark": "dark", "white": "white|whiteref|wr|spectralon|panel|ref|reference"}
_OLD_WHITE_MINUTES = 30
_SAME_DAY_MINUTES = 12 * 60
_CALIBRATED = ("radiance", "irradiance")
_DIMMEST_WHITE = 0.002  # of its peak; below that the ratio is noise


def named_role(scan: Scan) -> str:
    """`white`, `dark` or `target`, by the words in the file's name."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", scan.path.stem)
    for role, pattern in _ROLES.items():
        if any(re.fullmatch(pattern, word.lower()) for word in words):
            if scan.reflectance is None:
                return role
            # The word may be part of a cultivar's name (Dark Red Norland). A panel is near 1, a dark near 0.
            known = scan.reflectance[np.isfinite(scan.reflectance)]
            if known.size and (np.quantile(known, 0.25) > 0.85 or np.quantile(known, 0.75) < 0.005):
                return "check"
    return "target"


@dataclass
class References:
    """The white and dark readings of a campaign."""

    whites: list[Scan]
    darks: list[Scan]

    def reflectance(self, target: Scan) -> np.ndarray:
        """((target - dark) / its exposure) / ((white - dark) / its exposure). Doubts go to `target.flags`."""
        if not self.whites:
            told = " If it is reflectance already, say so with --values percent or fraction."
            told = told if target.unit == UNSTATED else ""
            raise InputError(
                f"{target.path}: holds {target.unit}, with no white reference to make reflectance from. Give "
                f"the panel's readings with --white, and the dark ones with --dark.{told}"
            )
        white = self._white_for(target)
        if white.unit != target.unit and (white.unit in _CALIBRATED or target.unit in _CALIBRATED):
            raise InputError(
                f"{target.path}: holds {target.unit}, but {white.path} holds {white.unit}. Save both alike."
            )
        target.flags += white.flags
        if _OLD_WHITE_MINUTES < _minutes(target, white) < math.inf:
            target.flags.append("spectra_old_white")
        light = self._rate(white, target)
        dim = light < _DIMMEST_WHITE * np.max(light, initial=0, where=np.isfinite(light))
        one_detector = not isinstance(white.exposure, np.ndarray)
        return ratio(self._rate(target, target), np.where(dim & one_detector, 0, light))

    def _white_for(self, target: Scan) -> Scan:
        """The one named after the target, else the last one shortly before it, else the nearest in time."""
        whites = _same_grid(self.whites, target, "white")
        whites = [white for white in whites if not _SAME_DAY_MINUTES < _minutes(target, white) < math.inf]
        if not whites:
            raise InputError(
                f"{target.path}: no white reading was taken on its day ({target.time:%Y-%m-%d}). "
                "Give that day's with --white."
            )
        whites = [white for white in whites if _label(white) == _label(target) != ""] or whites
        timed = [white for white in whites if _minutes(target, white) < math.inf]
        if len(whites) > 1 and not timed:
            raise InputError(
                f"{target.path}: there are several white readings and no times to choose by. "
                "Run each set of files with its own --white."
            )
        recent = [white for white in timed if _minutes(target, white) <= _OLD_WHITE_MINUTES]
        before = [white for white in recent if white.time and target.time and white.time <= target.time]
        return min(before or whites, key=lambda white: _minutes(target, white))

    def _rate(self, scan: Scan, target: Scan) -> np.ndarray:
        if scan.signal is None:
            raise InputError(f"{scan.path}: holds no counts, so it cannot serve here. Give the raw reading.")
        if scan.exposure is None:
            raise InputError(
                f"{scan.path}: states no integration time, so its counts cannot be compared with others. "
                "Save it with its header."
            )
        return (scan.signal - self._dark_for(scan, target)) / scan.exposure

    def _dark_for(self, scan: Scan, target: Scan) -> np.ndarray | float:
        if scan.unit in _CALIBRATED or (scan.dark_corrected and not self.darks):
            return 0.0
        if not self.darks:
            raise InputError(
                f"{scan.path}: its counts include the detector's dark signal. Give a reading with the light "
                "blocked, at the same integration time, with --dark."
            )
        nearest: dict[float, np.ndarray] = {}
        for dark in sorted(_same_grid(self.darks, scan, "dark"), key=lambda dark: _minutes(scan, dark)):
            alike = dark.exposure is not None and dark.dark_corrected == scan.dark_corrected
            if alike and dark.signal is not None:
                nearest.setdefault(_integration(dark), dark.signal)
        if not nearest:
            raise InputError(
                f"{scan.path}: no dark reading holds counts with an integration time and the same electric "
                f"dark correction ({listed(dark.path for dark in self.darks)}). Save one with those settings."
            )
        time = _integration(scan)
        if time in nearest:
            return nearest[time]
        if len(nearest) > 1:
            return dark_level(time, list(nearest), list(nearest.values()))
        target.flags.append("spectra_dark_time_differs")
        # Uncorrected dark counts are mostly a fixed offset; corrected ones are all dark current.
        ((dark_time, counts),) = nearest.items()
        return counts * time / dark_time if scan.dark_corrected and dark_time else counts


def _integration(scan: Scan) -> float:
    return round(float(np.ravel(np.asarray(scan.exposure))[0]), 6)


def _label(scan: Scan) -> str:
    """The file's name without a closing counter or a word for its role: `P12` of `P12_white_001`."""
    words = re.split(r"[-_ .]+", re.sub(r"__\d+__.*", "", scan.path.stem.lower()))
    kept = [word for word in words if not re.fullmatch(f"{_ROLES['white']}|target|canopy|sample", word)]
    return " ".join(kept[:-1] if len(kept) > 1 and re.fullmatch(r"0\d\d+", kept[-1]) else kept)


def _minutes(first: Scan, second: Scan) -> float:
    return abs((first.time - second.time).total_seconds()) / 60 if first.time and second.time else math.inf


def _same_grid(scans: list[Scan], like: Scan, role: str) -> list[Scan]:
    ends = [0, len(like.nm) // 2, -1]
    same = [s for s in scans if len(s.nm) == len(like.nm) and np.abs(s.nm[ends] - like.nm[ends]).max() < 0.02]
    if not same:
        spans = [f"{len(s.nm)} bands, {s.nm[0]:g} to {s.nm[-1]:g} nm" for s in (like, scans[0])]
        raise InputError(
            f"{like.path}: its wavelengths ({spans[0]}) are not those of the {role} reading {scans[0].path} "
            f"({spans[1]}). Give a {role} reading from the same spectrometer."
        )
    return same
