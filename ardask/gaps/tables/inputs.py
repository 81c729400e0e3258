"""Telling sensor tables from gridded archives among a command's inputs, and naming each table's output."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from ardask.core.errors import ArdaskError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_OUR_TABLES = (".flags.csv", ".scores.csv")


def find_tables(inputs: Sequence[str], output: str, sites: str | None) -> dict[Path, Path]:
    """Each table and where it goes: ``output`` itself for one file, or else into that folder. Empty for maps."""
    found = [_tables(given, Path(output), sites) for given in map(os.path.expanduser, inputs)]
    if not any(found):
        return {}
    if not all(found):
        raise ArdaskError(f"{inputs[found.index([])]}: is no CSV table, as the other inputs are; fill it on its own")
    tables = list(dict.fromkeys(table for some in found for table in some))
    target = Path(output)
    if len(tables) == 1 and not (target.is_dir() or output.endswith(os.sep)) and (target.suffix or _one_file(inputs)):
        return {tables[0]: target}
    if target.suffix.lower() in TABLE_SUFFIXES or target.is_file():
        raise ArdaskError(f"{target}: there are {len(tables)} tables, each filled on its own; name a folder for them")
    by_name: dict[str, Path] = {}
    for table in tables:
        other = by_name.setdefault(table.stem, table)
        if other != table:
            raise ArdaskError(f"{table} and {other} would share an output; rename one, or fill them one at a time")
    return {table: target / table.name for table in tables}


def _one_file(inputs: Sequence[str]) -> bool:
    return len(inputs) == 1 and os.path.isfile(inputs[0])


def _tables(given: str, output: Path, sites: str | None) -> list[Path]:
    path = Path(given)
    if path.is_file():
        return [path] if path.suffix.lower() in TABLE_SUFFIXES else []
    if path.is_dir() and _holds_maps(path):
        return []
    matches = list(path.rglob("*") if path.is_dir() else map(Path, glob.glob(given, recursive=True)))
    if not (matches or path.exists()):
        raise ArdaskError(f"{given}: no such file or folder")
    return sorted(
        match
        for match in matches
        if match.suffix.lower() in (TABLE_SUFFIXES[:2] if path.is_dir() else TABLE_SUFFIXES)
        and not (match.name.startswith(".") or match.name.endswith(_OUR_TABLES))
        and (output.resolve() == path.resolve() or output.resolve() not in match.resolve().parents)
        and not (sites and match.resolve() == Path(sites).resolve())
    )


def _holds_maps(folder: Path) -> bool:
    from ardask.formats.paths import find_paths

    try:
        return bool(find_paths(folder))
    except ArdaskError:
        return False
