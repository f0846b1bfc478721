"""The cache of compiled code, tried on a package of two tiny kernels that uses the engine's compiler."""

import os
import shutil
import subprocess
import sys

import pytest

from streamlof import warm_up
from streamlof.engine.jit import cache, compiler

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
    for module in compiler, cache:
        shutil.copy(module.__file__, folder / "jit")
    (folder / "inner" / "callee.py").write_text(CALLEE.format(step=1))
    (folder / "caller.py").write_text(CALLER)
    return folder


def run(package, before="", **environment):
    """The kernel's result in a new process, and how many times that said it was compiling."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", f"{before}\nfrom engine.caller import run; print(run.call(0))"],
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
    blocked = package / "jit" / "__pycache__"
    blocked.touch()
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (2, 1)
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    assert [run(package, **home) for _ in range(2)] == [(2, 1), (2, 0)]


# Root can write anywhere, so the test for a writable folder is made to fail.
READ_ONLY = "import tempfile; tempfile.TemporaryFile = lambda **_: open('/', 'w')"


def test_a_warm_cache_that_is_read_only_is_used(package, tmp_path):
    for folder in {}, {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}:
        assert [run(package, **folder), run(package, READ_ONLY, **folder)] == [(2, 1), (2, 0)]
        shutil.rmtree(package / "jit" / "__pycache__", ignore_errors=True)


def test_an_untested_numba_compiles_without_the_shortcut(package):
    untested = "import numba; numba.version_info = numba.version_info._replace(short=(9, 9))"
    broken = "import engine.jit.compiler as c; c._Pipeline = None"
    assert run(package, f"{untested}; {broken}") == (2, 1)


def test_disabling_the_jit_is_answered():
    code = "from streamlof import StreamLOF; StreamLOF().learn_one({'x': 1})"
    warm_up()
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count("despite NUMBA_DISABLE_JIT") == 1


def test_another_memory_layout_is_refused(tmp_path):
    code = "import streamlof.engine.jit.structs as s; s._DATA_SLOT = 2; s.check_layout()"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert "lays out memory in another way" in done.stderr


def test_importing_the_package_does_not_import_numba():
    code = "import sys, streamlof; streamlof.Fields(), streamlof.BadRow; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0


def test_code_with_bounds_checks_is_cached_apart(package):
    assert [run(package), run(package, NUMBA_BOUNDSCHECK="1"), run(package)] == [(2, 1), (2, 1), (2, 0)]


def test_a_damaged_cache_is_compiled_again(package):
    run(package)
    for path in package.glob("jit/__pycache__/*.nb?"):
        path.write_bytes(path.read_bytes()[:100])
    assert [run(package), run(package)] == [(2, 1), (2, 0)]
