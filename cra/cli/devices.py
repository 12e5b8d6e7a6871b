"""Setting up JAX for a binary. Import nothing here that starts its backend."""

import os

import jax
import platformdirs

from cra.core import limits


def configure_jax() -> None:
    """Use each core as a device, and keep compiled programs, unless JAX was told otherwise."""
    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and "JAX_NUM_CPU_DEVICES" not in os.environ:
        jax.config.update("jax_num_cpu_devices", limits.cores())
    defaults = {
        "jax_compilation_cache_dir": str(platformdirs.user_cache_path("cra") / "jax"),
        "jax_persistent_cache_min_compile_time_secs": 0.1,
        # Tracebacks in the compiled program serve only profilers, and slow lowering.
        "jax_traceback_in_locations_limit": 0,
    }
    for name, value in defaults.items():
        if name.upper() not in os.environ:
            jax.config.update(name, value)
