"""The model file: a line with version and checksum, a line of JSON, then raw arrays. See docs/models.md.

The file names no module or function, and is not compressed.
"""

import hashlib
import json
import math
import re

import numpy as np

from uavlai.errors import InputError, OutputError
from uavlai.files import PathLike, existing_file, staged
from uavlai.models.data.arrays import MOST_COLUMNS
from uavlai.models.data.season_table import MOST_DAYS
from uavlai.models.estimators.functions import Blend, IndexForest
from uavlai.models.solvers.trees import Forest
from uavlai.models.storage.records import Decoder, build, encode
from uavlai.models.storage.schema import FIRST_SCHEMA, FORMAT_VERSION, SCHEMA, from_format_1, from_format_4
from uavlai.models.trained import Trained

_SCORES = {"r2", "rmse", "mae", "nrmse", "bias", "interval_coverage", "flagged"}
MOST_MB, _MOST_JSON_MB = 256, 16
_FIRST_LINE = re.compile(rb"uavlai model (\d{1,6}) ([^\n]*)\n")
_REMEDY = "Copy it again from where it was made, or train it again."


def write_model(model: Trained, path: PathLike) -> None:
    """Write the whole file or nothing."""
    if not isinstance(model.pipeline.regression, Blend):
        raise OutputError(
            f"{path}: this {model.name} cannot be stored as plain data, so it predicts only while it is in "
            "memory. What can be saved: our own models, and scikit-learn's linear models that predict a "
            "plain weighted sum (Ridge, Lasso or PLS, but not PoissonRegressor), decision trees, random "
            "forests, extra trees, GradientBoostingRegressor and SVR with the RBF kernel, alone or after "
            "scalers, PCA or feature selectors."
        )
    arrays: list[bytes] = []
    header = json.dumps(encode(model, "Trained", arrays), allow_nan=False).encode()
    body = b"".join([header, b"\n", *arrays])
    if len(body) > MOST_MB * 2**20 - 100 or len(header) > _MOST_JSON_MB * 2**20:
        raise OutputError(
            f"{path}: the model is over {MOST_MB} MB. Use fewer or smaller trees, or fewer rows."
        )
    first_line = f"uavlai model {FORMAT_VERSION} {hashlib.sha256(body).hexdigest()}\n"
    with staged(path) as draft:
        draft.write_bytes(first_line.encode() + body)


def read_model(path: PathLike) -> Trained:
    """Read and check a model file, and repeat the test predictions stored in it."""
    file = existing_file(path)
    with file.open("rb") as stream:
        first = _FIRST_LINE.fullmatch(stream.readline(100))
        if not first:
            raise InputError(f"{path}: is not a uavlai model, or is damaged. Give the file that train wrote.")
        if (version := int(first[1])) > FORMAT_VERSION:
            raise InputError(f"{path}: was written by a newer uavlai. Upgrade uavlai to use it.")
        if (size := file.stat().st_size) > MOST_MB * 2**20:
            raise InputError(f"{path}: is damaged: no model file is over {MOST_MB} MB. {_REMEDY}")
        body = stream.read(size)
    try:
        if version < 1 or hashlib.sha256(body).hexdigest().encode() != first[2]:
            raise ValueError("it was cut short or changed")
        end = body.find(b"\n", 0, _MOST_JSON_MB * 2**20 + 1)
        if end < 0:
            raise ValueError("its description has no end")
        decoder = Decoder(FIRST_SCHEMA if version == 1 else SCHEMA, memoryview(body)[end + 1 :])
        record = decoder.read(json.loads(body[:end]), "Trained", {})
        record = from_format_1(record) if version == 1 else record
        _check(model := build(from_format_4(record) if version <= 4 else record, "Trained"))
    except (ValueError, IndexError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: is damaged ({str(error)[:80]}). {_REMEDY}") from None
    return model


def _check(model: Trained) -> None:
    """What the schema cannot say. Parts that do not fit each other fail in the test predictions."""
    pipeline, width, rows = model.pipeline, len(model.predictors), model.held_out["row"]
    blends, names = [pipeline.regression, *filter(None, [model.flight_blend])], set(model.predictors)
    members = [member for blend in blends for member in blend.members]
    widths = [sum(len(t.gain) for t in part.transforms) or width for part in (*members, model.domain)]
    _require(0 < len(names) == width == model.probe.shape[1] == len(pipeline.filler.mean), "predictors")
    _require(model.target.strip() and max(widths) <= 2 * MOST_COLUMNS, "predictors")
    _require(model.least <= pipeline.least <= pipeline.most <= model.most, "limits")
    _require(model.domain.limit > 0 and pipeline.filler.noise.min() > 0, "limits")
    intervals = [model.interval, model.flight_interval, *(step.interval for step in model.steps)]
    _require(all(each.least >= 0 for each in intervals if each), "limits")
    _require(0 <= rows.min() <= rows.max() < len(model.plots) == len(model.dates), "held-out rows")
    _require(set(model.scores) >= _SCORES, "scores")
    _require(all(math.isfinite(score or 0) for score in model.scores.values()), "scores")
    _require(all(t.floor > 0 for part in (*members, model.domain) for t in part.transforms), "predictors")
    for member, inputs in zip(members, widths, strict=False):
        function = member.function
        if isinstance(function, IndexForest):
            inputs = len(function.columns) + len(function.indices)
            _require(inputs == len(function.names) == len(function.forest.importance), "trees")
            function = function.forest
        _require(not isinstance(function, Forest) or _walkable(function, inputs), "trees")
    _require(not model.signatures or len(model.signatures.rows) == len(model.plots), "training rows")
    _require(all(line.low <= line.high and line.reach > 0 for line in model.flight_lines), "flights")
    _require(model.sites is None or len(model.sites) == len(model.plots), "training rows")
    _require(all(len(own) == len(model.plots) for own in (model.row_times or {}).values()), "training rows")
    _require(all(f.added >= 0 < min(f.plots.values()) for f in model.factors), "training rows")
    _require(all(len(f.levels or model.plots) == len(model.plots) for f in model.factors), "training rows")
    odd = model.odd_flights.rows if model.odd_flights else rows
    _require(0 <= odd.min() <= odd.max() < len(model.plots), "training rows")
    _require(all(len(place) == 2 for place in model.places or []), "places")
    _require(len(model.plot_size_m or [0, 0]) == 2, "plot sizes")
    if schedule := model.schedule:
        steps = np.diff(schedule.days, prepend=-MOST_DAYS)
        _require(len(schedule.dates) == len(steps) and steps.min() > 0, "flights")
        _require(steps.sum() < 2 * MOST_DAYS, "flights")
    with np.errstate(all="ignore"):
        predicted = pipeline.predict(model.probe)
        _require(np.isfinite(blends[-1].predict(model.probe)).all(), "test predictions")
        probes = np.vstack([model.probe, np.full(width, np.nan)])
        model.assess(probes, None, np.full(len(probes), None))
        model.summary()
    error = np.abs(predicted - model.probe_answers)
    _require(error.max() <= 1e-5 * (pipeline.most - pipeline.least), "test predictions")


def _walkable(forest: Forest, width: int) -> bool:
    """The compiled walk checks no bounds, so every path must lead onwards and stay among the nodes."""
    count, splits = len(forest.value), np.flatnonzero(forest.column >= 0)
    children = np.array([forest.left[splits], forest.right[splits]])
    rooted = 0 <= forest.roots.min() <= forest.roots.max() < count and (np.diff(forest.roots) > 0).all()
    return bool(rooted and ((children > splits) & (children < count)).all() and forest.column.max() < width)


def _require(condition: object, part: str) -> None:
    if not condition:
        raise ValueError(f"its {part} are inconsistent")
