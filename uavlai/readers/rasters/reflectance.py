"""Turn a cube's stored numbers into reflectance as a fraction, or refuse numbers that are something else."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from uavlai.errors import InputError
from uavlai.methods.vegetation.plausibility import leaves_in
from uavlai.readers.rasters.raster import Raster
from uavlai.settings import Settings

# Glints and noise reach this far; no surface is typically brighter.
BRIGHTEST = 2.5
_CONVERT = "Convert it to reflectance against a reference panel first."
# Cameras with fewer bands are multispectral, and their software seldom scales by 10,000.
MULTISPECTRAL_BANDS = 20
_GIVE_SCALE = "Give the stored value of 100 % reflectance with --reflectance-scale"
# The stored value of 100 % reflectance in Metashape and MicaSense's own software.
_METASHAPE = 32768


def with_scale(
    raster: Raster, sample: np.ndarray, wavelengths: np.ndarray, settings: Settings, of_camera: bool
) -> Raster:
    """A copy whose gain and offset give reflectance. `wavelengths` are of `bands`; `sample` is as stored.

    `of_camera` says that the bands are known as a multispectral camera's, which Metashape may have scaled.
    """
    given = settings.reflectance_scale
    _check_header(raster, vouched=given is not None)
    gain, offset, origin = _stated(raster, sample, wavelengths, given)
    spectra = (sample * gain + offset)[:, raster.bands]
    _check_shape(raster, spectra, wavelengths, vouched=given is not None)
    if origin is None:
        assumed = _assumed(raster, spectra, wavelengths, of_camera)
        gain, origin = gain / assumed, "assumed"
        # The usual programs never scale a camera by 10,000, and a dim flight on 32,768 looks the same.
        unusual = settings.camera and assumed == 10000 and raster.dtype.kind == "u"
        if len(sample) and (unusual or _in_doubt(raster, assumed, spectra / assumed, wavelengths, of_camera)):
            raster = raster.noting(scale_in_doubt=True)
    elif len(sample) and not 0.02 <= (level := _level(spectra, wavelengths)) <= BRIGHTEST:
        raise InputError(
            f"{raster.path}: with the scale from {origin}, its typical reflectance would be {level:.3g}. "
            f"{_GIVE_SCALE}."
        )
    scale = float(f"{1 / np.median(gain[raster.bands]):.7g}")
    return replace(raster, gain=gain, offset=offset).noting(reflectance_scale=scale, scale_from=origin)


def on_one_scale(rasters: Sequence[Raster]) -> list[Raster]:
    """A flight's tiles, with a note on each scale that was assumed.

    Dark soil x 32,768 looks like pale soil x 10,000, so where both were assumed the larger holds for all.
    """
    either = [raster for raster in rasters if _guessed_counts(raster)]
    largest = max((raster.findings["reflectance_scale"] for raster in either), default=1)
    settled = []
    for raster in rasters:
        scale = raster.findings["reflectance_scale"]
        if _guessed_counts(raster) and scale != largest:
            raster = replace(raster, gain=raster.gain * scale / largest).noting(reflectance_scale=largest)
            scale = largest
        if raster.findings["scale_from"] == "assumed" and scale != 1:
            raster = raster.noting(
                f"{raster.path.name} states no scale. Its values fit reflectance x {scale:,.0f}, so that was "
                "used. If it is wrong, give --reflectance-scale."
            )
        settled.append(raster)
    return settled


def _guessed_counts(raster: Raster) -> bool:
    return raster.findings["scale_from"] == "assumed" and raster.findings["reflectance_scale"] >= 10000


def check_assumed_scale(rasters: Iterable[Raster], plant_nir: float) -> None:
    """Refuse a guessed scale that makes a flight's plants too bright in the near infrared.

    The first check can miss this: dark soil x 32,768 looks like pale soil x 10,000.
    """
    for raster in rasters:
        if _guessed_counts(raster) and plant_nir > _brightest_canopy(len(raster.bands)):
            raise InputError(
                f"{raster.path}: states no scale, and as reflectance x "
                f"{raster.findings['reflectance_scale']:,.0f} its plants would reflect {plant_nir:.0%} of "
                f"the near infrared. {_GIVE_SCALE}; Metashape uses {_METASHAPE}."
            )


def _brightest_canopy(bands: int) -> float:
    """The typical near-infrared reflectance beyond which a guessed scale is not believed."""
    return 0.75 if bands < MULTISPECTRAL_BANDS else 1


def _stated(
    raster: Raster, sample: np.ndarray, wavelengths: np.ndarray, given: float | None
) -> tuple[np.ndarray, np.ndarray, str | None]:
    ones, zeros = np.ones(raster.count), np.zeros(raster.count)
    if given is not None:
        return ones / given, raster.offset / raster.gain / given, "--reflectance-scale"
    if (gains := _numbers(raster, "data reflectance gain values")) is not None:
        offsets = _numbers(raster, "data reflectance offset values")
        return gains * ones, zeros if offsets is None else offsets + zeros, "the header"

    factor = _numbers(raster, "reflectance scale factor")
    if factor is None or not (factor > 0).all():
        factor = np.array([100.0]) if raster.units[0].lower() in ("%", "percent") else None
    gain, offset = raster.gain, raster.offset
    own = bool((gain != 1).any() or offset.any())
    # Some writers state the multiplier, 0.0001, where ENVI means the divisor, 10000.
    if factor is not None and (factor < 1).all():
        factor = 1 / factor
    # The factor may have been applied already and left in the header, or may repeat the bands' own scale.
    applied = own
    if len(sample) and (own or raster.dtype.kind == "f"):
        applied = _level((sample * gain + offset)[:, raster.bands], wavelengths) <= BRIGHTEST
    if factor is not None and not applied:
        return gain / factor, offset / factor, "the header"
    if own:
        return gain, offset, "the bands' scale and offset"
    return ones, zeros, "the header" if factor is not None and (factor == 1).all() else None


def _numbers(raster: Raster, key: str) -> np.ndarray | None:
    text = raster.metadata.get(key)
    if not text:
        return None
    try:
        numbers = np.array(text.replace(",", " ").split(), float)
    except ValueError:
        numbers = np.empty(0)
    if len(numbers) not in (1, raster.count) or not np.isfinite(numbers).all():
        raise InputError(
            f"{raster.path}: its '{key}' is {text[:40]!r}. Mend it, or give --reflectance-scale."
        )
    return numbers


def _brightness(spectra: np.ndarray, wavelengths: np.ndarray) -> np.ndarray:
    """Each pixel's mean over the near infrared plateau, or without one its value in the brightest band."""
    plateau = (wavelengths >= 760) & (wavelengths <= 880)
    return spectra[:, plateau].mean(axis=1) if plateau.any() else spectra[:, spectra.mean(axis=0).argmax()]


def _level(spectra: np.ndarray, wavelengths: np.ndarray) -> float:
    """The brightness that a quarter of the pixels reach."""
    return float(np.percentile(_brightness(spectra, wavelengths), 75))


def _assumed(raster: Raster, spectra: np.ndarray, wavelengths: np.ndarray, of_camera: bool) -> float:
    """The one usual scale at which the values are those of a field."""
    whole = raster.dtype.kind != "f"
    if not len(spectra):
        return 10000 if whole else 1
    typical, bright = np.percentile(_brightness(spectra, wavelengths), [50, 95])
    visible = (wavelengths >= 440) & (wavelengths <= 690)
    darkest = np.median(spectra[:, visible], axis=0).min() if visible.any() else 0
    if not whole and typical <= BRIGHTEST and bright >= 0.02:
        return 1
    most = _brightest_canopy(len(wavelengths))
    # Whole numbers under 100 could as well be dark counts or 8-bit brightness.
    usual = [] if whole else [(100, 1.0)]
    usual += [] if whole and _by_metashape(raster) else [(10000, most)]
    if len(wavelengths) < MULTISPECTRAL_BANDS and (of_camera or _by_metashape(raster)):
        usual.append((_METASHAPE, most))
    for scale, most in usual:
        fits = bright >= 0.08 * scale and darkest <= 0.4 * scale
        fits &= typical <= most * scale and bright <= (most + 0.25) * scale
        # Where Metashape's scale is on offer too, the leaves decide, even if they are few.
        if scale == 10000 and usual[-1][0] == _METASHAPE:
            fits &= not ((leaves := leaves_in(spectra / _METASHAPE, wavelengths)) and leaves.fit)
        if fits:
            return scale
    raise InputError(
        f"{raster.path}: states no scale, and its values (typically {typical:.5g} where brightest) fit no "
        f"usual one. {_GIVE_SCALE}; Metashape uses {_METASHAPE}. "
        f"If these are radiance or raw counts: {_CONVERT.lower()}"
    )


def _by_metashape(raster: Raster) -> bool:
    return bool(re.search("agisoft|metashape", raster.metadata.get("tifftag software", ""), re.IGNORECASE))


def _in_doubt(
    raster: Raster, scale: float, reflectance: np.ndarray, wavelengths: np.ndarray, of_camera: bool
) -> bool:
    """Whether another usual scale could be the true one. Soils differ threefold, so only leaves can tell."""
    if scale < 10000 or len(wavelengths) >= MULTISPECTRAL_BANDS:
        return False
    if leaves := leaves_in(reflectance, wavelengths):
        # Cameras' software scales by 32,768 far more often than by 10,000, so the latter needs better proof.
        return (of_camera and scale < _METASHAPE and leaves.bright) or not leaves.fit
    return not _by_metashape(raster)


def _check_header(raster: Raster, vouched: bool) -> None:
    """Refuse radiance. A header that also names reflectance only describes how that was made."""
    if "transparent_mosaic" in raster.path.name and not vouched:
        raise InputError(
            f"{raster.path}: is Pix4D's orthomosaic, which is balanced for the eye and is not reflectance. "
            "Give the files in 4_index/reflectance."
        )
    words = " ".join(raster.metadata.get(key, "") for key in ("description", "data units", ";units", "units"))
    words = f"{words} {raster.units[0]}".lower()
    radiance = re.search(r"(?<!ir)radiance|\bsr\b|microflick", words)
    stated = {"reflectance scale factor", "data reflectance gain values"} & set(raster.metadata)
    if radiance and "reflectance" not in words and not stated:
        raise InputError(
            f"{raster.path}: its header says that it holds radiance, not reflectance. {_CONVERT}"
        )


def _check_shape(raster: Raster, spectra: np.ndarray, wavelengths: np.ndarray, vouched: bool) -> None:
    """Refuse spectra that dip at 760 nm or fade towards 900 nm. The reflectance of a field does neither."""
    # A few broad bands show neither sign, and may differ widely for other reasons.
    if not len(spectra) or len(wavelengths) < MULTISPECTRAL_BANDS:
        return
    # Water fades towards 900 nm too, but is dark. A user who gives the scale is believed on that point.
    typical = np.median(spectra[_brightness(spectra, wavelengths) >= _level(spectra, wavelengths)], axis=0)

    def within(low: float, high: float) -> np.ndarray:
        return typical[(wavelengths >= low) & (wavelengths <= high)]

    before, oxygen, after, far = within(746, 756), within(758, 768), within(772, 800), within(880, 920)
    has_dip_bands = len(before) and len(oxygen) and len(after)
    if has_dip_bands and 0 < oxygen.min() < 0.7 * min(before.max(), np.median(after)):
        sign = "have the dip of sunlight at 760 nm"
    elif not vouched and len(after) and len(far) and 0 < np.median(far) < 0.55 * np.median(after):
        sign = "fade towards 900 nm as a sensor's response does"
    else:
        return
    raise InputError(
        f"{raster.path}: holds radiance or raw counts, not reflectance: its spectra {sign}. {_CONVERT}"
    )
