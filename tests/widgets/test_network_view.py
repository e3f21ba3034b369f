"""The network view and its upload, without a browser."""

import threading

import pytest

import explorer as ex
from explorer.files.networks import size_limit
from explorer.networks.network import Network
from explorer.runtime import switches
from explorer.widgets.base import lifetime
from explorer.widgets.base.transfer import PIECE_BYTES, Upload
from explorer.widgets.network import NetworkUpload
from tests.files.small import open_model

TABLE = "name,batch,channels,size,filters,kernel\nonly,{batch},64,14,64,3"


class Sender:
    """The page's side of an upload."""

    def __init__(self):
        self.files, self.replies = [], []
        self.widget = Upload(self.files.append, size_limit)
        self.widget.send = self.replies.append

    def piece(self, name, size, offset, content, token=1):
        self.widget._receive({"token": token, "name": name, "size": size, "offset": offset}, [content])
        return self.replies[-1]

    def send(self, name, content):
        reply = {"offset": 0, "end": 1}
        while "end" in reply:
            reply = self.piece(name, len(content), reply["offset"], content[reply["offset"] : reply["end"]])
        return reply


@pytest.fixture
def sender(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    sender = Sender()
    yield sender
    sender.widget.close()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("size", [0, 1, PIECE_BYTES + 1, 3 * PIECE_BYTES])
def test_a_file_arrives_whole_and_replaces_the_last(sender, size):
    content = (bytes(range(251)) * (size // 251 + 1))[:size]
    sender.send("first.csv", b"first")
    assert sender.send("a model.onnx", content) == {"token": 1}
    first, second = sender.files
    assert (first.exists(), second.name, second.read_bytes()) == (False, "a model.onnx", content)


@pytest.mark.parametrize(
    ("name", "first", "limit"),
    [("a.csv", b"n", "4 MiB"), ("a.onnx", b"n", "2 GiB"), ("a", b"\x08", "2 GiB"), ("a", b"{", "16 MiB")],
)
def test_a_file_over_its_readers_limit_is_refused_at_its_first_byte(sender, name, first, limit):
    assert f"3 GiB, over the limit of {limit}" in sender.piece(name, 3 * 2**30, 0, first)["error"]


def test_a_failed_upload_keeps_the_last_file_and_the_next_one_works(sender, tmp_path):
    sender.send("kept.csv", b"kept")
    sender.piece("a.csv", 9, 0, b"a")
    assert "went missing" in sender.piece("a.csv", 9, 5, b"a")["error"]
    assert "too long" in sender.send("a" * 300, b"a")["error"]
    sender.piece("a.csv", 9, 0, b"a")
    sender.piece("b.csv", 9, 0, b"b", token=2)
    assert "took its place" in sender.piece("a.csv", 9, 1, b"a")["error"]
    sender.widget._receive({"token": 2, "abandoned": True}, [])
    assert [file.name for file in tmp_path.glob("*/*")] == ["kept.csv"]
    assert sender.send("next.csv", b"next") == {"token": 1}


def test_choices_outlast_a_new_type_a_bad_file_and_a_new_file(tmp_path):
    for batch in (3, 5):
        (tmp_path / f"{batch}.csv").write_text(TABLE.format(batch=batch))
    upload = NetworkUpload(tmp_path / "3.csv", device="A100")
    view = upload.view.wait()
    view.device.value, view.budget.value = "T4", 0
    view.wait().layers.receive({"kind": "click", "point": {"customdata": 0}})
    dashboard = view.inspector.dashboard
    assert dashboard.wait().report.device.name == "T4"
    upload.path.value = str(tmp_path / "none.csv")
    assert "There is no file" in upload.words.value and view.layout.display == "none"
    assert dashboard.comm is None and view.inspector.dashboard is None
    upload.path.value = str(tmp_path / "5.csv")
    assert "Before this change" not in view.wait().words.value and view.layout.display is None
    upload.dtype.value = "float32"
    report = view.wait().report
    assert (report.device.name, report.workspace_limit) == ("T4", 0)
    assert (report.network.dtype, report.network.batch) == ("float32", 5)
    assert "predicted, uncalibrated" in view.layers.figure["data"][0]["name"]
    assert "only" in view.downloads._writers["Export page"](tmp_path).read_text().partition("<script>")[0]
    lifetime.close_tree(upload)


def test_dims_are_given_as_an_argument_or_typed(tmp_path):
    (tmp_path / "model.onnx").write_bytes(open_model())
    upload = NetworkUpload(tmp_path / "model.onnx", dims={"H": 14})
    assert upload.view.wait().network.layers[0].problem.input_hw == (14, 14)
    for text, said in (("H", "names and whole numbers"), ("H=0", "dims["), ("W=3", "named sizes are")):
        upload.dims.value = text
        assert said in upload.words.value
    upload.dims.value = " H = 20, "
    assert upload.view.wait().network.layers[0].problem.input_hw == (20, 14)
    lifetime.close_tree(upload)


@pytest.fixture
def held(monkeypatch):
    """The search waits until this is set, as a slow one would."""
    release, analyze = threading.Event(), Network.analyze

    def slowly(network, device, progress, **choices):
        assert release.wait(60)
        progress(0, 1)
        return analyze(network, device, progress=progress, **choices)

    monkeypatch.setattr(Network, "analyze", slowly)
    monkeypatch.setenv(switches.NO_NVRTC, "1")
    return release


def test_sliders_never_wait_and_only_the_last_choice_is_timed(held, monkeypatch):
    monkeypatch.setattr("explorer.tuning.compare.USUAL_GPUS", ("T4", "H100"))
    view = ex.load_network("llama-3-8b", dims={"sequence": 4096}).explore("T4")
    painted = threading.Event()
    view.words.observe(lambda change: "needs 23 GiB" in change["new"] and painted.set(), "value")
    view.sizes.phase.value, view.batch.value = "decoding", 16
    assert painted.wait(60) and view.report is None  # the memory needs no search
    assert "te-outdated" in view.kinds._dom_classes
    held.set()
    assert view.wait().report.network.dims == {"sequence": 1, "cache": 4096}
    assert view.report.memory.cache_bytes == 16 * 4097 * 2**17 and view.comparison.best == "H100"
    assert [bar["text"][0] for bar in view.gpus.plot.figure["data"]][1:] == ["does not fit"]
    view.gpus.plot.receive({"kind": "click", "point": {"customdata": "H100"}})
    assert view.wait().report.device.name == "H100" and "It fits, in 23 GiB" in view.words.value
    assert not view.kinds._dom_classes
    lifetime.close_tree(view)


def test_prefill_and_decoding_stay_within_the_models_context_and_follow_the_sliders(held):
    upload = NetworkUpload("gpt2")
    sizes = upload.view.sizes
    assert (upload.example.value, upload.dtype.value) == ("gpt2", "model")
    sizes.phase.value = "decoding"
    assert sizes.chosen == (1, {"sequence": 1, "cache": 1023})
    sizes.phase.value = "prefill"
    assert sizes.chosen == (1, {"sequence": 1024, "cache": 0})
    sizes.dims["sequence"].value = 1
    assert sizes.phase.value == "decoding"
    upload.dtype.value = "float16"
    assert sizes.chosen == (1, {"sequence": 1, "cache": 0}) and upload.view.network.dtype == "float16"
    upload.example.value = "bert-base"
    assert sizes.chosen == (1, {"sequence": 512}) and sizes.phase.layout.display == "none"
    lifetime.close_tree(upload)
    held.set()


@pytest.mark.parametrize(
    ("gpu", "dtype", "caveat"), [("B200", "bfloat16", "tcgen05"), ("V100", "float16", "tensor cores")]
)
def test_a_time_comes_with_its_gpus_caveat_and_an_unchanged_time_is_not_repeated(
    gpu, dtype, caveat, held, tmp_path, monkeypatch
):
    monkeypatch.setattr("explorer.tuning.compare.USUAL_GPUS", (gpu,))
    held.set()
    (tmp_path / "one.csv").write_text("name,m,n,k\nonly,4096,4096,4096")
    view = ex.load_network(tmp_path / "one.csv", dtype).explore(gpu).wait()
    view.side_by_side.value = True
    assert caveat in view.wait().words.value and "Before this change" not in view.words.value
    lifetime.close_tree(view)
