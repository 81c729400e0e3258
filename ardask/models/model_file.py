"""The model file: a ZIP archive of ``model.json`` and NumPy arrays. Loading it runs no code."""

import json
import os
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, replacing
from ardask.models.calibration import Calibration
from ardask.models.model import MODELS, Model, TrainingRecord
from ardask.models.scorers import Scorer

FORMAT = "ardask model"
MODEL_FORMAT_VERSION = 2
MODEL_COPY = "catalogue.model"  # a catalogue's own copy, in its folder
_METADATA = "model.json"
_UNREADABLE = (
    MemoryError,
    SyntaxError,
    NotImplementedError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    TokenError,  # from NumPy, on a damaged header
    TypeError,
    ValueError,
)


def check_destination(path: PathLike) -> None:
    """Refuse a path that holds anything but a model, or cannot be written. Call it before the work of training."""
    target = Path(path)
    if target.exists() and not _is_model(target):
        raise ArdaskError(f"{path} exists and is not an ardask model, so it was left alone; choose another name")
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ArdaskError(f"cannot write {path}, because {folder} is not a writable folder")


def save_model(model: Model, path: PathLike) -> None:
    check_destination(path)
    metadata = {
        "format": FORMAT,
        "format_version": MODEL_FORMAT_VERSION,
        "method": model.method,
        "inputs": model.inputs,
        "settings": model.settings,
        "kind": model.scorer.kind,
        "arrays": list(model.scorer.arrays),
        "calibration": asdict(model.calibration),
        "footprint": asdict(model.footprint) if model.footprint else None,
        "training": asdict(model.training),
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_METADATA, "w") as entry:
            entry.write(json.dumps(metadata, indent=1, allow_nan=False).encode())
        for name, array in model.scorer.arrays.items():
            with archive.open(f"{name}.npy", "w") as entry:
                np.save(entry, array, allow_pickle=False)


def load_model(path: PathLike) -> Model:
    """Load a model from its file, or from the folder of a catalogue that it made."""
    path = Path(path, MODEL_COPY) if Path(path, MODEL_COPY).exists() else path
    if not Path(path).is_file():
        raise ArdaskError(f"{path} is not a file; make a model with ardask train")
    try:
        with zipfile.ZipFile(path) as archive:
            metadata = _metadata(archive)
            if metadata["format_version"] > MODEL_FORMAT_VERSION or metadata["kind"] not in MODELS:
                raise ArdaskError(f"{path} was made by a newer ardask; upgrade, or train the model again")
            arrays = {name: np.load(archive.open(f"{name}.npy"), allow_pickle=False) for name in metadata["arrays"]}
        return MODELS[metadata["kind"]](
            method=metadata["method"],
            inputs=tuple(metadata["inputs"]),
            settings=metadata["settings"],
            scorer=Scorer(metadata["kind"], arrays),
            calibration=Calibration(**metadata["calibration"]),
            footprint=Calibration(**metadata["footprint"]) if metadata["footprint"] else None,
            training=TrainingRecord(**metadata["training"]),
        )
    except _UNREADABLE as error:
        raise ArdaskError(
            f"{path} is not an ardask model, or is damaged ({error}); make one with ardask train"
        ) from None


def _metadata(archive: zipfile.ZipFile) -> dict[str, Any]:
    metadata = json.loads(archive.read(_METADATA))
    if metadata["format"] != FORMAT:
        raise ValueError(f"its format is {metadata['format']!r}")
    return metadata


def _is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            _metadata(archive)
    except (OSError, *_UNREADABLE):
        return False
    return True
