import functools
import gc
import os
import sys
import tempfile
from importlib.metadata import version

import pytest

# Set before JAX is imported, and inherited by the processes that tests start. Tests
# compile the same small programs again and again, and run them for moments only.
_cache = tempfile.TemporaryDirectory(prefix="cra-tests-")
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", _cache.name)
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")
if version("jaxlib").startswith("0.10."):  # XLA aborts on a flag that it has dropped.
    _flags = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    os.environ.setdefault("XLA_FLAGS", _flags)
# Tracing makes millions of objects, and the usual thresholds go over them again and again.
gc.set_threshold(200_000, 50, 100)

# Each file goes to one worker. With these first and short ones last, both workers end together.
_SLOWEST = (
    "experiments",
    "docs_commands",
    "tutorial",
    "docs",
    "python",
    "own_parts",
    "stored",
    "tuning",
)


def _in_one_stack_block(call):
    """CPython maps a 16 kB block for its frames whenever calls outgrow the last, and unmaps it on
    return. Tracing crosses those edges all the time. A huge frame gets a block with room to spare.
    """
    return call()


_in_one_stack_block.__code__ = _in_one_stack_block.__code__.replace(co_stacksize=2**17)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in _SLOWEST)
    for item in items:
        item.runtest = functools.partial(_in_one_stack_block, item.runtest)


def pytest_sessionfinish():
    gc.freeze()  # JAX's caches need not be searched for garbage on the way out.


@pytest.fixture
def float64():
    import jax

    with jax.enable_x64():
        yield


@pytest.fixture
def blank_figures(monkeypatch):
    """Figures are built but not rendered, for a test that never looks at one."""
    for method in "savefig", "draw_without_rendering":
        monkeypatch.setattr(f"matplotlib.figure.Figure.{method}", lambda *_, **__: None)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    from cra.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(line):
        words = line.split() if isinstance(line, str) else line
        monkeypatch.setattr(sys, "argv", ["cra", *words])
        try:
            main()
        except SystemExit as exit:
            return exit.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run
