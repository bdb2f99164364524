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


def undescribed(function):
    """The parameters that have no entry in its docstring."""
    headings = re.findall(r"^([*\w][*\w, ]*?)(?: : .*)?\n +\S", inspect.getdoc(function), re.MULTILINE)
    described = {word.strip("* ") for heading in headings for word in heading.split(",")}
    return set(inspect.signature(function).parameters) - described - {"self", "_"}


def test_public_methods_describe_their_parameters():
    methods = {
        method.__qualname__: method
        for public in filter(inspect.isclass, (getattr(uavlai, name) for name in uavlai.__all__))
        for name, method in inspect.getmembers(public, inspect.isroutine)
        if not name.startswith("_") and getattr(method, "__name__", "") == name
        if str(getattr(method, "__module__", "")).startswith("uavlai.")
    }
    assert "Features.save" in methods
    assert [name for name, method in methods.items() if not inspect.getdoc(method)] == []
    assert [name for name, method in methods.items() if undescribed(method)] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names_have_parameters_and_an_example(name):
    public = PUBLIC[name]
    text = inspect.getdoc(public)
    assert re.search(r"^Examples\n-+\n.*>>>", text, re.MULTILINE | re.DOTALL)
    if inspect.isclass(public) and issubclass(public, Exception):
        return
    assert undescribed(public) == set()
    if inspect.isfunction(public):
        assert re.search(r"^(Returns|Yields)\n-+$", text, re.MULTILINE)
