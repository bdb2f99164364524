"""What a band is, from its description or the name of its file."""

from __future__ import annotations

import operator
import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple

# The wavelengths in nm that a band of each name may have. They overlap, as makers' uses of the names do.
NAMED_RANGES_NM = {
    "blue": (400, 520),
    "green": (500, 600),
    "red": (600, 700),
    "red_edge": (690, 760),
    "nir": (740, 1100),
}
# Earlier entries win, so that "red edge" and "near infra-red" are not red. GRE and REG are Parrot's words.
_WORDS = {
    "nir": r"nir|near[\W_]*(?:infra[\W_]*red|ir)",
    "thermal": r"lwir|tir|thermal(?:[\W_]*infra[\W_]*red)?|temperature",
    "red_edge": r"red[\W_]*edge|redge|reg|re",
    "blue": r"blue|blu",
    "green": r"green|gre",
    "red": r"(?<!infra.)red",
    "pan": r"pan|panchro|panchromatic",
    "alpha": r"alpha",
    "index": r"[a-z]?ndvi|ndre|ndwi|[a-z]?savi|evi|vari|lci|mcari|exg|gli|tgi",
}
_LETTERS = {"b": "blue", "g": "green", "r": "red", "n": "nir"}
_WORD = re.compile(
    rf"(?<![a-z])(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _WORDS.items())})(?![a-z])"
    r"(?:[\W_]*(?P<nm>\d{3})(?!\d))?"
)
_LETTER = re.compile(r"(?<![a-z\d])[bgrn](?![a-z\d])")
_NANOMETRES = re.compile(r"(?<![\d.])(\d{3,5}(?:\.\d+)?)[ _]*nm(?![a-z])", re.IGNORECASE)


class Label(NamedTuple):
    """`kind` is a key of NAMED_RANGES_NM, or thermal, pan, alpha or index. `nm` is the wavelength stated."""

    kind: str | None = None
    nm: float | None = None

    @property
    def known(self) -> bool:
        return bool(self.kind or self.nm)

    @property
    def reflects(self) -> bool:
        """Whether it may be a band of reflectance."""
        return self.kind is None or self.kind in NAMED_RANGES_NM

    def allows(self, nm: float) -> bool:
        """Whether a band of this name can have this wavelength."""
        low, high = NAMED_RANGES_NM.get(self.kind or "", (nm, nm))
        return not (nm < low or nm > high)


def described_labels(descriptions: Sequence[str]) -> list[Label]:
    """The label of each band of a file. Words that are in every description are passed over.

    >>> described_labels(["Red edge-705", "Band 2"])
    [Label(kind='red_edge', nm=705.0), Label(kind=None, nm=None)]
    """
    texts = [text for text in descriptions if text]
    letters = all(len(text) <= len("alpha") for text in texts)
    labels = dict(zip(texts, _distinctive(texts, letters), strict=True)) if texts else {}
    return [labels.get(text, Label()) for text in descriptions]


def file_labels(paths: Sequence[Path]) -> list[Label]:
    """The label of each one-band file, from its name or else its folder's.

    Words that all the files share belong to the project, such as the red of `red_clover_nir.tif`. Single
    letters and folders count only if they tell all the files apart from at least one other.
    """
    stems, folders = [path.stem for path in paths], [path.parent.name for path in paths]
    by_words = _distinctive(stems, letters=False)
    for labels in (by_words, _distinctive(stems, letters=True), _distinctive(folders, letters=False)):
        if all(label.known for label in labels) and len(set(labels)) > 1:
            return labels
    # Tiles of one band have nothing to tell them apart.
    return (
        by_words if any(label.known for label in by_words) else [_distinctive([s], False)[0] for s in stems]
    )


def _distinctive(texts: Sequence[str], letters: bool) -> list[Label]:
    """Of each text, the last band that it names more often than all of them do."""
    found = [Counter(_labels_in(text, letters)) for text in texts]
    shared = reduce(operator.and_, found) if len(texts) > 1 else Counter()
    labels = [[Label(), *(own - shared)][-1] for own in found]
    stated = [_NANOMETRES.findall(text)[-1:] for text in texts]
    return [
        label._replace(nm=float(nm[0])) if nm else label for label, nm in zip(labels, stated, strict=True)
    ]


def _labels_in(text: str, letters: bool) -> list[Label]:
    """Each band that the text names: single letters first, since they tell least."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    labels = [Label(_LETTERS[letter]) for letter in _LETTER.findall(text) if letters]
    for match in _WORD.finditer(text):
        label = Label(next(name for name in _WORDS if match[name]))
        states = match["nm"] and label.reflects and label.allows(float(match["nm"]))
        labels.append(label._replace(nm=float(match["nm"])) if states else label)
    return labels
