import re
import shutil
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import regression, simulated

import bayescheck as bc
from bayescheck.core.text import rounded
from bayescheck.report.drawing import draw
from bayescheck.report.exhibits import Chart, Layer
from bayescheck.report.index import index_html
from bayescheck.report.page import report_html

HOSTILE = ["<script>alert(1)</script>", "$x$", "=SUM(A1)"]
SECTIONS = ["Does the model suit the data?", "The posterior", "What was read"]
SECTIONS += ["MCMC beside the reference", "Diagnostics", "Methods", "To reproduce"]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.573642, 0.0021, "1.574"),
        (1.5, 0.0004, "1.5000"),
        (123456.7, 300, "123,500"),
        (0.00031, 0.02, "0.0003"),
        (2.34567e-9, 3e-12, "2.346e-09"),
        (float("nan"), 0.1, "–"),
    ],
)
def test_digits_follow_the_error(value, error, text):
    assert rounded(value, error) == text


@pytest.fixture(scope="module")
def hostile():
    table = simulated(groups=[4]).rename(columns={"x": HOSTILE[1]})
    table["g"] = table["g"].map(dict(zip(["g0", "g1", "g2", "g3"], ["!", *HOSTILE], strict=True)))
    return bc.fit(bc.Regression("y ~ `$x$` + g", table), seed=1)


def test_users_text_stays_text(hostile):
    page = report_html(hostile)
    assert "<script" not in page + hostile._repr_html_()
    assert "&lt;script&gt;alert(1)" in page
    charts = [b64decode(uri) for uri in re.findall(r"svg\+xml;base64,([^\"]+)", page)]
    texts = {text.strip() for svg in charts for text in ElementTree.fromstring(svg).itertext()}
    assert {"$x$", "g[=SUM(A1)]"} <= texts
    assert not any(b"<script" in svg for svg in charts)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_phone_shows_the_whole_page_offline(hostile, tmp_path):
    from playwright.sync_api import sync_playwright

    address, asked = hostile.save(tmp_path).as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 375, "height": 700}, offline=True)
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address)
        assert page.locator("h2").all_inner_texts() == SECTIONS
        assert "Computation: verified" in page.inner_text("#verdict")
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) > 4
        assert all(widths)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        browser.close()
    assert [url for url in asked if not url.startswith("data:")] == [address]


def test_five_hundred_groups_are_folded_away():
    page = report_html(bc.fit(regression(rows=2000, groups=[500]), draws=300, seed=1))
    shown, _, folded = page.partition("<details>")
    assert shown.count("<tr") < 60
    assert folded.partition("</details>")[0].count("1|g[") == 500
    assert len(page) < 2_000_000


def test_an_inconclusive_answer_is_flagged_and_indexed(tmp_path):
    fit = bc.fit(regression("logistic"), jump=50.0, draws=50, seed=1)
    assert "Not to be relied on" in fit.save(tmp_path / "a run").read_text()
    index = index_html(tmp_path)
    assert 'href="a%20run/report.html"' in index
    assert ">inconclusive<" in index


def test_an_effect_chart_moves_grouped_data_to_the_typical_group():
    rng, codes = np.random.default_rng(0), np.arange(200) % 10
    x = rng.normal(size=200)
    table = {"x": x, "g": codes, "y": x + rng.normal(0, 20, 10)[codes] + rng.normal(0, 0.1, 200)}
    points, _, line = (
        bc.fit(bc.Regression("y ~ x + (1|g)", table), seed=1).exhibits[0].charts[0].layers
    )
    assert np.std(points.y - np.interp(points.x, line.x, line.y)) == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize(("upper", "shown"), [(30, True), (1e14, False)])
def test_a_vast_band_does_not_flatten_the_data(upper, shown):
    band = Layer("band", "posterior", [0, 1], [0, 0], [1, upper])
    chart = Chart(
        title="", x_label="x", y_label="y", layers=[band, Layer("points", "data", [0, 1], [0, 4])]
    )
    bottom, top = draw(chart).axes[0].get_ylim()
    assert bottom < 0 and 4 < top < 40
    assert (top > upper) == shown
