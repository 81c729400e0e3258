"""Each estimator's plain arrays against scikit-learn's own prediction."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ardask.train.estimators import Boosting, Climatology, Logistic, Neighbours, SupportVectors
from ardask.train.methods import Method, make_method, subsample


def sample(steps, seed):
    random = np.random.default_rng(seed)
    X = random.normal(3, [1, 2, 5, 0.5, 1, 0], (steps, 6))
    return X, X[:, 0] + 0.2 * X[:, 2] + random.normal(size=steps) > 4.3


X, Y = sample(300, 0)
NEW, _ = sample(300, 1)


@pytest.mark.parametrize("steps", [80, 2503])
def test_one_search_gives_the_votes_of_every_k(steps):
    rows, y = sample(steps, 2)
    scores = Neighbours().fit_grid(rows, y, Neighbours.grid)(NEW)
    for k in (1, 2, 9, 40, 75):
        oracle = KNeighborsClassifier(k).fit(rows, y)
        assert (expit(scores[:, k - 1]) * (k + 1) - 0.5) / k == pytest.approx(oracle.predict_proba(NEW)[:, 1], abs=1e-9)
        assert np.array_equal(scores[:, k - 1] > 0, oracle.predict(NEW))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_svm_matches_libsvm_kernels(kernel):
    scores = SupportVectors(kernel).fit_grid(X, Y, [0.1, 1])(NEW)
    rows, new = ((data - X.mean(axis=0)) / np.sqrt(X.var(axis=0).sum()) for data in (X, NEW))
    for column, cost in enumerate([0.1, 1]):
        oracle = SVC(kernel=kernel, C=cost, gamma=1, class_weight="balanced").fit(rows, Y)
        assert scores[:, column] == pytest.approx(oracle.decision_function(new), abs=0.01)


def test_muszynski_is_a_radial_svm_on_standardised_curves():
    oracle = make_pipeline(StandardScaler(), SVC(class_weight="balanced")).fit(X[:, :5], Y)
    ours = make_method("muszynski").estimator.fit(X, Y)
    assert ours.decision_function(NEW) == pytest.approx(oracle.decision_function(NEW[:, :5]), abs=0.01)


def test_logistic_is_a_ridge_on_the_unscaled_columns():
    oracle = LogisticRegression(alpha=X.var(axis=0).sum() / 10, tol=1e-9, max_iter=1000).fit(X, Y)
    scores = Logistic().fit_grid(X, Y, [0.1, 10])(NEW)
    assert scores[:, 1] == pytest.approx(oracle.decision_function(NEW), abs=0.02)


def test_saved_trees_predict_as_the_ensemble_does(monkeypatch):
    fitted, fit = [], GradientBoostingClassifier.fit
    monkeypatch.setattr(GradientBoostingClassifier, "fit", lambda self, *data: fitted.append(self) or fit(self, *data))
    scores = Boosting().fit_grid(X.astype("f4"), Y, [5, 30])(NEW.astype("f4"))
    stages = np.hstack(list(fitted[0].staged_decision_function(NEW)))
    assert scores == pytest.approx(stages[:, [4, 29]])


def test_climatology_wraps_around_the_new_year():
    days = np.tile(np.arange(372.0), 3)[:, None]
    winter = Climatology(15).fit(days, days[:, 0] < 60)
    december, january, july = expit(winter.decision_function([[365.0], [30.0], [190.0]]))
    assert july < 0.01 < 0.2 < december < 0.9 < january


@pytest.mark.parametrize("estimator", [Neighbours(), SupportVectors(), Logistic(), Boosting()], ids=type)
def test_estimators_work_in_scikit_learn_tools(estimator):
    names = np.where(Y, "river", "dry")
    search = GridSearchCV(estimator, {estimator.tuned: estimator.grid[-2:]}, cv=2, error_score="raise").fit(X, names)
    assert search.best_score_ > 0.7
    assert set(search.predict(NEW)) == {"river", "dry"}


@pytest.mark.parametrize(("ars", "kept_ars"), [(30, 30), (400, 50), (990, 90)])
def test_thinning_keeps_the_rare_class_and_spans_the_record(ars, kept_ars):
    y = np.random.default_rng(0).permutation(1000) < ars
    kept = subsample(y, 100)
    assert (len(set(kept)), y[kept].sum()) == (100, kept_ars)
    assert np.diff([0, *kept, 1000]).max() < 40


def test_thinning_keeps_the_natural_odds():
    rows, y = sample(6000, 3)
    scorer = Method("logistic", Logistic(), (), 1000).fit(rows, y, np.arange(6000), [10])
    assert expit(scorer(rows)).mean() == pytest.approx(y.mean(), abs=0.02)
