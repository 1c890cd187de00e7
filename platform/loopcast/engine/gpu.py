"""Deciding whether a stage should request GPUs."""

from importlib import metadata
from pathlib import Path

import ray
import yaml


def has_gpu_build() -> bool:
    """Return whether the installed TensorFlow is a build that can use a GPU."""
    return any(metadata.distributions(name="tensorflow")) and not any(
        metadata.distributions(name="tensorflow-cpu")
    )


def can_use_gpus(is_shared: bool) -> bool:
    """Return whether TensorFlow can use a GPU, and Ray has one or, if `is_shared`, may launch one."""
    if not has_gpu_build():
        return False
    resources = [ray.cluster_resources()]
    launcher_config_path = Path.home() / "ray_bootstrap_config.yaml"  # `ray up` leaves it on the head
    if is_shared and launcher_config_path.exists():
        node_types = yaml.safe_load(launcher_config_path.read_text()).get("available_node_types", {})
        resources += [node.get("resources", {}) for node in node_types.values() if node.get("max_workers")]
    return any(node_resources.get("GPU") for node_resources in resources)
