"""A figure as a file."""

from collections.abc import Collection
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, ResultFile

STILLS, GIF = (".png", ".jpg", ".jpeg", ".pdf", ".svg"), ".gif"


def picture_file(output: PathLike | None, suffixes: Collection[str] = STILLS) -> ResultFile | None:
    if output is not None and Path(output).suffix.lower() not in suffixes:
        raise ArdaskError(f"{output}: a picture's name must end in {', '.join(suffixes)}")
    return None if output is None else ResultFile.claimed(Path(output), "a picture")


def save_still(figure: Figure, picture: ResultFile, dpi: float) -> None:
    # Many journals refuse the Type 3 fonts that matplotlib embeds by default.
    with picture.writing() as scratch, matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(scratch, dpi=dpi)
