"""The folder of saved layers. Its files appear only once every sensor has succeeded."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uavlai.errors import OutputError
from uavlai.files import PathLike, check_output, publish_all, scratch_beside, user_path
from uavlai.methods.geometry.grid import Bounds
from uavlai.outputs.geopackage.styles import write_raster_style
from uavlai.outputs.layers.heights import classified_cloud, height_rasters
from uavlai.outputs.layers.rasters import mask_raster
from uavlai.sensors.layers import HEIGHT_FILE, POINTS_FILE, TERRAIN_FILE


@dataclass(frozen=True)
class LayerFolder:
    """A LayerWriter that writes into `path`."""

    path: Path

    def mask(self, name: str, mosaic: Any) -> Any:
        return mask_raster(self.path / name, mosaic)

    def heights(self, prefix: str, crs: Any, boxes: Sequence[Bounds], cell_m: float) -> Any:
        """Under the usual names or, if another sensor of the run has taken them, with the prefix."""
        start = f"{prefix}_" * (self.path / HEIGHT_FILE).exists()
        paths = [self.path / (start + name) for name in (TERRAIN_FILE, HEIGHT_FILE)]
        return height_rasters(paths, crs, boxes, cell_m)

    def points(self, crs: Any, corner: Sequence[float], standard_time: bool = False) -> Any:
        return classified_cloud(self.path / POINTS_FILE, crs, corner, standard_time)


@contextmanager
def layer_folder(
    folder: PathLike, names: Iterable[str], overwrite: bool, inputs: Sequence[object]
) -> Iterator[LayerFolder]:
    """A scratch folder whose files move into `folder` if the block succeeds. `names` are those expected."""
    target = user_path(folder)
    if target.is_file():
        raise OutputError(f"{folder}: is a file. Give --save-layers a folder.")
    for name in names:
        check_output(target / name, overwrite=overwrite, inputs=inputs)
    with scratch_beside(target / "layers") as scratch:
        yield LayerFolder(scratch)
        for raster in list(scratch.glob("*.tif")):
            write_raster_style(raster)
        drafts = sorted(scratch.iterdir())
        for draft in drafts:
            check_output(target / draft.name, overwrite=overwrite, inputs=inputs)
        # QGIS would otherwise use an earlier raster's statistics and overviews for the new one.
        outdated = [target / (draft.name + ending) for draft in drafts for ending in (".aux.xml", ".ovr")]
        publish_all(drafts, target, outdated)
