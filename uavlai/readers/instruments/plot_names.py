"""Which plot each spectrometer file belongs to."""

import re
from collections import Counter
from pathlib import Path, PureWindowsPath

from uavlai.errors import InputError
from uavlai.readers.tables.ids import as_ids, id_column
from uavlai.readers.tables.names import listed, loose
from uavlai.readers.tables.table import TableLike, read_table, source_name

# OceanView's view, index and time; a zero-padded number after a mark; ASD's five digits.
_COUNTER = re.compile(
    r"(?:_[A-Za-z]+\d*)?__\d+__[\d-]+$|_(?:Reflection|Transmission)_[\d_-]+$|[-_. ]0\d\d+$|[-_. ]?0\d{4}$"
)
_MOST_REPEATS = 10
_FILE_COLUMNS = ("file", "filename", "files", "spectrum", "scan", "path")


def plots_by_name(files: list[Path], rule: str) -> list[str]:
    """`rule` is `auto`, `file`, `folder`, or a regular expression whose first group is the plot."""
    stems = [file.name if file.suffix[1:].isdigit() else file.stem for file in files]
    if rule == "file":
        return stems
    if rule == "folder":
        return [file.absolute().parent.name for file in files]
    if rule == "auto":
        # If all files share one name, or very many do, the counter numbers the plots and so it is kept.
        plots = [
            file.stem if file.suffix[1:].isdigit() else _COUNTER.sub("", file.stem) or file.stem
            for file in files
        ]
        sizes = Counter(zip(plots, (file.parent for file in files), strict=True))
        return plots if len(set(plots)) > 1 and max(sizes.values()) <= _MOST_REPEATS else stems
    try:
        matches = [re.search(rule, stem) for stem in stems]
    except re.error as error:
        raise InputError(
            f"--plot-id {rule}: is not file, folder or a regular expression ({error})."
        ) from None
    plots = [match[min(1, match.re.groups)] if match else "" for match in matches]
    if missed := [file.name for file, plot in zip(files, plots, strict=True) if not plot]:
        raise InputError(
            f"--plot-id {rule}: finds no plot in {listed(missed)}. Change it, or leave those out."
        )
    return plots


def plots_by_log(files: list[Path], log: TableLike) -> list[str | None]:
    """The plots from a table with a row per file; None for a file that it does not list."""
    where = source_name(log, "The log")
    table = read_table(log, text=_FILE_COLUMNS)
    names = [name for name in table.columns if loose(name) in _FILE_COLUMNS]
    plot = id_column(table.columns)
    if not names or plot is None:
        raise InputError(f"{where}: needs the columns file and plot, but has {listed(table.columns)}.")
    entries: dict[str, list[tuple[tuple[str, ...], str]]] = {}
    for name, plot_id in zip(as_ids(table[names[0]]), as_ids(table[plot]), strict=True):
        if name and plot_id:
            path = PureWindowsPath(name.casefold())
            entries.setdefault(path.name, []).append((path.parent.parts[-1:], plot_id))
    plots = []
    for file in files:
        rows = entries.get(file.name.casefold(), []) + entries.get(file.stem.casefold(), [])
        here = (file.absolute().parent.name.casefold(),)
        found = {plot_id for folder, plot_id in rows if folder == here} or {plot_id for _, plot_id in rows}
        if len(found) > 1:
            raise InputError(f"{where}: gives {file.name} to the plots {listed(sorted(found))}. Keep one.")
        plots.append(found.pop() if found else None)
    if not any(plots):
        raise InputError(f"{where}: lists none of the files, such as {files[0].name}. Check its file column.")
    return plots
