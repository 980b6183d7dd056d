"""VGG16 pretrained on ImageNet, divided into frozen first blocks and a trainable remainder."""

import hashlib
import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import nn

from earmark.core.arrays import FittedState
from earmark.core.dsp.images import apply_jet_colormap
from earmark.core.errors import EarmarkError
from earmark.core.networks.torch_adam import FusedAdam
from earmark.core.networks.torch_support import select_device

_BATCH_SIZE = 16
_BLOCK_CHANNEL_COUNTS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))
_BLOCK_COUNT = len(_BLOCK_CHANNEL_COUNTS)
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)
_CROP_DIVISOR = 8  # An eighth is cropped from the top and the left, as from 256 to 224 pixels.
_STATE_PREFIX = "network."


def seed_torch(seed: int) -> None:
    """Seed weight initialization and dropout, for components, which don't import PyTorch."""
    torch.manual_seed(seed)


@lru_cache(maxsize=1)
def load_frozen_blocks(weights_path: Path, tuned_block_count: int) -> tuple[nn.Sequential, np.ndarray]:
    """Return all blocks but the last `tuned_block_count`, and the SHA-256 of their weights as uint8, (32,)."""
    frozen_blocks = _load_blocks(weights_path, range(_BLOCK_COUNT - tuned_block_count)).eval()
    weights_hash = hash_weights(frozen_blocks)
    return frozen_blocks.to(select_device()), weights_hash


def load_first_layers(weights_path: Path, layer_count: int) -> nn.Sequential:
    """Return the network up to the ReLU of convolution layer `layer_count`, from 1 to 13, on the CPU."""
    block_count = 1 + bisect_left(list(accumulate(map(len, _BLOCK_CHANNEL_COUNTS))), layer_count)
    pooling_layer_count = block_count - 1
    return _load_blocks(weights_path, range(block_count))[: 2 * layer_count + pooling_layer_count].eval()


def hash_weights(network: nn.Module) -> np.ndarray:
    """Return the SHA-256 of the weights of `network`, which must be on the CPU, as uint8, (32,)."""
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.numpy().data)
    return np.frombuffer(digest.digest(), np.uint8)


def build_trainable_network(
    weights_path: Path,
    tuned_block_count: int,
    image_size: int,
    hidden_sizes: tuple[int, int],
    class_count: int,
) -> nn.Sequential:
    """Return the last `tuned_block_count` pretrained blocks, followed by a new classification head.

    The order of the layers defines the array keys of stored models.

    Args:
        image_size: The height and width of an image in pixels, before cropping.
        hidden_sizes: The unit counts of the two hidden layers of the head.
    """
    cropped_size = image_size - image_size // _CROP_DIVISOR
    cell_count = math.ceil(cropped_size / 2**_BLOCK_COUNT) ** 2
    head = nn.Sequential(
        nn.Flatten(),
        nn.Dropout(0.5),
        nn.Linear(_BLOCK_CHANNEL_COUNTS[-1][-1] * cell_count, hidden_sizes[0]),
        nn.ReLU(),
        nn.Linear(*hidden_sizes),
        nn.ReLU(),
        nn.Dropout(0.5),
        nn.Linear(hidden_sizes[1], class_count),
    )
    tuned_blocks = _load_blocks(weights_path, range(_BLOCK_COUNT - tuned_block_count, _BLOCK_COUNT))
    return nn.Sequential(tuned_blocks, head).to(select_device())


@torch.no_grad()
def run_network(network: nn.Module, inputs: torch.Tensor) -> torch.Tensor:
    """Return the outputs of `network` on the CPU, computed in batches and without gradients."""
    return torch.cat([network(batch.to(select_device())).cpu() for batch in inputs.split(_BATCH_SIZE)])


def compute_frozen_outputs(frozen_blocks: nn.Module, images: np.ndarray) -> torch.Tensor:
    """Return the inputs of the trainable network, which all epochs reuse.

    Args:
        images: Intensities in [0, 1], (n_images, image_size, image_size).
    """
    margin = images.shape[1] // _CROP_DIVISOR
    images = images[:, margin:, margin:]
    batches = (images[start : start + _BATCH_SIZE] for start in range(0, len(images), _BATCH_SIZE))
    return torch.cat([run_network(frozen_blocks, preprocess_images(batch)) for batch in batches])


def preprocess_images(images: np.ndarray) -> torch.Tensor:
    """Color and standardize `images` (n_images, height, width), and return (n_images, 3, height, width)."""
    rgb_images = apply_jet_colormap(images.astype(np.float32))
    return torch.from_numpy((rgb_images - _IMAGENET_MEAN) / _IMAGENET_STD).permute(0, 3, 1, 2)


def iterate_training_epochs(
    network: nn.Sequential,
    inputs: torch.Tensor,
    targets: np.ndarray,
    sample_weights: np.ndarray,
    learning_rate: float,
    seed: int,
) -> Iterator[None]:
    """Train `network` indefinitely, and yield after each epoch with the network in evaluation mode.

    Args:
        inputs: The output of `compute_frozen_outputs`.
        targets: Class indices, (n_images,).
        sample_weights: Relative probabilities of drawing each image, with replacement, (n_images,).
    """
    tuned_blocks, head = network
    optimizers = [
        FusedAdam(tuned_blocks.parameters(), learning_rate / 10),  # Preserves the pretrained features.
        FusedAdam(head.parameters(), learning_rate),
    ]
    rng = np.random.default_rng(seed)
    device = select_device()
    batch_count = math.ceil(len(targets) / _BATCH_SIZE)
    while True:
        network.train()
        epoch_indices = rng.choice(len(targets), len(targets), p=sample_weights / sample_weights.sum())
        for batch_indices in np.array_split(epoch_indices, batch_count):
            logits = network(inputs[batch_indices.tolist()].to(device))
            batch_targets = torch.from_numpy(targets[batch_indices]).to(device)
            nn.functional.cross_entropy(logits, batch_targets).backward()
            for optimizer in optimizers:
                optimizer.apply_gradients()
        network.eval()
        yield


def export_state(network: nn.Module) -> FittedState:
    """Return the parameters of `network` as named arrays."""
    return {_STATE_PREFIX + name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def load_state(network: nn.Module, state: FittedState) -> nn.Module:
    """Load the output of `export_state` into `network`, and return the network in evaluation mode."""
    network.load_state_dict(
        {name: torch.tensor(state[_STATE_PREFIX + name]) for name in network.state_dict()}
    )
    return network.eval()


def _load_blocks(weights_path: Path, block_indices: range) -> nn.Sequential:
    """Return the convolution blocks in `block_indices`, with their pretrained weights."""
    layers: list[nn.Module] = []
    layer_index = 0  # In the file's numbering, which counts ReLU and pooling layers too.
    in_channels = 3
    try:
        with safe_open(weights_path, "pt") as weights_file:
            for block_index, channel_counts in enumerate(_BLOCK_CHANNEL_COUNTS):
                for out_channels in channel_counts:
                    if block_index in block_indices:
                        convolution = nn.Conv2d(in_channels, out_channels, 3, padding=1)
                        prefix = f"features.{layer_index}."
                        tensors = {
                            name: weights_file.get_tensor(prefix + name) for name in ("weight", "bias")
                        }
                        convolution.load_state_dict(tensors)
                        layers += [convolution, nn.ReLU()]
                    layer_index += 2
                    in_channels = out_channels
                if block_index in block_indices:
                    layers.append(nn.MaxPool2d(2, ceil_mode=True))
                layer_index += 1
    except SafetensorError, RuntimeError:
        raise EarmarkError(f"{weights_path} is damaged, or is not VGG16. Delete it and try again.") from None
    return nn.Sequential(*layers)
