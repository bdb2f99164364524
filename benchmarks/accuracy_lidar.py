"""Ground finding, heights, cover and PAI, beside the published recipe and the reference cloth.

The tables of real data need UAVLAI_REAL_DATA.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import CSF
import geopandas as gpd
import laspy
import numpy as np
import pandas as pd
import rasterio
import shapely
from scipy.spatial import KDTree

import uavlai
from benchmarks.timing import benchmark_parser, print_table
from tests.lidar_files import Fog, write_las
from uavlai.simulation import Field, Flight, point_truth, write_cloud

TRAITS = ["lidar_h95", "lidar_cover", "lidar_pai"]
# Cloth resolution and threshold in metres. The reference is credited with its best on each field and trait.
CLOTHS = [(0.2, 0.05), (0.2, 0.1), (0.2, 0.15), (0.5, 0.1)]
FOG = {
    "ridged, 800/m2": Fog(density=800, seed=11),
    "ridged, crooked, 10 % slope, 150/m2": Fog(density=150, wander=0.15, slope=0.1, angle=70, seed=12),
    "flat, 0.25 m crop, 150/m2": Fog(ridge=0, height=0.25, density=150, seed=13),
    "ridged, 2.6 m crop, 150/m2": Fog(height=2.6, density=150, spacing=0.76, wander=0.1, angle=130, seed=14),
    "closed over ridges, no alleys, 150/m2": Fog(
        lai=(4, 5, 5.5, 5.5, 5, 4.5), width=3, alley=0, gap_rows=0, density=150, wander=0.1, seed=15
    ),
    "V-shaped ridges, 1 % strays, 300/m2": Fog(shape="vee", ridge=0.25, density=300, strays=0.01, seed=16),
    "raised beds, 400/m2": Fog(shape="bed", spacing=1.5, seed=17),
    "ridges that end at flat alleys, 300/m2": Fog(flat_alleys=True, density=300, seed=18),
    "the same at LAI 5.5, 150/m2": Fog(lai=(5.5,) * 6, flat_alleys=True, bottom=0.2, density=150, seed=19),
}
LEAVES = {
    "ridged, 800/m2": ({}, 800),
    "ridged, crooked, 10 % slope, 150/m2": ({"crooked": 0.12, "slope": 0.1, "angle": 50}, 150),
    "ridged, 0.25 m crop, 300/m2": ({"height": 0.25, "lai": (0.4, 3)}, 300),
    "flat, 2.6 m crop, 150/m2": ({"height": 2.6, "ridge": 0, "row_spacing": 0.76}, 150),
    "closed over ridges, no alleys, 400/m2": ({"lai": (4, 5.5), "gap_rows": 0, "alley": 0, "margin": 0}, 400),
}


def reference_ground(
    xyz: np.ndarray, resolution: float, threshold: float, rigidness: int = 3, smooth: bool = False
) -> np.ndarray:
    """The cloth-simulation-filter package, with its chatter from C++ silenced."""
    cloth, ground = CSF.CSF(), CSF.VecInt()
    cloth.params.bSloopSmooth, cloth.params.rigidness = smooth, rigidness
    cloth.params.cloth_resolution, cloth.params.class_threshold = resolution, threshold
    cloth.setPointCloud(xyz - xyz.min(axis=0))
    sys.stdout.flush()
    kept = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        cloth.do_filtering(ground, CSF.VecInt(), False)
    os.dup2(kept, 1)
    os.close(kept)
    return np.isin(np.arange(len(xyz)), np.fromiter(ground, int))


def reference_traits(path: Path, plots: gpd.GeoDataFrame, resolution: float, threshold: float) -> np.ndarray:
    """Each plot with half a metre around it, less the points far from any other; returns are counted."""
    xyz = np.unique(laspy.read(path).xyz, axis=0)
    rows = []
    for outline in plots.geometry:
        near = xyz[shapely.contains_xy(outline.buffer(0.5), *xyz.T[:2])]
        near = near[KDTree(near).query(near, 3)[0][:, 2] < 0.3]
        ground = reference_ground(near, resolution, threshold)
        inside = shapely.contains_xy(outline, *near.T[:2])
        plants = near[inside & ~ground]
        soil = np.median(near[ground, 2][KDTree(near[ground, :2]).query(plants[:, :2], 3)[1]], axis=1)
        cover = len(plants) / inside.sum()
        h95 = np.percentile(plants[:, 2] - soil, 95) if cover else 0
        rows.append((h95, cover, -2 * np.log(max(1 - cover, 1e-3))))
    return np.array(rows)


def ours(path: Path, plots: gpd.GeoDataFrame, **settings: str) -> np.ndarray:
    return uavlai.extract(plots, las=path, **settings).table[TRAITS].to_numpy()


def compare(name: str, path: Path, plots: gpd.GeoDataFrame, truth: np.ndarray) -> list[str]:
    def rmse(found: np.ndarray) -> np.ndarray:
        return np.sqrt(np.nanmean((found - truth) ** 2, axis=0))

    tuned = np.min([rmse(reference_traits(path, plots, *cloth)) for cloth in CLOTHS], axis=0)
    errors = rmse(ours(path, plots)), rmse(ours(path, plots, preset="published")), tuned
    return [name, *(f"{h95 * 1000:.0f} mm, {cover:.3f}, {pai:.2f}" for h95, cover, pai in errors)]


def simulated(path: Path) -> Iterator[list[str]]:
    for seed, (name, (options, density)) in enumerate(LEAVES.items(), start=21):
        field, flight = Field(plots=6, columns=3, seed=seed, **options), Flight(density=density, seed=seed)
        write_cloud(field, flight, path)
        truth = point_truth(field, flight)[["h95", "cover", "pai"]].to_numpy()
        yield compare(f"Leaves: {name}", path, field.outlines(), truth)
    for name, fog in FOG.items():
        points = fog.points()
        yield compare(f"Fog: {name}", write_las(path, points), fog.plots(), fog.truth(points).to_numpy())


def real_clouds(data: Path, scratch: Path) -> Iterator[list[str]]:
    def whole(path: Path, crs: object) -> gpd.GeoDataFrame:
        box = shapely.MultiPoint(laspy.read(path).xyz[:, :2]).envelope.buffer(0.001, join_style="mitre")
        return gpd.GeoDataFrame(geometry=[box], crs=crs)

    def row(name: str, check: str, path: Path, plots: gpd.GeoDataFrame, trait: int) -> list[str]:
        found = (
            ours(path, plots),
            ours(path, plots, preset="published"),
            reference_traits(path, plots, 0.2, 0.1),
        )
        return [name, check, *(f"{values[:, trait].max():.3f}" for values in found)]

    for name, day, h95 in (
        ("07281204", "28 July", 0.20),
        ("08141148", "14 August", 0.33),
        ("08211044", "21 August", 0.38),
    ):
        path = data / f"lidar/bean/{name}_lidar.las"
        yield row(
            f"Beans on {day}: H95 in m",
            f"{h95:.2f} (points over 10 cm above a plane)",
            path,
            whole(path, 32618),
            0,
        )
    with rasterio.open(data / "imagery/potato/DSM/1_30_dsm.tif") as surface:
        z = surface.read(1, masked=True)
        x, y = surface.xy(*np.nonzero(~z.mask))
    write_las(scratch, pd.DataFrame({"x": x, "y": y, "z": z.compressed()}), surface.crs.to_wkt())
    plots = gpd.read_file(data / "imagery/potato/Data_Total.shp")
    yield row("Bare potato ridges: highest cover of 140 plots", "0", scratch, plots, 1)
    path = data / "lidar/forest/Megaplot.laz"
    plots = whole(path, laspy.read(path).header.parse_crs())
    for ground in ("classes", "auto"):
        found = [
            f"{ours(path, plots, ground=ground, preset=preset)[0, 2]:.3f}"
            for preset in ("default", "published")
        ]
        yield [f'Forest, `ground = "{ground}"`: PAI', "4.565 (formula, on its class 2)", *found, ""]


def isprs(data: Path) -> Iterator[list[str]]:
    errors = []
    for path in sorted((data / "lidar/isprs").glob("samp*")):
        sample, points = int(path.name[4:6]), np.loadtxt(path)
        rigidness = 3 if sample in (21, 31, 42, 51, 54) else 2 if sample in (11, 12, 22, 23, 24, 41) else 1
        xyz, ground, smooth = points[:, :3], points[:, 3] == 0, rigidness < 3
        found = (
            uavlai.cloth_filter(xyz, 0.5, rigidness, 0.5, smooth),
            reference_ground(xyz, 0.5, 0.5, rigidness, smooth),
        )
        errors.append([100 * np.mean(answer != ground) for answer in found])
        yield [str(sample), *(f"{error:.1f}" for error in errors[-1])]
    yield ["Mean", *(f"{error:.1f}" for error in np.mean(errors, axis=0))]


def surface_models(data: Path, scratch: Path) -> Iterator[list[str]]:
    potato, soy = data / "imagery/potato", data / "imagery/soy"
    with (
        rasterio.open(potato / "DSM/3_70_dsm.tif") as source,
        rasterio.open(scratch, "w", **source.profile) as raised,
    ):
        raised.write((source.read(masked=True) + 0.2).filled(source.nodata))
    trial = potato / "Data_Total.shp", potato / "DSM/1_30_dsm.tif"
    flights = {
        **{
            f"Potato, day {name[2:]}": (potato / f"DSM/{name}_dsm.tif", *trial)
            for name in ("1_30", "2_40", "3_70", "4_100")
        },
        "Potato, day 70 raised by 20 cm": (scratch, *trial),
        "Soybean": (soy / "soy_dsm.tif", soy / "soy_plots.gpkg", soy / "soy_dtm.tif"),
    }
    for name, (surface, plots, terrain) in flights.items():
        both, alone = (uavlai.extract(plots, dsm=surface, dtm=dtm).table for dtm in (terrain, None))
        offsets = (100 * both.qc_dsm_dtm_offset).round(1) + 0
        yield [
            name,
            f"{offsets.min():+.1f} to {offsets.max():+.1f}",
            *(f"{t.dsm_h95.median():.3f}" for t in (both, alone)),
        ]


def main() -> None:
    work = benchmark_parser(__doc__).parse_args().work
    cloud, raster = work / "accuracy-lidar.las", work / "accuracy-surface.tif"
    methods = ["uavlai", "Published recipe", "Reference cloth"]
    print("Simulated fields: RMSE of H95, cover and PAI over six plots, against the true classes\n")
    print_table(["Field", *methods[:2], "Reference cloth, best of four settings"], simulated(cloud))
    if folder := os.environ.get("UAVLAI_REAL_DATA"):
        data = Path(folder).resolve()
        print("\nReal clouds\n")
        print_table(["Data", "Check value", *methods], real_clouds(data, cloud))
        print("\nReal ISPRS filter-test samples: total error in %\n")
        print_table(["Sample", "uavlai.cloth_filter", "Reference cloth"], isprs(data))
        print("\nReal surface models, for which there are no field heights\n")
        header = ["Flight", "Offset removed, cm", "Median H95 with --dtm, m", "Without, m"]
        print_table(header, surface_models(data, raster))
    cloud.unlink()
    raster.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
