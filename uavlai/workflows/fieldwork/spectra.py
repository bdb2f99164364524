"""Field-spectrometer files to one table of reflectance per plot and date."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, KEYS, band_name, join_flags
from uavlai.errors import InputError
from uavlai.files import PathLike, check_output
from uavlai.methods.vegetation import reflectance as method
from uavlai.outputs.tables import TABLE_SUFFIXES, write_table
from uavlai.readers.instruments.plot_names import plots_by_log, plots_by_name
from uavlai.readers.instruments.references import References, named_role
from uavlai.readers.instruments.scan import DATE_ASSUMED, Scan, settle_times
from uavlai.readers.instruments.spectrometer import SUFFIXES, read_scan
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.folders import gather_files
from uavlai.readers.tables.names import listed
from uavlai.readers.tables.table import TableLike

_log = logging.getLogger(__name__)

Files = PathLike | Iterable[PathLike]
FLAG_MEANINGS = {
    "spectra_saturated": "the detector was saturated in the target or its white reading",
    "spectra_old_white": "the white reading is more than 30 minutes from the target",
    "spectra_dark_time_differs": "no dark reading has the same integration time",
    "spectra_percent_inferred": "the file does not say what it holds, "
    "and its size and noise are those of percent",
    DATE_ASSUMED: "nothing shows the order of day and month, so the month was taken to come first "
    "(--date gives the day)",
    "spectra_gaps": "bands with no light or impossible values are left empty (--range cuts noisy ends)",
}
# The one choice that a preset makes: how to reach evenly spaced bands. The soybean paper rounds wavelengths.
_RESAMPLING = {"default": method.resample, "published": method.round_bands}
_VALUES = ("auto", "counts", "percent", "fraction")
_POSSIBLE = (-0.1, 2.0)  # reflectance; beyond this a band is noise


def spectra(
    files: Files,
    output: PathLike | None = None,
    *,
    white: Files = (),
    dark: Files = (),
    panel: float = 1.0,
    values: str = "auto",
    plot_id: str = "auto",
    log: TableLike | None = None,
    date: object = None,
    window: int = 9,
    step_nm: float = 1.0,
    range_nm: tuple[float, float] | None = None,
    level_detectors: bool = False,
    preset: str = "default",
    overwrite: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> pd.DataFrame:
    """Turn field-spectrometer files into one table of reflectance, with a row per plot and date.

    Reads ASD, Spectral Evolution (.sed), Spectra Vista (.sig) and Ocean Optics text files. Each spectrum
    is smoothed and resampled, and the repeats of a plot are averaged.

    Parameters
    ----------
    files : path or list of paths
        The plots' readings: files, folders or patterns such as ``"july/*.asd"``.
    output : path, optional
        A CSV or Parquet file to write the table to.
    white, dark : path or list of paths, optional
        Readings of the white panel and of the dark, for files of counts. By default, those among `files`
        whose names say so.
    panel : float
        The panel's own reflectance, as a fraction.
    values : {"auto", "counts", "percent", "fraction"}
        What Ocean Optics files hold, where they do not show it.
    plot_id : str
        Where the plot's name is: ``"auto"`` (the file's name without the instrument's counter),
        ``"file"``, ``"folder"``, or a regular expression whose first group is the plot.
    log : path or DataFrame, optional
        A table with the columns ``file`` and ``plot``, instead of `plot_id`.
    date : str or datetime.date, optional
        The day of measurement, instead of the files' own.
    window : int
        The number of bands in the cubic Savitzky-Golay filter: odd and from 5 to 201, or 0 for none.
    step_nm : float
        The spacing of the table's bands, in nm.
    range_nm : (float, float), optional
        The shortest and longest wavelength to keep, in nm. By default, what all files cover.
    level_detectors : bool
        Scale the outer detectors of .asd and .sig files to meet the middle one.
    preset : {"default", "published"}
        ``"published"`` rounds the wavelengths, as the soybean paper does, instead of resampling.
    overwrite : bool
        Replace an existing `output`.
    progress : callable, optional
        Called with the name of the step and the share that is done, from 0 to 1.

    Returns
    -------
    pandas.DataFrame
        ``plot_id``, ``date``, ``qc_readings``, ``qc_files``, ``qc_flags``, and a column of reflectance (a
        fraction) for each wavelength. ``attrs["notes"]`` lists what was assumed or left out.

    Notes
    -----
    From counts T of the target, W of the panel and D of the dark, with integration times t::

        reflectance = panel * ((T - D) / t_T) / ((W - D) / t_W)

    The filter is that of Savitzky and Golay (1964), Analytical Chemistry 36, 1627-1639.

    Examples
    --------
    Two readings of one plot, of 40 % and 50 % at every wavelength:

    >>> from pathlib import Path
    >>> import uavlai
    >>> for name, percent in (("P7_001.txt", 40), ("P7_002.txt", 50)):
    ...     _ = Path(name).write_text("".join(f"{nm} {percent}\\n" for nm in range(500, 801)))
    >>> table = uavlai.spectra("P7_*.txt", values="percent", plot_id="(.*)_", date="2025-07-01")
    >>> table[["plot_id", "qc_readings", "550"]]
      plot_id  qc_readings   550
    0      P7            2  0.45
    """
    _check_options(panel, values, window, step_nm, preset)
    resample = _RESAMPLING[preset]
    day = parse_date(date, "--date")
    paths, whites, darks = (gather_files(given, SUFFIXES, numbered=True) for given in (files, white, dark))
    others = [*whites, *darks, *([Path(log)] if isinstance(log, str | Path) else [])]
    if output is not None:
        check_output(output, overwrite=overwrite, inputs=[*paths, *others, log], suffixes=TABLE_SUFFIXES)
    taken = {path.resolve() for path in others}
    paths = [path for path in paths if path.resolve() not in taken]
    scans = []
    for number, path in enumerate(paths, 1):
        scans.append(read_scan(path, values))
        if progress:
            progress("Reading spectra", number / len(paths))

    notes: list[str] = []
    references = References(*([read_scan(path, "counts") for path in given] for given in (whites, darks)))
    settle_times([*scans, *references.whites, *references.darks])
    scans = _targets(scans, references, notes)
    scans, keys = _keys(scans, plot_id, log, day, notes)
    centres = _centres(scans, step_nm, range_nm, notes)
    rows = []
    for scan in scans:
        curve = _reflectance(scan, references, bool(whites)) * panel
        if level_detectors:
            curve = method.level_detectors(scan.nm, curve, scan.splices_nm)
        if window:
            curve = method.smooth(scan.nm, curve, window, scan.splices_nm)
        rows.append(resample(scan.nm, curve, centres, step_nm))
        if pd.notna(day):
            scan.flags = [flag for flag in scan.flags if flag != DATE_ASSUMED]
        if np.isnan(rows[-1]).any():
            scan.flags.append("spectra_gaps")

    table = _averaged(keys, scans, pd.DataFrame(np.array(rows), columns=[band_name(nm) for nm in centres]))
    for flag, meaning in FLAG_MEANINGS.items():
        if flagged := [scan.path.name for scan in scans if flag in scan.flags]:
            _note(notes, f"{flag} in {listed(flagged, 4)}: {meaning}.", logging.WARNING)
    table.attrs["notes"] = notes
    if output is not None:
        write_table(table, output)
    return table


def _note(notes: list[str], text: str, level: int = logging.INFO) -> None:
    _log.log(level, "%s", text)
    notes.append(text)


def _check_options(panel: float, values: str, window: int, step_nm: float, preset: str) -> None:
    for name, value, good, remedy in (
        ("panel", panel, 0 < panel <= 1.1, "the panel's reflectance as a fraction, such as 0.99"),
        ("values", values, values in _VALUES, "counts, percent or fraction"),
        ("window", window, window == 0 or window in range(5, 202, 2), "an odd number from 5 to 201, or 0"),
        ("step", step_nm, 0.1 <= step_nm <= 100, "0.1 to 100 nm"),
        ("preset", preset, preset in _RESAMPLING, "default or published"),
    ):
        if not good:
            raise InputError(f"--{name} is {value}. Give {remedy}.")


def _targets(scans: list[Scan], references: References, notes: list[str]) -> list[Scan]:
    """Move the files that are named as white or dark readings to the references."""
    roles = [named_role(scan) for scan in scans]
    for role, kept in (("white", references.whites), ("dark", references.darks), ("check", None)):
        if found := [scan for scan, its in zip(scans, roles, strict=True) if its == role]:
            names = listed((scan.path.name for scan in found), 4)
            if kept is None or kept:
                _note(notes, f"Left out, as readings of the panel or the dark: {names}.")
            else:
                kept += found
                _note(notes, f"Taken as {role} readings, by their names: {names}.")
    if "target" not in roles:
        raise InputError("There are no files of plots, only white or dark readings. Add the plots' files.")
    return [scan for scan, role in zip(scans, roles, strict=True) if role == "target"]


def _keys(
    scans: list[Scan], rule: str, log: TableLike | None, day: pd.Timestamp, notes: list[str]
) -> tuple[list[Scan], pd.DataFrame]:
    """The scans that belong to a plot, with their `plot_id` and `date`."""
    paths = [scan.path for scan in scans]
    times = pd.to_datetime(pd.Series([scan.time if pd.isna(day) else day for scan in scans]))
    plots = plots_by_name(paths, rule) if log is None else plots_by_log(paths, log)
    keys = pd.DataFrame({"plot_id": plots, "date": times.dt.normalize().astype("datetime64[ns]")})
    if unlisted := [path.name for path, plot in zip(paths, plots, strict=True) if plot is None]:
        _note(notes, f"Left out, since the log does not list them: {listed(unlisted)}.", logging.WARNING)
    if undated := [path.name for path, time in zip(paths, times, strict=True) if pd.isna(time)]:
        _note(notes, f"No sure date in {listed(undated, 4)}; --date gives one.", logging.WARNING)
    if log is None and rule in ("auto", "file"):
        for _, group in keys.groupby(KEYS, dropna=False):
            members = [paths[index] for index in group.index]
            if len({path.resolve().parent for path in members}) > 1:
                raise InputError(
                    f"{listed(members, 3)}: share a name and date but lie in different folders, "
                    "so they may not be one plot. Name the plots with --plot-id folder, a pattern, or --log."
                )
    kept = keys["plot_id"].notna()
    return [scan for scan, keep in zip(scans, kept, strict=True) if keep], keys[kept].reset_index(drop=True)


def _centres(
    scans: list[Scan], step: float, wanted: tuple[float, float] | None, notes: list[str]
) -> np.ndarray:
    """The multiples of the step that every scan covers."""
    first, last = max(scans, key=lambda scan: scan.nm[0]), min(scans, key=lambda scan: scan.nm[-1])
    low, high = wanted or (0, np.inf)
    start, stop = max(first.nm[0], low), min(last.nm[-1], high)
    limits = f"{first.path} starts at {first.nm[0]:g} nm and {last.path} ends at {last.nm[-1]:g} nm"
    if not (start + step <= stop and low < high):
        within = f" between {low:g} and {high:g} nm" if wanted else ""
        raise InputError(
            f"The files share no wavelengths{within}: {limits}. Run them apart, or change --range."
        )
    widest = (min(scan.nm[0] for scan in scans), max(scan.nm[-1] for scan in scans))
    low, high = wanted or widest
    if start - low > step or high - stop > step:
        _note(notes, f"Only the wavelengths that all files cover are kept: {limits}.", logging.WARNING)
    return np.arange(np.ceil(start / step - 1e-6), np.floor(stop / step + 1e-6) + 1) * step


def _reflectance(scan: Scan, references: References, white_given: bool) -> np.ndarray:
    with np.errstate(all="ignore"):
        if scan.reflectance is None or (white_given and scan.signal is not None):
            curve = references.reflectance(scan)
        else:
            curve = scan.reflectance
    possible = (curve >= _POSSIBLE[0]) & (curve <= _POSSIBLE[1])
    if possible.sum() <= np.isfinite(curve).sum() * 0.6:
        raise InputError(
            f"{scan.path}: much of its reflectance would lie outside 0 to 1. Check that the white and dark "
            "readings are the right ones, and that --values is right."
        )
    return np.where(possible, curve, np.nan)


def _averaged(keys: pd.DataFrame, scans: list[Scan], bands: pd.DataFrame) -> pd.DataFrame:
    readings = keys.assign(file=[scan.path.name for scan in scans], flags=[";".join(s.flags) for s in scans])
    groups = readings.groupby(KEYS, sort=False, dropna=False)
    quality = groups.agg(
        qc_readings=("file", "size"), qc_files=("file", ";".join), **{FLAGS: ("flags", join_flags)}
    )
    means = bands.groupby(groups.ngroup().to_numpy()).mean().round(6)
    return pd.concat([quality.reset_index(), means.reset_index(drop=True)], axis=1)
