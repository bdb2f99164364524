"""The works that the methods cite. `references.txt` has one on each line, in the order of the alphabet."""

import re
from collections.abc import Iterable
from importlib.resources import files


def cited_works(paragraphs: Iterable[str]) -> list[str]:
    """The full references of the works that are cited by first author and year."""
    text, listing = " ".join(paragraphs), (files(__package__) / "references.txt").read_text(encoding="utf-8")
    works = re.findall(r"^((\S+) .*?\((\d{4})\).*)$", listing, re.MULTILINE)
    return [work for work, author, year in works if re.search(rf"\b{author}\b\D{{1,30}}{year}", text)]
