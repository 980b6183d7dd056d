"""The annotators' agreement beside a model's score in the report."""

from collections import Counter
from dataclasses import replace

from earmark.core.evaluation.agreement import Agreement
from earmark.data.corpus import CorpusStore
from earmark.reporting.agreement import (
    build_pair_table,
    format_disagreements,
    format_event_agreement,
    format_label_agreement,
    list_event_figures,
    list_label_figures,
    plot_annotator_confusion,
    pool_confusions,
)
from earmark.reporting.personal_data import PersonalDataOptions
from earmark.reporting.report_blocks import Block, Chart, Details, Section, Table, Text
from earmark.services.agreement import measure_agreement

_CAVEAT_TEXT = (
    "The two figures are not measured alike: the model is scored on its test data against the settled labels, and "
    "the annotators against each other on everything that two of them did. Unsettled ties are left out of the "
    "model's test, so it is spared some of the hardest sounds."
)


def _create_aliases(statistics: Agreement) -> dict[str, str]:
    """Number the annotators by their amount of work, because alphabetical order would reveal the names."""
    counts: Counter[str] = Counter()
    for pair in statistics.pairs:
        counts.update(dict.fromkeys(pair.annotators, pair.item_count + pair.events.event_count))
    return {name: f"annotator {number}" for number, (name, _) in enumerate(counts.most_common(), start=1)}


def add_agreement(
    corpus: CorpusStore, section: Section, score_text: str, options: PersonalDataOptions
) -> Section:
    """Return `section` with the agreement that corresponds to its kind of score, if annotators overlap.

    Args:
        score_text: A sentence with the best run's score.
    """
    agreement = measure_agreement(corpus)
    statistics = agreement.statistics
    figures = list_event_figures(statistics) if section.is_detection else list_label_figures(statistics)
    if not figures:
        return section
    sentence = (
        format_event_agreement(statistics) if section.is_detection else format_label_agreement(statistics)
    )
    blocks: list[Block] = [
        Text(f"{score_text} {sentence} {format_disagreements(agreement)}".strip()),
        Text(_CAVEAT_TEXT),
    ]
    if not section.is_detection:
        figure = plot_annotator_confusion(pool_confusions(statistics.pairs), "one annotator", "the other")
        blocks.append(Chart("annotator-confusion", "What annotators confuse", figure))
    if options.per_person or options.group_names:
        aliases = {} if options.group_names else _create_aliases(statistics)
        blocks.append(
            Table("annotator-pairs", "Each pair of annotators", build_pair_table(statistics, aliases))
        )
    key_figures = list(section.verdict.key_figures)
    key_figures.insert(1, figures[0])
    return replace(
        section,
        verdict=replace(section.verdict, key_figures=key_figures),
        details=[Details("The model beside the annotators", blocks), *section.details],
    )
