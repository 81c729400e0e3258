"""Turn gridded AR catalogues in ARTMIP's format into one label a step."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser, "TAGS")
    parser.add_argument("-o", "--output", required=True, metavar="LABELS.csv")
    options.add_region(parser)
    options.add_rule(parser, "both")
    options.add_cluster(parser)


def run(args: Namespace) -> None:
    with options.cluster(args, "ardask.train.tags") as cluster:
        from ardask.workflows.labels import write_labels

        print(
            write_labels(
                args.inputs, args.output, args.region, args.rule or "both", cluster=cluster, **options.selection(args)
            )
        )
