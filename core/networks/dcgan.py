"""HR-DCGAN: a deep convolutional GAN with feature matching."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.functional import softplus

from earmark.core.networks.torch_adam import FusedAdam
from earmark.core.networks.torch_support import select_device

GAN_BATCH_SIZE = 16
_LATENT_SIZE = 100
_DISCRIMINATOR_STEP_COUNT = 2
_ADAM_BETA1 = 0.5


class Dcgan:
    """A generator and a discriminator, whose 5×5 convolutions of stride 2 map between 4×4 cells and the image.

    Args:
        image_size: The height and width of an image in pixels, a power of two.
        base_channel_count: The channels of the layer next to the image. Each further layer doubles them.
        seed: The seed of PyTorch's global generator.
    """

    def __init__(self, image_size: int, base_channel_count: int, seed: int) -> None:
        torch.manual_seed(seed)
        self.device = select_device()
        channel_counts = [base_channel_count << level for level in range(image_size.bit_length() - 3)]
        self.generator = _build_generator(channel_counts)
        self.discriminator_body = _build_discriminator_body(channel_counts)
        self.discriminator_head = nn.Sequential(nn.Flatten(), nn.Linear(16 * channel_counts[-1], 1))
        for network in (self.generator, self.discriminator_body, self.discriminator_head):
            network.to(self.device, memory_format=torch.channels_last)
            for layer in network.modules():
                if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
                    nn.init.normal_(layer.weight, 0, 0.02)

    def iterate_training_steps(self, images: np.ndarray, learning_rate: float) -> Iterator[None]:
        """Train indefinitely, and yield after every two discriminator updates and one generator update.

        Args:
            images: Float32 intensities in [0, 1], (n_images, image_size, image_size).
        """
        real_images = torch.from_numpy(2 * images[:, None] - 1).to(self.device)
        discriminator_parameters = [
            *self.discriminator_body.parameters(),
            *self.discriminator_head.parameters(),
        ]
        discriminator_optimizer = FusedAdam(discriminator_parameters, learning_rate, _ADAM_BETA1)
        generator_optimizer = FusedAdam(self.generator.parameters(), learning_rate, _ADAM_BETA1)
        while True:
            fake_batch = self._generate_batch()
            for _ in range(_DISCRIMINATOR_STEP_COUNT):
                real_batch = real_images[torch.randint(len(real_images), (GAN_BATCH_SIZE,))]
                real_features = self.discriminator_body(real_batch)
                real_loss = softplus(-self.discriminator_head(real_features)).mean()
                fake_features = self.discriminator_body(fake_batch.detach())
                fake_loss = softplus(self.discriminator_head(fake_features)).mean()
                (real_loss + fake_loss).backward()
                discriminator_optimizer.apply_gradients()
            fake_features = self.discriminator_body(fake_batch)
            feature_difference = fake_features.mean(dim=0) - real_features.detach().mean(dim=0)
            matching_loss = feature_difference.square().sum().sqrt()
            adversarial_loss = softplus(-self.discriminator_head(fake_features)).mean()
            (adversarial_loss + matching_loss).backward(inputs=generator_optimizer.parameters)
            generator_optimizer.apply_gradients()
            yield

    @torch.no_grad()
    def generate_images(self, count: int) -> np.ndarray:
        """Return new images with intensities in [0, 1], (count, image_size, image_size)."""
        batches = [self._generate_batch().cpu() for _ in range(math.ceil(count / GAN_BATCH_SIZE))]
        # Strided layers leave checkerboard artifacts that only very long training would remove.
        smoothing = nn.Sequential(nn.ReplicationPad2d(1), nn.AvgPool2d(2, 1), nn.AvgPool2d(2, 1))
        images = smoothing(torch.cat(batches))[:count, 0].numpy()
        return (images + 1) / 2

    def _generate_batch(self) -> torch.Tensor:
        return self.generator(torch.randn(GAN_BATCH_SIZE, _LATENT_SIZE, device=self.device))


def _build_generator(channel_counts: list[int]) -> nn.Sequential:
    layers: list[nn.Module] = [
        nn.Linear(_LATENT_SIZE, 16 * channel_counts[-1]),
        nn.Unflatten(1, (channel_counts[-1], 4, 4)),
    ]
    for in_channels, out_channels in pairwise([*reversed(channel_counts), 1]):
        layers += [
            nn.BatchNorm2d(in_channels),
            nn.ReLU(),
            nn.ConvTranspose2d(in_channels, out_channels, 5, stride=2, padding=2, output_padding=1),
        ]
    return nn.Sequential(*layers, nn.Tanh())


def _build_discriminator_body(channel_counts: list[int]) -> nn.Sequential:
    layers: list[nn.Module] = [nn.Conv2d(1, channel_counts[0], 5, stride=2, padding=2), nn.LeakyReLU(0.2)]
    for in_channels, out_channels in pairwise(channel_counts):
        layers += [
            nn.Conv2d(in_channels, out_channels, 5, stride=2, padding=2),
            nn.BatchNorm2d(out_channels),
            nn.LeakyReLU(0.2),
        ]
    return nn.Sequential(*layers)
