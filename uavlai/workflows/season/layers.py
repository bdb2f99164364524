"""Save each flight's masks, height models and classified points in a folder for its date."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uavlai.errors import OutputError
from uavlai.files import PathLike, check_output, clear_scratch, fingerprint, user_path
from uavlai.workflows.season.flights import Delivery

if TYPE_CHECKING:
    from uavlai.outputs.layers.folder import LayerFolder


@dataclass(frozen=True)
class Saving:
    """One delivery's layers. A `receipt` beside them says which files are ours, and for which `key`."""

    receipt: Path
    key: str
    inputs: Sequence[Path]

    @contextmanager
    def folder(self) -> Iterator["LayerFolder"]:
        from uavlai.outputs.layers.folder import layer_folder

        with layer_folder(self.receipt.parent, [], True, self.inputs) as folder:
            yield folder
            files = {file.name: fingerprint([file]) for file in folder.path.iterdir()}
            (folder.path / self.receipt.name).write_text(json.dumps({"key": self.key, "files": files}))


class SeasonLayers:
    """The folder of `--save-layers`. Files there that this season did not write are refused at once."""

    def __init__(
        self, folder: PathLike, deliveries: Sequence[Delivery], inputs: Sequence[Path], overwrite: bool
    ) -> None:
        root, self._inputs = user_path(folder).absolute(), inputs
        if root.is_file():
            raise OutputError(f"{folder}: is a file. Give --save-layers a folder.")
        self._receipts: dict[str, Path] = {}
        taken: set[Path] = set()
        for item in deliveries:
            place, names = root / item.flight.day, item.method.layer_files
            if any(place / name in taken for name in names):  # A cloud and a surface model name theirs alike.
                place /= item.sensor
            taken |= {place / name for name in names}
            if names and item.status == "ok":
                receipt = self._receipts[item.title] = place / f".{item.sensor}.json"
                clear_scratch(place)
                ours = _unchanged(receipt)
                for name in names:
                    check_output(place / name, overwrite=overwrite or name in ours, inputs=inputs)

    def wanted(self, item: Delivery) -> Saving | None:
        """How to save its layers, unless it has none or they are there already."""
        if (receipt := self._receipts.get(item.title)) is None:
            return None
        written = _read(receipt)
        if written["key"] == item.key and set(written["files"]) == _unchanged(receipt):
            return None
        return Saving(receipt, item.key, self._inputs)


def _read(receipt: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return json.loads(receipt.read_bytes())
    return {"key": "", "files": {}}


def _unchanged(receipt: Path) -> set[str]:
    """The names of the files that are still as we wrote them."""
    marks = {receipt.with_name(name): mark for name, mark in _read(receipt)["files"].items()}
    return {file.name for file, mark in marks.items() if file.is_file() and fingerprint([file]) == mark}
