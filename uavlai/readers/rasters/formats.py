"""Tell a raster's format and the other rasters that it refers to, before GDAL opens any of them.

GDAL follows addresses that it finds in files. We name the driver ourselves, and look into everything that
can point elsewhere, so reading a raster never reaches the network.
"""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.readers.patterns import beside
from uavlai.readers.rasters.envi import data_of, header_of
from uavlai.readers.rasters.storage import TIFF_MAGIC, check_tiff

_DRIVERS = {
    "GTiff": TIFF_MAGIC,
    "PNG": (b"\x89PNG\r\n",),
    "JPEG": (b"\xff\xd8\xff\xe0", b"\xff\xd8\xff\xe1", b"\xff\xd8\xff\xdb", b"\xff\xd8\xff\xee"),
    "JP2OpenJPEG": (b"\0\0\0\x0cjP  ",),
    "HFA": (b"EHFA_HEADER_TAG",),
    "AAIGrid": (b"ncols", b"NCOLS"),
}
# Everything in a plain mosaic or band stack. Warping, raw bands and pixel functions are left out.
_VRT_ELEMENTS = {
    *("vrtdataset", "srs", "geotransform", "vrtrasterband", "maskband", "overviewlist", "overview"),
    *("colorinterp", "nodatavalue", "hidenodatavalue", "description", "unittype", "offset", "scale"),
    *("simplesource", "complexsource", "sourcefilename", "sourceband", "sourceproperties", "srcrect"),
    *("dstrect", "nodata", "usemaskband", "scaleoffset", "scaleratio", "metadata", "mdi", "histograms"),
    *("histitem", "histmin", "histmax", "bucketcount", "includeoutofrange", "approximate", "histcounts"),
}


def identify(path: PathLike) -> tuple[Path, str]:
    """The file that holds the data, and GDAL's driver for it."""
    file = existing_file(path).absolute()
    if file.suffix.lower() == ".hdr":
        file = existing_file(data_of(file))
    driver = _driver(file)
    if driver == "GTiff":
        check_tiff(file)
    return file, driver


def masks_and_overviews(file: Path) -> list[Path]:
    """Those in files of their own. GDAL opens them with any driver, so only TIFF is accepted."""
    found = beside(file, ".ovr", ".msk", ".msk.ovr", ".ovr.ovr")
    for other in found:
        if not _head(other).startswith(TIFF_MAGIC):
            raise InputError(f"{other}: could point to data elsewhere. Move it away from {file.name}.")
    return found


def _head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(1024)


def _driver(file: Path) -> str:
    head = _head(file)
    for driver, marks in _DRIVERS.items():
        if head.startswith(marks):
            return driver
    if b"<VRTDataset" in head:
        return "VRT"
    if header := header_of(file):
        if not _head(header).startswith(b"ENVI"):
            raise InputError(
                f"{header}: does not begin with the word ENVI. If you edited it, save it as plain text "
                "without a byte-order mark."
            )
        return "ENVI"
    cause = "is not a raster that can be read" if head else "is empty"
    raise InputError(f"{file}: {cause}. Give a GeoTIFF, or an ENVI file with its .hdr beside it.")


def vrt_sources(file: Path) -> list[Path]:
    """The local rasters that a VRT joins."""
    remedy = "Convert it to GeoTIFF with gdal_translate, or give the files themselves."
    try:
        elements = list(ElementTree.parse(file).iter())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{file}: is not a readable VRT ({error}). {remedy}") from None
    sources: dict[Path, None] = {}
    for element in elements:
        tag, attributes = element.tag.lower(), {key.lower(): value for key, value in element.items()}
        if tag not in _VRT_ELEMENTS or {"subclass", "sourcefilename"} & set(attributes):
            raise InputError(f"{file}: is a VRT that does more than join local files (<{tag}>). {remedy}")
        if tag == "sourcefilename":
            name = element.text or ""
            source = file.parent / name if attributes.get("relativetovrt") == "1" else Path(name)
            # Past a drive letter, a colon or a bracket makes it one of GDAL's connection strings.
            if name.startswith(("/vsi", "//", "\\\\")) or {":", "<"} & set(name[2:]) or not source.is_file():
                raise InputError(
                    f"{file}: refers to {name}, which is not a local file. Only local files are read: "
                    "put it there, or build the VRT again."
                )
            sources[source] = None
    for source in sources:
        data, driver = identify(source)
        # GDAL picks the driver of a VRT's source by itself, so bare data must not pass for something else.
        if driver == "ENVI" and b"<" in (head := _head(data)) and head[:32].decode("latin-1").isprintable():
            raise InputError(f"{file}: refers to {source}, which is not a raster. {remedy}")
    return list(sources)
