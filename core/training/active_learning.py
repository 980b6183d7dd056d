"""Embedding of clips by similarity, for a two-dimensional map and for the labeling order."""

import numpy as np
lazy from sklearn.manifold import TSNE
lazy from sklearn.neighbors import KNeighborsRegressor
lazy from sklearn.utils.extmath import randomized_svd

_MIN_TSNE_POINT_COUNT = 8
_MAX_TSNE_POINT_COUNT = 2500
_MAX_CANDIDATE_COUNT = 2000  # Bounds the pairwise similarity matrix.
_MAX_REORDER_INTERVAL = 20


def reduce_dimensions(vectors: np.ndarray, dimension_count: int = 48) -> np.ndarray:
    """Return unit vectors (n_clips, at most `dimension_count`) along the principal components.

    Args:
        vectors: (n_clips, n_features). They are standardized in place.
    """
    vectors -= vectors.mean(axis=0)
    vectors /= np.sqrt(np.einsum("ij,ij->j", vectors, vectors) / len(vectors)) + 1e-3
    component_count = min(dimension_count, *vectors.shape)
    left_vectors, singular_values, _ = randomized_svd(vectors, component_count, n_iter=3, random_state=0)
    points = left_vectors * np.sqrt(singular_values)
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-9)


def project_to_2d(points: np.ndarray) -> np.ndarray:
    """Return t-SNE coordinates (n_clips, 2) of `points` (n_clips, n_dimensions).

    In a large corpus only a sample is embedded, and each other point is put near its nearest sampled neighbor.
    """
    if len(points) < _MIN_TSNE_POINT_COUNT:
        return np.pad(points, ((0, 0), (0, 2)))[:, :2]
    rng = np.random.default_rng(0)
    sample_indices = np.sort(rng.permutation(len(points))[:_MAX_TSNE_POINT_COUNT])
    tsne = TSNE(perplexity=min(30, len(sample_indices) / 4), max_iter=500, angle=0.8, random_state=0)
    sample_coordinates = tsne.fit_transform(points[sample_indices])
    nearest_neighbor = KNeighborsRegressor(1).fit(points[sample_indices], sample_coordinates)
    jitter = rng.normal(0, 0.01 * sample_coordinates.std(), (len(points), 2))
    coordinates = nearest_neighbor.predict(points) + jitter
    coordinates[sample_indices] = sample_coordinates
    return coordinates


def _select_representatives(
    points: np.ndarray, labeled_points: np.ndarray, weights: np.ndarray, count: int
) -> list[int]:
    """Return indices into `points` by greedy weighted facility location, starting from `labeled_points`."""
    similarities = np.exp(points @ points.T)
    best_similarities = np.zeros(len(points), np.float32)
    for start in range(0, len(labeled_points), _MAX_CANDIDATE_COUNT):
        chunk = labeled_points[start : start + _MAX_CANDIDATE_COUNT]
        best_similarities = np.maximum(best_similarities, np.exp((chunk @ points.T).max(axis=0)))
    selected_indices: list[int] = []
    for _ in range(min(count, len(points))):
        gains = np.maximum(similarities - best_similarities, 0) @ weights
        gains[selected_indices] = -1
        selected_indices.append(int(gains.argmax()))
        best_similarities = np.maximum(best_similarities, similarities[selected_indices[-1]])
    return selected_indices


def compute_labeling_order(
    points: np.ndarray, labeled_points: np.ndarray, probabilities: np.ndarray | None
) -> np.ndarray:
    """Return a permutation of the unlabeled clips, by increasing margin between the top two classes.

    It starts with the clips that best represent many uncertain clips far from any labeled one.

    Args:
        points: (n_unlabeled, n_dimensions), from `reduce_dimensions`.
        labeled_points: (n_labeled, n_dimensions), in the same space.
        probabilities: (n_unlabeled, n_classes); None without a model, which makes all clips equally uncertain.
    """
    if probabilities is None:
        order = np.random.default_rng(0).permutation(len(points))
        weights = np.ones(len(points), np.float32)
    else:
        top_log_probabilities = np.log(np.sort(probabilities, axis=1)[:, -2:] + 1e-300)
        order = np.argsort(top_log_probabilities[:, 1] - top_log_probabilities[:, 0], kind="stable")
        weights = np.linspace(1, 0, len(points), dtype=np.float32) ** 3
    candidates = order[:_MAX_CANDIDATE_COUNT]
    selected_indices = _select_representatives(
        points[candidates], labeled_points, weights[:_MAX_CANDIDATE_COUNT], _MAX_REORDER_INTERVAL
    )
    representatives = candidates[selected_indices]
    return np.r_[representatives, order[~np.isin(order, representatives)]]


def compute_reorder_interval(labeled_count: int) -> int:
    """Return the number of new labels after which to reorder. Early labels change the model the most."""
    return min(_MAX_REORDER_INTERVAL, max(4, labeled_count // 2))
