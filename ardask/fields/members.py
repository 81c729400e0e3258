"""Which member of an ensemble a file's steps are."""

import os
import re

from ardask.core.series import MEAN, label_of
from ardask.formats.containers import Container, Variable, texts_in

_AXIS = re.compile(r"number|realization|(ens(emble)?_?)?(member|ens|ensemble)(_?id|\d)?|sample|batch", re.IGNORECASE)
_VARIANT = re.compile(r"(?<![a-z\d])r\d+i\d+p\d+(f\d+)?(?![a-z\d])")
_NUMBER = re.compile(r"(?<![a-z])(?:ge[pc]|\d{10}_[pc]|(?:member|mem|ens)[_-]?)(\d{1,3})(?![a-z\d])")
_CESM = re.compile(r"\.f\d+_g\d+\.(?:LE2-)?(\d{4}\.\d{3}|\d{3})(?:\.|$)")


def is_member_axis(container: Container, name: str) -> bool:
    if _AXIS.fullmatch(name):
        return True
    return (
        name in container.names and container[name].attributes(["standard_name"]).get("standard_name") == "realization"
    )


def labels_along(container: Container, dim: str, size: int) -> list[str]:
    """The labels of a dimension of members. With no coordinate, they are numbered from 0."""
    labels = _labels(container[dim]) if dim in container.names else []
    return labels if len(labels) == size else [*map(str, range(size))]


def member_coordinate(container: Container, name: str) -> tuple[str, list[str]] | None:
    """The coordinate that names a variable's members, as a scalar or along its steps; and its labels."""
    for axis in (one for one in container.names if _AXIS.fullmatch(one) and one not in (name, "batch")):
        coordinate = container[axis]
        rank = len(coordinate.shape)
        if coordinate.dtype == "S1":
            rank -= 1  # Its last dimension holds the characters.
        dims = coordinate.dims[:rank]
        if len(dims) < 2 and set(dims) <= set(container[name].dims) and coordinate.dtype.kind not in "Mm":
            return axis, _labels(coordinate)
    return None


def declared_member(container: Container) -> str:
    attributes = container.attributes(("variant_label", "case"))
    case = _CESM.search(str(attributes.get("case")))
    return str(attributes.get("variant_label") or (label_of(case[1]) if case else ""))


def member_in_name(path: str) -> str:
    folder, name = os.path.split(path)
    if variant := _VARIANT.search(name):
        return variant[0]
    number = _NUMBER.search(name) or _CESM.search(name) or _NUMBER.fullmatch(os.path.basename(folder))
    if number:
        return label_of(number[1])
    return MEAN if name.startswith("geavg.") else ""


def _labels(axis: Variable) -> list[str]:
    return [*map(label_of, axis.read().flat if axis.dtype.kind in "iuf" else texts_in(axis))]
