from concurrent.futures import ThreadPoolExecutor

import pytest

from explorer.core.kernel_source import KernelSource
from explorer.runtime import compiler, disassembly, disk_cache, switches


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv(switches.CACHE, str(tmp_path))


def kernel(body):
    return KernelSource("k.cu", "k", text=f'extern "C" __global__ void k(float* y, int n) {{ {body} }}')


def test_the_report_has_registers_shared_memory_and_local_memory():
    body = (
        "__shared__ float s[99]; float own[64]; for (int i = 0; i < n; ++i) own[i] = s[i] = y[i]; *y = "
        "own[n / 2] + s[n];"
    )
    compiled = compiler.compile_kernel(kernel(body), "sm_86")
    assert compiled.registers > 0 and (compiled.static_shared_bytes, compiled.stack_bytes) == (396, 256)
    assert ".entry k" in disassembly.ptx(kernel(body), "sm_86") and "STL" in disassembly.sass(
        kernel(body), "sm_86"
    )


def test_comments_do_not_change_a_kernels_version_but_code_does():
    assert kernel("*y = 1; // one\n").version == kernel("*y  = 1;").version != kernel("*y = 2;").version


def test_a_torn_file_is_a_miss():
    disk_cache.store("key", b"value" * 1000)
    (path,) = disk_cache.folder().iterdir()
    assert disk_cache.load("key") == b"value" * 1000
    path.write_bytes(path.read_bytes()[:-3])
    assert disk_cache.load("key") is None


def test_a_folder_that_cannot_be_written_is_no_error(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv(switches.CACHE, str(tmp_path / "file" / "below"))
    assert compiler.compile_kernel(kernel("*y = 3;"), "sm_75").registers > 0


def test_concurrent_writers_never_show_half_a_value():
    def write_and_read(number):
        disk_cache.store("key", bytes([number]) * 100_000)
        return disk_cache.load("key")

    with ThreadPoolExecutor(8) as pool:
        assert all(
            len(set(value)) == 1 and len(value) == 100_000 for value in pool.map(write_and_read, range(100))
        )


def test_the_cache_is_bounded():
    for number in range(20):
        disk_cache.store(str(number), bytes(range(256)))
    disk_cache.trim(1000)
    assert 0 < sum(path.stat().st_size for path in disk_cache.folder().iterdir()) <= 1000
