import re
import shutil
from pathlib import Path

import pytest
from helpers import JSON, QUICK, sets, text_task

HOSTILE = (
    "</script><script>window.hacked=1</script><img src=//127.0.0.1:9/x onerror=window.hacked=1>"
)
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture
def page_path(cli):
    pairs = [(HOSTILE, HOSTILE[::-1]), ("ab", "<b>c</b>"), ("d", "e")]
    options = sets(*QUICK, "task.held_out=false", "task.tokenizer=char", "train.snapshots=3")
    cli("train", text_task(pairs), *options, "--out", "run")
    assert cli("report", "run", "ab", HOSTILE, "--out", "r.html", *JSON).json["report"] == "r.html"
    return Path("r.html").resolve()


def test_a_report_has_every_part_and_no_path_or_markup_of_the_users(page_path, cli):
    cli("report", "run")
    of_texts, of_examples = page_path.read_text(), Path("report.html").read_text()
    for page in (of_texts, of_examples):
        for heading in ("Config", "Scores", "Learning curves", "Decodes", "Masks", "Beam search"):
            assert f">{heading}</" in page
        assert ">queries Q</" in page
        assert "pairs.tsv" in page and str(Path.cwd()) not in page
        assert "<script>window" not in page and "<b>c</b>" not in page
    assert "&lt;script&gt;window" in of_texts
    assert ">The worst outputs</" in of_examples and "&lt;b&gt;c" in of_examples


def test_a_report_on_a_text_quotes_no_training_row(names_run, cli):
    rows = (names_run.parent.parent / "names.tsv").read_text().splitlines()[1:]
    cells = [cell for row in rows for cell in row.split("\t")]

    def quoted(*texts):
        cli("report", names_run, *texts)
        page = Path("report.html").read_text()
        # A grid has a token to a cell, and its marks split an output.
        joined = re.sub(r"<[^>]*>|\n", "", page).replace("␣", " ")
        return joined, [cell for cell in cells if cell in page or cell in joined]

    page, found = quoted("Ada Lomelo")
    assert found == [] and "Exact match is" in page and "substitutions" not in page
    assert "&lt;s&gt;Ada Lom&lt;/s&gt;&lt;pad&gt;" in page  # the keys of the masks
    assert quoted()[1]


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_the_report_works_in_a_browser(page_path, cli):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(page_path.as_uri())

        def first_row():
            cells = page.locator("#heat td[data-query='0']").all()
            return [float(cell.get_attribute("style").split("/")[1].strip(" )")) for cell in cells]

        page.select_option("#kind", "encoder")
        page.select_option("#head", "1")
        for moment, step in [("0", 0), ("2", 12)]:
            page.fill("#moment", moment)
            assert page.inner_text("#moment-name") == f"step {step}"
            shown = cli("inspect-attention", "run", "ab", "--step", step, *JSON).json["encoder"]
            assert first_row() == pytest.approx(shown[0][1][0], abs=1 / 255)

        page.hover("#links text[data-query='1']")
        assert page.locator("#heat th.lit[data-query='1']").count() == 1
        assert page.locator("#links text.lit[data-key]").count() >= 1
        lit = page.locator("#links line.lit").all()
        assert lit and {line.get_attribute("data-query") for line in lit} == {"1"}
        assert "“b” gives" in page.inner_text("#reading")

        [shown_head] = page.locator(".worked[open]:visible").all()
        kind, layer, head = shown_head.locator("summary").inner_text().split(":")
        options = ["--kind", kind, "--layer", layer, "--head", head, "--worked", *JSON]
        weights = cli("inspect-attention", "run", "ab", *options).json["worked"]["weights"]
        assert "\t".join(f"{weight:.3f}" for weight in weights[0]) in shown_head.inner_text()
        assert "The encoder reads ab" in page.inner_text(".beam:visible")

        page.select_option("#sentence", index=1)
        assert page.locator(".worked:visible").count() == 0  # that sentence is too long
        assert HOSTILE in page.inner_text("body") and page.evaluate("window.hacked") is None
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert requests == [page_path.as_uri()] and errors == []


def test_a_report_needs_neither_text_nor_data_nor_training(copy_run, page_path, cli, refused):
    Path("pairs.tsv").unlink()
    for model in ([copy_run], ["run"], ["run", "ab", "--step", 6], ["copy", "--untrained"]):
        cli("report", *model)
        assert "<h2>Masks" in Path("report.html").read_text()
    assert ".html" in refused("report", "run", "--out", "run/run.json")
    assert "limited to 100" in refused("report", copy_run, "1 " * 101)
