"""Compute persistence images, evolution curves and working fields into a Zarr store."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options
from ardask.commands.repeats import Outcome, unless_repeated


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FEATURES.zarr", help="created, resumed or extended")
    options.add_region(parser)
    options.add_step(parser)
    parser.add_argument("--resolution", type=float, metavar="DEGREES", help="first average the input to this grid")
    options.add_store(parser)
    options.add_cluster(parser)


def run(args: Namespace) -> None:
    settings = options.given(args, "step", "resolution") | options.store(args) | options.selection(args)

    def work() -> Outcome:
        with options.cluster(args, "ardask.models.extractor", "gudhi.sklearn") as cluster:
            from ardask.workflows.features import write_features

            return write_features(args.inputs, args.output, args.region, cluster=cluster, **settings)

    unless_repeated(args, work)
