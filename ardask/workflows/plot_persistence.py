"""The topology panels of a catalogue of the scheme persistence."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ardask.catalogue.folder import Catalogue
from ardask.core.choices import PERSISTENCE
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.region import RegionLike, load_region
from ardask.core.words import spoken_time
from ardask.detectors.schemes import Persistence
from ardask.fields.naming import Var, var_text
from ardask.fields.quantities import IVT
from ardask.figures.bars import persistence_figure
from ardask.figures.rivers import Subject
from ardask.figures.views import View
from ardask.kernels import merging
from ardask.reading.opening import Inputs
from ardask.showing.viewing import box_for
from ardask.workflows.plot import Wanted, chosen_life, open_showing, viewer_of


def explain_step(
    inputs: Inputs,
    catalogue: Catalogue | PathLike,
    region: RegionLike | None,
    time: Any,
    event: int | None,
    track: int | None,
    var: Var | None = None,
    **remapping: Any,
) -> Figure:
    """The merge tree is made again from the whole map, with the catalogue's settings."""
    viewer = viewer_of(catalogue)
    if viewer.parameters.get("scheme") != PERSISTENCE:
        raise ArdaskError(
            f"the topology panels explain only a finished catalogue of the scheme {PERSISTENCE}; make one with "
            f"--scheme {PERSISTENCE}, or leave out --catalogue for the panels of water vapour"
        )
    scheme = Persistence({name: viewer.parameters[name] for name in Persistence.known})
    life = chosen_life(viewer, time, event, track)
    when = life.peak if life else time
    wanted = Wanted("ivt", var_text(var) or viewer.parameters["var"], when, when, **remapping)
    frame = next(open_showing(inputs, viewer, life, wanted, None)[:1].frames())
    assert frame.grid
    assert frame.rivers
    sphere, footprint = merging.sphere_of(frame.grid), scheme.footprint(frame.grid)
    ivt = frame.fields[IVT.key]
    ivt = np.where(np.isnan(ivt) if frame.grid.moves else frame.grid.beyond, np.float32(0), ivt)
    packed = merging.persistence(ivt, sphere, scheme.ramps, footprint.least)
    if not np.array_equal(footprint.tags(packed, frame.grid) == 1, frame.rivers.numbers > 0):
        raise ArdaskError(
            f"this input does not give the catalogue's mask at {frame.time}, so it cannot explain it; "
            "give the files that the catalogue was made from"
        )
    subject = life.subject if life else Subject()
    area = load_region(region) if region else None
    figure = persistence_figure(
        frame,
        subject,
        View.of(area.box if area else box_for([frame], subject)),
        footprint.values(packed, frame.grid),
        footprint.threshold,
        merging.bars(ivt, sphere, scheme.ramps),
    )
    named = filter(None, [subject.name.capitalize(), area.name if area else None, spoken_time(frame.time)])
    figure.suptitle(", ".join(named), parse_math=False)
    return figure
