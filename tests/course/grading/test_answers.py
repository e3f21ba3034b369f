import json

import pytest

from explorer.course.grading.answers import read_answers, without_other_kernels
from explorer.errors import ExplorerError
from tests.course.grading.support import kernel, notebook, write


def answers(folder, name, content):
    return read_answers(write(folder, {name: content}) / name, ["twice", "thrice"])[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_change_no_code(tmp_path, encoding, end):
    content = f"// Zoë\n{kernel()}".replace("\n", end).encode(encoding)
    assert answers(tmp_path, "a.cu", content)["twice"].source.partition("\n")[2] == kernel()


def test_pasted_cells_stay_apart_and_keep_their_lines(tmp_path):
    text = f"#define A 1\n%%kernel twice\n{kernel()}%%kernel thrice\n{kernel('thrice')}"
    found = answers(tmp_path, "a.cu", text)
    assert found["twice"].source == "#define A 1\n\n" + kernel()
    assert found["thrice"].source == "#define A 1" + "\n" * 7 + kernel("thrice")


def test_the_last_cell_of_that_name_counts_or_else_the_last(tmp_path):
    cells = [f"%%kernel {name}\n// {n}\n{kernel()}" for n, name in enumerate(["twice", "twice", "a", ""])]
    found = answers(tmp_path, "a.ipynb", notebook(*cells))["twice"]
    assert (found.source, found.note) == (f"\n// 1\n{kernel()}", "4 cells define twice, and this is cell 2.")
    assert "// 3" in answers(tmp_path, "a.ipynb", notebook(*cells[2:]))["twice"].source


@pytest.mark.parametrize("magic", ["%%writefile week1/a.cu", "%%cuda", "%%cu", '%%cuda -c "-O3"'])
def test_a_cell_for_nvcc_answers_where_no_kernel_cell_does(tmp_path, magic):
    cells = [f"%%kernel a\n// ours\n{kernel()}", f"{magic}\n{kernel()}{kernel('thrice')}"]
    found = answers(tmp_path, "a.ipynb", notebook(*cells, f"%%writefile a.py\n{kernel('thrice')}"))
    assert found["twice"].source == f"\n// ours\n{kernel()}"
    assert found["thrice"].source == answers(tmp_path, "a.cu", cells[1])["thrice"].source
    assert found["thrice"].source == f"\n{kernel()}{kernel('thrice')}"


def test_a_prototype_is_no_answer_but_a_stray_semicolon_is(tmp_path):
    text = "extern __global__ void twice(float* x);\nint main() {}\n" + kernel("thrice").replace(
        ") {", "); {"
    )
    assert list(answers(tmp_path, "a.cu", text)) == ["thrice"]


def test_only_kernel_cells_are_read(tmp_path):
    cell = f"%%kernel twice\n{kernel()}"
    cells = [
        {"cell_type": "markdown", "source": cell},
        {"cell_type": "code", "source": f'text = """\n{cell}"""'},
        {"cell_type": "code", "source": f"%%kernel a\n/* {kernel()} */"},
        {"cell_type": "code", "source": None},
        7,
        {"cell_type": "code", "source": f"#@title Mine\n\n%%kernel b\n{kernel('thrice')}"},
    ]
    assert list(answers(tmp_path, "a.ipynb", json.dumps({"cells": cells}))) == ["thrice"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.ipynb", "<html>", "not valid JSON"),
        ("a.ipynb", "[]", "not a Jupyter notebook"),
        ("a.cu", b"\x7fELF\x02\0\0", "not text"),
        ("a.cu", " " * (2**20 + 1), "over the limit"),
        ("a.ipynb", notebook("%%kernel twice\n" + " " * 2**20), "over the limit"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_says_why(tmp_path, name, content, words):
    with pytest.raises(ExplorerError, match=words):
        answers(tmp_path, name, content)


def test_other_kernels_go_even_if_broken_and_helpers_and_macros_stay():
    helper = "__device__ float f(float x) { return x; }\n"
    other = 'extern "C" __global__ void a() {\n#define B 2\n  if (1) {\n}\n'
    source = f"template <int N> __global__ void b() {{ {{}} }}\n{helper}{other}{kernel()}"
    alone = without_other_kernels(source, "twice")
    assert alone.split() == f"{helper} #define B 2 {kernel()}".split()
    assert alone.endswith(kernel()) and alone.count("\n") == source.count("\n")
    commented = f"#define A 1 /* one\n two */\n{kernel()}"
    assert without_other_kernels(commented, "twice") == commented
