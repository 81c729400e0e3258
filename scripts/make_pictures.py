"""Draw the manual's pictures from the demo's simulated sample."""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import gudhi
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import ardask
from ardask.figures.views import View

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs/images"


def keep(path: Path) -> None:
    """With 256 colours, a picture takes a third of the room."""
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(
        IMAGES / path.name, optimize=True
    )


def iwv_and_ivt(sample: Path, time: str, path: Path) -> None:
    figure, crs = Figure((11, 3.4)), View.of(ardask.load_region("ne-pacific").box, "lat-lon").crs
    for left, field in ((0.05, "iwv"), (0.56, "ivt")):
        axes = figure.add_axes((left, 0.1, 0.34, 0.78), projection=crs)
        ardask.plot_rivers(sample, time=time, field=field, ax=axes)
    figure.savefig(path, dpi=110)


def persistence(path: Path) -> None:
    y, x = np.mgrid[-1:1:120j, -1.6:1.6:192j]
    ring = np.exp(-((np.hypot(x - 0.6, y) - 0.55) ** 2) / 0.05) * (31 + 9 * y / np.hypot(x - 0.6, y).clip(0.1))
    field = 5 + np.maximum(ring, 0) + 45 * np.exp(-((x + 0.85) ** 2 + y**2) / 0.3)
    cubical = gudhi.CubicalComplex(top_dimensional_cells=-field)
    bars = [(dimension, -birth, -death) for dimension, (birth, death) in cubical.persistence(min_persistence=3)]
    levels = {46: "one island", 35: "two islands", 25: "a lake", 12: "joined"}
    figure = Figure((10, 3.9), layout="constrained")
    panels = figure.subplot_mosaic([list(map(str, levels)), ["bars"] * len(levels)])
    for level, title in levels.items():
        axes = panels[str(level)]
        axes.imshow(np.where(field > level, field, np.nan), cmap="YlGnBu", vmin=0, vmax=50, origin="lower")
        axes.set(title=f"above {level}: {title}", xticks=[], yticks=[], facecolor="0.93")
        axes.title.set_fontsize(10)
        panels["bars"].axvline(level, color="0.6", linestyle=":")
    for row, (dimension, birth, death) in enumerate(sorted(bars, key=lambda bar: -bar[1])):
        panels["bars"].plot(
            [birth, max(death, 0)], [-row] * 2, color=f"C{dimension}", linewidth=7, solid_capstyle="butt"
        )
    names = ["H0: the highest island", "H0: the second island", "H1: the lake"]
    panels["bars"].set_yticks(-np.arange(len(bars)), names)
    panels["bars"].set(xlim=(55, 0), ylim=(0.4 - len(bars), 0.6), xlabel="the level, falling (kg m$^{-2}$)")
    figure.savefig(path, dpi=110)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        work, demo = Path(folder), Path(folder, "ardask-demo")
        catalogue = ardask.run_demo(demo)
        # The README's picture is made by the very commands that it shows.
        for command in re.findall(r"^ardask (\w+ ardask-demo.*)", (ROOT / "README.md").read_text(), re.M):
            subprocess.run([sys.executable, "-m", "ardask", *shlex.split(command)], cwd=work, check=True)
        globe = {"inputs": demo / "sample/globe", "catalogue": demo / "globe"}
        ardask.plot_rivers(**globe, output=work / "track.png", track=3)
        ardask.plot_rivers(**globe, output=work / "world.png", time="2012-11-22T12:00", dpi=130)
        peak = catalogue.events.nlargest(1, "peak_ivt")["peak_time"].item().isoformat()
        iwv_and_ivt(demo / "sample/unseen", peak, work / "iwv-ivt.png")
        ardask.plot_step(demo / "sample/unseen", work / "topology.png", time=peak, dpi=90)
        persistence(work / "persistence.png")
        ardask.plot_step(demo / "sample/unseen", work / "bars.png", catalogue=work / "box", time=peak, dpi=85)
        for path in work.glob("*.png"):
            keep(path)


if __name__ == "__main__":
    main()
