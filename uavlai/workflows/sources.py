"""Tell apart the things that a report or a figure can be made from, given as files or as objects."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from uavlai.columns import FLAGS, KEYS
from uavlai.errors import InputError, UavlaiError
from uavlai.files import existing_file
from uavlai.readers.result import read_result
from uavlai.readers.tables.names import listed
from uavlai.readers.text import read_text
from uavlai.results.result import Result

_MOST_JSON_MB = 200
_WANTED = (
    "Give what extract, season, predict, trial or map wrote, a model, or the JSON of train, compare or bands."
)
KINDS = {
    "result": "the result of extract, season or predict",
    "trial": "a trial's analysis",
    "map": "a map",
    "train": "a model",
    "compare": "a comparison",
    "bands": "a band selection",
}


class Source(NamedTuple):
    """`kind` is one of KINDS, and `name` is the file's, if there is one.

    `content` is a Result, a Dataset, a summary, or for bands each target's methods.
    """

    kind: str
    name: str
    content: Any


def read_source(given: Any) -> Source:
    """A file, a result, a model, a comparison, a band selection, or the `summary` of one."""
    name = ""
    if isinstance(given, str | os.PathLike):
        file = existing_file(given)
        name, suffix = file.name, file.suffix.lower()
        if suffix == ".gpkg":
            given = read_result(file)
        elif suffix in (".tif", ".tiff"):
            from uavlai.readers.field_map import read_map

            given = read_map(file)
        elif suffix == ".uavlai":
            from uavlai.workflows.modelling.model import load_model

            given = load_model(file)
        elif suffix == ".json":
            try:
                given = json.loads(read_text(file, _MOST_JSON_MB))
            except (json.JSONDecodeError, RecursionError):
                raise InputError(f"{file}: is not valid JSON. Write it again with --json.") from None
    if isinstance(given, Result):
        return Source("trial" if "trial" in given.run else "result", name, _keyed(given))
    if hasattr(given, "data_vars") and "run" in given.attrs and FLAGS in given:
        return Source("map", name, given)
    summary = getattr(given, "summary", given)
    if isinstance(summary, dict) and summary.get("kind") in ("train", "compare"):
        return Source(summary["kind"], name, summary)
    # A band selection is a dict of methods or, for several targets, a dict of such dicts.
    targets = [summary] if _target(summary) or not isinstance(summary, dict) else list(summary.values())
    if targets and all(map(_target, targets)):
        return Source("bands", name, {_target(methods): methods for methods in targets})
    raise InputError(f"{name or type(given).__name__}: is not a result of uavlai. {_WANTED}")


def _target(methods: Any) -> str | None:
    """The trait of a band selection's methods, or None if this is something else."""
    try:
        targets = [method["study"]["target"] for method in methods.values()]
    except (AttributeError, LookupError, TypeError):
        return None
    return targets[0] if targets and all(isinstance(target, str) for target in targets) else None


def _keyed(result: Result) -> Result:
    """With plots, dates and flags, which predictions for a plain table may lack. Repeats are numbered."""
    table = result.table.reset_index(drop=True)
    if table.empty:
        raise InputError("The result has no rows. Give one with at least one plot.")
    ids = table.get("plot_id", pd.Series([f"row {row + 1}" for row in table.index]))
    dated = "date" in table and pd.api.types.is_datetime64_any_dtype(table["date"])
    dates = table["date"] if dated else pd.Series(pd.NaT, table.index, "datetime64[ns]")
    flags = table[FLAGS].fillna("") if FLAGS in table else ""
    ids = ids.map(str)
    if (earlier := ids.groupby([ids, dates], dropna=False).cumcount()).any():
        ids = ids.where(earlier == 0, ids + " (" + (earlier + 1).astype(str) + ")")
    return replace(result, table=table.assign(plot_id=ids, date=dates, **{FLAGS: flags}))


def distinct(sources: list[Source]) -> list[Source]:
    """Each thing once, with the models that results were predicted by.

    A result gives way to another that holds all of it, as features do to their predictions.
    """
    predicted = [(source.name, _run(source).get("predictions", {})) for source in sources]
    inner = [Source("train", name, summary) for name, own in predicted for summary in own.values()]
    kept: list[Source] = []
    for source in [*sources, *inner]:
        if not any(_holds(other, source) for other in kept):
            kept = [*(other for other in kept if not _holds(source, other)), source]
    return kept


def _run(source: Source) -> Any:
    if source.kind == "map":
        return json.loads(source.content.attrs["run"])
    return source.content.run if source.kind == "result" else {}


def _holds(whole: Source, part: Source) -> bool:
    if whole.kind != part.kind:
        return False
    if whole.kind == "map":
        return whole.content.equals(part.content)
    if whole.kind not in ("result", "trial"):
        first, second = ({**source.content, "model_file": None} for source in (whole, part))
        return first == second
    ours, theirs = whole.content, part.content
    if ours.run.get("trial") != theirs.run.get("trial"):
        return False
    names = [*KEYS, *theirs.table.select_dtypes("floating")]
    return (
        all(entry in ours.run.get("inputs", []) for entry in theirs.run.get("inputs", []))
        and set(names) <= set(ours.table)
        and pd.DataFrame(ours.table[names]).equals(pd.DataFrame(theirs.table[names]))
    )


@contextmanager
def as_written(source: Source) -> Iterator[None]:
    """A JSON file is open to editing, and a part that is missing shows only when it is drawn."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        if isinstance(error, UavlaiError) or not source.name.lower().endswith(".json"):
            raise
        raise InputError(
            f"{source.name}: is not as {source.kind} wrote it ({error!r:.80}). Write it again with --json."
        ) from error


@contextmanager
def content_of(given: Any, *kinds: str) -> Iterator[Any]:
    """The content of a source for a figure, which needs one of these kinds."""
    source = read_source(given)
    if source.kind not in kinds:
        wanted = " or ".join(KINDS[kind] for kind in kinds)
        raise InputError(f"This figure cannot be drawn from {KINDS[source.kind]}. Give {wanted}.")
    with as_written(source):
        yield source.content


def one_of(choice: Any, options: Any) -> str:
    """The user's choice, if it is among the options."""
    if choice not in options:
        raise InputError(f"{choice!r} is not among the choices here. Use one of: {listed(options)}.")
    return choice
