"""Train a detector on a feature store and labels, and score it on held-out periods."""

import argparse
from typing import Any

from ardask.commands.options import add_rule
from ardask.train.options import AUTO, GAP, HOMOLOGIES, METHODS, PROTOCOLS, SVM_STEPS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training_arguments(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the model file to write")
    parser.add_argument("--method", choices=(AUTO, *METHODS), default=AUTO, help="default: %(default)s")
    parser.add_argument(
        "--homology", choices=HOMOLOGIES, default="both", help="the persistence images to use (default: %(default)s)"
    )
    parser.add_argument(
        "--daily-means", action="store_true", help="auto learns from each day's mean, for input of those"
    )


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments that train and compare share."""
    parser.add_argument("features", metavar="FEATURES.zarr", help="a store from ardask features")
    parser.add_argument(
        "--labels", required=True, nargs="+", metavar="PATH", help="a CSV file with columns time and ar, or tag files"
    )
    add_rule(parser, "both; with a CSV file it is only recorded")
    parser.add_argument(
        "--protocol",
        choices=PROTOCOLS,
        default="blocked",
        help="published adds the thesis's balanced random split beside the blocked scores (default: %(default)s)",
    )
    parser.add_argument("--effort", type=float, default=1, help="scales how long auto trains (default: %(default)s)")
    parser.add_argument("--absolute", action="store_true", help="auto reads amounts of moisture, not relative ones")
    parser.add_argument("--every", metavar="24h", help="use only the first step of each such interval")
    parser.add_argument(
        "--gap", default=GAP, help="the time kept out of training around a held-out period (default: %(default)s)"
    )
    parser.add_argument(
        "--svm-steps",
        type=int,
        default=SVM_STEPS,
        metavar="N",
        help="the most steps that an SVM learns from (default: %(default)s)",
    )


def training_options(args: argparse.Namespace) -> dict[str, Any]:
    names = ("features", "labels", "output", "rule", "protocol", "every", "gap", "svm_steps", "effort", "absolute")
    return {name: getattr(args, name) for name in names}


def run(args: argparse.Namespace) -> None:
    from ardask.models.summary import summarise_model
    from ardask.workflows.train import train_model

    choices = {"method": args.method, "homology": args.homology, "daily_means": args.daily_means}
    print(summarise_model(train_model(**choices, **training_options(args), progress=True)))
    print(f"Wrote {args.output}")
