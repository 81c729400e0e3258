"""Make the limits that guan-waliser, mundhenk and wille judge each step against."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options
from ardask.core.choices import RELATIVE_SCHEMES


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE.nc")
    options.add_schemes(parser, f"of {', '.join(RELATIVE_SCHEMES)} (default: all that the input allows)")
    parser.add_argument("--short", action="store_true", help="take a record of under three years")
    options.add_cluster(parser)


def run(args: Namespace) -> None:
    with options.cluster(args, "ardask.workflows.climatology") as cluster:
        from ardask.workflows.climatology import SUMMARY, make_climatology

        made = make_climatology(
            args.inputs, args.output, scheme=args.scheme, short=args.short, cluster=cluster, **options.selection(args)
        )
    print(f"{args.output}: {made.attrs[SUMMARY]}")
