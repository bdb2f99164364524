"""No file can make us ask a server for anything. The server here is the test's own, on 127.0.0.1."""

import json
import socket
import zipfile

import pytest
from raster_files import NM, PLOTS, measure, scene, write_tiff

from uavlai import InputError, Settings
from uavlai.readers.field_plan import read_corners
from uavlai.readers.plots import read_plots
from uavlai.readers.tables.table import read_table


@pytest.fixture
def url(monkeypatch):
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_linked_crs_is_read_from_its_address_or_asked_for(tmp_path, url):
    def linked(address):
        content = json.loads(PLOTS.to_json())
        content["crs"] = {"type": "link", "properties": {"href": f"{url}/{address}", "type": "proj4"}}
        content["features"][0]["geometry"]["CRS"] = content["crs"]
        (tmp_path / "a.geojson").write_text(json.dumps(content))
        return tmp_path / "a.geojson"

    assert read_plots(linked("ref/epsg/32616/proj4/"), Settings()).crs == "EPSG:32616"
    with pytest.raises(InputError, match="--crs"):
        read_plots(linked("mine.prj"), Settings())
    assert len(read_table(linked("mine.prj"))) == 2
    assert read_corners(linked("mine.prj"))[1] is None


@pytest.mark.parametrize("suffix", ["geojson", "shp", "gpkg", "kml", "fgb", "dxf", "zip"])
def test_a_pointer_to_a_server_is_refused_under_any_name(tmp_path, url, suffix):
    pointer = (
        f'<OGRVRTDataSource><OGRVRTLayer name="a"><SrcDataSource>{url}/a.geojson</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    (tmp_path / f"a.{suffix}").write_text(pointer)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.shp", pointer)
    with pytest.raises(InputError, match=f"a.{suffix}"):
        read_plots(tmp_path / f"a.{suffix}", Settings())


def test_a_kml_link_is_reported_and_not_followed(tmp_path, url):
    PLOTS.to_file(tmp_path / "a.kml", driver="KML")
    link = f"<NetworkLink><Link><href>{url}/more.kml</href></Link></NetworkLink></Folder>"
    (tmp_path / "a.kml").write_text((tmp_path / "a.kml").read_text().replace("</Folder>", link))
    assert "not followed" in read_plots(tmp_path / "a.kml", Settings()).attrs["notes"][0]


def test_a_rasters_metadata_cannot_name_a_server(tmp_path, url):
    def point(file):
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=f"/vsicurl/{url}/a.ovr")

    with pytest.raises(InputError, match="overviews elsewhere"):
        measure(write_tiff(tmp_path / "a.tif", scene(), NM, then=point))
    cube = write_tiff(tmp_path / "b.tif", scene(), NM, crs=None)
    (tmp_path / "b.tif.aux.xml").write_text(f"<PAMDataset><SRS>{url}/crs</SRS></PAMDataset>")
    (tmp_path / "b.prj").write_text(f"{url}/crs")
    with pytest.raises(InputError, match=r"b\.tif"):
        measure(cube)
