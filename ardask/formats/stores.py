"""What a reader must know of the Zarr stores that ardask writes: their kind, their state and their checksums."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import google_crc32c

from ardask.core.choices import CONSENSUS
from ardask.core.errors import ArdaskError

FEATURES, FILLED, DETECTIONS, TRANSPORT = "features", "filled water vapour", "detections", "transport at the shore"
# In a catalogue's folder: its stores, the table that marks it as finished, and the maps that are not tags.
CATALOGUE_STORE, TRANSPORT_STORE, STEPS_TABLE = "detections.zarr", "transport.zarr", "steps.csv"
NOT_TAGS = re.compile(r"(frequency|catalogue\.climatology)\.nc|.*\.ar_(probability|persistence|track)\..*")
CLIMATOLOGY_COPY = "catalogue.climatology.nc"
LAST_RUN = ".last-run"  # in a command's output: what lets the same command see that it has nothing to do
FORMAT_VERSION = 3
KIND = "ardask_store"
LEDGER = "ledger"  # a group, which xarray does not show. Its attributes repeat the root's


def read_attributes(store: Path) -> dict[str, Any]:
    """The root's attributes, or their spare copy; none for anything but a Zarr 3 group."""
    for group in (store, store / LEDGER):
        try:
            return dict(json.loads((group / "zarr.json").read_bytes())["attributes"])
        except FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError:
            continue
    return {}


def kind_of(store: Path) -> str | None:
    return read_attributes(store).get(KIND)


def holds_several(folder: Path) -> bool:
    """Whether it has a catalogue for each of several schemes."""
    made = read_attributes(folder / CONSENSUS / CATALOGUE_STORE)
    return made.get("parameters", {}).get("scheme") == CONSENSUS and not (folder / CATALOGUE_STORE).exists()


def chunk_path(array: Path, number: int, ndim: int) -> Path:
    return array / ".".join(["c", str(number), *"0" * (ndim - 1)])


def checksum(content: bytes) -> bytes:
    return google_crc32c.value(content).to_bytes(4, "little")


def read_intact(chunk: Path) -> bytes | None:
    """A chunk without its checksum. zarr would read a missing one as fill values, and check only by decoding."""
    try:
        content = chunk.read_bytes()
    except FileNotFoundError:
        return None
    body = content[:-4]
    return body if body and checksum(body) == content[-4:] else None


def require_known_format(store: Path, attributes: dict[str, Any]) -> None:
    if attributes["format_version"] > FORMAT_VERSION:
        raise ArdaskError(f"{store}: has format {attributes['format_version']}, from a later release; upgrade ardask")


def require_finished(store: Path, *, checksums: bool = False) -> None:
    """Refuse a store whose run did not end well, or that has lost a chunk since."""
    attributes = read_attributes(store)
    require_known_format(store, attributes)
    if attributes.get("complete") is not True:
        raise ArdaskError(f"{store}: is unfinished; run the command that made it again")
    is_sound = read_intact if checksums else Path.exists
    nodes = (json.loads((store / "zarr.json").read_bytes()).get("consolidated_metadata") or {}).get("metadata", {})
    if LEDGER not in nodes:
        return  # A copy that the user saved through xarray has no ledger, and its chunks are not laid out as ours.
    for name, array in nodes.items():
        if array["node_type"] == "array":
            shape, length = array["shape"], array["chunk_grid"]["configuration"]["chunk_shape"][0]
            for number in range(-(-shape[0] // length)):
                chunk = chunk_path(store / name, number, len(shape))
                if not is_sound(chunk):
                    # A failing disk changes no file's time, and the next run must look at the bytes.
                    with suppress(OSError):
                        (store / LAST_RUN).unlink()
                    raise ArdaskError(
                        f"{store}: {chunk.relative_to(store)} is missing or damaged; "
                        "run the command that made the store again"
                    )
