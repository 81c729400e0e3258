"""Score `--method auto` by holding out whole runs: train on one, detect in the other, at the model's own thresholds.

RUNS is a folder with iwv/ and tags/ that holds two independent runs, the second starting in the year --split.
"""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from measuring import header, row

import ardask
from ardask.core.grid import Grid
from ardask.core.land import land_share
from ardask.fields.quantities import TAGS
from ardask.models.scene import GROUPS
from ardask.train.tags import open_tags


def overlap(said: np.ndarray, truth: np.ndarray) -> str:
    return f"{(said & truth).sum() / (said | truth).sum():.3f}"


def variants(iwv: xr.DataArray, work: Path) -> Iterator[tuple[str, Any]]:
    yield "as it is", iwv
    land = land_share(Grid(iwv["lat"].to_numpy(), iwv["lon"].to_numpy())) > 0.5
    ardask.fill_archive(iwv.where(~land), work / "sea.zarr")
    yield "sea only", work / "sea.zarr"
    for factor in (0.9, 1.3):
        yield f"times {factor}", iwv.copy(data=iwv.data * factor)


def score(args: argparse.Namespace, training: dict[str, str], test: dict[str, str], work: Path) -> Iterator[list[Any]]:
    iwv, tags = args.runs / "iwv", args.runs / "tags"
    ardask.write_features(iwv, work / "features.zarr", args.region, **training)
    labels = ardask.make_labels(tags, args.region, args.rule) if args.step_labels else tags
    choices = {name: getattr(args, name) for name in ("rule", "effort", "without", "absolute")}
    model = ardask.train_model(work / "features.zarr", labels, **choices)
    truth = ardask.make_labels(tags, args.region, args.rule, **test).to_numpy() > 0
    for name, data in islice(variants(ardask.open_archive(iwv, args.region, **test), work), args.variants):
        catalogue = ardask.detect_rivers(data, model, work / name)
        said, probability = catalogue.steps["ar"].to_numpy(bool), catalogue.steps["probability"].to_numpy()
        iou = ""
        if catalogue.masks:
            sources = (
                open_tags(files, args.region, ardask.Cluster.ambient(), **test) for files in (catalogue.masks, tags)
            )
            ours, theirs = (source.load()[TAGS.key] for source in sources)
            iou = overlap(ours > 0, (theirs > 0) & ~np.isnan(ours))
        scores = (probability.mean(), np.mean((probability - truth) ** 2))
        yield [name, overlap(said, truth), iou, said.sum(), truth.sum(), *(f"{one:.3f}" for one in scores)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--split", type=int, default=2005)
    parser.add_argument("--held-out", nargs="+", choices=("first", "second"), default=("first", "second"))
    parser.add_argument("--region", default="ne-pacific")
    parser.add_argument("--rule", default="landfall")
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--without", nargs="+", choices=GROUPS, default=())
    parser.add_argument("--absolute", action="store_true")
    parser.add_argument("--variants", type=int, default=4, help="of the input: as it is, sea only, drier, moister")
    parser.add_argument("--step-labels", action="store_true", help="learn from one label a step, not from the tags")
    args = parser.parse_args()
    first, second = {"end": str(args.split - 1)}, {"start": str(args.split)}
    header("held-out run", "input", "CSI", "mask IoU", "AR steps", "true", "mean probability", "Brier score")
    for name in args.held_out:
        with tempfile.TemporaryDirectory() as work:
            for cells in score(args, *((second, first) if name == "first" else (first, second)), Path(work)):
                row(name, *cells)


if __name__ == "__main__":
    main()
