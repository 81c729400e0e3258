"""Score one catalogue against another, on their common steps and coverage."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser, "CATALOGUE")
    parser.add_argument("--against", required=True, nargs="+", metavar="TAGS", help="the reference; --var is for these")
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER", help="where scores.csv and report.html go")
    parser.add_argument("--region", metavar="NAME|FILE", help="score its box, and the steps on its coast")
    options.add_rule(parser, "landfall")
    options.add_cluster(parser)


def run(args: Namespace) -> None:
    with options.cluster(args, "ardask.workflows.score") as cluster:
        from ardask.workflows.score import score_catalogue

        settings = {"region": args.region, "rule": args.rule, **options.selection(args)}
        print(score_catalogue(args.inputs, args.against, args.output, cluster=cluster, **settings))
    print(f"Wrote scores.csv and report.html in {args.output}")
