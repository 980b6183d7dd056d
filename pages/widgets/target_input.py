"""The input for the target error, whose value the Compare and Use pages share."""

from typing import NamedTuple

import streamlit as st

from earmark.core.training.run import Run
from earmark.pages.choices import bind_choice, get_choice

_ERROR_KEY = "target error"
_PER_LABEL_KEY = "target per label"
_MAX_PREDICTIONS_PER_ERROR = 100_000.0


class ErrorTarget(NamedTuple):
    """The maximum error rate among accepted predictions, in (0, 0.5], and whether it holds for each label."""

    error_rate: float
    per_label: bool


def get_selected_target(run: Run) -> ErrorTarget:
    """Return the target last entered on any page, or else the one that `run` was trained with."""
    predictions_per_error = get_choice(_ERROR_KEY)
    return ErrorTarget(
        error_rate=1 / predictions_per_error if predictions_per_error else run.target_error,
        per_label=get_choice(_PER_LABEL_KEY, run.per_label),
    )


def render_target_input(run: Run) -> ErrorTarget:
    """Render the input, which defaults to the target of `run`, and return its value."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.number_input(
            "At most 1 wrong answer in",
            min_value=2.0,
            max_value=_MAX_PREDICTIONS_PER_ERROR,
            step=10.0,
            format="%g",
            **bind_choice(_ERROR_KEY, min(max(2.0, 1 / run.target_error), _MAX_PREDICTIONS_PER_ERROR)),
            width=200,
            help="The target error. The threshold for it is chosen on held-out training clips.",
        )
        st.checkbox(
            "for each label separately",
            **bind_choice(_PER_LABEL_KEY, run.per_label),
        )
    return get_selected_target(run)
