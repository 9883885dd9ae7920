"""Selection of the torch device that runs the model, and suspension of autocast."""

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

lazy import torch

from generator.errors import GeneratorError


def check_device_name(device: str | None) -> None:
    """Raise GeneratorError unless `device` is None, `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.

    This does not import torch, so a misspelled name is reported even when every result is cached.
    """
    if device is not None and not re.fullmatch(r"auto|cpu|mps|cuda(?::\d+)?", device.lower()):
        raise GeneratorError(f"there is no device `{device}`; write cpu, cuda or mps")


def choose_device(device: str | None) -> str:
    """Return the torch name of `device`. For None or `auto`, prefer CUDA, then MPS, then the CPU.

    Raises GeneratorError if `device` is invalid or not available on this machine.
    """
    check_device_name(device)
    availability = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    available_devices = [name for name, is_available in availability.items() if is_available]
    if device is None or device.lower() == "auto":
        return available_devices[0]
    cuda_devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if device.lower() not in available_devices + cuda_devices:
        raise GeneratorError(
            f"there is no device `{device}` here; "
            f"this machine has {', '.join(available_devices + cuda_devices)}"
        )
    return device.lower()


@contextmanager
def disable_autocast() -> Iterator[None]:
    """Suspend a caller's `torch.autocast`, so that models run in float32. This never imports torch."""
    with ExitStack() as stack:
        for device_type in ("cpu", "cuda", "mps") if "torch" in sys.modules else ():
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        yield
