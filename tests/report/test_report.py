import base64
import html
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from sklearn.svm import SVC

import widemargin as wm
from widemargin.report import write_html

SCRIPT = "<script>alert(1)</script>"
LABELS = [SCRIPT, "$x$", "=1+1", r"$\frac$", "_日本語"]
COLUMNS = ['"><img src=x>', "$y^$", "{{ 7 * 7 }}"]


@pytest.fixture
def page(tmp_path):
    def page(model, *arguments, **options):
        write_html(model, tmp_path / "page.html", *arguments, **options)
        return (tmp_path / "page.html").read_text("utf-8")

    return page


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    rng, kind = np.random.default_rng(0), np.arange(100) % 5
    X = pd.DataFrame(rng.normal(size=(100, 2)) + 2 * kind[:, None], columns=COLUMNS[:2])
    X[COLUMNS[2]] = rng.choice([SCRIPT, "$a_$\x07"], 100)
    y = pd.Series(np.array(LABELS)[kind], name=SCRIPT)
    grid = {"estimator__C": [1, 10], "estimator__gamma": [0.1, 1]}
    search = wm.SVMSearchCV(wm.TableModel(wm.SVC(probability=True)), grid, cv=2).fit(X, y)
    path = tmp_path_factory.mktemp("report") / "page.html"
    write_html(search, path, X, y, title=f"</title>{SCRIPT}")
    return path


def titles(text):
    return [html.unescape(title) for title in re.findall("<h3>(.*?)</h3>", text)]


def tiles(text):
    return dict(re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", text))


def pictures(text):
    found = re.findall(r'<img alt="(.*?)" src="data:image/svg\+xml;base64,(.*?)">', text)
    return {title: ElementTree.fromstring(base64.b64decode(data)) for title, data in found}


def test_a_classifiers_report_has_every_part(hostile):
    assert set(titles(hostile.read_text("utf-8"))) >= {
        *("Columns", "By class", "Confusion", "Margins", "Calibration", "Decision surface"),
        *("Importance", "The search", "As a network", "Certificate", "Margin report"),
    }


def test_labels_stay_text_in_the_page_and_its_pictures(hostile):
    text = hostile.read_text("utf-8")
    assert "<script" not in text
    assert "<img src=x" not in text
    assert {*LABELS, *COLUMNS} <= set(map(html.unescape, re.findall("<td.*?>(.*?)</td>", text)))
    drawn = pictures(text)
    assert set(LABELS) <= set(drawn["Decision surface"].itertext())
    assert set(COLUMNS) <= set(drawn["Importance"].itertext())
    for title in ("Confusion", "Margins", "As a network"):
        assert set(LABELS[1:]) <= set(drawn[title].itertext())
    assert not [node for svg in drawn.values() for node in svg.iter() if "script" in node.tag]


def test_chromium_shows_every_picture_and_runs_nothing(hostile, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("chromium is not on PATH")
    # The report may run no script, so a page around it does the looking.
    (tmp_path / "probe.html").write_text(f"""
        <iframe src="{hostile.as_uri()}" width="1100"></iframe><pre></pre>
        <script>onload = () => {{
          const page = frames[0].document, images = [...page.images];
          document.querySelector("pre").textContent = [
            images.filter(image => image.naturalWidth > 0).length, images.length,
            page.scripts.length, frames[0].performance.getEntriesByType("resource").length,
            page.documentElement.scrollWidth <= 1100, page.querySelector("h1").textContent,
          ].join(" ");
        }}</script>""")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom "
    flags += "--disable-background-networking --disable-component-update "
    flags += "--allow-file-access-from-files"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile, probe = f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()
    shown = subprocess.run(
        [browser, *flags.split(), profile, probe], capture_output=True, check=True, timeout=180
    )
    found = html.unescape(re.search("<pre>(.*)</pre>", shown.stdout.decode())[1])
    count = len(pictures(hostile.read_text("utf-8")))
    assert count >= 9
    assert found == f"{count} {count} 0 0 true </title>{SCRIPT}"


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("one class", "The most unusual"),
        ("text", "Top words"),
        ("low rank", "Importance"),
        ("precomputed", "Margin report"),
    ],
)
def test_each_kind_of_model_has_its_part(fitted, page, name, title):
    assert {title, "Certificate", "Decision surface"} <= set(titles(page(*fitted(name))))


@pytest.mark.slow
def test_every_model_has_a_report(each, page):
    assert {"Decision surface", "As a network"} <= set(pictures(page(*each)))


def test_sequences_get_logos(fitted, page):
    pytest.importorskip("logomaker")
    assert sum(title.startswith("Logo of") for title in titles(page(*fitted("dna")))) == 3


def test_regression_scores_leave_out_empty_targets(fitted, page):
    model, X, y = fitted("svr")
    text = page(model, X, np.append(y[:-1], np.nan))
    assert tiles(text)["R²"] == f"{r2_score(y[:-1], model.predict(X[:-1])):.3f}"
    assert "These are the training rows" in text


def test_unknown_labels_count_as_errors(fitted, page):
    model, X, y = fitted("pipeline")
    X, y = X + 1, np.append(y[:-6], [7] * 6)
    text = page(model, X, y)
    assert tiles(text)["Accuracy"] == f"{model.score(X, y):.2%}"
    assert "not its training set" in text


def test_a_low_rank_machine_of_full_rank_has_the_exact_margin(fitted):
    X, y = fitted("rbf")[1:]
    exact, low = wm.SVC().fit(X, y), wm.LowRankSVC(rank=60, loss="hinge", tol=1e-7).fit(X, y)
    margins = [wm.theory.margin_report(model, X, y).margin for model in (exact, low)]
    assert margins[1] == pytest.approx(margins[0], rel=1e-2)


def test_an_imported_model_claims_no_certificate(fitted, page):
    X, y = fitted("poly")[1:]
    text = page(wm.io.from_sklearn(SVC().fit(X, y)), X, y)
    assert tiles(text)["Fit"] == "imported"
    assert "does not mean that it failed" in text
    assert "Certificate" not in titles(text)


def test_one_row_without_a_label(fitted, page):
    model, X, _ = fitted("table")
    assert "there are no scores" in page(model, X[:1])


def test_a_failure_leaves_the_old_page(fitted, page, tmp_path):
    model, X, y = fitted("rbf")
    (tmp_path / "page.html").write_text("old")
    with pytest.raises(ValueError, match="features"):
        page(model, X[:, :2], y)
    assert (tmp_path / "page.html").read_text() == "old"


@pytest.mark.parametrize("probability", [True, False])
def test_two_counts_of_errors_are_explained(page, rng, probability):
    y = (np.arange(200) % 5 == 0).astype(int)
    X = rng.normal(size=(200, 2)) + y[:, None]
    model = wm.SVC(class_weight="balanced", probability=probability).fit(X, y)
    errors = np.sum(model.predict(X) != y)
    assert (errors != np.sum((model.decision_function(X) > 0) != y)) == probability
    text = page(model, X, y)
    assert ("The scores count" in text) == probability
    assert (f"{errors} errors instead, because the model decides by its" in text) == probability


def test_the_summary_gives_a_period_for_dates_and_a_unit_for_numbers(page):
    days = pd.date_range("2024-01-20", periods=30).strftime("%d/%m/%Y")
    X, y = pd.DataFrame({"day": days, "mass": [f"{i} kg" for i in range(30)]}), np.arange(30) // 15
    text = page(wm.TableModel(wm.SVC()).fit(X, y), X, y)
    assert "2024-01-20 to 2024-02-18 (day first)" in text
    assert "0 to 29, median 14.5 (in kg)" in text


def test_a_quantile_is_not_presented_as_a_mean(fitted, page):
    X, y = fitted("svr")[1:]
    model = wm.TableModel(wm.QuantileSVR(quantile=0.9)).fit(X, y)
    text = page(model, X, y)
    assert "predicts the 0.9 quantile of" in text
    assert "90% of the rows below the line" in text
    assert "perfect model" not in text


def test_logos_and_the_rule_are_of_the_positive_class(planted, page):
    pytest.importorskip("logomaker")
    X, y = planted(40)
    table = pd.DataFrame({"dna": X, "kind": np.array(["plain", "bound"])[y]})
    options = {"kernel": "GappedKmer(6, 4, 2)", "tune": False, "threshold": 0.3}
    model = wm.train(table, "kind", positive="bound", **options).model
    text = page(model, table, table["kind"])
    shown = [float(score) for score in re.findall(r"Score ([-+][\d.]*\d)", text)]
    assert shown == pytest.approx(np.sort(-model.decision_function(table))[:-4:-1], abs=0.01)
    assert "predicts by its rule" in "".join(pictures(text)["Decision surface"].itertext())
