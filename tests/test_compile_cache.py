"""The cache of compiled code, tried on a package of two tiny kernels that uses the engine's compiler."""

import os
import shutil
import subprocess
import sys

import pytest

from streamlof.engine.jit import compiler

CALLEE = """
from engine.jit.compiler import kernel

@kernel
def change(x: int) -> int:
    return x + {step}
"""
CALLER = """
from engine.inner.callee import change
from engine.jit.compiler import entry

@entry
def run(x: int) -> int:
    return change(change(x))
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "engine"
    (folder / "inner").mkdir(parents=True)
    (folder / "jit").mkdir()
    shutil.copy(compiler.__file__, folder / "jit")
    (folder / "inner" / "callee.py").write_text(CALLEE.format(step=1))
    (folder / "caller.py").write_text(CALLER)
    return folder


def run(package, **environment):
    """The kernel's result in a new process, and how many times that said it was compiling."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", "from engine.caller import run; print(run.call(0))"],
        cwd=package.parent,
        env=inherited | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout), done.stderr.count("compiling")


def test_the_first_run_says_that_it_compiles_and_a_changed_callee_makes_the_cache_stale(package):
    assert run(package) == (2, 1)
    assert run(package) == (2, 0)
    (package / "inner" / "callee.py").write_text(CALLEE.format(step=5))
    assert run(package) == (10, 1)


def test_a_read_only_install(package, tmp_path):
    # A file in a folder's place stops even root from writing there.
    blocked = package / "__pycache__"
    blocked.touch()
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (2, 1)
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    assert [run(package, **home) for _ in range(2)] == [(2, 1), (2, 0)]


def test_importing_the_package_does_not_import_numba():
    code = "import sys, streamlof; streamlof.Fields(), streamlof.BadRow; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0


def test_code_with_bounds_checks_is_cached_apart(package):
    assert [run(package), run(package, NUMBA_BOUNDSCHECK="1"), run(package)] == [(2, 1), (2, 1), (2, 0)]


def test_a_damaged_cache_is_compiled_again(package):
    run(package)
    for path in package.glob("__pycache__/*.nb?"):
        path.write_bytes(path.read_bytes()[:100])
    assert [run(package), run(package)] == [(2, 1), (2, 0)]
