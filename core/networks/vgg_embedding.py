"""Feature vectors of images, from the first convolution layers of the pretrained VGG16."""

import hashlib
import threading
from collections import OrderedDict
from functools import lru_cache
from itertools import batched
from pathlib import Path

import numpy as np

from earmark.core.dsp.spectrum import build_pooling_matrix
from earmark.core.networks.torch_support import select_device
from earmark.core.networks.vgg import hash_weights, load_first_layers, preprocess_images, run_network
from earmark.core.progress import NULL_CALLBACK, ProgressCallback

# Stored models depend on this grid. Fine in frequency and coarse in time, it tolerates changes of tempo.
_FREQUENCY_CELL_COUNT = 8
_TIME_CELL_COUNT = 2
_BATCH_SIZE = 16
_CACHE_BYTE_COUNT = 256 * 2**20


class VggEmbedder:
    """Maps images to pooled activations. Recent results stay in memory, since all folds share their images.

    Attributes:
        weights_hash: The SHA-256 of the weights as uint8, (32,).
    """

    def __init__(self, weights_path: Path, layer_count: int) -> None:
        layers = load_first_layers(weights_path, layer_count)
        self.weights_hash = hash_weights(layers)
        self._layers = layers.to(select_device())
        self._vectors_by_digest: OrderedDict[bytes, np.ndarray] = OrderedDict()
        self._lock = threading.Lock()

    def embed_images(self, images: np.ndarray, callback: ProgressCallback = NULL_CALLBACK) -> np.ndarray:
        """Return non-negative float16 vectors, (n_images, n_channels · 16).

        Args:
            images: Intensities in [0, 1], (n_images, image_size, image_size).
        """
        images = np.ascontiguousarray(images, np.float32)
        digests = [hashlib.sha256(image.data).digest() for image in images]
        with self._lock:
            vectors = {
                digest: self._vectors_by_digest[digest]
                for digest in digests
                if digest in self._vectors_by_digest
            }
        missing_indices = [index for index, digest in enumerate(digests) if digest not in vectors]
        for batch_index, indices in enumerate(batched(missing_indices, _BATCH_SIZE, strict=False)):
            callback.report_progress("Reading spectrograms", batch_index * _BATCH_SIZE, len(missing_indices))
            for index, vector in zip(indices, self._compute_vectors(images[list(indices)]), strict=True):
                vectors[digests[index]] = vector.astype(np.float16)
        self._store_vectors(vectors)
        return np.stack([vectors[digest] for digest in digests])

    def _compute_vectors(self, images: np.ndarray) -> np.ndarray:
        activations = run_network(self._layers, preprocess_images(images)).numpy()
        _, _, height, width = activations.shape
        frequency_pooling = build_pooling_matrix(height, _FREQUENCY_CELL_COUNT)
        time_pooling = build_pooling_matrix(width, _TIME_CELL_COUNT)
        pooled = np.einsum("nchw,fh,tw->ncft", activations, frequency_pooling, time_pooling, optimize=True)
        return pooled.reshape(len(images), -1)

    def _store_vectors(self, vectors: dict[bytes, np.ndarray]) -> None:
        """Add `vectors` to the cache, and evict the least recently used ones beyond `_CACHE_BYTE_COUNT`."""
        with self._lock:
            for digest, vector in vectors.items():
                self._vectors_by_digest[digest] = vector
                self._vectors_by_digest.move_to_end(digest)
                if len(self._vectors_by_digest) * vector.nbytes > _CACHE_BYTE_COUNT:
                    self._vectors_by_digest.popitem(last=False)


@lru_cache(maxsize=1)
def load_embedder(weights_path: Path, layer_count: int) -> VggEmbedder:
    """Return the embedder of the first `layer_count` convolution layers, which all fits of a process share."""
    return VggEmbedder(weights_path, layer_count)
