"""The command that measures the agreement between annotators."""

from typing import Annotated

from typer import Option

from earmark.cli.options import CorpusOption, JsonOption, open_corpus
from earmark.cli.output import print_json, print_result, print_table
lazy from earmark.data.labeling_plan import get_labeling_settings, set_labeling_settings
lazy from earmark.reporting.agreement import (
    NO_OVERLAP_TEXT,
    build_agreement_record,
    build_pair_table,
    format_disagreements,
    format_event_agreement,
    format_label_agreement,
)
lazy from earmark.services.agreement import measure_agreement


def run_agreement(
    double_share: Annotated[
        float | None,
        Option("--double-share", help="Set the fraction that two people label blind.", metavar="FRACTION"),
    ] = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how far annotators agree: percent agreement, Krippendorff's alpha, Cohen's kappa and event F1."""
    corpus = open_corpus(corpus_directory)
    if double_share is not None:
        set_labeling_settings(corpus, double_share)
    agreement = measure_agreement(corpus)
    if as_json:
        print_json(build_agreement_record(agreement))
        return
    statistics = agreement.statistics
    share = get_labeling_settings(corpus).double_share
    print_result(
        f"{share:.0%} of the clips are to be labelled twice." if share or double_share is not None else "",
        "" if statistics.pairs else NO_OVERLAP_TEXT,
        format_label_agreement(statistics),
        format_event_agreement(statistics),
        format_disagreements(agreement),
    )
    if statistics.pairs:
        print()
        print_table(build_pair_table(statistics))
