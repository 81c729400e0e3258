"""The choices that training offers. The command line reads them, so this imports nothing heavy."""

from collections.abc import Collection

from ardask.core.errors import ArdaskError

METHODS = ("knn", "svm", "svm-linear", "svm-poly", "svm-sigmoid", "logistic", "muszynski", "boosting", "climatology")
AUTO = "auto"
HOMOLOGIES = ("0", "1", "both")
PROTOCOLS = ("blocked", "published")
GAP = "5D"  # an atmospheric river lasts a day or two, and the weather that steers it under a week
SVM_STEPS = 3000  # an SVM's time and memory grow with the square of its training steps


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ArdaskError(f"{value!r} is not a {name}; choose from {', '.join(choices)}")
