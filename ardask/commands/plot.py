"""Draw one step: its map, its filtered field, and its persistence diagrams and images."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser, period=False)
    parser.add_argument("-o", "--output", required=True, metavar="PICTURE.png", help="also .jpg, .pdf or .svg")
    parser.add_argument("--time", metavar="T", help="such as 1996-12-31T18:00 (default: the first valid step)")
    options.add_region(parser)
    options.add_step(parser)


def run(args: Namespace) -> None:
    from ardask.workflows.plot import plot_step

    figure = plot_step(args.inputs, args.output, args.region, time=args.time, var=args.var, step=args.step)
    print(f"{args.output}: {figure.get_suptitle()}")
