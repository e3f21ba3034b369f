import re
from dataclasses import replace

import pytest

from explorer.algorithms.user.source import load_source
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
        assert with_library_headers(f'#include "{name}"', []) == "#include <not_allowed>"


def test_directives_of_later_compilers_are_refused_too():
    text = '#embed "a.cu"\n#import "a.cu"\n#in??/\nclude "a.h"\nint important, embedding; // included\n'
    assert with_library_headers(text, []).count("_is_not_allowed") == 3


def test_names_that_start_like_a_directive_are_kept():
    text = "__global__ void embed(int embed_dim, bool include_self, int import2) {}"
    assert with_library_headers(with_plain_headers(text), []) == text


@pytest.mark.parametrize("name", ["other.h", "PATH", "../common/book.h", "..\\My work\\a.h"])
def test_a_header_out_of_reach_is_left_out_as_an_absent_one_is(tmp_path, monkeypatch, name):
    (tmp_path / "other.h").write_text("#error hidden words\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(switches.CONFINED, "1")
    log = compiled(with_plain_headers(f'#include "{name}"'.replace("PATH", str(tmp_path / "other.h"))))
    assert "is left out" in log and "error" not in log


def test_only_headers_within_include_dirs_are_pasted_in(tmp_path):
    (folder := tmp_path / "headers").mkdir()
    for file in (folder / "a.h", folder / "b.cu", tmp_path / "c.h"):
        file.write_text(f"int from_{file.stem};")
    text = "".join(f'#include "{name}"\n' for name in ("a.h", "b.cu", "../c.h", tmp_path / "c.h"))
    assert load_source(text, [folder])[1].count("int from_") == 3
    assert re.findall(r"int from_\w", load_source(with_plain_headers(text), [folder])[1]) == ["int from_a"]
