"""The CPU and memory limits of this process, set by the machine, a container or Slurm."""

import math
import os
from pathlib import Path

import psutil

_CGROUP_DIRECTORY = Path("/sys/fs/cgroup")


def get_usable_cpu_count() -> int:
    """Get the smallest of the CPU affinity, the cgroup quota, Slurm's allocation and $LOOPCAST_CPUS."""
    limits = [os.process_cpu_count() or 1]
    if quota := _read_cgroup_limit("cpu.max"):
        limits.append(math.ceil(quota[0] / quota[1]))
    return min(
        limits + _read_environment_limit("SLURM_CPUS_PER_TASK") + _read_environment_limit("LOOPCAST_CPUS")
    )


def get_usable_memory_bytes() -> int:
    """Get the smallest of the physical memory, the cgroup limit and Slurm's allocation, in bytes."""
    slurm_limits_mib = _read_environment_limit("SLURM_MEM_PER_NODE") + [
        size * get_usable_cpu_count() for size in _read_environment_limit("SLURM_MEM_PER_CPU")
    ]
    return min(
        [
            psutil.virtual_memory().total,
            *_read_cgroup_limit("memory.max"),
            *(size << 20 for size in slurm_limits_mib),
        ]
    )


def _read_environment_limit(variable: str) -> list[int]:
    value = os.environ.get(variable, "")
    return [int(value)] if value.isdigit() and int(value) else []


def _read_cgroup_limit(name: str) -> list[int]:
    fields = (
        (_CGROUP_DIRECTORY / name).read_text().split() if (_CGROUP_DIRECTORY / name).exists() else ["max"]
    )
    return [] if "max" in fields else [int(field) for field in fields]
