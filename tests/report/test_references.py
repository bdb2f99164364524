"""The reference list holds exactly the works that the methods can cite."""

import ast
import re
from pathlib import Path

import uavlai
from uavlai.methods.vegetation.indices import DEFAULT_INDICES
from uavlai.outputs.report.methods import cited_works

PACKAGE = Path(uavlai.__file__).parent
CITATION = r"[A-Z][\w'-]+(?: et al\.| and [A-Z][\w']+)? \(?(?:19|20)\d\d"


def sentences():
    """Every string of the modules that write methods, without their docstrings."""
    files = [*PACKAGE.rglob("*methods_text.py"), *PACKAGE.rglob("sentences.py")]
    for file in [*files, *PACKAGE.glob("outputs/report/*methods.py")]:
        nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        yield from (
            str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
        )
    yield from (index.source for index in DEFAULT_INDICES.values())


def test_every_citation_has_one_reference_and_every_reference_is_cited():
    citations = {citation for text in sentences() for citation in re.findall(CITATION, text)}
    assert [citation for citation in citations if len(cited_works([citation])) != 1] == []
    listed = (PACKAGE / "outputs/report/references.txt").read_text(encoding="utf-8").splitlines()
    assert cited_works(citations) == listed == sorted(listed, key=str.lower)
