"""From peaks and a genome to a model, scored variants and a browser's track."""

import gzip
import io
import re
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyBigWig
import pytest
from numpy.testing import assert_allclose

import widemargin as wm
from tests.fixtures.genomes import MOTIF, VCF_HEADER, make_genome, write_vcf
from widemargin import kernels as K
from widemargin.io import read_fasta
from widemargin.sequences import negatives

KERNEL = "GappedKmer(8, 5, 3)"
QUICK = {"kernel": KERNEL, "tune": False}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    made = make_genome(folder := tmp_path_factory.mktemp("genome"))
    made.folder = folder
    made.result = wm.train(
        folder / "peaks.bed", genome=folder / "g.fa", output=folder / "m.wm", **QUICK
    )
    return made


@pytest.fixture
def genome(made, run, tmp_path):
    shutil.copytree(made.folder, tmp_path, dirs_exist_ok=True)
    return made


def table(output):
    return pd.read_csv(io.StringIO(output.out))


def share(sequence, letters):
    return sum(map(sequence.count, letters)) / len(sequence)


def test_a_planted_motif_is_learnt_with_whole_chromosomes_held_out(made):
    assert made.result.scores["roc_auc"] > 0.95
    held = made.result.predictions
    assert held.groupby(held["name"].str.partition(":")[0])["fold"].nunique().max() == 1


def test_without_a_motif_there_is_nothing_to_learn(tmp_path):
    make_genome(tmp_path, has_motif=False, n_peaks=1500, size=1_000_000)
    scores = wm.train(tmp_path / "peaks.bed", genome=tmp_path / "g.fa", **QUICK).scores
    assert 0.45 < scores["roc_auc"] < 0.55


def test_negatives_match_their_peaks_and_overlap_nothing(genome, run):
    Path("barred.bed").write_text("chr1\t0\t100000\n")
    line = "sequences negatives peaks.bed --genome g.fa --exclude barred.bed -o"
    assert "Drew 600 negatives for 600 peaks" in run(*line.split(), "n.bed").out
    drawn = pd.read_csv("n.bed", sep="\t", header=None).iloc[:, :3].to_numpy().tolist()
    used = {name: np.zeros(len(text), int) for name, text in genome.chromosomes.items()}
    used["chr1"][:100_000] = 1
    for name, start, end in genome.peaks:
        used[name][start:end] = 1
    errors = []
    for (name, start, end), (own, first, last) in zip(drawn, genome.peaks, strict=True):
        used[name][start:end] += 1
        text, peak = genome.chromosomes[name][start:end], genome.chromosomes[own][first:last]
        assert (name, len(text), "N" in text) == (own, len(peak), False)
        errors.append([share(text, kind) - share(peak, kind) for kind in ("GCgc", "acgt")])
    assert max(own.max() for own in used.values()) == 1
    assert np.mean(np.abs(errors).max(axis=1) < 0.021) > 0.95
    run(*line.split(), "n.fa")
    assert read_fasta("n.fa")["name"].tolist() == [f"{n}:{a}-{b}" for n, a, b in drawn]
    run(*line.split(), "other.bed", "--seed", 1)
    assert Path("other.bed").read_text() != Path("n.bed").read_text()
    for path in ("n.bed", "n.fa"):
        scored = run("evaluate", "m.wm", "peaks.bed", "--genome", "g.fa", "--negatives", path)
        assert "of 1,200 rows" in scored.out


def test_intervals_are_read_as_their_sequences(genome, run):
    text, model = genome.chromosomes["chr2"], genome.result.model
    Path("p.narrowPeak").write_text(
        "My peaks\nchrom\tstart\tend\ntrack name=x\n\n"
        "2\t1000\t1300\ta\t0\t.\t5\t-1\t-1\t70\r\n2\t2000\t2101\tb\t0\t.\t5\t-1\t-1\t-1\n"
        "chrUn\t5\t90\tc\t0\t.\t5\t-1\t-1\t3\n"
    )
    whole = run("predict", "m.wm", "p.narrowPeak", "--genome", "g.fa")
    assert "left out 1 of 3 intervals" in whole.err
    assert_allclose(
        table(whole)["score"], model.decision_function([text[1000:1300], text[2000:2101]])
    )
    cut = table(run("predict", "m.wm", "p.narrowPeak", "--genome", "g.fa", "--width", 40))
    assert cut["name"].tolist() == ["chr2:1050-1090", "chr2:2030-2070"]
    Path("minus.bed").write_text("chr2 1000 1020 a 0 -\n")
    letters = table(run("sequences", "importance", "m.wm", "minus.bed", "--genome", "g.fa"))[
        "letter"
    ]
    assert "".join(letters).upper() == text[1000:1020].upper()[::-1].translate(
        str.maketrans("ACGT", "TGCA")
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chr1\t5\t900000\n", "line 1: the interval ends past"),
        ("chr1\t5\t90\nchr1\t90\t5\n", "line 2: the end must be greater"),
        ("chr1\t5\t90\nchr1\t1e3\t2e3\n", "line 2: expected a chromosome"),
        ("scaffold\t5\t90\n", "has no 'scaffold'"),
        ("a,b\n", "is not BED"),
    ],
)
def test_a_bad_interval_is_named(text, message, genome, run):
    Path("bad.bed").write_text(text)
    assert message in run("predict", "m.wm", "bad.bed", "--genome", "g.fa", status=1).err


def write_2bit(path, chromosomes):
    """By UCSC's description of the format: runs of N, runs of lower case, and packed bases."""

    def runs(pattern, text):
        spans = np.array([m.span() for m in re.finditer(pattern, text)], "<u4").reshape(-1, 2)
        return struct.pack("<I", len(spans)) + spans[:, 0].tobytes() + np.diff(spans).tobytes()

    index, records = b"", b""
    start = 16 + sum(5 + len(name) for name in chromosomes)
    for name, text in chromosomes.items():
        index += bytes([len(name)]) + name.encode() + struct.pack("<I", start + len(records))
        codes = text.upper().encode().translate(bytes.maketrans(b"TCAGN", b"\0\1\2\3\0"))
        packed = np.frombuffer(codes, np.uint8).reshape(-1, 4) @ np.uint8([64, 16, 4, 1])
        records += struct.pack("<I", len(text)) + runs("[Nn]+", text) + runs("[a-z]+", text)
        records += bytes(4) + packed.tobytes()
    Path(path).write_bytes(struct.pack("<4I", 0x1A412743, 0, len(chromosomes), 0) + index + records)


def test_2bit_gives_what_fasta_does(genome, run):
    write_2bit("g.2bit", genome.chromosomes)
    Path("p.bed").write_text("chr1\t1001\t1203\nchr4\t250\t450\n")
    for line in ("predict m.wm p.bed --genome {}", "scan m.wm {} --regions p.bed"):
        assert run(*line.format("g.2bit").split()).out == run(*line.format("g.fa").split()).out


def test_2bit_has_the_repeats_of_fasta(genome, run, monkeypatch):
    monkeypatch.setattr(negatives, "_PIECE", 10_007)  # So that pieces begin inside repeats.
    write_2bit("g.2bit", genome.chromosomes)
    for kind in ("fa", "2bit"):
        run("sequences", "negatives", "peaks.bed", "--genome", f"g.{kind}", "-o", f"of-{kind}.fa")
    assert Path("of-2bit.fa").read_text() == Path("of-fa.fa").read_text()
    assert 0.1 < share("".join(read_fasta("of-2bit.fa")["sequence"]), "acgt") < 0.3


def test_training_on_two_bed_files_is_training_on_their_sequences(genome, run):
    """The files differ in their columns and in how they name chromosomes."""
    peaks = genome.peaks[::5]
    others = [(name, start + 150, end + 150) for name, start, end in peaks]
    lines = (f"{n}\t{a}\t{b}\t.\t9\t.\t5.5\t-1\t-1\t50\n" for n, a, b in peaks)
    Path("p.narrowPeak").write_text("".join(lines))
    Path("n.bed").write_text("".join(f"{n[3:]}\t{a}\t{b}\n" for n, a, b in others))
    line = "train p.narrowPeak --negatives n.bed --genome g.fa --no-tune --predictions held.csv"
    assert "Drew" not in run(*line.split(), "--kernel", KERNEL, "-o", "two.wm").out
    texts = [genome.chromosomes[name][start:end] for name, start, end in peaks + others]
    direct = wm.SVC(kernel=K.GappedKmer(8, 5, 3)).fit(texts, np.repeat([1, -1], len(peaks)))
    scores = wm.load("two.wm").decision_function(texts)
    assert_allclose(scores, direct.decision_function(texts), atol=2e-3)
    held = pd.read_csv("held.csv")
    folds = held.groupby(held["name"].str.partition(":")[0])["fold"].nunique()
    assert folds.to_dict() == dict.fromkeys(genome.chromosomes, 1)


def tool(*words):
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed (Debian: bcftools, tabix)")
    return subprocess.run(words, capture_output=True, check=True).stdout


def write_calls(genome):
    """v.vcf, with all that BCF needs in its header, and with genotypes. It has many blocks."""
    text, places = genome.chromosomes["chr2"].upper(), range(1000, 4000)
    Path("v.vcf").write_text(
        "##fileformat=VCFv4.2\n##contig=<ID=chr1>\n##contig=<ID=chr2>\n"
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tann\tbob\n"
        + "".join(
            f"chr2\t{at + 1}\trs{at}\t{text[at]}\t{other_than(text[at])},{text[at]}T\t.\t.\t."
            "\tGT\t0/1\t2|0\n"
            for at in places
        )
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("v.bcf", "bcftools view --no-version -Ob v.vcf"),
        ("v.vcf.gz", "bgzip -c v.vcf"),
        ("v.vcf.bgz", "bgzip -c v.vcf"),
    ],
)
def test_bcf_and_bgzip_give_what_plain_vcf_does(name, words, genome, run):
    write_calls(genome)
    Path(name).write_bytes(packed := tool(*words.split()))
    line = ["sequences", "variants", "m.wm", "--genome", "g.fa"]
    plain = run(*line, "v.vcf")
    assert run(*line, name).out == plain.out
    run(*line, name, "-o", "out.vcf.gz")
    tool("bcftools", "index", "out.vcf.gz")
    cells = tool("bcftools", "query", "-f", "%delta[ %GT]\n", "out.vcf.gz").decode().split()
    assert_allclose(np.array(",".join(cells[::3]).split(","), float), table(plain)["delta"], 1e-5)
    assert (set(cells[1::3]), set(cells[2::3])) == ({"0/1"}, {"2|0"})
    Path(name).write_bytes(packed[: len(packed) * 2 // 3])
    assert "cut short" in run(*line, name, "-o", "cut.csv", status=1).err


def test_bgzipped_fasta_and_bed_are_read_whole(genome, run):
    for name in ("g.fa", "peaks.bed"):
        Path(f"{name}.gz").write_bytes(tool("bgzip", "-c", name))
    for line in ("scan m.wm g.fa{} --step 5000", "predict m.wm peaks.bed{} --genome g.fa"):
        assert run(*line.format(".gz").split()).out == run(*line.format("").split()).out
    refused = run("predict", "m.wm", "peaks.bed", "--genome", "g.fa.gz", status=1)
    assert "Unpack the genome" in refused.err


def test_a_signal_is_predicted_with_its_correlations(genome, run):
    texts = [genome.chromosomes[name][start:end] for name, start, end in genome.peaks]
    signal = np.array([share(text, "GCgc") ** 3 for text in texts])
    rows = zip(genome.peaks, signal, strict=True)
    Path("s.bed").write_text("".join(f"{n}\t{a}\t{b}\t.\t{v}\n" for (n, a, b), v in rows))
    result = wm.train("s.bed", "score", genome="g.fa", **QUICK)
    assert result.scores["pearson"] > 0.6 < result.scores["spearman"]
    found, both = (
        wm.evaluate(result.model, "s.bed", genome="g.fa"),
        pd.DataFrame([signal, result.model.predict(texts)]).T,
    )
    for name in ("pearson", "spearman"):
        assert found[name] == pytest.approx(both.corr(name).iloc[0, 1])


def other_than(base):
    return "A" if base.upper() != "A" else "C"


def test_variants_that_break_the_motif_rank_first(genome, run):
    places = [
        (name, start + offset) for name, start, _ in genome.peaks[:40] for offset in (10, 50, 300)
    ]
    bases = [genome.chromosomes[name][at] for name, at in places]
    write_vcf("v.vcf", [(*place, b, other_than(b)) for place, b in zip(places, bases, strict=True)])
    found = table(run("sequences", "variants", "m.wm", "v.vcf", "--genome", "g.fa"))
    for column in ("delta", "deltasvm"):
        assert set(found[column].nsmallest(40).index % 3) == {1}


@pytest.mark.parametrize("kernel", [K.GappedKmer(8, 5, 3, kind=4), K.GappedKmer(8, 5, 3, kind=3)])
def test_each_score_is_its_definition(kernel, genome, planted):
    model, text = wm.SVC(kernel=kernel).fit(*planted(40, 41)), genome.chromosomes["chr3"].upper()
    at = next(i for i in range(5000, 6000) if text.startswith("GACTG", i))
    write_vcf("v.vcf", [("3", at + 1, "A", "G,t"), ("chr3", at, "GAC", "G,GATTC,GCC")])
    # Where each change starts, what it removes, and what it inserts.
    changes = [(1, 1, "G"), (1, 1, "T"), (1, 2, ""), (2, 0, "TT"), (1, 1, "C")]
    found = pd.concat(wm.sequences.score_variants(model, "v.vcf", "g.fa"))

    def words(x):
        scores = model.decision_function([x[i : i + 8] for i in range(len(x) - 7)])
        return np.sum(scores - model.decision_function(["N" * 8]))

    for (offset, removed, new), row in zip(changes, found.itertuples(), strict=True):
        start, end, left = at + offset, at + offset + removed, (41 - removed) // 2
        old = text[start - left : start - left + 41]
        changed = old[:left] + new + text[end : start - left + 41]
        assert row.delta == pytest.approx(np.diff(model.decision_function([old, changed]))[0])
        assert row.deltasvm == pytest.approx(words(changed) - words(old))


def test_what_cannot_be_scored_is_skipped_and_counted(genome, run):
    text = genome.chromosomes["chr1"].upper()
    base, last = text[5000], len(text) - 1
    third = next(b for b in "ACGT" if b not in (base, other_than(base)))
    write_vcf(
        "v.vcf",
        [
            ("chr1", 5000, base, f"<DEL>,{other_than(base)},*"),
            ("chr1", 5000, other_than(base), third),
            ("chr1", 5000, other_than(base), base),
            ("chr1", last, text[last], other_than(text[last])),
            ("chr9", 5000, "A", "C"),
            ("chr1", 5000, base, "."),
        ],
    )
    Path("v.vcf.gz").write_bytes(gzip.compress(Path("v.vcf").read_bytes() + b"\n"))
    output = run("sequences", "variants", "m.wm", "v.vcf.gz", "--genome", "g.fa")
    found = table(output)
    assert (
        found["delta"].notna().tolist() == found["skipped"].isna().tolist() == [0, 1, 0, 0, 0, 0, 0]
    )
    assert found["skipped"].nunique() == 5
    assert "skipped 6 of 7 alleles" in output.err
    run("sequences", "variants", "m.wm", "v.vcf", "--genome", "g.fa", "-o", "out.vcf.gz")
    with gzip.open("out.vcf.gz", "rt") as file:
        lines = [line for line in file if line[0] != "#"]
    assert len(lines) == 6
    assert f"delta=.,{found['delta'][1]:.6g},.;" in lines[0]
    if shutil.which("bcftools"):
        query = ["bcftools", "query", "-i", "deltasvm>-99", "-f", "%POS\n", "out.vcf.gz"]
        assert subprocess.run(query, capture_output=True, check=True).stdout == b"5001\n"


def test_tags_that_the_header_lacks_are_copied(genome, run):
    base = genome.chromosomes["chr1"][900].upper()
    line = f"chr1\t901\t.\t{base}\t{other_than(base)}\t.\tLowQ\tDP=10"
    Path("v.vcf").write_text(f"{VCF_HEADER}{line}\n{line}\n")
    run("sequences", "variants", "m.wm", "v.vcf", "--genome", "g.fa", "-o", "out.vcf")
    assert Path("out.vcf").read_text().count(f"{line};delta=") == 2


def test_another_assembly_is_refused_and_leaves_no_file(genome, run):
    write_vcf("v.vcf", [("chr1", at, "A", "C") for at in range(1000, 1100)])
    line = "sequences variants m.wm v.vcf --genome g.fa -o out.vcf"
    assert "Give the assembly" in run(*line.split(), status=1).err
    assert not Path("out.vcf").exists()


def test_bigwig_holds_the_scan_of_just_the_regions(genome, run):
    Path("r.bed").write_text("chr2\t5100\t5333\nchr1\t900\t1000\nchr2\t5000\t5200\n")
    run("scan", "m.wm", "g.fa", "--regions", "r.bed", "-o", "s.bw")
    with pyBigWig.open("s.bw") as track:
        assert track.chroms("chr2") == 300_000
        starts, ends, scores = zip(*track.intervals("chr2"), strict=True)
    assert (starts, ends[-1]) == (tuple(range(5000, 5333, 10)), 5333)
    windows = [genome.chromosomes["chr2"][start - 45 : start + 55] for start in starts]
    assert_allclose(scores, genome.result.model.decision_function(windows), atol=1e-6)
    run("scan", "m.wm", "g.fa", "--step", 5000, "-o", "whole.bw")
    with pyBigWig.open("whole.bw") as track:
        assert len(track.intervals("chr5")) == 59


def test_tf_modisco_gets_its_two_arrays(genome, run):
    run(
        "sequences",
        "importance",
        "m.wm",
        "peaks.bed",
        "--genome",
        "g.fa",
        "--hypothetical",
        "-o",
        "x.npz",
    )
    scores, bases = (np.load(name)["arr_0"] for name in ("x.npz", "x.onehot.npz"))
    assert scores.shape == bases.shape == (600, 4, 100)
    name, start, end = genome.peaks[0]
    assert (
        "".join("ACGT"[i] for i in bases[0].argmax(axis=0))
        == genome.chromosomes[name][start:end].upper()
    )
    assert 44 <= (scores * bases).sum(axis=(0, 1)).argmax() < 56


def test_logos_give_the_score_even_beside_hypothetical_importance(genome, run):
    pytest.importorskip("logomaker")
    name, start, end = genome.peaks[0]
    Path("p.bed").write_text(f"{name}\t{start}\t{end}\n")
    line = "sequences importance m.wm p.bed --genome g.fa --hypothetical --logos logo.svg"
    run(*line.split())
    [score] = genome.result.model.decision_function([genome.chromosomes[name][start:end]])
    assert re.findall(r"score (-?[\d.]+)", Path("logo.svg").read_text()) == [f"{score:.3g}"]


def test_peaks_are_explained_and_reported_on_with_drawn_negatives(genome, run):
    data = ["m.wm", "peaks.bed", "--genome", "g.fa"]
    run("explain", *data, "--words", "-o", "words.csv")
    word = pd.read_csv("words.csv").query("towards == 1")["word"].iloc[0]
    assert word in MOTIF or word[::-1].translate(str.maketrans("ACGT", "TGCA")) in MOTIF
    run("report", *data)
    page = Path("m.html").read_text("utf-8")
    accuracy = wm.evaluate(genome.result.model, "peaks.bed", genome="g.fa")["accuracy"]
    assert f"<dt>Accuracy</dt><dd>{accuracy:.2%}</dd>" in page
    assert "the 1,200 rows that it was trained on" in page


def test_a_model_cuts_peaks_to_the_width_that_it_was_trained_on(genome, run):
    reading = "peaks.bed", "--genome", "g.fa"
    run("train", *reading, "--width", 40, "--kernel", KERNEL, "--folds", 0, "-o", "cut.wm")
    cut = run("predict", "cut.wm", *reading).out
    assert cut == run("predict", "cut.wm", *reading, "--width", 40).out
    assert cut != run("predict", "cut.wm", *reading, "--width", 60).out
