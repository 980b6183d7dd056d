from hypothesis import given, settings
from hypothesis import strategies as st

from earmark.core.batching import batch_by_size


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.lists(st.integers(0, 20)), st.integers(1, 30), st.integers(1, 5))
def test_batch_by_size_partitions_items_within_limits(sizes, target_size, max_count):
    batches = list(batch_by_size(sizes, float, target_size, max_count))

    assert [*batch for batch in batches] == sizes
    assert all(1 <= len(batch) <= max_count for batch in batches)
    assert all(sum(batch[:-1]) < target_size for batch in batches)
    assert all(sum(batch) >= target_size or len(batch) == max_count for batch in batches[:-1])
