"""Score `--method auto` by holding out whole runs: train on one, detect in the other, at the model's own thresholds.

RUNS is a folder with iwv/ and tags/ that holds two independent runs, the second starting in the year --split.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measuring import header, row

import ardask
from ardask.detectors.maps import GROUPS
from ardask.reading.quantities import TAGS
from ardask.train.tags import open_tags


def overlap(said: np.ndarray, truth: np.ndarray) -> str:
    return f"{(said & truth).sum() / (said | truth).sum():.3f}"


def score(args: argparse.Namespace, training: dict[str, str], test: dict[str, str], work: Path) -> list[str]:
    iwv, tags = args.runs / "iwv", args.runs / "tags"
    ardask.write_features(iwv, work / "features.zarr", args.region, **training)
    labels = ardask.make_labels(tags, args.region, args.rule) if args.step_labels else tags
    model = ardask.train_model(work / "features.zarr", labels, rule=args.rule, effort=args.effort, without=args.without)
    catalogue = ardask.detect_rivers(iwv, model, work / "catalogue", **test)
    truth = ardask.make_labels(tags, args.region, args.rule, **test).to_numpy() > 0
    probability = catalogue.steps["probability"].to_numpy()
    iou = ""
    if catalogue.masks:
        sources = (open_tags(files, args.region, ardask.Cluster.ambient(), **test) for files in (catalogue.masks, tags))
        iou = overlap(*(source.load()[TAGS.key] > 0 for source in sources))
    scores = (truth.mean(), probability.mean(), np.mean((probability - truth) ** 2))
    return [overlap(catalogue.steps["ar"].to_numpy(bool), truth), iou, *(f"{one:.3f}" for one in scores)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--split", type=int, default=2005)
    parser.add_argument("--held-out", nargs="+", choices=("first", "second"), default=("first", "second"))
    parser.add_argument("--region", default="ne-pacific")
    parser.add_argument("--rule", default="landfall")
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--without", nargs="+", choices=GROUPS, default=())
    parser.add_argument("--step-labels", action="store_true", help="learn from one label a step, not from the tags")
    args = parser.parse_args()
    first, second = {"end": str(args.split - 1)}, {"start": str(args.split)}
    header("held-out run", "CSI", "mask IoU", "share of ARs", "mean probability", "Brier score")
    for name in args.held_out:
        with tempfile.TemporaryDirectory() as work:
            row(name, *score(args, *((second, first) if name == "first" else (first, second)), Path(work)))


if __name__ == "__main__":
    main()
