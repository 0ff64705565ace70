"""Choosing and naming the device. No GPU is at hand, so the runtime's answers are stand-ins."""

import os
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest

from maincharacter.errors import MainCharacterError
from maincharacter.models import runtime


@pytest.fixture
def machine(monkeypatch):
    """A runtime with `installed` providers, whose CUDA works only once its libraries are loaded."""
    state = SimpleNamespace(installed=[], has_libraries=True, is_loaded=False)

    def preload_dlls():
        print("loading")
        state.is_loaded = state.has_libraries

    def session(model, options, providers):
        working = [name for name in providers if state.is_loaded or "CUDA" not in name]
        return SimpleNamespace(get_providers=lambda: working)

    def installed():
        return [f"{name}ExecutionProvider" for name in (*state.installed, "CPU")]

    monkeypatch.setattr(runtime.onnxruntime, "preload_dlls", preload_dlls)
    monkeypatch.setattr(runtime.onnxruntime, "InferenceSession", session)
    monkeypatch.setattr(runtime.onnxruntime, "get_available_providers", installed)
    monkeypatch.setattr(runtime, "_in_use", set())
    runtime._load_cuda_libraries.cache_clear()
    return state


@pytest.mark.parametrize(
    ("installed", "named", "device"),
    [
        (["Azure"], "", "CPU"),
        (["Tensorrt", "CUDA"], "", "CUDA"),
        (["CUDA"], "cpu", "CPU"),
        (["CoreML"], "", "CPU"),
        (["CoreML"], "coreml", "CoreML"),
    ],
)
def test_the_device_is_chosen_and_named(machine, monkeypatch, capsys, installed, named, device):
    machine.installed = installed
    monkeypatch.setenv("MAINCHARACTER_DEVICE", named)
    runtime.open_session(b"")
    assert runtime.devices_in_use() == device
    assert not capsys.readouterr().out


def test_a_gpu_that_does_not_start_is_reported_once(machine, caplog):
    machine.installed, machine.has_libraries = ["CUDA"], False
    runtime.open_session(b"")
    runtime.open_session(b"")
    assert runtime.devices_in_use() == "CPU"
    assert caplog.messages == ["CUDA could not be started, so the models run on the CPU."]


def test_a_device_that_is_not_installed_is_refused(machine, monkeypatch):
    monkeypatch.setenv("MAINCHARACTER_DEVICE", "cuda")
    with pytest.raises(MainCharacterError, match="offers cpu, got cuda"):
        runtime.open_session(b"")


def test_any_thread_can_limit_blas_and_another_can_lift_the_limit():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        import numpy, threadpoolctl
        from maincharacter.base.parallel import one_blas_thread as limit

        def threads():
            return max(library["num_threads"] for library in threadpoolctl.threadpool_info())

        first, second, before = ThreadPoolExecutor(1), ThreadPoolExecutor(1), threads()
        with limit:
            assert threads() == 1
        for _ in range(2):
            first.submit(limit.__enter__).result()
            assert threads() == 1
            second.submit(limit.__exit__).result()
            assert threads() == before
    """
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], env=environment, check=True)
