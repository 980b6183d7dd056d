"""Division of work into batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator


def batch_by_size[Item](
    items: Iterable[Item], get_size: Callable[[Item], float], target_size: float, max_count: int | None = None
) -> Iterator[list[Item]]:
    """Yield consecutive, non-empty batches. Each ends once it reaches `target_size` or `max_count` items."""
    batch: list[Item] = []
    size = 0.0
    for item in items:
        batch.append(item)
        size += get_size(item)
        if size >= target_size or len(batch) == max_count:
            yield batch
            batch = []
            size = 0.0
    if batch:
        yield batch
