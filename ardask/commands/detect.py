"""Apply a model to an archive, and write the catalogue of steps, events and masks."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument("--model", help="a file from ardask train; it also sets the region (default: the output's own)")
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER", help="created, resumed or extended")
    parser.add_argument("--probabilities", action="store_true", help="also write each cell's probability in the box")
    parser.add_argument("--name", metavar="SOURCE", help="the start of the masks' names (default: from the input's)")
    options.add_store(parser)
    options.add_cluster(parser)


def run(args: Namespace) -> None:
    settings = {
        "probabilities": args.probabilities,
        "name": args.name,
        **options.store(args),
        **options.selection(args),
    }
    with options.cluster(args, "ardask.workflows.detect") as cluster:
        from ardask.workflows.detect import detect_rivers

        print(detect_rivers(args.inputs, args.model, args.output, cluster=cluster, **settings))
