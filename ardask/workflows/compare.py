"""Compare methods, and write the result's folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, ResultFile
from ardask.figures.comparison import report_sections
from ardask.figures.page import write_report
from ardask.tabular.tables import write_csv
from ardask.train.comparison import Comparison, run_comparison
from ardask.train.examples import FeatureSource, load_examples
from ardask.train.folds import blocked_folds
from ardask.train.label_sources import LabelSource
from ardask.train.methods import make_method, own_method
from ardask.train.options import AUTO, GAP, HOMOLOGIES, METHODS, SVM_STEPS
from ardask.train.protocols import make_protocols

FILES = ("scores.csv", "folds.csv", "report.html")


def compare_methods(
    features: FeatureSource,
    labels: LabelSource,
    output: PathLike | None = None,
    *,
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    protocol: str = "blocked",
    rule: str | None = None,
    every: str | None = None,
    gap: str = GAP,
    svm_steps: int = SVM_STEPS,
    effort: float = 1,
    absolute: bool = False,
    progress: bool = False,
) -> Comparison:
    """Score ``methods`` on H0, H1 and both, on the same folds; the other arguments are as for ``train_model``.

    A method is a name or a scikit-learn classifier, and a mapping names the latter. By default all run. If ``output``
    is given, that folder receives scores.csv, folds.csv and report.html.
    """
    named = _named([AUTO, *METHODS] if methods is None else methods)
    variants = (
        make_method(one, homology, svm_steps) if isinstance(one, str) else own_method(name, one, homology)
        for name, one in named.items()
        if name != AUTO
        # Trees choose their own features.
        for homology in (["both"] if name == "boosting" else HOMOLOGIES)
    )
    distinct = list({variant.title: variant for variant in variants}.values())
    if not named:
        raise ArdaskError(f"no methods to compare; choose from {', '.join((AUTO, *METHODS))}")
    if output is not None and Path(output).is_file():
        raise ArdaskError(f"{output} is a file, and a comparison needs a folder; choose another name")
    files = [ResultFile.claimed(Path(output, name), "part of a comparison") for name in FILES if output]
    examples = load_examples(features, labels, rule=rule, every=every)
    protocols = make_protocols(protocol, blocked_folds(examples.timeline, examples.y, gap), examples.y)
    auto = None
    if AUTO in named and (methods is not None or "iwv" in examples.features):
        # JAX takes a second to import.
        from ardask.train.auto import AutoOptions

        auto = AutoOptions(effort, (), absolute, progress)
    comparison = run_comparison(examples, distinct, protocols, auto)
    if files:
        with files[0].writing() as scores, files[1].writing() as folds, files[2].writing() as report:
            write_csv(comparison.scores, scores)
            write_csv(comparison.fold_scores, folds)
            write_report(report, "Atmospheric-river detectors compared", report_sections(comparison))
    return comparison


def _named(methods: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(methods, Mapping):
        return {one if isinstance(one, str) else name: one for name, one in methods.items()}
    return {" ".join(str(one).split()): one for one in methods}
