"""The test score that a saved model carries, for readers who do not have its corpus."""

from dataclasses import dataclass
from typing import Any, Literal

from earmark.core.diagnostics import Diagnostic


@dataclass(frozen=True, kw_only=True)
class ScoreSummary:
    """The test result of a model's classifier or detector. It names no file, group or run.

    Attributes:
        thresholds: Those at which it was measured: one for each label, or the detector's one. It does not
            describe a model with other thresholds.
        metric_name: Such as "test accuracy" or "simulated event F1".
        score: In [0, 1], or None if there was nothing to score.
        interval: The 95% confidence interval of `score`.
        test_count: The number of test clips or events.
        diagnostics: The result in sentences, and every qualification of it.
    """

    role: Literal["classifier", "detector"]
    thresholds: tuple[float, ...]
    metric_name: str
    score: float | None
    interval: tuple[float, float]
    test_count: int
    diagnostics: tuple[Diagnostic, ...]

    def to_json(self) -> dict[str, Any]:
        """Return the JSON object that a model file stores."""
        return {
            "role": self.role,
            "thresholds": list(self.thresholds),
            "metric": self.metric_name,
            "score": self.score,
            "interval": list(self.interval),
            "n_test": self.test_count,
            "diagnostics": [diagnostic.to_json() for diagnostic in self.diagnostics],
        }

    @staticmethod
    def from_json(stored: dict[str, Any]) -> ScoreSummary:
        """Return the summary that `to_json` stored."""
        return ScoreSummary(
            role=stored["role"],
            thresholds=tuple(stored["thresholds"]),
            metric_name=stored["metric"],
            score=stored["score"],
            interval=tuple(stored["interval"]),
            test_count=stored["n_test"],
            diagnostics=tuple(map(Diagnostic.from_json, stored["diagnostics"])),
        )
