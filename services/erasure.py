"""Permanent erasure of one group, with everything that was derived from its clips."""

from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.corpus import CorpusStore
from earmark.data.erasure import execute_erasure, prepare_erasure
from earmark.data.erasure_plan import ErasurePlan
from earmark.data.importing.reanalysis import update_clip_analysis


def plan_group_erasure(
    corpus: CorpusStore,
    group: str,
    callback: ProgressCallback = NULL_CALLBACK,
    *,
    include_ungrouped: bool = False,
) -> ErasurePlan:
    """Return what `erase_group` would remove, given the same arguments."""
    update_clip_analysis(corpus, callback)
    return prepare_erasure(corpus, group, include_ungrouped=include_ungrouped)


def erase_group(
    corpus: CorpusStore,
    group: str,
    callback: ProgressCallback = NULL_CALLBACK,
    *,
    include_ungrouped: bool = False,
) -> ErasurePlan:
    """Erase `group`, in any letter case and spacing, and return what was removed.

    Args:
        include_ungrouped: Also erase the pending recordings and scanned uploads that have no group.

    Raises:
        EarmarkError: If nothing matches `group`.
    """
    update_clip_analysis(corpus, callback)  # The scope of the erasure depends on the near-duplicate groups.
    return execute_erasure(corpus, group, include_ungrouped=include_ungrouped)
