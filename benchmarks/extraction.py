"""Time `uavlai extract` on simulated flights, as whole processes, beside a plain script, PDAL and itself.

Name the rows to run, or none for all. The first run writes about 15 GB of inputs.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.flights import flight_files, recompressed_mosaic, repeated_cloud, restored_cloud, split_plots
from benchmarks.plain_script import CLOTH, THRESHOLD
from benchmarks.timing import ROOT, UAVLAI, Timing, benchmark_parser, print_table, time_process
from uavlai.threads import worker_count

HEADER = ["Work", "uavlai s", "MB", "Beside", "Its s", "Its MB", "Ratio", "Target", "Reading alone s"]
SENSORS = ("rgb", "cube", "las")
Files = dict[str, Path]
Rows = Iterator[list[str]]


@dataclass(frozen=True)
class Bench:
    """`work` keeps the inputs, and `scratch` takes the outputs."""

    work: Path
    scratch: Path
    runs: int

    def time(self, *command: object, exit_code: int = 0) -> Timing:
        return time_process(command, runs=self.runs, cwd=self.scratch, exit_code=exit_code)

    def peer(self, *command: object) -> Timing:
        """The peers' cloth uses OpenMP, which can cost more than it gains. They get whichever is faster."""

        def time(threads: int, runs: int = 1) -> Timing:
            env = {"OMP_NUM_THREADS": str(threads)}
            return time_process(command, runs=runs, warm_up=False, env=env, cwd=self.scratch)

        return time(min((worker_count(), 1), key=lambda threads: time(threads).seconds), self.runs)

    def ours(self, files: Files, *more: object) -> Timing:
        return self.time(*extract_command(files), *more)

    def plain(self, files: Files) -> Timing:
        script = ROOT / "benchmarks" / "plain_script.py"
        return self.peer(sys.executable, script, *options(files), "--output=plain.gpkg")

    def reading(self, files: Files) -> Timing:
        return self.time(sys.executable, ROOT / "benchmarks" / "read_only.py", *files.values())

    def beside_plain(self, work: str, files: Files, target: str = "") -> list[str]:
        return row(work, self.ours(files), target, ("plain script", self.plain(files)), self.reading(files))


def options(files: Files) -> list[str]:
    return [f"--{name}={path}" for name, path in files.items()]


def extract_command(files: Files) -> list[str]:
    return [*UAVLAI, "extract", *options(files), "-o", "features.gpkg", "--overwrite"]


def row(
    work: str,
    ours: Timing,
    target: str = "",
    beside: tuple[str, Timing] | None = None,
    reading: Timing | None = None,
) -> list[str]:
    other = [""] * 4
    if beside:
        name, theirs = beside
        gain = theirs.seconds / ours.seconds
        ratio = f"{gain:.1f}x as fast" if gain >= 1 else f"{1 / gain:.1f}x the time"
        other = [name, f"{theirs.seconds:.2f}", f"{theirs.peak_mb:.0f}", ratio]
    floor = f"{reading.seconds:.2f}" if reading else ""
    return [work, f"{ours.seconds:.2f}", f"{ours.peak_mb:.0f}", *other, target, floor]


def paper(bench: Bench) -> Rows:
    files = flight_files(bench.work, "paper", *SENSORS)
    work = "32 plots: 1.6 GB cube, 1 cm mosaic, 2.6 million points"
    yield bench.beside_plain(work, files, "4x, under 1 GB")


def many_plots(bench: Bench) -> Rows:
    files = flight_files(bench.work, "2000-plots", *SENSORS)
    work = "2,000 plots: 2.4 GB cube, 2 cm mosaic, 9.6 million points"
    yield bench.beside_plain(work, files, "10x, under 1 GB")


def alone(bench: Bench) -> Rows:
    for trial, plots, targets in (("paper", "32", (2, 6, 1.5)), ("2000-plots", "2,000", (3, 10, 4))):
        for sensor, target in zip(SENSORS, targets, strict=True):
            files = flight_files(bench.work, trial, sensor)
            yield bench.beside_plain(f"{plots} plots, {sensor} alone", files, f"{target}x")


def pdal(bench: Bench) -> Rows:
    """PDAL only finds ground and heights, and writes nothing. We also clip, measure and save."""
    program = shutil.which("pdal")
    if program is None:
        print("Skipping the PDAL row: pdal is not on PATH.", file=sys.stderr)
        return
    files = flight_files(bench.work, "paper", "las")
    cloth = {"type": "filters.csf", "resolution": CLOTH, "threshold": THRESHOLD, "smooth": False}
    pipeline = bench.scratch / "pipeline.json"
    pipeline.write_text(json.dumps([str(files["las"]), cloth, {"type": "filters.hag_nn"}]))
    ours, peer = bench.ours(files), ("PDAL csf and hag_nn", bench.peer(program, "pipeline", pipeline))
    yield row("Ground, heights and PAI of 32 plots", ours, "3x", peer, bench.reading(files))


def clouds(bench: Bench) -> Rows:
    files = flight_files(bench.work, "paper", "las")
    for suffix in (".las", ".laz"):
        for shuffled, order in ((False, "in scan order"), (True, "shuffled")):
            cloud = restored_cloud(files["las"], suffix, shuffled)
            yield bench.beside_plain(f"32 plots, {suffix[1:].upper()} {order}", {**files, "las": cloud})


def large_cloud(bench: Bench) -> Rows:
    files = repeated_cloud(flight_files(bench.work, "2000-plots", "las"), 11, ".laz")
    work, target = "22,000 plots, 105 million points in LAZ", "2x the time, under 1 GB"
    yield row(work, bench.ours(files), target, ("decoding", bench.reading(files)))


def mosaics(bench: Bench) -> Rows:
    files = flight_files(bench.work, "paper", "rgb")
    yield bench.beside_plain("32 plots, mosaic in deflate", files)
    for compress in ("lzw", "jpeg"):
        mosaic = recompressed_mosaic(files["rgb"], compress)
        yield bench.beside_plain(f"32 plots, mosaic in {compress.upper()}", {**files, "rgb": mosaic})


def layers(bench: Bench) -> Rows:
    files = flight_files(bench.work, "paper", *SENSORS)
    saving = bench.ours(files, "--save-layers", "layers")
    yield row("32 plots with `--save-layers`", saving, beside=("without", bench.ours(files)))


def tenfold(bench: Bench) -> Rows:
    def compare(work: str, large: Files, usual: Files) -> list[str]:
        return row(work, bench.ours(large), "12x the time, under 2 GB", ("a tenth of it", bench.ours(usual)))

    for work, sensor, trial in (
        ("26 million points", "las", "paper"),
        ("344 million mosaic pixels", "rgb", "paper"),
        ("8 GB cube", "cube", "paper-uint16"),
    ):
        large = flight_files(bench.work, "paper-tenfold", sensor)
        yield compare(work, large, flight_files(bench.work, trial, sensor))
    many = flight_files(bench.work, "2000-plots", *SENSORS)
    yield compare("2,000 plots and their data", many, flight_files(bench.work, "200-plots", *SENSORS))
    yield compare("20,000 plots on the same data", {**many, "plots": split_plots(many["plots"], 10)}, many)


def start_up(bench: Bench) -> Rows:
    yield row("`uavlai --help`", bench.time(*UAVLAI, "--help"), "0.3 s")
    yield row("A bad argument", bench.time(*UAVLAI, "extract", "--no-such-option", exit_code=2), "0.3 s")


def first_run(bench: Bench) -> Rows:
    names = {"plots": "plots.geojson", "rgb": "rgb.tif", "cube": "hsi.tif", "las": "lidar.las"}
    command = extract_command({option: ROOT / "sample_data" / name for option, name in names.items()})
    later = bench.time(*command)
    empty = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=bench.scratch)}
    first = time_process(command, runs=1, warm_up=False, env=empty, cwd=bench.scratch)
    yield row("First run on the sample data, with compilation", first, "20 s", ("a later run", later))


ROWS: dict[str, Callable[[Bench], Rows]] = {
    rows.__name__.replace("_", "-"): rows
    for rows in (
        paper,
        many_plots,
        alone,
        pdal,
        clouds,
        large_cloud,
        mosaics,
        layers,
        tenfold,
        start_up,
        first_run,
    )
}


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"no row is called {', '.join(unknown)}. Choose from {', '.join(ROWS)}.")
    with tempfile.TemporaryDirectory(dir=given.work) as scratch:
        bench = Bench(given.work, Path(scratch), given.runs)
        print_table(HEADER, (cells for name in given.rows or ROWS for cells in ROWS[name](bench)))


if __name__ == "__main__":
    main()
