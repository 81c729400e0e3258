"""The rulers for speed: the best features pipeline that libraries give, and the bare read. They use none of ardask.

As a script it prints either's seconds a step. The pipeline takes a folder of global MERRA-2 files.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import netCDF4
import numpy as np
from gudhi.sklearn.cubical_persistence import CubicalPersistence
from persim import PersistenceImager
from scipy import ndimage
from skimage.morphology import reconstruction
from threadpoolctl import threadpool_limits

STEP, WORKERS = 0.25, 2
BOX = np.s_[..., 218:293, 2:114]
IMAGERS = [PersistenceImager(birth_range=(0, 60), pers_range=(0, 60), pixel_size=width) for width in (5, 4)]
_TASKS = 32


def persim_images(bars: list[np.ndarray]) -> list[np.ndarray]:
    finite = (one[np.isfinite(one[:, 1])].reshape(-1, 2) for one in bars)
    points = (np.column_stack([-one[:, 0], one[:, 1] - one[:, 0]]) for one in finite)
    return [imager.transform(one, skew=False) for imager, one in zip(IMAGERS, points, strict=True)]


def kernels(anchors: np.ndarray, fields: np.ndarray) -> list[list[np.ndarray]]:
    """gudhi is given all the steps at once, since each call of it costs as much as several steps."""
    levels, sides = (np.ceil(fields / STEP) - 1).clip(0, 60 / STEP) * STEP, ndimage.generate_binary_structure(2, 1)
    filtered = [-reconstruction(one * anchors, one, footprint=sides) for one in levels]
    return [*map(persim_images, CubicalPersistence((0, 1)).fit_transform(filtered))]


def read(path: Path) -> np.ndarray:
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        fields = file["IWV" if "IWV" in file.variables else "TQV"][BOX]
    return fields.reshape(-1, *fields.shape[-2:])


def pipeline(anchors: np.ndarray, paths: Sequence[Path]) -> int:
    return len(kernels(anchors, np.concatenate([*map(read, paths)])))


def bare_read(paths: Sequence[Path]) -> int:
    """Every map of every variable, a chunk's span of steps at a time, with nothing checked."""
    steps = 0
    for path in paths:
        with netCDF4.Dataset(path) as file:
            file.set_auto_mask(False)
            maps = [one for one in file.variables.values() if one.ndim > 2]
            for variable in maps:
                span = 1 if variable.chunking() == "contiguous" else variable.chunking()[0]
                for start in range(0, len(variable), span):
                    variable[start : start + span]
            steps += len(maps[0])
    return steps


def seconds_a_step(function: Callable[[Sequence[Path]], int], paths: Sequence[Path]) -> float:
    """On all the workers. The function returns how many steps it did."""
    with threadpool_limits(1), multiprocessing.get_context("fork").Pool(WORKERS) as pool:
        start = time.perf_counter()
        steps = sum(pool.map(function, np.array_split(np.array(paths), min(len(paths), _TASKS)), 1))
        return (time.perf_counter() - start) / steps


def timed_apart(folder: Path, anchors: np.ndarray | None, files: int) -> float:
    """Seconds a step, in a process of its own: one that has imported ardask takes a quarter longer."""
    with tempfile.TemporaryDirectory() as scratch:
        np.save(path := Path(scratch, "anchors.npy"), np.asarray(anchors, bool))
        words = [__file__, folder, "--files", files, *(() if anchors is None else ("--anchors", path))]
        return float(subprocess.check_output([sys.executable, *map(str, words)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--anchors", type=np.load, help="a .npy of the box's source and coast cells, for the pipeline")
    parser.add_argument("--files", type=int, help="only the first so many")
    args = parser.parse_args()
    function = bare_read if args.anchors is None else partial(pipeline, args.anchors)
    print(seconds_a_step(function, sorted(args.archive.rglob("*.nc*"))[: args.files]))


if __name__ == "__main__":
    main()
