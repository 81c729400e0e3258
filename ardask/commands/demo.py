"""Find ARs in an embedded, simulated sample, with a scheme and with a model trained on the spot."""

from argparse import ArgumentParser, Namespace
from functools import partial

from ardask.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", default="ardask-demo", metavar="FOLDER", help="default: %(default)s")
    options.add_cluster(parser)


def run(args: Namespace) -> None:
    with options.cluster(args, "ardask.workflows.detect", "gudhi.sklearn") as cluster:
        from ardask.commands.tour import run_demo

        run_demo(args.output, cluster=cluster, say=partial(print, flush=True))
