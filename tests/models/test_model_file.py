import hashlib
import json
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from models_files import NM, trial_table
from sklearn import ensemble
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import uavlai
from uavlai import InputError, OutputError
from uavlai.models.storage import records
from uavlai.models.storage.model_file import MOST_MB
from uavlai.models.storage.schema import FORMAT_VERSION
from uavlai.models.trained import Trained

TABLE = trial_table(plots=5, nm=NM[::9])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return uavlai.train(TABLE, target="lai").save(tmp_path_factory.mktemp("model") / "good.uavlai")


def resealed(path, header, arrays, version=FORMAT_VERSION):
    """A file whose checksum is right, whatever it holds."""
    body = (header if isinstance(header, bytes) else json.dumps(header).encode()) + b"\n" + arrays
    path = path.with_name("changed.uavlai")
    path.write_bytes(f"uavlai model {version} {hashlib.sha256(body).hexdigest()}\n".encode() + body)
    return path


def predicts_or_is_refused(path):
    try:
        model = uavlai.load_model(path)
        with np.errstate(all="ignore"):
            assert len(model.predict(TABLE)) == len(TABLE)
    except InputError as error:
        assert "damaged" in str(error) or "lacks features" in str(error)
    else:
        assert model.summary["kind"] == "train" and model._repr_html_()


def test_a_file_built_from_the_documented_format_opens(tmp_path):
    """Format 1 must open in every later release. The model is lai = 1 + 2 lidar_h95, give or take 0.5."""
    numbers = []

    def array(values, dtype="<f8"):
        numbers.append(np.array(values, dtype).tobytes())
        return {"shape": np.shape(values)}

    def part(kind, **arrays):
        return {"type": kind, **{name: array(values) for name, values in arrays.items()}}

    filler = part("GapFiller", mean=[1], spread=[1], least=[0], most=[2], loadings=[[1]], noise=[1])
    member = {"type": "Member", "name": "", "function": part("Linear", slopes=[2]) | {"intercept": 1}}
    blend = {
        "type": "Blend",
        "members": [member | {"blocks": [], "tuned": {}, "weight": 1}],
        "least": 0,
        "most": 9,
    }
    block = {"columns": array([0], "<i4"), "curve": "none", "floor": 1, "mix": None}
    block |= part("Block", least=[-9], most=[9], centre=[1], gain=[1])
    novelty = part("Novelty", landmarks=[[0]], root=[[1]]) | {"blocks": [block], "limit": 0.5}
    fit = part("Fit", needed=[1]) | {
        "filler": filler,
        "regression": blend,
        "novelty": novelty,
        "least": 0,
        "most": 9,
    }
    held_out = {"row": array([0], "<i4"), "fold": array([0], "<i4")}
    held_out |= part("HeldOut", observed=[3], predicted=[3], low=[2], high=[4], novelty=[0])
    header = part("Trained", probe=[[1]], probe_answers=[3]) | {
        **{
            "name": "line",
            "target": "lai",
            "unit": "",
            "predictors": ["lidar_h95"],
            "settings": {},
            "fit": fit,
        },
        "interval": {"type": "Interval", "base": 0.5, "slope": 0, "least": 0},
        **{"least": 0, "most": 9, "validation": "", "group": None, "held_out": held_out, "plots": ["1"]},
        "scores": dict.fromkeys(["r2", "rmse", "mae", "nrmse", "bias", "interval_coverage", "flagged"]),
        **{"dates": [None], "importance": [], "truth": None, "notes": [], "version": "0.1.0"},
    }
    result = uavlai.predict(
        resealed(tmp_path / "m", header, b"".join(numbers), version=1), pd.DataFrame({"lidar_h95": [0.5, 6]})
    )
    assert result[["lai_low", "lai_pred", "lai_high"]].to_numpy().tolist() == [
        [1.5, 2, 2.5],
        [pytest.approx(8.02, abs=0.01), 9, 9],
    ]
    assert result["outside_training"].tolist() == [False, True]


def test_a_new_field_in_a_class_leaves_the_files_readable(saved, monkeypatch):
    @dataclass(frozen=True)
    class Later(Trained):
        added: str = "default"

    monkeypatch.setitem(records._CLASSES, "Trained", Later)
    assert uavlai.load_model(saved).trained.added == "default"


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_cut_or_a_changed_bit_is_noticed(saved, place, cut):
    data = bytearray(saved.read_bytes())
    at = int(place**4 * len(data))
    data[at:] = b"" if cut else bytes([data[at] ^ 1]) + data[at + 1 :]
    saved.with_name("broken.uavlai").write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        uavlai.load_model(saved.with_name("broken.uavlai"))


def slots(value):
    for key in value if isinstance(value, dict) else range(min(len(value), 2)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


ODD = [
    None,
    True,
    -1,
    0,
    3,
    10**12,
    10**400,
    1e308,
    float("nan"),
    "",
    "os.system",
    "\ud800",
    [],
    [0, 10**12],
    {},
]


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.sampled_from(ODD))
def test_any_description_predicts_or_is_refused(saved, place, odd):
    _, header, arrays = saved.read_bytes().split(b"\n", 2)
    header = json.loads(header)
    places = list(slots(header))
    container, key = places[place % len(places)]
    container[key] = odd
    predicts_or_is_refused(resealed(saved, header, arrays))


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_any_arrays_predict_or_are_refused(saved, seed):
    _, header, arrays = saved.read_bytes().split(b"\n", 2)
    random, words = np.random.default_rng(seed), np.frombuffer(arrays, "<i4").copy()
    words[random.integers(len(words), size=3)] = random.choice([-5, 0, 1, 10**6, 2**31 - 1], 3)
    predicts_or_is_refused(resealed(saved, header, words.tobytes()))


def test_foreign_newer_nested_and_huge_files_are_refused(saved, run, tmp_path):
    other = tmp_path / "other.uavlai"
    other.write_bytes(pickle.dumps(SVR()))
    done = run("predict", other, saved)
    assert done.exit_code == 2 and "other.uavlai: is not a uavlai model" in done.stderr
    with pytest.raises(InputError, match="newer uavlai"):
        uavlai.load_model(resealed(saved, {}, b"", version=FORMAT_VERSION + 1))
    with pytest.raises(InputError, match="damaged"):
        uavlai.load_model(resealed(saved, b"[" * 10**6, b""))
    other.write_bytes(saved.read_bytes())
    os.truncate(other, MOST_MB * 2**20 + 1)
    with pytest.raises(InputError, match=f"over {MOST_MB} MB"):
        uavlai.load_model(other)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), PLSRegression(2)),
        GridSearchCV(make_pipeline(StandardScaler(), PCA(3), SVR()), {"svr__C": [1, 10]}, cv=2),
        ensemble.RandomForestRegressor(5, random_state=0),
        make_pipeline(StandardScaler(), ensemble.ExtraTreesRegressor(5, random_state=0)),
        ensemble.GradientBoostingRegressor(n_estimators=5, random_state=0),
    ],
    ids=["pls", "search", "forest", "extra trees", "boosting"],
)
def test_common_estimators_are_stored_as_plain_data(estimator, tmp_path):
    model = uavlai.load_model(uavlai.train(TABLE, target="lai", model=estimator).save(tmp_path / "m.uavlai"))
    new = trial_table(seed=1, nm=NM[::9])
    expected = estimator.fit(TABLE[model.predictors], TABLE["lai"]).predict(new[model.predictors])
    assert model.predict(new)["lai_pred"].to_numpy() == pytest.approx(expected.clip(0))


@pytest.mark.parametrize("estimator", [KNeighborsRegressor(), ensemble.AdaBoostRegressor(n_estimators=3)])
def test_other_estimators_predict_but_are_not_saved(estimator, tmp_path):
    model = uavlai.train(TABLE, target="lai", model=estimator)
    assert model.predict(TABLE)["lai_pred"].notna().all()
    with pytest.raises(OutputError, match="cannot be stored as plain data"):
        model.save(tmp_path / "m.uavlai")
    assert not list(tmp_path.iterdir())


ACROSS = """
import json, sys, sklearn, uavlai
from sklearn.ensemble import RandomForestRegressor
models = {"auto": "auto", "svr": "svr", "plsr": "plsr", "forest": RandomForestRegressor(10)}
for name, model in models.items() if sys.argv[1] == "train" else ():
    uavlai.train("table.csv", target="lai", model=model).save(f"{name}.uavlai", overwrite=True)
columns = ["lai_pred", "lai_low", "lai_high"]
values = [uavlai.predict(f"{name}.uavlai", "new.csv")[columns].to_numpy().tolist() for name in models]
print(json.dumps([sklearn.__version__, values]))
"""


@pytest.mark.skipif(not os.environ.get("UAVLAI_OTHER_PYTHON"), reason="UAVLAI_OTHER_PYTHON is not set")
def test_another_scikit_learn_predicts_the_same(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv")
    trial_table(seed=1, nm=NM[::9]).to_csv(tmp_path / "new.csv")
    other = Path(os.environ["UAVLAI_OTHER_PYTHON"]).absolute()

    def answer(python, task):
        return json.loads(subprocess.check_output([python, "-c", ACROSS, task], cwd=tmp_path))

    for writer, reader in ((sys.executable, other), (other, sys.executable)):
        (first, written), (second, read) = answer(writer, "train"), answer(reader, "predict")
        assert first != second and sklearn.__version__ in (first, second)
        np.testing.assert_allclose(read, written, rtol=0, atol=1e-7)


def test_a_stack_is_a_model_and_a_search_gets_the_groups():
    table = trial_table()
    search = GridSearchCV(Ridge(), {"alpha": [0.01, 1]}, cv=GroupKFold(2))
    for estimator in (ensemble.StackingRegressor([("a", Ridge())]), search):
        assert uavlai.train(table, target="lai", features="lidar_*", model=estimator).scores["r2"] > 0.8
