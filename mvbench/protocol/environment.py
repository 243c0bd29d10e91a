"""The machine and libraries that a run's result and time depend on."""

import platform
import re
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from mvbench.store.record import Environment

# Read on import, so that a worker does so once, before it traces a method's files.
_VERSIONS = {
    "python": platform.python_version(),
    **{name: version(name) for name in ("numpy", "scipy", "scikit-learn", "torch")},
}


@cache
def get_environment(device: str, threads: int) -> Environment:
    hardware = _get_processor_name()
    if device.startswith("cuda"):
        import torch

        hardware += f" with {torch.cuda.get_device_name(device)}"
    device_type = device.partition(":")[0]
    return Environment(device=device_type, threads=threads, hardware=hardware, versions=_VERSIONS)


def _get_processor_name() -> str:
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    cpuinfo_path = Path("/proc/cpuinfo")
    name = parse_processor_name(cpuinfo_path.read_text() if cpuinfo_path.exists() else "")
    return name or f"{platform.system()} {platform.machine()}"


def parse_processor_name(cpuinfo: str) -> str | None:
    """Return the processor's name in `cpuinfo`, with its family and model numbers.

    A virtual machine may give one name to processors that differ in speed and in rounding.

    >>> parse_processor_name("cpu family\\t: 25\\nmodel\\t\\t: 1\\nmodel name\\t: AMD EPYC\\n")
    'AMD EPYC (family 25, model 1)'
    """
    fields = dict(re.findall(r"^(cpu family|model|model name)\s*: (.+)", cpuinfo, re.MULTILINE))
    if len(fields) < 3:
        return fields.get("model name")
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
