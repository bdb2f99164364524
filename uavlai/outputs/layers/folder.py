"""The folder of saved layers. Its files appear only once every sensor has succeeded."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from uavlai.errors import OutputError
from uavlai.files import PathLike, check_output, publish_all, scratch_beside, user_path
from uavlai.outputs.geopackage.styles import write_raster_style
from uavlai.outputs.layers.files import LayerFolder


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
