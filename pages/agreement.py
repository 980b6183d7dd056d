"""The Agreement page: how far annotators agree, the queue of disagreements, and the doubled share."""

import streamlit as st

from earmark.core.evaluation.agreement import Agreement
from earmark.data.labeling_plan import get_labeling_settings, list_team_labels, set_labeling_settings
from earmark.data.labels import list_used_names
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_corpus
from earmark.pages.widgets.dashboard import render_key_figures
from earmark.pages.widgets.display import render_card, render_chart, render_table, render_tabs
from earmark.pages.widgets.empty_states import render_empty_state
from earmark.pages.widgets.keyboard_labeler import render_dispute_queue
from earmark.pages.widgets.messages import escape_markdown, rerun_with_notice
from earmark.reporting.agreement import (
    MAX_MATRIX_SIZE,
    NO_OVERLAP_TEXT,
    build_pair_table,
    list_event_figures,
    list_label_figures,
    plot_annotator_confusion,
    pool_confusions,
)
from earmark.reporting.verdicts import KeyFigure
from earmark.services.agreement import measure_agreement

_ALL_PAIRS = "All annotators"


def render_agreement_page() -> None:
    """Render the statistics, the disagreements and the settings as tabs."""
    render_tabs(
        "agreement tabs",
        {
            "How far they agree": _render_statistics_tab,
            "Settle disagreements": _render_dispute_tab,
            "Labelling twice": _render_settings_form,
        },
    )


def _render_statistics_tab() -> None:
    agreement = measure_agreement(get_corpus())
    statistics = agreement.statistics
    if not statistics.pairs:
        render_empty_state(
            f"{NO_OVERLAP_TEXT} Choose a share to label twice, or import a table with an “annotator” column."
        )
        _render_settings_form()
        return
    dispute_figure = KeyFigure(
        "To settle",
        f"{agreement.unsettled_count:,}",
        f"{agreement.tie_count:,} tied, and so without a label",
        "Clips on which annotators disagree and you have not ruled. A tie is neither trained on nor tested on.",
    )
    render_key_figures(
        [*list_label_figures(statistics), *list_event_figures(statistics), dispute_figure], "agreement"
    )
    if statistics.item_count:
        matrix_help = (
            f"A confusion matrix of independent labels, for the {MAX_MATRIX_SIZE} most confused at most."
        )
        with render_card("What annotators confuse", help=matrix_help):
            _render_confusion(statistics)
    with render_card(
        "Each pair of annotators", help="Cohen's kappa is 1 for perfect agreement, and 0 for chance."
    ):
        render_table(build_pair_table(statistics), "agreement")


def _render_confusion(statistics: Agreement) -> None:
    pairs = {" and ".join(pair.annotators): pair for pair in statistics.pairs if pair.item_count}
    title = next(iter(pairs))
    if len(pairs) > 1:
        titles = [_ALL_PAIRS, *pairs]
        title = st.selectbox(
            "Annotators",
            titles,
            **bind_choice("annotator pair", _ALL_PAIRS, titles),
            width=320,
        )
    if pair := pairs.get(title):
        figure = plot_annotator_confusion(pair.confusion, *pair.annotators)
    else:
        figure = plot_annotator_confusion(pool_confusions(statistics.pairs), "one annotator", "the other")
    render_chart(figure, "annotator confusion", "How often two annotators gave each pair of labels")


def _render_dispute_tab() -> None:
    st.markdown(
        "Ties come first. The label that you give is final, and the agreement figures stay those of the annotators."
    )
    render_dispute_queue()


def _render_settings_form() -> None:
    corpus = get_corpus()
    settings = get_labeling_settings(corpus)
    known_labels = sorted({*list_used_names(corpus), *list_team_labels(corpus)})
    with st.form("labeling settings"):
        percentage = st.number_input(
            "Share of the clips to label twice, in %",
            0.0,
            100.0,
            100 * settings.double_share,
            step=5.0,
            format="%g",
            width=320,
            help="Two people label each of these, and neither sees the other's label. It applies to recordings too.",
        )
        labels = st.multiselect(
            "Labels to offer annotators",
            known_labels,
            settings.labels or known_labels,
            accept_new_options=True,
            placeholder="Choose or type",
        )
        if unlisted_labels := [
            label for label in known_labels if label not in (settings.labels or known_labels)
        ]:
            st.caption(escape_markdown(f"In use, but not on this list: {', '.join(unlisted_labels[:20])}"))
        st.caption(
            "While clips are labelled twice, a label that one annotator adds is hidden from the others."
        )
        if st.form_submit_button("Save", type="primary"):
            set_labeling_settings(corpus, percentage / 100, labels)
            rerun_with_notice(f"{percentage:g}% of the clips are to be labelled twice.")
