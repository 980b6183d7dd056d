"""Plain-language summaries of searches, and of what stopped work has kept."""

from collections import Counter
from collections.abc import Sequence

from earmark.core.text import format_count
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run


def format_search_scheme(uses_folds: bool) -> str:
    """Return how a search on a split of this kind keeps its choice apart from its test."""
    if uses_folds:
        return (
            "This is nested cross-validation: each fold chooses a method inside its own training clips, and its "
            "test clips score that choice."
        )
    return (
        "The methods are compared inside the training clips, and only the winner meets the test clips. "
        "On a split with folds, this is nested cross-validation."
    )


def format_search_outcome(run: Run) -> str:
    """Return what the search behind `run` chose, and what the score of `run` therefore measures."""
    candidates_text = format_count(run.candidate_count, "candidate")
    if not run.uses_folds:
        return (
            f"{run.method} did best of {candidates_text} inside the training clips, and it alone was tested. "
            "For nested cross-validation, search on a split with folds."
        )
    choices = ", ".join(f"{name} in {count}" for name, count in Counter(run.fold_methods).most_common())
    return (
        f"Nested cross-validation over {candidates_text}: of {len(run.fold_methods)} folds, the training clips "
        f"chose {choices}. The score is that of choosing in this way. The saved model is {run.method}."
    )


def format_stopped_search(trial_count: int) -> str:
    """Return what remains of a search that was stopped after `trial_count` trials."""
    if not trial_count:
        return "Stopped before any trial had finished. No run was stored."
    return f"Stopped after {format_count(trial_count, 'finished trial')}, kept below. No run is stored yet."


def format_stopped_sweep(point_count: int) -> str:
    """Return what remains of a sweep that was stopped after `point_count` values."""
    if not point_count:
        return "Stopped before any value had finished."
    return f"Stopped after {format_count(point_count, 'finished value')}, kept below."


def format_stopped_repeats(runs: Sequence[Run | DetectorRun]) -> str:
    """Return which of the repeats of a stopped training were stored."""
    if not runs:
        return "Stopped. No run was stored."
    verb = "was" if len(runs) == 1 else "were"
    details = ", ".join(f"run {run.id} (seed {run.seed})" for run in runs)
    return f"Stopped. {format_count(len(runs), 'finished repeat')} {verb} stored: {details}."
