"""From simulated water vapour and its tag files to a model, with nothing faked."""

import numpy as np
import pytest
from synthetic_features import timeline_of

import ardask
from ardask.workflows.train import train_model


def test_tag_files_and_their_labels_give_the_same_model(shared, tmp_path):
    folder = shared / "data" / "simulated" / "ne-pacific"
    fields, tags = (next((folder / kind).glob("*.2002.nc4")) for kind in ("iwv", "tags"))
    ardask.write_features(fields, tmp_path / "features.zarr")
    from_files = train_model(tmp_path / "features.zarr", tags, method="knn", rule="landfall")

    features, labels = ardask.extract_features(ardask.open_archive(fields)), ardask.make_labels(tags, rule="landfall")
    in_memory = train_model(features, labels, method="knn")
    assert from_files.training.rule == in_memory.training.rule == "landfall"
    assert (from_files.training.steps, from_files.training.prevalence) == (len(labels), pytest.approx(labels.mean()))
    assert from_files.training.scores == in_memory.training.scores
    stored = ardask.open_features(tmp_path / "features.zarr")
    assert np.array_equal(*(model.probability(stored, timeline_of(stored)) for model in (from_files, in_memory)))
