import re
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection

import pytest

from explorer import cli, locations
from explorer.commands import _serving, lab


@pytest.fixture
def started(monkeypatch):
    commands = []
    monkeypatch.setattr(_serving, "hand_over", lambda command, environment: commands.append(command) or 0)
    return commands


def test_lab_is_the_default_and_passes_other_options_on(started):
    assert cli.main([]) == cli.main(["--port", "9000", "--debug"]) == 0
    assert f"--ServerApp.root_dir={locations.NOTEBOOKS}" in started[0]
    assert started[1] == [*started[0], "--port=9000", "--debug"]


def test_an_installed_package_works_on_copies_and_keeps_edits(started, monkeypatch, tmp_path, capsys):
    shipped = tmp_path / "package" / "notebooks"
    for name in ("start.ipynb", "lessons/one.ipynb", ".ipynb_checkpoints/old.ipynb"):
        (shipped / name).parent.mkdir(parents=True, exist_ok=True)
        (shipped / name).write_text("shipped")
    monkeypatch.setattr(locations, "PACKAGE", shipped.parent)
    monkeypatch.setattr(locations, "NOTEBOOKS", shipped)
    monkeypatch.chdir(tmp_path)
    folder = lab.WORKING_FOLDER.resolve()
    cli.main(["lab"])
    (folder / "start.ipynb").write_text("edited")
    (folder / "lessons/one.ipynb").unlink()
    cli.main(["lab"])
    assert {path.name: path.read_text() for path in folder.rglob("*.ipynb")} == {
        "start.ipynb": "edited",
        "one.ipynb": "shipped",
    }
    assert "Kept your own start.ipynb." in capsys.readouterr().out
    assert f"--ServerApp.root_dir={folder}" in started[-1]


def test_a_bad_folder_or_port_starts_nothing(started, tmp_path, capsys):
    (tmp_path / "file").touch()
    assert cli.main(["lab", "--folder", str(tmp_path / "file")]) == cli.main(["app", "--port=70000"]) == 2
    assert re.search(r"--folder.*\n.*port=70000", capsys.readouterr().err)
    assert started == []


@pytest.mark.parametrize(("command", "package"), [("lab", "jupyterlab"), ("app", "voila")])
def test_a_missing_server_is_named_with_its_remedy(command, package, started, monkeypatch, capsys):
    monkeypatch.setattr(_serving, "find_spec", lambda name: None)
    assert cli.main([command]) == 2
    assert f"pip install {package}" in capsys.readouterr().err


@pytest.mark.browser
def test_the_real_server_opens_on_the_start_notebook_and_wants_its_token(tmp_path, monkeypatch):
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = ["--no-browser", f"--port={port}", f"--folder={tmp_path}", "--ServerApp.port_retries=0"]
    command = [sys.executable, "-m", "explorer", *words]
    with subprocess.Popen(command, cwd=locations.PACKAGE.parent, stderr=subprocess.PIPE, text=True) as server:
        try:
            addresses = (re.search(rf"localhost:{port}(/\S*)\?token=(\w+)", line) for line in server.stderr)
            page, token = next(filter(None, addresses)).groups()

            def status(path):
                connection = HTTPConnection("localhost", port, timeout=120)
                while server.poll() is None:  # it prints its address just before it listens
                    try:
                        connection.connect()
                        break
                    except ConnectionRefusedError:
                        time.sleep(0.1)
                connection.request("GET", path)
                return connection.getresponse().status

            assert page == "/lab/tree/start.ipynb"
            assert status(f"/api/contents/start.ipynb?token={token}") == 200
            assert status("/api/contents/start.ipynb") == 403
        finally:
            server.terminate()
            server.communicate()
