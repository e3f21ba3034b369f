import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
SAMPLES = {
    "test_marked.py": "import pytest\n@pytest.mark.gpu\ndef test_gpu(): assert False",
    "test_unmarked.py": "import pytest\ndef test_other(): pytest.skip()",
    "test_whole_module.py": "import pytest\npytest.importorskip('no_such_module')",
}


@pytest.mark.parametrize(("ci", "summary"), [("", "3 skipped"), ("true", "1 failed, 1 skipped, 1 error")])
def test_in_ci_only_gpu_tests_may_skip(ci, summary, tmp_path):
    shutil.copy(TESTS / "conftest.py", tmp_path)
    for name, text in SAMPLES.items():
        (tmp_path / name).write_text(text)
    environment = os.environ | {"CI": ci, "TILE_EXPLORER_NO_GPU": "1", "PYTHONPATH": str(TESTS.parent)}
    command = [sys.executable, "-m", "pytest", "-rs", "-o", "markers=gpu", "--continue-on-collection-errors"]
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert summary in output.splitlines()[-1]
    assert "needs a GPU: TILE_EXPLORER_NO_GPU is set" in output
