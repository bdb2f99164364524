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
_NANOMETRES = re.compile(r"(?<![\d.])(\d{3,5}(?:\.\d+)?)[ _]*nm(?![a-z])")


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


def label_of(description: str) -> Label:
    """The label of a band's description.

    >>> label_of("Red edge-705"), label_of("LWIR").kind, label_of("Band 3").kind
    (Label(kind='red_edge', nm=705.0), 'thermal', None)
    """
    return _labels_in(description, letters=len(description.strip()) == 1)[-1]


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
    return by_words


def _distinctive(texts: Sequence[str], letters: bool) -> list[Label]:
    found = [_labels_in(text, letters) for text in texts]
    shared = reduce(operator.and_, map(Counter, found))
    own = [Counter(labels) - shared for labels in found]
    if not any(own):
        return [labels[-1] for labels in found]
    return [list(labels)[-1] if labels else Label() for labels in own]


def _labels_in(text: str, letters: bool) -> list[Label]:
    """Each band that the text names, the most telling last, after one empty label."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    labels = [Label(), *(Label(_LETTERS[letter]) for letter in _LETTER.findall(text) if letters)]
    for match in _WORD.finditer(text):
        label = Label(next(name for name in _WORDS if match[name]))
        states = match["nm"] and label.reflects and label.allows(float(match["nm"]))
        labels.append(label._replace(nm=float(match["nm"])) if states else label)
    if stated := _NANOMETRES.findall(text):
        labels.append(labels[-1]._replace(nm=float(stated[-1])))
    return labels
