"""The report's sections, in their order."""

from collections.abc import Iterator, Sequence

from uavlai.outputs.report.blocks import Block, Table
from uavlai.outputs.report.records import without_folders

Parts = Iterator[tuple[str, Block]]

SECTIONS = (
    OVERVIEW := "Overview",
    PLOTS := "Plots",
    TRIAL := "Trial",
    FIELD_MAP := "Field map",
    ACCURACY := "Accuracy",
    QUALITY := "Quality",
    SPECTRA := "Spectra",
    COMPARISON := "Comparison",
    BANDS := "Bands",
    METHODS := "Methods",
)


def note_parts(section: str, notes: Sequence[str], known: Sequence[str] = ()) -> Parts:
    """A run's notes, without their folders. `known` are the paths of its inputs."""
    if notes:
        yield section, Table("Notes from the run", [], [without_folders(note, known) for note in notes])
