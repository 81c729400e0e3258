"""Read a whole archive, and list what it holds and every fault in it."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options
from ardask.core.errors import ArdaskError


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_region(parser)
    options.add_cluster(parser)


def run(args: Namespace) -> None:
    with options.cluster(args, "ardask.workflows.check") as cluster:
        from ardask.workflows.check import check_archive

        findings = check_archive(args.inputs, args.region, cluster=cluster, **options.selection(args))
    print(findings, flush=True)
    if findings.faults:
        raise ArdaskError(f"{len(findings.faults):,} fault(s)")
    print("no faults")
