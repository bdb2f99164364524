"""Every public name explains each of its parameters, and every example in the source runs."""

import doctest
import inspect
import re
import shutil
from importlib import import_module
from pathlib import Path

import pytest

import uavlai
from uavlai import simulation

ROOT = Path(__file__).parents[2]
WITH_EXAMPLES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for file in sorted((ROOT / "uavlai").rglob("*.py"))
    if re.search(r"^ *>>> ", file.read_text(encoding="utf-8"), re.MULTILINE)
]
PUBLIC = {
    f"{module.__name__.rpartition('.')[2]}.{name}": getattr(module, name)
    for module in (uavlai, uavlai.figures, simulation)
    for name in module.__all__
    if callable(getattr(module, name))
}


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_run(module, sample_data, tmp_path, monkeypatch):
    shutil.copytree(sample_data, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.testmod(import_module(module), optionflags=flags)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names_have_parameters_and_an_example(name):
    public = PUBLIC[name]
    text = inspect.getdoc(public)
    assert re.search(r"^Examples\n-+\n.*>>>", text, re.MULTILINE | re.DOTALL)
    if inspect.isclass(public) and issubclass(public, Exception):
        return
    headings = re.findall(r"^([*\w][*\w, ]*?)(?: : .*)?\n +\S", text, re.MULTILINE)
    described = {word.strip("* ") for heading in headings for word in heading.split(",")}
    assert set(inspect.signature(public).parameters) <= described
    if inspect.isfunction(public):
        assert re.search(r"^(Returns|Yields)\n-+$", text, re.MULTILINE)
