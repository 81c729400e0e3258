"""The features job beside the thesis's loop, the best pipeline of libraries, and the bare read. Run it idle.

ARCHIVE is a folder of global MERRA-2 files: time-less ARTMIP ones with IWV, or daily ones with TQV.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gudhi
import h5py
import libraries
import numpy as np
from libraries import BOX, STEP, WORKERS
from measuring import header, measure, row
from scipy import ndimage
from threadpoolctl import threadpool_limits

import ardask
from ardask.core.grid import Grid
from ardask.kernels.flood import evolution_curves, region_filter
from ardask.kernels.persistence import PIXEL_WIDTHS, diagrams, images

SOURCE, COAST = ardask.load_region("ne-pacific").anchors(
    Grid(np.arange(19, 56.1, 0.5), -178.75 + 0.625 * np.arange(112))
)
ANCHORS = SOURCE | COAST
library_kernels = partial(libraries.kernels, ANCHORS)


def thesis_loop(field: np.ndarray) -> list[np.ndarray]:
    filtered = np.zeros(field.shape)
    for level in np.arange(0, 60 + STEP, STEP):
        components, _ = ndimage.label(field > level)
        filtered[np.isin(components, components[ANCHORS & (components > 0)])] = level
    cubical = gudhi.CubicalComplex(top_dimensional_cells=-filtered)
    cubical.compute_persistence()
    return libraries.persim_images([cubical.persistence_intervals_in_dimension(dimension) for dimension in (0, 1)])


def our_kernels(fields: np.ndarray) -> list[np.ndarray]:
    bars = diagrams(region_filter(fields, ANCHORS, STEP))
    return [images(one, width) for one, width in zip(bars, PIXEL_WIDTHS, strict=True)]


def bare_read(path: Path) -> int:
    """The box's values through h5py, with nothing checked."""
    with h5py.File(path) as file:
        return file["IWV" if "IWV" in file else "TQV"][BOX].size // ANCHORS.size


def bare_reads(paths: list[Path]) -> int:
    return sum(map(bare_read, paths))


def ms_a_step(function: Callable[[np.ndarray], object], fields: np.ndarray, repeats: int) -> float:
    function(fields[:1])
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        function(fields)
        best = min(best, time.perf_counter() - start)
    return 1e3 * best / len(fields)


def compare_kernels(paths: list[Path]) -> None:
    fields = np.concatenate([libraries.read(path) for path in paths[:32]])[:32]
    for other in (thesis_loop(fields[0]), library_kernels(fields[:1])[0]):
        for ours, theirs in zip(our_kernels(fields[:1]), other, strict=True):
            np.testing.assert_allclose(ours[0], theirs, atol=1e-4)
    ours = ms_a_step(our_kernels, fields, 20)
    header("filter, persistence and images, one core", "ms a step", "times ardask's")
    for name, ms in {
        "the thesis's loop over levels": ms_a_step(lambda some: [*map(thesis_loop, some)], fields[:8], 1),
        "scikit-image, gudhi.sklearn and persim": ms_a_step(library_kernels, fields, 3),
        "ardask": ours,
        "its filter alone": ms_a_step(lambda some: region_filter(some, ANCHORS, STEP), fields, 20),
        "its filter alone, step 0.001": ms_a_step(lambda some: region_filter(some, ANCHORS, 0.001), fields, 20),
        "its evolution curves, which are extra": ms_a_step(
            lambda some: evolution_curves(some, SOURCE, COAST), fields, 20
        ),
    }.items():
        row(name, f"{ms:.3g}", f"{ms / ours:.3g}")


def features_command(archive: Path | str, output: str) -> tuple[object, ...]:
    return "-m", "ardask", "features", archive, "-o", output, "--workers", WORKERS


def compare_commands(archive: Path, paths: list[Path], sample: int) -> None:
    steps_a_file = bare_read(paths[0])
    steps, chosen = len(paths) * steps_a_file, paths[: max(WORKERS, sample // steps_a_file)]
    with tempfile.TemporaryDirectory() as folder:
        command = features_command(archive, f"{folder}/f.zarr")
        cost = measure(*command)
        files = sum(path.is_file() for path in Path(folder).rglob("*"))
        again = measure(*command)
    header(f"{steps:,} steps, {WORKERS} processes", "s", "times ardask's")
    row("ardask features", f"{cost.seconds:.1f}", 1)
    row("the same again, with nothing to do", f"{again.seconds:.1f}", "")
    others = {
        "library pipeline": libraries.timed_apart(archive, ANCHORS, len(chosen)),
        "bare read": libraries.seconds_a_step(bare_reads, chosen),
    }
    for name, seconds in ((name, steps * each) for name, each in others.items()):
        row(
            f"{name}, scaled from {len(chosen) * steps_a_file:,} steps",
            f"{seconds:.1f}",
            f"{seconds / cost.seconds:.3g}",
        )
    print(f"\ndriver {cost.driver_gb:.2f} GB, worker {cost.worker_gb:.2f} GB, {files:,} files in the store")


def compare_small_jobs(paths: list[Path], steps: int = 248, repeats: int = 5) -> None:
    """A month, as two whole processes: here imports and start-up count for both."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "month").mkdir()
        for path in paths[: steps // bare_read(paths[0])]:
            shutil.copy(path, folder / "month")
        np.save(folder / "anchors.npy", ANCHORS)
        runs = [
            (
                measure(*features_command("month", f"{run}.zarr"), cwd=folder).seconds,
                measure(libraries.__file__, "month", "--anchors", "anchors.npy", cwd=folder).seconds,
            )
            for run in range(repeats)
        ]
    ours, theirs = np.median(runs, axis=0)
    header(f"a month, from start to exit, median of {repeats}", "s", "times ardask's")
    row("ardask features", f"{ours:.1f}", 1)
    row("library pipeline", f"{theirs:.1f}", f"{theirs / ours:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--sample", type=int, default=2928, help="steps on which the other pipelines are timed")
    parser.add_argument("--whole-only", action="store_true", help="leave out the kernels and the small jobs")
    args = parser.parse_args()
    paths = sorted(args.archive.rglob("*.nc*"))
    with threadpool_limits(1):
        if not args.whole_only:
            compare_kernels(paths)
            compare_small_jobs(paths)
        compare_commands(args.archive, paths, args.sample)


if __name__ == "__main__":
    main()
