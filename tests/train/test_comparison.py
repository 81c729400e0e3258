import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.naive_bayes import GaussianNB
from synthetic_features import synthetic, write_inputs

from ardask.commands.tour import SAMPLE
from ardask.core.errors import ArdaskError
from ardask.train.options import METHODS
from ardask.workflows.compare import compare_methods
from ardask.workflows.train import train_model


def test_command_scores_and_ranks_every_method(cli, tmp_path):
    features, labels = synthetic(600)
    features["image_h1"] = synthetic(600, signal=0, seed=1)[0]["image_h1"]
    store, table = write_inputs(tmp_path, features, labels)
    options = ["--protocol", "published", "--svm-steps", 150, "--every", "6h"]
    output = cli("compare", store, "--labels", table, "-o", tmp_path / "out", *options).stdout
    assert "blocked accuracy  published accuracy" in output

    scores, folds = (pd.read_csv(tmp_path / "out" / name) for name in ("scores.csv", "folds.csv"))
    assert scores.groupby("protocol").size().to_dict() == {"blocked": 21, "published": 21}
    assert set(scores["method"]) == set(METHODS)
    blocked = scores[scores["protocol"] == "blocked"].set_index(["method", "features"])
    assert blocked.xs("H0", level=1)["csi"].min() > 0.5 > 0.35 > blocked.xs("H1", level=1)["csi"].max()

    folds = folds[(folds["protocol"] == "blocked") & (folds["ars"] > 0)]
    assert (folds.groupby("fold")[["start", "end", "steps", "ars"]].nunique() == 1).all(axis=None)
    by_fold = folds.pivot(index="fold", columns=["method", "features"], values="csi")[blocked.index]
    assert blocked["mean_rank"].to_numpy() == pytest.approx(stats.rankdata(-by_fold, axis=1).mean(axis=0))

    page = (tmp_path / "out" / "report.html").read_text()
    assert page.count("<img") == 4
    for expected in ("Friedman", "subsampled", "svm 150", "It flatters", f"{blocked['csi'].max():.3f}"):
        assert expected in page


def test_compare_and_train_give_the_same_scores():
    inputs = synthetic(signal=1)
    scores = compare_methods(*inputs, methods=["logistic"]).scores.set_index("features")
    for name, score in train_model(*inputs, method="logistic", homology=0).training.scores["blocked"].items():
        assert scores.loc["H0", [name, f"{name}_low", f"{name}_high"]].tolist() == pytest.approx(list(score.values()))


def test_one_method_and_folds_without_ars(tmp_path):
    features, labels = synthetic()
    labels = labels.where(np.arange(800) < 320, 0)
    comparison = compare_methods(features, labels, tmp_path, methods=["muszynski"])
    assert comparison.fold_scores["sensitivity"].isna().tolist() == [False, False, True, True, True]
    assert "Friedman" not in (tmp_path / "report.html").read_text()
    again = compare_methods(features, labels, tmp_path, methods=["muszynski", "climatology"])
    assert again.standings["blocked"].ranking.data_sets == 2


@pytest.mark.parametrize("name", ["report.html", "scores.csv"])
def test_other_peoples_files_are_left_alone(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ArdaskError, match="as ardask wrote it"):
        compare_methods(*synthetic(), tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_auto_and_a_users_own_estimator_on_the_same_folds(demo, tmp_path):
    methods = {"auto": "auto", "<b>bayes</b>": GaussianNB(), "knn": "knn"}
    comparison = compare_methods(
        demo / "features.zarr", SAMPLE / "training", tmp_path, methods=methods, rule="landfall", effort=0.15
    )
    folds, scores = comparison.fold_scores, comparison.scores.groupby("method")["average_precision"].max()
    assert (folds.groupby("fold")[["start", "end", "steps"]].nunique() == 1).all(axis=None)
    assert (scores.idxmax(), len(scores)) == ("auto", 3)
    page = (tmp_path / "report.html").read_text()
    assert ("0.832" in page, "<b>bayes" in page) == (True, False)
