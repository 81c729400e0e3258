"""Compare methods, and write the result's folder."""

from collections.abc import Sequence
from pathlib import Path

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, ResultFile
from ardask.figures.comparison import report_sections
from ardask.figures.page import write_report
from ardask.reading.tables import write_csv
from ardask.train.comparison import Comparison, run_comparison
from ardask.train.examples import FeatureSource, load_examples
from ardask.train.folds import blocked_folds
from ardask.train.label_sources import LabelSource
from ardask.train.methods import make_method
from ardask.train.options import GAP, HOMOLOGIES, METHODS, SVM_STEPS
from ardask.train.protocols import make_protocols

SCORES, FOLDS, REPORT = "scores.csv", "folds.csv", "report.html"


def compare_methods(
    features: FeatureSource,
    labels: LabelSource,
    output: PathLike | None = None,
    *,
    methods: Sequence[str] = METHODS,
    protocol: str = "blocked",
    rule: str | None = None,
    every: str | None = None,
    gap: str = GAP,
    svm_steps: int = SVM_STEPS,
) -> Comparison:
    """Score ``methods`` on H0, H1 and both, on the same folds; the other arguments are as for ``train_model``.

    If ``output`` is given, that folder receives scores.csv, folds.csv and report.html.
    """
    variants = (
        make_method(name, homology, svm_steps)
        for name in methods
        # Trees choose their own features.
        for homology in (["both"] if name == "boosting" else HOMOLOGIES)
    )
    distinct = list({variant.title: variant for variant in variants}.values())
    if not distinct:
        raise ArdaskError(f"no methods to compare; choose from {', '.join(METHODS)}")
    if output is not None and Path(output).is_file():
        raise ArdaskError(f"{output} is a file, and a comparison needs a folder; choose another name")
    files = [ResultFile(Path(output, name), "part of a comparison") for name in (SCORES, FOLDS, REPORT) if output]
    examples = load_examples(features, labels, rule=rule, every=every)
    protocols = make_protocols(protocol, blocked_folds(examples.timeline, examples.y, gap), examples.y)
    comparison = run_comparison(examples, distinct, protocols)
    if files:
        with files[0].writing() as scores, files[1].writing() as folds, files[2].writing() as report:
            write_csv(comparison.scores, scores)
            write_csv(comparison.fold_scores, folds)
            write_report(report, "Atmospheric-river detectors compared", report_sections(comparison))
    return comparison
