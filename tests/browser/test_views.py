import re

import nbformat
import pytest
from playwright.sync_api import expect

import explorer as ex
from explorer.locations import NOTEBOOKS
from tests.algorithms.user.transpose import transpose
from tests.browser.dashboard import Page, click_mark, point_at
from tests.browser.lab import new_page, serve
from tests.files.small import cache_text, open_model

pytestmark = pytest.mark.browser
UPLOAD = "from explorer.widgets.network import NetworkUpload\nNetworkUpload()"
ASKS_FOR_DIMS = re.compile("Give 'H' a value, with dims", re.IGNORECASE)
NAME = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1>"


def test_a_sweeps_cell_opens_with_its_rows_source_and_another_shape_is_predicted(notebook):
    output = notebook.run(
        "import explorer as ex\nstart = ex.explore().wait().report\n"
        "results = ex.sweep(start.problem, start.config, {'stages': [1, 2, 3]})\nresults"
    )
    wanted = notebook.printed("print(results.rows[0].source)")  # recorded, while the recordings are fresh
    click_mark(output.locator(".te-plot").first, 0, 0)
    assert chosen(output) == ["stages", "nothing"]
    page = Page(output)
    expect(page.knob("stages").get_by_role("textbox")).to_have_value("1")
    source = page.root.locator("[data-card=Throughput] .te-source")
    expect(source).to_have_text(wanted)
    page.root.get_by_text("Problem", exact=True).click()
    page.type("size", "15")
    expect(source).to_have_text("predicted")


def upload(output, name, content):
    with output.page.expect_file_chooser() as chooser:
        output.get_by_role("button", name="Upload").click()
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": content})


def chosen(output):
    """What each of the view's own menus shows."""
    return output.locator(".widget-dropdown select").evaluate_all(
        "menus => menus.map(menu => menu.selectedOptions[0]?.text.replaceAll('\\xa0', ' '))"
    )


def test_an_uploaded_network_keeps_its_choices_opens_a_layer_and_exports(notebook):
    output = notebook.run(UPLOAD)
    upload(output, "net.csv", b"name,channels,size,filters,kernel\nbad,8,0,8,3")
    expect(output).to_contain_text("net.csv, row 2, column 3")
    upload(output, "net.csv", f"name,channels,size,filters,kernel\n{NAME},64,14,64,3".encode())
    expect(output).to_contain_text(NAME)
    assert chosen(output) == ["none", "int8", "H100", "each kernel's own", "none"]
    expect(output.locator(".te-outdated:visible")).to_have_count(0)
    click_mark(output.locator(".te-plot", has_text="Time of each layer"), 1, 0.5)
    Page(output).settle()
    output.locator(".widget-dropdown select").nth(2).select_option("T4")
    expect(output).to_contain_text("on T4 (predicted, uncalibrated)")
    expect(Page(output).root).to_have_count(0)
    upload(output, "other.csv", b"name,channels,size,filters,kernel\nsecond,64,14,64,3")
    expect(output).to_contain_text(re.compile(r"other\.csv: .* on T4"))
    with notebook.page.expect_download() as download:
        output.get_by_role("button", name="Export CSV").click()
    assert download.value.suggested_filename == "other-layers.csv"
    assert "second,Conv" in download.value.path().read_text().replace('"', "")
    assert notebook.page.evaluate("window.ran") is None


def test_a_large_model_arrives_after_a_refused_file_and_takes_dims(notebook):
    output = notebook.run(UPLOAD)
    upload(output, "huge.csv", b"a" * 5 * 2**20)
    expect(output).to_contain_text("huge.csv was not taken: it is 5 MiB, over the limit of 4 MiB.")
    upload(output, "large.onnx", open_model(padding=12 * 2**20))
    expect(output).to_contain_text(ASKS_FOR_DIMS)
    output.get_by_label("dims").fill("H=14")
    output.get_by_label("dims").press("Enter")
    expect(output).to_contain_text(
        "large.onnx: a float32 model, read as int8. one convolution, 5,308,416 multiply-adds"
    )


def test_a_served_page_takes_an_upload_but_no_path(browser, tmp_path):
    page = nbformat.read(NOTEBOOKS / "app.ipynb", 4)
    page.cells[0].source = UPLOAD
    nbformat.write(page, tmp_path / "page.ipynb")
    with serve(tmp_path, ["-m", "voila", "page.ipynb", "--no-browser", "--port={port}"]) as address:
        window, _ = new_page(browser)
        window.route("**/*fontawesome*/css/*", lambda route: route.fulfill(body=""))  # Voila's, from a CDN
        window.goto(address)
        body = window.locator("body")
        upload(body, "large.onnx", open_model(padding=12 * 2**20))
        expect(body).to_contain_text(ASKS_FOR_DIMS)
        expect(body.get_by_role("textbox")).to_have_count(1)
        window.close()


def test_pointing_at_an_element_finds_it_in_the_packed_matrix(notebook):
    config = "ex.ReshapedGemm(staged=False, variant='only_rhs', n0=4, k0=4, h0=2)"
    plot = notebook.run(
        f"import explorer as ex\nex.picture('packing', ex.Gemm(m=8, n=15, k=7), {config})"
    ).locator(".te-plot")
    point_at(plot, 5, 1)
    expect(plot.locator(".hovertext")).to_contain_text("B[1, 5] is at packed")
    expect(plot.locator(".shapelayer path")).to_have_count(2)


def test_a_lesson_checks_its_answers(lab):
    notebook = lab.open(NOTEBOOKS / "03-padding-and-banks.ipynb")
    notebook.run_all()
    notebook.node.get_by_role("button", name="33 words").click()
    expect(notebook.node).to_contain_text("Yes. With 32 every lane")
    entry = notebook.node.get_by_placeholder("a number").first
    for answer, feedback in (
        ("4", "Not yet. Lane i"),
        ("8 KiB", "This asks for ways"),
        ("8-way", "Right: 8 ways."),
    ):
        entry.fill(answer)
        entry.press("Enter")
        expect(notebook.node).to_contain_text(feedback)
    notebook.close()


def test_pages_draw_offline_and_names_stay_text(browser, tmp_path):
    (tmp_path / "cache.json").write_text(cache_text([({NAME: NAME}, 1.0), ({NAME: "b"}, 2.0)], NAME))
    (tmp_path / "net.csv").write_text(f"name,channels,size,filters,kernel\n{NAME},64,14,64,3")
    subjects = (
        ex.analyze(transpose(name=NAME)),
        ex.load_results(tmp_path / "cache.json"),
        ex.load_network(tmp_path / "net.csv"),
    )
    for subject in subjects:
        window, errors = new_page(browser, offline=True)
        window.goto(subject.to_html(tmp_path / "page.html").as_uri())
        expect(window.locator(".main-svg").first).to_be_visible()
        expect(window.locator("body")).to_contain_text(NAME)
        assert (window.evaluate("window.ran"), errors) == (None, [])
        window.close()
