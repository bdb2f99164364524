"""The report of 2,000 simulated plots on 8 dates: its size, its time and memory, and how fast it answers.

Every date lists the same files, and each is drawn on its own. Clicks need Playwright and `chromium`.
"""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.flights import TRIALS, flight_files
from benchmarks.season import write_season_file
from benchmarks.timing import UAVLAI, benchmark_parser, print_table, time_process

_CLICKS = {
    "Choose a plot on the map": ".map [data-plot='150']",
    "Choose a plot in the table": ".plots tbody tr",
    "Change the date": "[data-day]:not([aria-pressed=true])",
    "Sort the table": ".plots th button",
    "Choose all plots": ".plots .tools button",
}
# From the click until the frame that shows its outcome has been drawn.
_STOPWATCH = """async (target) => {
    const start = performance.now();
    target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - start) / 1000;
}"""


def clicks(page: Path, runs: int) -> Iterator[list[str]]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(page.as_uri())
        tab.locator(".map").scroll_into_view_if_needed()
        for title, target in _CLICKS.items():
            seconds = sorted(tab.locator(target).first.evaluate(_STOPWATCH) for _ in range(runs))
            yield [title, f"{seconds[len(seconds) // 2]:.3f}", f"{seconds[-1]:.3f}"]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--trial", choices=TRIALS, default="2000-plots")
    sensors = ["rgb", "cube", "las"]
    parser.add_argument("--sensors", nargs="+", choices=sensors, default=sensors)
    options = parser.parse_args()
    folder = options.work / "-".join(["report", options.trial, *options.sensors])
    folder.mkdir(exist_ok=True)
    write_season_file(folder / "season.toml", flight_files(options.work, options.trial, *options.sensors), 8)
    subprocess.run([*UAVLAI, "season", "season.toml"], cwd=folder, check=True, capture_output=True)
    timing = time_process([*UAVLAI, "report", "season.gpkg", "--overwrite"], runs=options.runs, cwd=folder)
    figures = (
        timing.seconds,
        timing.cpu_seconds,
        timing.peak_mb,
        (folder / "report.html").stat().st_size / 1e6,
    )
    print_table(["Seconds", "CPU seconds", "Peak MB", "Page MB"], [[f"{own:.1f}" for own in figures]])
    if shutil.which("chromium"):
        print()
        print_table(["Click", "Median seconds", "Slowest"], clicks(folder / "report.html", options.runs))


if __name__ == "__main__":
    main()
