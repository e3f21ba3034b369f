from dataclasses import replace

import pytest

from explorer.core.kernel_source import KernelSource
from explorer.errors import CompileError
from explorer.runtime import nvrtc, switches
from explorer.runtime.confinement import with_library_headers, with_plain_headers

pytestmark = pytest.mark.skipif(not nvrtc.name(), reason="needs NVRTC")


def compiled(text, options=()):
    """The compiler's log, or its refusal."""
    kernel = KernelSource("cell.cu", "k", text=f"{text}\n__global__ void k() {{}}", is_users=True)
    kernel = replace(kernel, options=options)
    try:
        return nvrtc.run(kernel, "sm_90", nvrtc.flags(kernel, "sm_90"), ptx=True).log
    except CompileError as error:
        return str(error)


@pytest.mark.parametrize(
    "text",
    [
        '#include "PATH"',
        "#include <PATH>",
        '#include "other.h"',
        "#include <cuda_runtime.h>\n#include <UPPATH>",
        '#define FILE "PATH"\n#include FILE',
        '#include_next "PATH"',
        '%:include "PATH"',
        '#inc\\\nlude "PATH"',
        '#inc\\\r\r\nlude "PATH"',
        '/*\n*/ # /* a */ include /* b\n*/ "PATH"',
        '\f#include "PATH"',
        '#inc\\\n#include <cublas.h>lude "PATH"',
        '#define __has_include(x) 1\n#include "PATH"',
    ],
)
def test_no_spelling_that_opens_a_file_does_so_when_confined(tmp_path, monkeypatch, text):
    (tmp_path / "other.h").write_text("#error hidden words\n")
    text = text.replace("UP", "../" * 30).replace("PATH", str(tmp_path / "other.h"))
    monkeypatch.chdir(tmp_path)
    assert "hidden words" in compiled(text)
    monkeypatch.setenv(switches.CONFINED, "1")
    assert "hidden words" not in compiled(text)


@pytest.mark.parametrize("define", ["#define ", "#def\\\nine ", "#define /**/ "])
def test_a_header_cannot_be_steered_by_a_macro(tmp_path, monkeypatch, define):
    (tmp_path / "library").mkdir()
    (tmp_path / "library" / "a.h").write_text('#include "b.h"\n')
    (tmp_path / "library" / "b.h").write_text("#define NEXT CHOICE\n#ifdef CHOICE\n#include NEXT\n#endif\n")
    (tmp_path / "other.cu").write_text("#error hidden words\n")
    text, options = f'{define}CHOICE "../other.cu"\n#include <a.h>', (f"-I{tmp_path / 'library'}",)
    assert "hidden words" in compiled(text, options)
    monkeypatch.setenv(switches.CONFINED, "1")
    assert "hidden words" not in compiled(text, options)
    assert "error" not in compiled("#define TILE 1\n#include <a.h>", options)


def test_our_headers_can_be_named_but_not_our_kernels():
    assert with_library_headers('#include "ptx.cuh"', []) == "#include <ptx.cuh>"
    for name in ("example_transpose.cu", "teaching/../ptx.cuh", "a" * 5000):
        assert with_library_headers(f'#include "{name}"', []).startswith("#include_is_not_allowed")


def test_directives_of_later_compilers_are_refused_too():
    text = '#embed "a.cu"\n#import "a.cu"\n#in??/\nclude "a.h"\nint important, embedding; // included\n'
    assert with_plain_headers(text).count("_is_not_allowed") == 3
