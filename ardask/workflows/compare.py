"""Compare methods, and write the result's folder."""

from collections.abc import Sequence
from pathlib import Path

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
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
_SCORES_HEADER = b"protocol,method,features,"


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
    if output is not None:
        _check_folder(Path(output))
    examples = load_examples(features, labels, rule=rule, every=every)
    protocols = make_protocols(protocol, blocked_folds(examples.timeline, examples.y, gap), examples.y)
    if output is None:
        return run_comparison(examples, distinct, protocols)

    folder = Path(output)
    folder.mkdir(parents=True, exist_ok=True)
    comparison = run_comparison(examples, distinct, protocols)
    write_csv(comparison.scores, folder / SCORES)
    write_csv(comparison.fold_scores, folder / FOLDS)
    write_report(folder / REPORT, "Atmospheric-river detectors compared", report_sections(comparison))
    return comparison


def _check_folder(folder: Path) -> None:
    """An earlier comparison may be replaced, but not another command's report or the user's own tables."""
    if folder.is_file():
        raise ArdaskError(f"{folder} is a file, and a comparison needs a folder; choose another name")
    taken = [name for name in (SCORES, FOLDS, REPORT) if (folder / name).exists()]
    if taken and not (SCORES in taken and _SCORES_HEADER in (folder / SCORES).read_bytes()[:100]):
        raise ArdaskError(
            f"{folder / taken[0]} is not from ardask compare, so it was left alone; choose another folder"
        )
