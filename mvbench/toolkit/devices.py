"""Device selection and timing support. Torch is not imported for the device `cpu`."""

import re

from mvbench.errors import InputError


def resolve_device(name: str) -> str:
    """Return the first of `list_devices(name)`: `cpu`, `cuda:N` or `mps`."""
    return list_devices(name)[0]


def list_devices(name: str) -> list[str]:
    """Return every available device that `name` selects.

    Parameters
    ----------
    name : str
        `auto`, `cpu`, `cuda`, `cuda:N` or `mps`. `auto` selects all CUDA devices, or the CPU if
        there are none. It never selects MPS, which is untested.

    Returns
    -------
    list of str
        The device names, each `cpu`, `cuda:N` or `mps`.

    Raises
    ------
    InputError
        If `name` is invalid, or the device is not available.
    """
    name = name.lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise InputError(f"Unknown device '{name}'. Expected one of: auto, cpu, cuda, cuda:N, mps.")
    if name == "cpu":
        return [name]
    import torch

    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name == "auto" or (gpus and name == "cuda"):
        return gpus or ["cpu"]
    available = [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    if name not in available:
        raise InputError(
            f"Found no device '{name}' with torch {torch.__version__}. "
            f"Expected one of: {', '.join(available)}."
        )
    return [name]


def initialise_device(device: str) -> None:
    """Create the context of `device` and load its BLAS library, so that no timer includes them."""
    if device == "cpu":
        return
    import torch

    if device.startswith("cuda"):
        torch.cuda.set_device(device)
    layer = torch.nn.Linear(8, 8, device=device)
    layer(torch.randn(8, 8, device=device)).sum().backward()
    synchronise_device(device)
    if device.startswith("cuda"):
        torch.cuda.reset_peak_memory_stats(device)


def get_peak_device_bytes(device: str) -> int:
    """Return the peak tensor memory on `device` since `initialise_device`, or 0 if not CUDA."""
    if not device.startswith("cuda"):
        return 0
    import torch

    return torch.cuda.max_memory_allocated(device)


def synchronise_device(device: str) -> None:
    """Wait for the queued work on `device`, so that a timer includes it."""
    if device != "cpu":
        import torch

        torch.accelerator.synchronize(device)
