"""What each version of the model file holds, and how an older one becomes the present one.

A schema lists each kind of record and its fields, in the order in which their arrays are stored. A field is:

- `float`, `int`, `str`, `bool`, `None` or `Any`: that JSON value. A set: one of its texts
- a text: a record of that name. A tuple: any one of its entries
- `[kind]` and `{str: kind}`: a list or a mapping of that kind
- `Array`: named lengths, which must agree within a record, and its type

A released schema never changes. A later format may add a field that can be None, which is how it reads from
an earlier file. Any other change needs a schema of its own, and a migration.
"""

from typing import Any, NamedTuple

from uavlai.methods.vegetation.indices import INDICES
from uavlai.models.data.arrays import MOST_COLUMNS

Record = dict[str, Any]


class Array(NamedTuple):
    lengths: str
    dtype: str = "<f8"


# These bound the memory that a prediction can take. Other lengths are bound by the size of the file.
LONGEST = {"columns": MOST_COLUMNS, "inputs": 2 * MOST_COLUMNS, "landmarks": 2 * MOST_COLUMNS}
LONGEST |= {"outputs": MOST_COLUMNS, "factors": 16, "lengths": 8, "probes": 16}


def _fields(names: str, kind: Any) -> Record:
    return dict.fromkeys(names.split(), kind)


FORMAT_VERSION = 5

FIRST_SCHEMA: dict[str, Record] = {
    "Trained": {
        **_fields("name target unit validation version", str),
        **_fields("predictors notes", [str]),
        **_fields("plots dates", [(str, None)]),
        **_fields("least most", float),
        "settings": {str: {str: Any}},
        "group": (str, None),
        "scores": {str: (int, float, None)},
        "truth": ({str: Any}, None),
        "importance": ["Importance"],
        "fit": "Fit",
        "interval": "Interval",
        "held_out": "HeldOut",
        "probe": Array("probes columns"),
        "probe_answers": Array("probes"),
    },
    "Fit": {"filler": "GapFiller", "regression": "Blend", "novelty": "Novelty", "needed": Array("columns")}
    | _fields("least most", float),
    "GapFiller": _fields("mean spread least most", Array("columns"))
    | {"loadings": Array("columns factors"), "noise": Array("columns")},
    "Blend": {"members": ["Member"], "least": float, "most": float},
    "Member": {"name": str, "function": ("Linear", "Kernels", "Forest", "IndexLine"), "blocks": ["Block"]}
    | {"tuned": {str: float}, "weight": float},
    "Block": {"columns": Array("columns", "<i4"), "curve": {"none", "log", "shape"}, "floor": float}
    | {"mix": (Array("columns outputs"), None), **_fields("least most centre gain", Array("outputs"))},
    "Linear": {"slopes": Array("inputs"), "intercept": float},
    "Kernels": {"line": "Linear", "shape": {"matern", "gaussian"}, "landmarks": Array("landmarks inputs")}
    | {"lengths": Array("lengths"), "weights": Array("lengths landmarks")},
    "Forest": {"roots": Array("trees", "<i4"), "column": Array("nodes", "<i4"), "value": Array("nodes")}
    | {**_fields("left right", Array("nodes", "<i4")), "intercept": float, "importance": Array("inputs")},
    "IndexLine": {"indices": [set(INDICES)], "columns": Array("columns", "<i4"), "intercept": float}
    | _fields("least most slopes", Array("outputs")),
    "Novelty": {"blocks": ["Block"], "landmarks": Array("landmarks inputs")}
    | {"root": Array("landmarks landmarks"), "limit": float},
    "Interval": _fields("base slope least", float),
    "HeldOut": _fields("row fold", Array("rows", "<i4"))
    | _fields("observed predicted low high novelty", Array("rows")),
    "Importance": {"kind": {"feature", "sensor"}, "name": str, "sensor": str}
    | _fields("rmse_increase spread", float),
}
# Formats 2 and later.
SCHEMA: dict[str, Record] = FIRST_SCHEMA | {
    "Trained": {name: kind for name, kind in FIRST_SCHEMA["Trained"].items() if name != "fit"}
    | {"pipeline": "Pipeline", "domain": "Domain", "signatures": ("Signatures", None)}
    | {"conditions": {str: {str: [(bool, int, float, str)]}}, "plot_size_m": ([float], None)}
    | {"schedule": ("Schedule", None)}
    # Since format 3.
    | {"flight_lines": (["FlightLine"], None), "flight_interval": ("Interval", None)}
    # Since format 4.
    | {"flight_files": ([str], None), "sites": ([str], None), "flight_blend": ("Blend", None)}
    # Since format 5.
    | {"single_group": (bool, None), "times": ({str: [str]}, None), "steps": (["Step"], None)}
    | {"places": ([[float]], None), "odd_flights": ("OddFlights", None)}
    | {"row_times": ({str: [(str, None)]}, None), "factors": (["Factor"], None)},
    "Factor": {"name": str, "plots": {str: int}, "added": float, "local": bool, "passed_over": [str]}
    | {"levels": ([(str, None)], None)},
    "OddFlights": {"rows": Array("rows", "<i4"), "pull": ("Kernels", None)},
    "Step": {"name": {"date", "year", "site"}, "count": int, "interval": "Interval"}
    | _fields("rmse skill", float),
    "Signatures": {"projection": Array("columns factors"), "rows": Array("rows factors"), "spacing": float}
    | {"fitted": Array("fitted", "<i4")},
    "Schedule": {"dates": [str], "days": [int], "sown": bool, "dated": bool, "features": [str]},
    "FlightLine": _fields("date site", str) | _fields("low high at_low at_high reach", float),
    "Interval": _fields("base slope least novel new_date", float),
    "Member": FIRST_SCHEMA["Member"]
    | {"function": ("Linear", "Kernels", "Forest", "IndexLine", "IndexForest")},
    "IndexForest": {"columns": Array("columns", "<i4"), "indices": [set(INDICES)]}
    | {"bands": Array("inputs", "<i4"), "usual": Array("outputs"), "forest": "Forest", "names": [str]},
    "Pipeline": {"filler": "GapFiller", "regression": "Blend", "least": float, "most": float},
    "Domain": FIRST_SCHEMA["Novelty"] | {"needed": Array("columns")},
}


def from_format_1(model: Record) -> Record:
    """The records of format 1 as those of format 4."""
    fit = model["fit"]
    for member in fit["regression"]["members"]:
        member["name"] = member["name"].replace("process on", "Gaussian process on")
    domain = fit["novelty"] | {"type": "Domain", "needed": fit["needed"]}
    return model | {
        "pipeline": fit | {"type": "Pipeline"},
        "domain": domain,
        "interval": model["interval"] | {"novel": 2.0, "new_date": 1.0},
        "conditions": {prefix: {"method": [1]} for prefix in model["settings"]},
    }


def from_format_4(model: Record) -> Record:
    """Up to format 4, only a note told that the column of groups had a single value."""
    return model | {"single_group": any(note.startswith("Every row has the same") for note in model["notes"])}
