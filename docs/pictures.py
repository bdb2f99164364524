"""Run the commands of the manual's worked routes, and keep the pictures that their pages show.

    python docs/pictures.py [breeding] [field] [lai]

A page links to `pictures/ROUTE/NAME`, where NAME is the picture's path in the route's own folder.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

DOCS = Path(__file__).resolve().parent
ROUTES = ("breeding", "field", "lai")
_LARGEST_PIXELS = (1100, 750)


def follow(page: str, folder: Path) -> Path:
    """Type the page's commands as a reader would. Returns the folder in which they end."""
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "python":
            subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)
            continue
        for line in code.splitlines():
            print(f"\n$ {line}", flush=True)
            words = shlex.split(line)
            if words[0] == "cd":
                folder /= words[1]
            else:
                subprocess.run([sys.executable, "-m", *words], cwd=folder, check=True)
    return folder


def keep(drawn: Path, kept: Path) -> None:
    """Save a small copy: a photograph as JPEG, and a chart as PNG with a palette."""
    picture = Image.open(drawn).convert("RGB")
    picture.thumbnail(_LARGEST_PIXELS, Image.Resampling.LANCZOS)
    kept.parent.mkdir(parents=True, exist_ok=True)
    if kept.suffix == ".png":
        picture = picture.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    picture.save(kept, optimize=True, quality=75)


def main(routes: list[str]) -> None:
    for route in routes or ROUTES:
        page = (DOCS / f"route-{route}.md").read_text(encoding="utf-8")
        with TemporaryDirectory() as start:
            folder = follow(page, Path(start))
            for name in re.findall(rf"\]\(pictures/{route}/(.*?)\)", page):
                keep((folder / name).with_suffix(".png"), DOCS / "pictures" / route / name)


if __name__ == "__main__":
    main(sys.argv[1:])
