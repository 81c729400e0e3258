"""Find the share of rain, or of any other field, that comes with ARs."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_question(parser, "the field, on any grid")
    parser.add_argument("--var", required=True, metavar="NAME", help="its variable")
    options.add_period(parser)
    when = parser.add_argument_group("when its values are")
    when.add_argument("--interval", metavar="24h|instant", help="the time that each spans, if the data has no bounds")
    when.add_argument("--stamped", metavar="start|middle|end|12h", help="where its stamp lies in that interval")
    when.add_argument("--partial", action="store_true", help="give an AR only the share of an interval that it tags")
    when.add_argument("--hold", action="store_true", help="let a mask stand until the next, for finer data")
    parser.add_argument("--wet", type=float, help="extremes are the highest 1 %% of the values above this (default: 0)")
    options.add_cluster(parser)


def run(args: Namespace) -> None:
    settings = options.given(args, "interval", "stamped", "partial", "hold", "wet") | options.selection(args)
    with options.cluster(args, "ardask.workflows.attribute") as cluster:
        from ardask.workflows.attribute import attribute_field

        print(attribute_field(args.catalogue, args.data, args.output, cluster=cluster, **settings))
    print(f"Wrote attribution.nc, tracks.csv and report.html in {args.output}")
