"""Rows, signal and finished work are not lost, and one thing is not taken for another."""

import os
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from sklearn import metrics

import widemargin as wm
from widemargin.io import read_libsvm, read_table
from widemargin.tables.cells import with_text_inferred
from widemargin.tables.targets import infer_task

ONCE = ("-o", "m.wm", "--folds", 0)
SCORED = ("-o", "m.wm", "--no-tune")


def figure(out, title):
    return float(re.search(rf"{title}: ([\d.]+)", out)[1])


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    "row", ["{i},{text},{label}", "{label},{text}", "{text},{i}.5,{label}"], ids=str
)
@pytest.mark.parametrize("opened", [0, 60])
def test_a_stray_quote_that_a_later_one_closes(run, separator, row, opened):
    texts = [f"note {i}" for i in range(200)]
    texts[opened], texts[opened + 48] = '"big one', 'a screen of 5"'
    lines = [row.format(i=i, text=text, label="ab"[i % 2]) for i, text in enumerate(texts)]
    Path("t.csv").write_text("\n".join(lines).replace(",", separator))
    with pytest.raises(ValueError, match=f"line {opened + 1}: a quote .* line {opened + 49}"):
        read_table("t.csv")


@pytest.mark.filterwarnings("error")
def test_prose_of_several_lines_is_no_stray_quote(run):
    letters = [f"Dear Sir,\nthanks, {i} times\nYours, {name}" for i, name in enumerate("ABCDE")]
    pd.DataFrame({"y": list("ababa"), "text": letters}).to_csv("t.csv", index=False)
    assert read_table("t.csv")["text"].tolist() == letters


EXPORTS = {
    "plain": lambda text: text,
    "with a byte-order mark": lambda text: "\ufeff" + text,
    "with a title": lambda text: "Harvest\n\n" + text,
    "with units": lambda text: text.replace("\n", "\ng,cm,,\n", 1),
    "with totals": lambda text: text + "1,2,,Total\n",
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_exports_joined_end_to_end(run, fruit, export):
    table = fruit.drop(columns="id")
    parts = (export(table[start : start + 20].to_csv(index=False)) for start in (0, 20, 40))
    Path("t.csv").write_text("".join(parts))
    with pytest.warns(UserWarning, match="skipped") as caught:
        pd.testing.assert_frame_equal(
            read_table("t.csv").reset_index(drop=True), with_text_inferred(table)
        )
    assert any("header appears again" in str(warning.message) for warning in caught)


def test_joined_exports_of_words_alone_or_in_another_order(run, fruit):
    Path("t.csv").write_text(fruit[["farm", "fruit"]].to_csv(index=False) * 2)
    assert "120 rows" in run("train", "t.csv", "-t", "last", *ONCE).out
    Path("t.csv").write_text(
        fruit[["mass", "width"]].to_csv(index=False) + fruit[["width", "mass"]].to_csv(index=False)
    )
    assert re.search("line 62.*another order", run("train", "t.csv", *ONCE, status=1).err)


@pytest.mark.parametrize(
    ("good", "bad", "gap"),
    [
        ("दिल", "दाल", " "),
        ("நல்ல", "நில்லு", " "),
        ("ভালো", "ভুলি", " "),
        ("ดีมาก", "ดูมาก", ""),
        ("😀", "😡", ""),
        ("❤️", "💔", " "),
        (":)", ":(", " "),
    ],
)
def test_what_carries_a_texts_meaning(rng, good, bad, gap):
    others = ["the parcel", "came today", "from town", "by post", "at noon", "once more"]
    y = rng.random(120) < 0.5
    texts = [f"{' '.join(rng.choice(others, 4))}{gap}{good if up else bad}" for up in y]
    model = wm.TableModel().fit(texts[:80], y[:80])
    assert model.score(texts[80:], y[80:]) == 1


@pytest.mark.parametrize(
    "spell", ["{}*".format, str.lower, lambda s: s[:6], lambda s: f"{s[:5]}-{s[5:]}"]
)
def test_short_peptides_are_sequences(run, rng, spell):
    y = np.arange(200) % 2
    peptides = ["".join(rng.choice(list("ACDEFGIKLMNPQRSTV"), 10)) for _ in y]
    peptides = [spell("WHY" + p[3:] if bound else p) for p, bound in zip(peptides, y, strict=True)]
    pd.DataFrame({"peptide": peptides, "y": y}).to_csv("t.csv", index=False)
    assert figure(run("train", "t.csv", *SCORED).out, "accuracy") >= 97


def test_the_true_reason_is_given_when_no_column_is_left(run):
    pd.DataFrame({"key": [f"k{i}z" for i in range(40)], "y": [0, 1] * 20}).to_csv(
        "t.csv", index=False
    )
    assert "'key': it looks like an identifier" in run("train", "t.csv", *ONCE, status=1).err


@pytest.mark.parametrize(
    ("name", "numbers", "is_left_out"),
    [
        ("subject", np.arange(1001, 1101), True),
        ("Participant No", np.arange(100) // 2 + 500, True),
        ("n", np.append(np.arange(99), 9999), True),
        ("batch", np.arange(1001, 1101), False),
        ("ticket", 90_000 - 10 * np.arange(100), False),
    ],
)
def test_a_count_of_the_rows_in_a_file_sorted_by_class(run, rng, name, numbers, is_left_out):
    table = pd.DataFrame({name: numbers, "noise": rng.random(100), "y": np.arange(100) // 50})
    table.to_csv("t.csv", index=False)
    err = run("train", "t.csv", *ONCE).err
    assert (wm.load("m.wm").columns_[name] == "drop") == is_left_out
    assert is_left_out or re.search(f"looks like a count of the rows.*--drop {name}", err)


@pytest.mark.parametrize(
    "features",
    [
        lambda y, noise: noise + y[:, None] / 2,
        lambda y, noise: np.column_stack([noise, y + 8 * noise[:, 0]])[:, 1:],
        lambda y, noise: np.column_stack([np.sqrt(y) * np.sign(noise[:, 0]), noise[:, 1]]),
    ],
    ids=["clear", "noisy", "curved"],
)
def test_whole_scores_are_a_regression_if_their_order_matters(run, rng, features):
    y = rng.integers(0, 41, 600)
    X = pd.DataFrame(features(y, rng.normal(size=(600, 5)))).add_prefix("x")
    X.assign(y=y).to_csv("t.csv", index=False)
    assert re.search("regression .* order .*--task", run("train", "t.csv", *ONCE).out)
    assert isinstance(wm.TableModel().fit(X, y).estimator_, wm.SVR)
    assert isinstance(wm.TableModel().fit(X, rng.permutation(41)[y]).estimator_, wm.SVC)


@pytest.mark.parametrize("name", ["letter.scale.xz", "sector.scale.xz"])
def test_numbered_classes_stay_classes(data_dir, name):
    X, y = read_libsvm(data_dir / "vectors" / name)
    assert infer_task(y, lambda: X)[0] == "classification"


@pytest.mark.parametrize(
    "target", [[0, 1] * 50 + [0.5], [1, 2, 3] * 30 + [2.5], [*range(26)] * 20 + [99]]
)
def test_one_odd_target_does_not_change_the_task(target):
    task, reason = infer_task(target)
    assert task == "classification"
    assert f"one row's {target[-1]}" in reason


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ("CD4+", "CD4-"),
        ("CD4+", "CD4"),
        ("price ($)", "price (€)"),
        ("x1.1", "x11"),
        ("t+1", "t-1"),
        ("a/b", "a*b"),
        ("दिल", "दाल"),
    ],
)
def test_a_column_does_not_stand_in_for_another(trained, given):
    model = wm.TableModel().fit(pd.DataFrame({trained: [0.5, 1.5, 2, 3]}), [0, 0, 1, 1])
    with pytest.raises(ValueError, match="needs the column"):
        model.predict(pd.DataFrame({given: [1.5]}))


@pytest.mark.parametrize("given", ["Body Mass (g)", "body.mass.g", "bodyMassG", "body-mass-g"])
def test_a_loose_match_is_named(run, fruit, given):
    fruit.rename(columns={"mass": "body_mass_g"}).to_csv("t.csv", index=False)
    fruit.rename(columns={"mass": given}).to_csv("new.csv", index=False)
    run("train", "t.csv", "-t", "fruit", *ONCE)
    result = run("predict", "m.wm", "new.csv")
    assert result.out.split()[1:] == fruit["fruit"].tolist()
    assert f"Took {given!r} for 'body_mass_g'" in result.err


@pytest.mark.parametrize(
    ("trained", "given"), [("{} kg", "{} lb"), ("{}%", "{}"), ("{}", "{}%"), ("${}", "€{}")]
)
def test_a_target_in_another_unit(run, fruit, trained, given):
    for name, unit in {"t.csv": trained, "new.csv": given}.items():
        fruit.assign(mass=fruit["mass"].map(unit.format)).to_csv(name, index=False)
    run("train", "t.csv", "-t", "mass", *ONCE)
    assert "in training" not in run("evaluate", "m.wm", "t.csv").err
    assert re.search("'mass' has .* in training", run("evaluate", "m.wm", "new.csv").err)
    with pytest.warns(UserWarning, match="'mass' has .* in training"):
        wm.load("m.wm").score(fruit, fruit["mass"].map(given.format))


@pytest.mark.parametrize(
    ("options", "dropped"),
    [
        ("-t fruit --scale none --scale range", "none is dropped"),
        ("-t fruit -C 1 -C 2", "1 is dropped"),
        ("-t fruit --kernel poly --kernel=rbf", "poly is dropped"),
        ("-t fruit --column farm=text --drop farm", "text is ignored"),
        ("-t fruit -C 3 --set C=4", "3.0 is ignored"),
        ("-t fruit --class-weight pear=2,pear=3", "2 is ignored"),
    ],
)
def test_a_repeated_option_names_what_is_dropped(run, fruit, options, dropped):
    assert dropped in run("train", "fruit.csv", *ONCE, *options.split()).err


@pytest.mark.parametrize("join", [";".join, "|".join, ", ".join, " & ".join, " ".join, str])
def test_labels_that_are_lists(run, rng, fruit, join):
    topics = [
        rng.choice(["acq", "usd", "uk"], 1 + i % 3, replace=False).tolist() for i in range(60)
    ]
    fruit.assign(y=list(map(join, topics))).to_csv("t.csv", index=False)
    assert "look like lists" in run("train", "t.csv", "-t", "y", *ONCE).err
    fruit.assign(y=fruit["fruit"] + ", raw").to_csv("t.csv", index=False)
    assert "lists" not in run("train", "t.csv", "-t", "y", *ONCE).err


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ("-t fruit", "Using 20 folds, not 60: each needs a row of two classes"),
        ("-t mass", "Using 30 folds, not 60: each needs two rows"),
        ("-t fruit --groups farm", "Using 2 folds, not 60: there are only 2 groups"),
    ],
)
def test_fewer_folds_than_were_asked_for(run, fruit, options, why):
    assert why in run("train", "fruit.csv", *SCORED, "--folds", 60, *options.split()).err


def test_records_that_are_in_both_classes(run, rng):
    dna = ["".join(rng.choice(list("ACGT"), 40)) for _ in range(100)]
    for name, records in {"pos.fa": dna[:60], "neg.fa": map(str.lower, dna[40:])}.items():
        Path(name).write_text("".join(f">{name}{i}\n{s}\n" for i, s in enumerate(records)))
    err = run("train", "pos.fa", "--negatives", "neg.fa", *ONCE).err
    assert re.search("20 of 120 rows, such as record 'neg.fa0'.* also in another class", err)


@pytest.fixture
def claims(tmp_path, rng):
    """Two overlapping classes, of which the first in sorted order is rare."""

    def draw(name, count, share):
        fraud = np.arange(count) < share * count
        table = pd.DataFrame(rng.normal(size=(count, 2)) + 1.2 * fraud[:, None], columns=["a", "b"])
        table["y"] = np.where(fraud, "fraud", "ok")
        table.to_csv(tmp_path / name, index=False)
        return table

    draw("t.csv", 800, 0.05)
    return draw("new.csv", 4000, 0.6)


def test_the_printed_score_is_that_of_the_model_that_is_saved(run, claims):
    options = ["--probability", "--class-weight", "balanced"]
    printed = figure(run("train", "t.csv", *SCORED, *options).out, "balanced accuracy")
    assert printed > 65
    reached = figure(run("evaluate", "m.wm", "new.csv").out, "Balanced accuracy")
    assert reached == pytest.approx(printed, abs=8)


def test_auprc_is_of_the_class_that_was_rarer_in_training(run, claims):
    out = run("train", "t.csv", *SCORED, "--scoring", "f1").out
    assert re.search(
        r"f1: 0.9\d+ \(of class ok\), auROC.*auPRC: 0.[1-5]\d+ \(of class fraud\)", out
    )
    scores = wm.load("m.wm").decision_function(claims)
    for label, sign, options in [("fraud", -1, []), ("ok", 1, ["--positive", "ok"])]:
        area = metrics.average_precision_score(claims["y"] == label, sign * scores)
        out = run("evaluate", "m.wm", "new.csv", *options).out
        assert f"auPRC: {area:.4f} (of class {label})" in out


def test_the_positive_class_can_be_chosen(run, claims):
    def scores(*options):
        run("predict", "m.wm", "new.csv", "--scores", "-o", "p.csv", *options)
        return pd.read_csv("p.csv")

    out = run("train", "t.csv", *SCORED, "--scoring", "recall", "--positive", "fraud").out
    assert re.search(r"recall: 0.[0-4]\d+ \(of class fraud\)", out)
    assert ((scores()["score"] > 0) == (scores()["prediction"] == "fraud")).all()
    assert (scores("--positive", "ok")["score"] == -scores()["score"]).all()
    assert "one of 'fraud', 'ok'" in run("train", "t.csv", *ONCE, "--positive", "x", status=1).err
    assert "two classes" in run("train", "t.csv", "-t", "a", *ONCE, "--positive", 1, status=1).err


def test_with_negatives_the_score_is_of_class_1(run, rng):
    for name, count in {"pos.fa": 30, "neg.fa": 10}.items():
        dna = ("".join(rng.choice(list("ACGT"), 40)) for _ in range(count))
        Path(name).write_text("".join(f">{name}{i}\n{s}\n" for i, s in enumerate(dna)))
    assert "(of class 1)" in run("train", "pos.fa", "--negatives", "neg.fa", *SCORED).out
    assert "(of class 1)" in run("evaluate", "m.wm", "pos.fa", "--negatives", "neg.fa").out


def test_a_table_model_as_shap_handles_it(fruit):
    y = fruit.pop("mass")
    model = wm.TableModel().fit(fruit, y)
    expected = model.predict(fruit)
    model.feature_names_in_ = None
    np.testing.assert_array_equal(model.predict(fruit.to_numpy()), expected)
    assert model.fit(fruit, y).feature_names_in_.tolist() == list(fruit)


@pytest.mark.parametrize("kind", ["dictionary", "list", "shared starts"])
def test_a_small_parquet_file_that_unpacks_to_gigabytes(run, kind):
    cells = pa.DictionaryArray.from_arrays(np.zeros(30_000, np.int32), ["x" * 100_000])
    settings = {"compression": "zstd", "store_schema": False}
    if kind == "list":
        cells = pa.ListArray.from_arrays(np.arange(30_001, dtype=np.int32), cells)
    if kind == "shared starts":
        cells = pa.chunked_array([cells[:100].cast(pa.string())] * 30)
        settings |= {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    parquet.write_table(pa.table({"a": cells}), "t.parquet", **settings)
    with pytest.raises(ValueError, match="repeats text so often"):
        read_table("t.parquet")


def test_short_rows_take_no_more_than_ten_times_their_size(run):
    Path("t.csv").write_text("a,b\n" + "1,0\n" * 500_000)
    pool, usual = pa.proxy_memory_pool(pa.default_memory_pool()), pa.default_memory_pool()
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        assert len(read_table("t.csv")) == 500_000
        peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)
    assert peak < 10 * 2_000_000


def test_an_output_that_cannot_be_written_is_found_before_the_fit(run, fruit):
    Path("link.wm").symlink_to("nowhere/m.wm")
    for name in ["link.wm", "x" * 300, *["/proc/m.wm"] * (sys.platform == "linux")]:
        assert "Read" not in run("train", "fruit.csv", "-t", "fruit", "-o", name, status=1).out
    for name in ("x" * 247 + ".wm", "é" * 124 + ".wm"):
        run("train", "fruit.csv", "-t", "fruit", "--folds", 0, "-o", name)
        assert wm.load(name).score(fruit, fruit["fruit"]) == 1


@pytest.mark.parametrize(
    "command", ["train -o m.onnx", "predict m.wm -o p.json", "report m.wm -o r.png"]
)
def test_an_ending_that_promises_another_format(run, command):
    assert "Name the output" in run(*command.split(), "t.csv", status=1).err


def test_the_model_is_saved_when_no_one_reads_the_output(run, fruit):
    reader, writer = os.pipe()
    os.close(reader)
    command = [
        sys.executable,
        "-m",
        "widemargin",
        "train",
        "fruit.csv",
        "-t",
        "fruit",
        "-o",
        "m.wm",
    ]
    status = subprocess.run([*command, "--folds", "2"], stdout=writer, stderr=writer).returncode
    os.close(writer)
    assert status == 0
    assert wm.load("m.wm").score(fruit, fruit["fruit"]) == 1


def test_a_terminal_shows_escape_characters_as_text(run, fruit, monkeypatch):
    fruit.replace("pear", "\x1b[2Jpear").to_csv("t.csv", index=False)
    run("train", "t.csv", "-t", "fruit", "--probability", *ONCE)
    assert "\x1b[2Jpear" in run("predict", "m.wm", "t.csv").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = run("predict", "m.wm", "t.csv", "--keep", "fruit").out
    assert "\x1b" not in out
    assert "\\x1b[2Jpear" in out


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["1 1:2\n-1 2:1\n", ">a 1\nACGTACGT\n>b 0\nTTGTACGA\n"])
def test_other_formats_in_another_encoding(run, encoding, text):
    Path("data").write_text(text, encoding)
    assert re.search(
        "Read data: 2 (rows|seq)", run("train", "data", "--encoding", encoding, *ONCE).out
    )


@pytest.mark.parametrize(
    ("name", "shape"),
    [("auto-mpg.data", (398, 9)), ("seeds_dataset.txt", (210, 8)), ("iris.tab", (150, 5))],
)
@pytest.mark.filterwarnings("ignore:.*Orange")
def test_files_as_their_authors_saved_them(data_dir, name, shape):
    assert read_table(data_dir / "as-saved" / name).shape == shape


@pytest.mark.parametrize(
    ("row", "last"),
    [
        ('{0}   2.5  3\t"ford pinto"', "ford pinto"),
        ('{0} 2.5 3 "ford pinto"', "ford pinto"),
        ("{0}\t2.5\t{1}3\t4", 4),
    ],
)
def test_tabs_and_spaces_mixed(run, row, last):
    Path("t.dat").write_text("\n".join(row.format(i, "\t" * (i == 250)) for i in range(300)))
    assert read_table("t.dat").to_numpy().tolist() == [[i, 2.5, 3, last] for i in range(300)]


@pytest.mark.parametrize(
    "text",
    [
        'id,text\nu3f,one\nk9a,"two\nzz1,a 12"\nb2c,four\n',
        'text\none\n"two\nthree\na 12"\nfive\n',
        'y,text\na,"Prices\n1,200 for the bike\n2,500 for the car"\nb,two\n',
    ],
)
def test_a_few_lines_in_one_cell_that_may_be_rows(run, text):
    Path("t.csv").write_text(text)
    with pytest.warns(UserWarning, match=r"line \d: a quote opens a cell"):
        read_table("t.csv")


def test_one_rising_row_is_not_a_header(run, rng):
    table = pd.DataFrame(rng.normal(size=(40, 8))).assign(y=["up", "down"] * 20)
    table.iloc[0, :8] = [0.7, 0.9, 1.1, 1.8, 2.5, 2.9, 3.1, 3.7]
    table.to_csv("t.csv", index=False, header=False)
    table.iloc[:3, :8].to_csv("new.csv", index=False, header=False)
    assert "40 rows" in run("train", "t.csv", *ONCE).out
    result = run("predict", "m.wm", "new.csv")
    assert len(result.out.split()) == 1 + 3
    assert "header" not in result.err


@pytest.mark.parametrize(
    "names", [[450, 550, 650, 850], [*range(900, 920, 2), *range(1100, 1120, 2)]]
)
def test_bands_within_the_range_of_their_values(run, rng, names):
    values = rng.integers(200, 3000, (60, len(names)))
    table = pd.DataFrame(np.sort(values) if len(names) > 4 else values, columns=names)
    table.assign(**{"class": ["a", "b"] * 30}).to_csv("t.csv", index=False)
    assert "60 rows" in run("train", "t.csv", *ONCE).out


def test_labels_t_and_f_are_not_oranges_types(run):
    link = "see http://x.org/?" + "&".join(["k=v"] * 40)
    Path("t.tsv").write_text(f"text\tspam\nhello there\tt\n\n{link}\tf\n" + "more words\tt\n" * 8)
    assert len(read_table("t.tsv")) == 10


@pytest.mark.filterwarnings("error")
def test_ordinary_columns_get_no_warning(rng):
    X = pd.DataFrame(
        {
            "salary": rng.integers(39_000, 49_000, 200),
            "days_on_market": rng.integers(12_000, 60_000, 200),
            "price": np.sort(rng.choice(np.arange(1000, 90_000), 200, replace=False)),
            "height": np.sort(rng.integers(150, 200, 200)),
            "subject": np.append(rng.permutation(100) + 1001, rng.permutation(100) + 2001),
        }
    )
    kinds = wm.TableModel().fit(X, np.arange(200) // 100).columns_
    assert kinds == dict.fromkeys(X, "number") | {"subject": "drop"}
