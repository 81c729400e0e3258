"""What every Zarr store that ardask writes has in common: its kind, its state and checksummed chunks."""

import json
from pathlib import Path
from typing import Any

import google_crc32c

from ardask.core.errors import ArdaskError

FEATURES, FILLED, DETECTIONS = "features", "filled water vapour", "detections"
KIND = "ardask_store"
LEDGER = "ledger/stamp"  # in a group of its own, which xarray does not show


def read_attributes(store: Path) -> dict[str, Any]:
    """The root's attributes; none for anything but a Zarr 3 group."""
    try:
        return dict(json.loads((store / "zarr.json").read_bytes())["attributes"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {}


def kind_of(store: Path) -> str | None:
    return read_attributes(store).get(KIND)


def chunk_path(array: Path, block: int, ndim: int) -> Path:
    return array / ".".join(["c", str(block), *"0" * (ndim - 1)])


def is_intact(chunk: Path) -> bool:
    """zarr reads a missing chunk as fill values, and checks a checksum only by decoding; this needs neither."""
    try:
        content = chunk.read_bytes()
    except FileNotFoundError:
        return False
    return len(content) > 4 and google_crc32c.value(content[:-4]) == int.from_bytes(content[-4:], "little")


def require_finished(store: Path, *, checksums: bool = False) -> None:
    """Refuse a store whose run did not end well, or that has lost a chunk since."""
    root = json.loads((store / "zarr.json").read_bytes())
    if root["attributes"].get("complete") is not True:
        raise ArdaskError(f"{store}: is unfinished; run the command that made it again")
    is_sound = is_intact if checksums else Path.exists
    members = (root.get("consolidated_metadata") or {}).get("metadata", {})
    # A copy that the user saved through xarray has no ledger, and its chunks are not laid out as ours.
    for name, array in members.items() if LEDGER in members else ():
        if array["node_type"] == "array":
            shape, length = array["shape"], array["chunk_grid"]["configuration"]["chunk_shape"][0]
            for block in range(-(-shape[0] // length)):
                if not is_sound(chunk := chunk_path(store / name, block, len(shape))):
                    raise ArdaskError(
                        f"{store}: {chunk.relative_to(store)} is missing or damaged; "
                        "run the command that made the store again"
                    )
