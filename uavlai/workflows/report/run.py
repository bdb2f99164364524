"""One HTML page that shows results, models and band selections."""

import logging
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from uavlai.errors import InputError
from uavlai.files import PathLike, check_output, staged
from uavlai.workflows.report.composition import Composition
from uavlai.workflows.sources import distinct, read_source

log = logging.getLogger(__name__)

REPORT_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True, repr=False)
class Report:
    """One page that works offline, as `report` returns it. A notebook shows it.

    Parameters
    ----------
    html : str
        The whole page.
    sections : list of str
        The names of its sections.
    notes : list of str
        Which pictures had to be left out, and why.

    Examples
    --------
    >>> import uavlai
    >>> page = uavlai.report(uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif"))
    >>> page.save("flight.html").name, page.notes
    ('flight.html', [])
    """

    html: str
    sections: list[str]
    notes: list[str]

    def save(self, path: PathLike, overwrite: bool = False) -> Path:
        """Write the page as one file.

        Parameters
        ----------
        path : path
            A name that ends in `.html`.
        overwrite : bool
            Whether an earlier file may be replaced.

        Returns
        -------
        Path
            The file that was written.
        """
        target = check_output(path, overwrite=overwrite, suffixes=REPORT_SUFFIXES)
        with staged(target) as draft:
            draft.write_text(self.html, encoding="utf-8", errors="replace")
        return target

    def __repr__(self) -> str:
        return ", ".join(self.sections).capitalize()

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook's. Within one, links need their own address.
        page = escape(self.html.replace('<a href="#', '<a href="about:srcdoc#'))
        return f'<iframe srcdoc="{page}" title="Report" style="width:100%;height:720px;border:0"></iframe>'


def report(
    *results: Any,
    output: PathLike | None = None,
    title: str | None = None,
    plots: Sequence[object] | str | None = None,
    overwrite: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> Report:
    """Put results on one page, to explore, print or mail. It names files, but never their folders.

    Parameters
    ----------
    *results : objects or paths
        Any mix of what `extract`, `season`, `predict`, `trial`, `map`, `train`, `compare` and `bands`
        return or write.
    output : path, optional
        Where to save the page.
    title : str, optional
        Its heading.
    plots : str or list of str, optional
        Plots that keep their pictures when a large trial's have to be thinned.
    overwrite : bool
        Whether an earlier page may be replaced.
    progress : callable, optional
        Called as `progress(stage, fraction)`.

    Returns
    -------
    Report
        The page.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif")
    >>> uavlai.report(features, output="report.html", title="First flight").sections
    ['Plots', 'Quality', 'Methods']
    """
    given = [item for own in results for item in (own if isinstance(own, list | tuple) else [own])]
    if not given:
        raise InputError("There is nothing to report. Give at least one result.")
    if output is not None:
        check_output(output, overwrite=overwrite, inputs=given, suffixes=REPORT_SUFFIXES)
    advance = progress or (lambda stage, done: None)
    advance("Reading", 0)
    sources = distinct([read_source(item) for item in given])
    with warnings.catch_warnings():
        # The figures' font lacks some alphabets. The page itself still shows such names in full.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        parts = Composition(sources, [plots] if isinstance(plots, str) else plots or [], advance)
    for note in parts.notes:
        log.warning(note)
    page = Report(parts.html(title or "Field trial report"), list(parts.sections), parts.notes)
    if output is not None:
        page.save(output, overwrite)
    advance("Done", 1)
    return page
