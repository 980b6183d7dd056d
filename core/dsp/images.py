"""Color mapping and comparison of spectrogram images with intensities in [0, 1]."""

import numpy as np
lazy from scipy.ndimage import uniform_filter

_SSIM_WINDOW_SIZE = 7
_SSIM_LUMINANCE_CONSTANT = 0.01**2
_SSIM_CONTRAST_CONSTANT = 0.03**2
_CANDIDATE_COUNT = 3


def apply_jet_colormap(intensities: np.ndarray) -> np.ndarray:
    """Apply MATLAB's jet color map. Red, green and blue, in [0, 1], are on a new last axis."""
    return np.clip(1.5 - np.abs(4 * intensities[..., None] - np.array([3, 2, 1], np.float32)), 0, 1)


def compute_ssim(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the mean structural similarity, (n_pairs,), of images (n_pairs, height, width) in 7×7 windows.

    This replaces `skimage.metrics.structural_similarity`, which would add a dependency for one function and
    compares one pair in each call.
    """
    first_mean = _compute_local_means(first)
    second_mean = _compute_local_means(second)
    bessel_correction = _SSIM_WINDOW_SIZE**2 / (_SSIM_WINDOW_SIZE**2 - 1)
    mean_squares = _compute_local_means(first**2 + second**2)
    variance_sum = bessel_correction * (mean_squares - first_mean**2 - second_mean**2)
    covariance = bessel_correction * (_compute_local_means(first * second) - first_mean * second_mean)
    return _combine_ssim_terms(first_mean, second_mean, variance_sum, covariance).mean(axis=(1, 2))


def compute_global_ssim(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the SSIM of all pairs, (n_first, n_second), with each whole image as one window.

    This is formula 7 of Wang and Xu. Unlike `compute_ssim`, it doesn't require equal noise in each window.
    """
    first_rows = first.reshape(len(first), -1)
    second_rows = second.reshape(len(second), -1)
    first_means = first_rows.mean(axis=1, keepdims=True)
    second_means = second_rows.mean(axis=1, keepdims=True)
    covariance = (first_rows - first_means) @ (second_rows - second_means).T / first_rows.shape[1]
    variance_sum = first_rows.var(axis=1)[:, None] + second_rows.var(axis=1)
    return _combine_ssim_terms(first_means, second_means.T, variance_sum, covariance)


def find_nearest_images(
    queries: np.ndarray,
    references: np.ndarray,
    *,
    is_global: bool,
    excluded_indices: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of the most similar reference and its SSIM, for each query (n_queries, height, width).

    Args:
        is_global: Whether to use `compute_global_ssim`. Otherwise `compute_ssim` compares the three references
            with the highest global SSIM.
        excluded_indices: (n_queries,), a reference that each query must not match. Requires two references.
    """
    query_indices = np.arange(len(queries))
    scores = compute_global_ssim(queries, references)
    candidate_count = _CANDIDATE_COUNT
    if excluded_indices is not None:
        scores[query_indices, excluded_indices] = -np.inf
        candidate_count = min(candidate_count, len(references) - 1)
    if is_global:
        return scores.argmax(axis=1), scores.max(axis=1)
    candidate_indices = np.argsort(-scores, axis=1)[:, :candidate_count]
    scores = np.column_stack([compute_ssim(queries, references[indices]) for indices in candidate_indices.T])
    return candidate_indices[query_indices, scores.argmax(axis=1)], scores.max(axis=1)


def _combine_ssim_terms(
    first_mean: np.ndarray, second_mean: np.ndarray, variance_sum: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    luminance = 2 * first_mean * second_mean + _SSIM_LUMINANCE_CONSTANT
    luminance /= first_mean**2 + second_mean**2 + _SSIM_LUMINANCE_CONSTANT
    return luminance * (2 * covariance + _SSIM_CONTRAST_CONSTANT) / (variance_sum + _SSIM_CONTRAST_CONSTANT)


def _compute_local_means(images: np.ndarray) -> np.ndarray:
    """Return the mean of each SSIM window that lies entirely inside its image."""
    margin = _SSIM_WINDOW_SIZE // 2
    return uniform_filter(images, (1, _SSIM_WINDOW_SIZE, _SSIM_WINDOW_SIZE))[
        :, margin:-margin, margin:-margin
    ]
