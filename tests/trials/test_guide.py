"""The guide's route to ranked genotypes, on the real potato trial."""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path
from textwrap import dedent

import pandas as pd


def test_the_potato_trial_goes_from_mosaics_to_ranks(run, real_data):
    shutil.copytree(real_data / "imagery/potato", "potato")
    Path("potato").chmod(0o700)
    guide = (Path(__file__).parents[2] / "docs/guide.md").read_text(encoding="utf-8")
    with chdir("potato"):
        Path("season.toml").write_text(dedent(re.search(r"```toml\n(.*?)```", guide, re.DOTALL)[1]))
        for line in re.findall(r"^    uavlai (.*)", guide, re.MULTILINE):
            answer = run(*shlex.split(line))
            assert answer.exit_code == 0, answer.output
    sheets = pd.read_excel("potato/trial.xlsx", sheet_name=None)
    traits, genotypes = (
        table[(table["trait"] == "rgb_cover") & (table["date"] == "2019-06-10")]
        for table in (sheets["traits"], sheets["genotypes"])
    )
    assert 0.8 < traits["heritability"].item() < 0.92
    assert sorted(genotypes["rank"]) == list(range(1, 98))
