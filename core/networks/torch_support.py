"""PyTorch availability and device selection."""

from importlib.util import find_spec

lazy import torch


def describe_missing_torch() -> str:
    """Return installation instructions for the user if PyTorch is missing, and "" otherwise."""
    if find_spec("torch"):
        return ""
    return 'This method needs PyTorch. In Earmark\'s folder, run: pip install ".[deep]"'


def select_device() -> torch.device:
    """Return the available accelerator, or the CPU if there is none."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
