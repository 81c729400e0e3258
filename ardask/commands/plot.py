"""Draw a map of IVT or IWV with a catalogue's ARs on it, or animate one."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options
from ardask.core.choices import FIELDS, MAP_PARTS, PROJECTIONS
from ardask.core.errors import ArdaskError

_OF_MAPS = "start end every member issued projection field vmin vmax cmap fps borders hide".split()  # noqa: SIM905


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=".png, .jpg, .pdf or .svg; or .gif")
    parser.add_argument(
        "--catalogue", metavar="FOLDER", help="whose ARs to draw, of one scheme or several; or any tags"
    )
    when = parser.add_mutually_exclusive_group()
    when.add_argument("--time", metavar="T", help="such as 1996-12-31T18:00 (default: the first step)")
    when.add_argument("--event", type=int, metavar="N", help="of events.csv: its peak, or in a .gif its life")
    when.add_argument("--track", type=int, metavar="N", help="of tracks.csv, likewise")
    looks = parser.add_argument_group("how it looks")
    options.add_region(looks, "the track's, the event's or the catalogue's area")
    looks.add_argument("--projection", choices=PROJECTIONS, type=str.lower, help="(default: to suit the area)")
    looks.add_argument("--field", choices=FIELDS, type=str.lower, help="(default: IVT if the input has it)")
    looks.add_argument("--vmin", type=float, help="the colour scale's low end (default: 0)")
    looks.add_argument("--vmax", type=float, help="its high end (default: to suit the data)")
    looks.add_argument("--cmap", help="one of matplotlib's colour maps (default: YlGnBu)")
    looks.add_argument("--borders", action="store_const", const=True, help="draw those of countries")
    looks.add_argument("--hide", metavar="PART[,PART...]", help=f"leave out any of {', '.join(MAP_PARTS)}")
    looks.add_argument("--dpi", type=float, help="(default: 200, and 100 for a .gif)")
    looks.add_argument("--fps", type=float, help="a .gif's frames a second (default: 5)")
    panels = parser.add_argument_group("the topology panels")
    panels.add_argument(
        "--topology",
        action="store_true",
        help="with a --catalogue of the scheme persistence, show why it tags what it does; "
        "with none, draw IWV, its filtered field, and its persistence diagrams and images",
    )
    options.add_step(panels)


def run(args: Namespace) -> None:
    import ardask

    shared = options.given(args, "region", "catalogue", "time", "event", "track", "var", "dpi", "grid", "working_grid")
    if not (args.topology or args.step is not None):
        said = ardask.plot_rivers(args.inputs, args.output, **shared | options.given(args, *_OF_MAPS)).get_label()
    elif others := options.given(args, *_OF_MAPS):
        raise ArdaskError(f"--{next(iter(others))} is for maps, and cannot go with the topology panels")
    else:
        said = ardask.plot_step(args.inputs, args.output, **shared | options.given(args, "step")).get_suptitle()
    print(f"{args.output}: {said}")
