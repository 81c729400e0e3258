"""The features job beside the thesis's loop, the best pipeline of libraries, and the bare read. Run it idle.

ARCHIVE is a folder of global MERRA-2 files: time-less ARTMIP ones with IWV, or daily ones with TQV.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import gudhi
import h5py
import netCDF4
import numpy as np
from gudhi.sklearn.cubical_persistence import CubicalPersistence
from measuring import header, measure, row
from persim import PersistenceImager
from scipy import ndimage
from skimage.morphology import reconstruction
from threadpoolctl import threadpool_limits

import ardask
from ardask.core.grid import Grid
from ardask.kernels.flood import evolution_curves, region_filter
from ardask.kernels.persistence import PIXEL_WIDTHS, diagrams, images

STEP, WORKERS = 0.25, 2
BOX = np.s_[..., 218:293, 2:114]
SOURCE, COAST = ardask.load_region("ne-pacific").masks(Grid(np.arange(19, 56.1, 0.5), -178.75 + 0.625 * np.arange(112)))
ANCHORS = SOURCE | COAST
IMAGERS = [PersistenceImager(birth_range=(0, 60), pers_range=(0, 60), pixel_size=width) for width in PIXEL_WIDTHS]


def persim_images(bars: list[np.ndarray]) -> list[np.ndarray]:
    finite = (one[np.isfinite(one[:, 1])].reshape(-1, 2) for one in bars)
    points = (np.column_stack([-one[:, 0], one[:, 1] - one[:, 0]]) for one in finite)
    return [imager.transform(one, skew=False) for imager, one in zip(IMAGERS, points, strict=True)]


def thesis_loop(field: np.ndarray) -> list[np.ndarray]:
    filtered = np.zeros(field.shape)
    for level in np.arange(0, 60 + STEP, STEP):
        components, _ = ndimage.label(field > level)
        filtered[np.isin(components, components[ANCHORS & (components > 0)])] = level
    cubical = gudhi.CubicalComplex(top_dimensional_cells=-filtered)
    cubical.compute_persistence()
    return persim_images([cubical.persistence_intervals_in_dimension(dimension) for dimension in (0, 1)])


def library_kernels(field: np.ndarray) -> list[np.ndarray]:
    levels = (np.ceil(field / STEP) - 1).clip(0, 60 / STEP) * STEP
    filtered = reconstruction(np.where(ANCHORS, levels, 0), levels, footprint=ndimage.generate_binary_structure(2, 1))
    return persim_images(CubicalPersistence((0, 1)).fit_transform([-filtered])[0])


def our_kernels(fields: np.ndarray) -> list[np.ndarray]:
    bars = diagrams(region_filter(fields, ANCHORS, STEP))
    return [images(one, width) for one, width in zip(bars, PIXEL_WIDTHS, strict=True)]


def library_read(path: Path) -> np.ndarray:
    with netCDF4.Dataset(path) as file:
        return np.asarray(file["IWV" if "IWV" in file.variables else "TQV"][BOX]).reshape(-1, *ANCHORS.shape)


def library_pipeline(path: Path) -> int:
    return len([library_kernels(field) for field in library_read(path)])


def bare_read(path: Path) -> int:
    """The box's values through h5py, with nothing checked."""
    with h5py.File(path) as file:
        return file["IWV" if "IWV" in file else "TQV"][BOX].size // ANCHORS.size


def ms_a_step(function: Callable[[np.ndarray], object], fields: np.ndarray, repeats: int) -> float:
    function(fields[:1])
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        function(fields)
        best = min(best, time.perf_counter() - start)
    return 1e3 * best / len(fields)


def compare_kernels(paths: list[Path]) -> None:
    fields = np.concatenate([library_read(path) for path in paths[:32]])[:32]
    for other in (thesis_loop, library_kernels):
        for ours, theirs in zip(our_kernels(fields[:1]), other(fields[0]), strict=True):
            np.testing.assert_allclose(ours[0], theirs, atol=1e-4)
    ours = ms_a_step(our_kernels, fields, 20)
    header("filter, persistence and images, one core", "ms a step", "times ardask's")
    for name, ms in {
        "the thesis's loop over levels": ms_a_step(lambda some: [*map(thesis_loop, some)], fields[:8], 1),
        "scikit-image, gudhi.sklearn and persim": ms_a_step(lambda some: [*map(library_kernels, some)], fields, 3),
        "ardask": ours,
        "its filter alone": ms_a_step(lambda some: region_filter(some, ANCHORS, STEP), fields, 20),
        "its filter alone, step 0.001": ms_a_step(lambda some: region_filter(some, ANCHORS, 0.001), fields, 20),
        "its evolution curves, which are extra": ms_a_step(
            lambda some: evolution_curves(some, SOURCE, COAST), fields, 20
        ),
    }.items():
        row(name, f"{ms:.3g}", f"{ms / ours:.3g}")


def compare_commands(archive: Path, paths: list[Path], sample: int) -> None:
    steps_a_file = bare_read(paths[0])
    steps, chosen = len(paths) * steps_a_file, paths[: max(WORKERS, sample // steps_a_file)]
    with tempfile.TemporaryDirectory() as folder:
        cost = measure("-m", "ardask.features", archive, "-o", f"{folder}/f.zarr", "--workers", WORKERS)
        files = sum(path.is_file() for path in Path(folder).rglob("*"))
    header(f"{steps:,} steps, {WORKERS} processes", "s", "times ardask's")
    row("ardask features", f"{cost.seconds:.1f}", 1)
    with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
        for name, function in (("library pipeline", library_pipeline), ("bare read", bare_read)):
            start = time.perf_counter()
            done = sum(pool.imap_unordered(function, chosen, chunksize=max(1, 32 // steps_a_file)))
            seconds = (time.perf_counter() - start) * steps / done
            row(f"{name}, scaled from {done:,} steps", f"{seconds:.1f}", f"{seconds / cost.seconds:.3g}")
    print(f"\ndriver {cost.driver_gb:.2f} GB, worker {cost.worker_gb:.2f} GB, {files:,} files in the store")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--sample", type=int, default=2928, help="steps on which the other pipelines are timed")
    args = parser.parse_args()
    paths = sorted(args.archive.rglob("*.nc*"))
    with threadpool_limits(1):
        compare_kernels(paths)
        compare_commands(args.archive, paths, args.sample)


if __name__ == "__main__":
    main()
