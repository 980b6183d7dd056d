"""Adam through PyTorch's functional interface.

`torch.optim.Adam` imports PyTorch's compiler and Triton. That takes seconds, and Triton then prints leak
warnings when the command exits.
"""

from collections.abc import Iterable

import torch
from torch.optim.adam import adam


class FusedAdam:
    """The update of `torch.optim.Adam(parameters, learning_rate, betas=(beta1, 0.999), fused=True)`."""

    def __init__(self, parameters: Iterable[torch.Tensor], learning_rate: float, beta1: float = 0.9) -> None:
        self.parameters = list(parameters)
        self._learning_rate = learning_rate
        self._beta1 = beta1
        self._first_moments = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._second_moments = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._step_counts = [torch.zeros((), device=parameter.device) for parameter in self.parameters]

    @torch.no_grad()
    def apply_gradients(self) -> None:
        """Update the parameters, which must all have a gradient, and then clear the gradients."""
        adam(
            self.parameters,
            [parameter.grad for parameter in self.parameters],
            self._first_moments,
            self._second_moments,
            [],
            self._step_counts,
            fused=True,
            amsgrad=False,
            beta1=self._beta1,
            beta2=0.999,
            lr=self._learning_rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
        for parameter in self.parameters:
            parameter.grad = None
