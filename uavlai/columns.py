"""What a result column means, and the conventions that all tables share."""

from collections.abc import Iterable
from typing import NamedTuple

KEYS = ["plot_id", "date"]
FLAGS = "qc_flags"
STD_PREFIX = "std_"


class Column(NamedTuple):
    """An entry of the column dictionary.

    Parameters
    ----------
    label : str
        A few words, for legends and axes.
    unit : str
        Empty for a pure number or text.
    description : str
        A sentence on how it is measured.
    grows_with_area : bool
        True for a count or a sum. `map` scales it where an edge cuts a cell or a model's window short.

    Examples
    --------
    >>> from uavlai import Column
    >>> Column("Canopy temperature", "°C").unit
    '°C'
    """

    label: str
    unit: str = ""
    description: str = ""
    grows_with_area: bool = False

    @property
    def title(self) -> str:
        """The label with the unit."""
        return f"{self.label} ({self.unit})" if self.unit else self.label


def band_name(wavelength_nm: float) -> str:
    """The column name of a band: its wavelength in nm, to at most three decimals."""
    return f"{wavelength_nm:.3f}".rstrip("0").rstrip(".")


def split_flags(flags: object) -> list[str]:
    """The names in one `qc_flags` cell."""
    return [flag for flag in flags.split(";") if flag] if isinstance(flags, str) else []


def is_finding(flag: str) -> bool:
    """Whether a flag tells of the crop, and casts no doubt on the measurement."""
    return flag.endswith("_no_plants")


def join_flags(cells: Iterable[object]) -> str:
    """One `qc_flags` cell from flag names or other cells, without repeats."""
    return ";".join(dict.fromkeys(flag for cell in cells for flag in split_flags(cell)))


def free_names(names: Iterable[str], taken: Iterable[str], prefixes: tuple[str, ...] = ()) -> dict[str, str]:
    """New names for users' columns, such that none is taken or has one of our prefixes.

    GeoPackage ignores case, so `R` and `r` clash. `date` becomes `plot_date`, and the second `r` `r_2`.
    """
    names = list(names)
    reserved = {name.lower() for name in taken}
    used, original = set(reserved), {name.lower() for name in names}
    renamed = {}
    for name in names:
        stem = f"plot_{name}" if name.lower() in reserved or name.lower().startswith(prefixes) else name
        new, count = stem, 1
        while new.lower() in used or (new != name and new.lower() in original):
            count += 1
            new = f"{stem}_{count}"
        used.add(new.lower())
        renamed[name] = new
    return renamed
