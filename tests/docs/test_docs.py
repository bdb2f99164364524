"""The manual names everything that users get, its links lead somewhere, and its examples run."""

import re
import shlex
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

import uavlai
from uavlai.installed import BUILT_IN
from uavlai.sensors.registry import find_sensor

ROOT = Path(__file__).parents[2]


def text(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def unmentioned(names, page):
    patterns = [word for word in re.findall(r"`([^`\s]+)`", text(page)) if word != "*"]
    return [name for name in names if not any(fnmatchcase(name, pattern) for pattern in patterns)]


@pytest.mark.parametrize("name", BUILT_IN)
def test_columns_and_flags_are_documented(name):
    assert unmentioned(find_sensor(name).columns, "outputs.md") == []
    assert unmentioned(find_sensor(name).flags, "inputs.md") == []


def test_settings_and_public_names_are_documented():
    assert unmentioned(uavlai.Settings().as_dict(), "settings.md") == []
    assert [name for name in uavlai.__all__ if name not in text("python.md")] == []
    assert all(getattr(uavlai, name) for name in uavlai.__all__)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings]


def test_the_guide_and_the_python_page_run(run, sample_data):
    shutil.copytree(sample_data, "sample_data")
    for line in re.findall(r"^uavlai (.*)", text("guide.md"), re.MULTILINE):
        answer = run(*shlex.split(line))
        assert answer.exit_code == 0, answer.output
    assert uavlai.load("lai.gpkg").table["lai_pred"].notna().all()
    exec(re.search(r"```python\n(.*?)```", text("python.md"), re.DOTALL)[1], {})
    assert Path("lai.png").exists()
