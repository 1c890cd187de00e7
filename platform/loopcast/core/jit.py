"""Compilation of kernels with numba, and the location of their disk cache.

numba invalidates a cached function only when the function's own file changes, and shares one index file
between CPU types. Here each module gets a cache directory that is specific to the CPU type and to the source
of everything that its kernels inline from other modules.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import is_jitted

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
_CONFIG: Any = numba.config


class _KernelCache(FunctionCache):
    """Loads compiled code without importing numba's implementations, which only compilation needs."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)  # type: ignore[no-untyped-call]


def jit[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """Return a `numba.njit` decorator that caches on disk, releases the GIL and keeps the function's type.

    Parameters
    ----------
    **options
        Further arguments of `numba.njit`.
    """

    def compile_function(function: F) -> F:
        configured_directory = _CONFIG.CACHE_DIR
        root = Path(configured_directory or _find_default_cache_root())
        # numba reads CACHE_DIR once for each function, when it is decorated.
        _CONFIG.CACHE_DIR = str(root / _hash_cpu_type() / _hash_dependencies(function.__module__))
        try:
            kernel: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
            kernel._cache = _KernelCache(function)  # type: ignore[no-untyped-call]
            return cast(F, kernel)
        finally:
            _CONFIG.CACHE_DIR = configured_directory

    return compile_function


def _find_default_cache_root() -> Path:
    """Return a directory inside the installation, or in the user's cache if the installation is read-only."""
    if os.access(_PACKAGE_DIRECTORY, os.W_OK):
        return _PACKAGE_DIRECTORY / "__pycache__" / "numba"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "loopcast", "numba")


@cache
def _hash_cpu_type() -> str:
    name = _CONFIG.CPU_NAME or binding.get_host_cpu_name()
    features = _CONFIG.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return f"{name}-{hashlib.sha256(features.encode()).hexdigest()[:8]}"


@cache
def _hash_dependencies(module_name: str) -> str:
    """Hash a module's numeric constants and the source of the modules that its kernels can call into."""
    digest = hashlib.sha256()
    package_name = module_name.partition(".")[0]
    visited_names = {module_name}
    pending_names = [module_name]
    while pending_names:
        for name, value in vars(sys.modules[pending_names.pop()]).items():
            if isinstance(value, int | float):
                digest.update(f"{name}={value!r};".encode())
            dependency_name = _get_defining_module_name(value)
            if dependency_name.startswith(f"{package_name}.") and dependency_name not in visited_names:
                visited_names.add(dependency_name)
                pending_names.append(dependency_name)
                digest.update(Path(sys.modules[dependency_name].__file__ or "").read_bytes())
    return digest.hexdigest()[:12]


def _get_defining_module_name(value: Any) -> str:
    """Return the module name of a module, kernel or intrinsic, and "" for any other value."""
    if isinstance(value, ModuleType):
        return value.__name__
    if is_jitted(value) or type(value).__module__ == "numba.core.extending":
        return str(value.__module__)
    return ""
