"""Training, the model file, and the command."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from jobs import MODEL
from synthetic_features import PARAMETERS, synthetic, timeline_of, write_inputs

import ardask
from ardask import ArdaskError
from ardask.models.model_file import load_model, save_model
from ardask.models.summary import summarise_model
from ardask.train.options import METHODS
from ardask.workflows.train import train_model

NEW, NEW_LABELS = synthetic(600, start="2010-01-01", seed=1)


@pytest.fixture(scope="module")
def model():
    return train_model(*synthetic(), method="logistic", rule="landfall", every="6h")


def rewritten(model, path, change):
    """A model file whose members have been edited."""
    save_model(model, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | change(members)).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("method", [name for name in METHODS if name != "climatology"])
def test_a_saved_model_detects_in_new_data_whatever_the_blocks(method, tmp_path):
    trained = train_model(*synthetic(), tmp_path / "model", method=method)
    loaded, timeline, y = load_model(tmp_path / "model"), timeline_of(NEW), NEW_LABELS.to_numpy()
    probability = loaded.probability(NEW, timeline)
    assert np.array_equal(probability, trained.probability(NEW, timeline))
    assert ((probability >= loaded.threshold) == y).mean() > 0.9
    assert probability.mean() == pytest.approx(0.25, abs=0.06)
    blocks = [slice(0, 1), slice(1, 1), slice(1, 300), slice(300, None)]
    in_blocks = [loaded.probability(NEW.isel(time=block), timeline[block]) for block in blocks]
    assert np.concatenate(in_blocks) == pytest.approx(probability, abs=1e-12)


def test_climatology_learns_the_season():
    features, labels = synthetic(6 * 365, freq="1D")
    winter = labels["time"].dt.month <= 3
    model = train_model(features, winter, method="climatology")
    assert ((model.probability({}, timeline_of(features)) >= model.threshold) == winter).mean() > 0.97


def test_invalid_steps_have_no_probability(model):
    features = NEW.isel(time=slice(0, 3)).copy(deep=True)
    features["valid"][0], features["image_h1"][2, 0, 0] = False, np.nan
    assert np.isnan(model.probability(features, timeline_of(features))).tolist() == [True, False, True]


def test_the_file_records_its_training(model, tmp_path):
    save_model(model, tmp_path / "model")
    record = load_model(tmp_path / "model").training
    assert record == model.training
    assert (record.parameters, record.lat, record.lon) == (PARAMETERS, [20, 21], [-150])
    assert (record.cadence, record.every, record.rule, record.steps) == (10800, "6h", "landfall", 400)
    assert (record.start, record.end) == ("2001-01-01T00:00:00", "2001-04-10T18:00:00")
    csi = record.scores["blocked"]["csi"]
    assert 0.7 < csi["low"] <= csi["value"] <= csi["high"]


def test_the_published_protocol_does_not_change_the_model(model):
    other = train_model(*synthetic(), method="logistic", every="6h", protocol="published")
    assert (other.calibration, other.settings) == (model.calibration, model.settings)


def test_two_short_events_are_enough_to_train_and_be_warned():
    features, _ = synthetic(40, signal=0)
    labels = features["valid"].copy(data=np.isin(np.arange(40), [3, 30]))
    assert "not clearly better" in summarise_model(train_model(features, labels, method="svm", protocol="published"))


def test_loading_imports_no_heavy_library(model, tmp_path):
    save_model(model, tmp_path / "model")
    code = "import sys, ardask; ardask.load_model(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True).split()
    assert not {"sklearn", "scipy", "pandas", "xarray"} & set(modules)


def test_pickled_arrays_are_never_loaded(model, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], object))
    path = rewritten(model, tmp_path / "model", lambda _: {"weights.npy": (tmp_path / "objects.npy").read_bytes()})
    with pytest.raises(ArdaskError, match="allow_pickle"):
        load_model(path)


def test_newer_damaged_and_foreign_files_are_refused(model, tmp_path):
    def newer(members):
        return {"model.json": json.dumps(json.loads(members["model.json"]) | {"format_version": 99})}

    path = rewritten(model, tmp_path / "model", newer)
    with pytest.raises(ArdaskError, match="newer ardask"):
        load_model(path)
    save_model(model, path)
    whole = path.read_bytes()
    for content in (b"", b"time,ar\n", whole[:-100], whole[:200] + bytes(20) + whole[220:]):
        path.write_bytes(content)
        with pytest.raises(ArdaskError, match="not an ardask model, or is damaged"):
            load_model(path)


def test_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "notes").write_text("mine")
    for path in (tmp_path / "notes", tmp_path, tmp_path / "notes" / "model"):
        with pytest.raises(ArdaskError, match=r"left alone|not a writable folder"):
            train_model(*synthetic(), path)
    assert (tmp_path / "notes").read_text() == "mine"


def test_command_shows_the_blocked_score_beside_the_published(cli, tmp_path):
    features, labels = write_inputs(tmp_path, *synthetic())
    options = ["--method", "svm", "--homology", "1", "--protocol", "published", "--svm-steps", 200]
    output = cli("train", features, "--labels", labels, "-o", tmp_path / "model", *options).stdout
    model = load_model(tmp_path / "model")
    assert model.inputs == ("image_h1",)
    (line,) = (line for line in output.splitlines() if line.startswith("CSI"))
    for protocol in ("blocked", "published"):
        assert f"{model.training.scores[protocol]['csi']['value']:.3f} (" in line
    assert "svm 200" in output


def test_command_refuses_an_unfinished_store(in_process, tmp_path):
    features, labels = synthetic(100)
    store, table = write_inputs(tmp_path, features.assign_attrs(complete=False), labels)
    result = in_process("train", store, "--labels", table, "-o", tmp_path / "model", ok=False)
    assert "features.zarr: is unfinished" in result.stderr
    assert not (tmp_path / "model").exists()


def test_a_model_that_declares_a_huge_array_is_damaged(tmp_path):
    with zipfile.ZipFile(MODEL) as old, zipfile.ZipFile(tmp_path / "m", "w") as new:
        for name in old.namelist():
            new.writestr(
                name,
                old.read(name)
                .replace(b"'shape': (4, ", b"'shape': (4000000000000, ")
                .replace(b" " * 12 + b"\n", b"\n", 1),
            )
    with pytest.raises(ArdaskError, match="is damaged"):
        ardask.load_model(tmp_path / "m")
