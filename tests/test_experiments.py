import runpy
import sys

import pytest
from support import BINARIES


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """One folder for all, so that binaries share their sweeps as they do in use."""
    return tmp_path_factory.mktemp("experiments")


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("module", BINARIES)
def test_tiny_run(module, out, monkeypatch):
    name = module.rpartition(".")[2]
    monkeypatch.setattr(sys, "argv", [name, "--tiny", "--seeds=2", f"--out={out}"])
    runpy.run_module(module, run_name="__main__", alter_sys=True)
    made = [path for path in (out / "tiny").glob(f"{name}*") if path.is_file()]
    assert made
    for path in made:
        content = path.read_bytes()
        assert content.startswith(b"\x89PNG") or content.count(b"\n") > 1
