"""Speed beside LS-GKM's own programs, on one thread each.

python -m benchmarks.genomics GKMTRAIN GKMEXPLAIN [--parts fits variants] [--sets ...] [--kinds ...]

The two paths are those of programs built from Dongwon-Lee/lsgkm and kundajelab/lsgkm.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import widemargin as wm
from benchmarks.measuring import timed
from benchmarks.strings import SEQUENCES, labelled
from widemargin import kernels as K
from widemargin.io import read_fasta, read_lsgkm_model
from widemargin.runtime.threads import using_threads
from widemargin.workflow import lsgkm

EXPLAINED, VARIANTS, BASES = 100, 10**6, 5 * 10**7


def data(name):
    if name != "NFE2":
        return labelled(f"tf_{name.replace('EP300', 'EP300_47848')}.train.fasta.xz")
    parts = [read_fasta(SEQUENCES / f"nfe2_gm12878.{c}tr.fa")["sequence"] for c in ("", "neg.")]
    return [*parts[0], *parts[1]], np.repeat([1, 0], list(map(len, parts)))


def write_fasta(path, strings):
    path.write_text("".join(f">s{i}\n{string}\n" for i, string in enumerate(strings)))
    return path


def program(*words):
    return timed(lambda: subprocess.run(list(map(str, words)), check=True, capture_output=True))[0]


def machine(kind):
    """With the settings that LS-GKM's manual gives for the Gaussian kinds."""
    is_gaussian = kind in (3, 5)
    kernel = K.GappedKmer(kind=kind, gamma=1 + is_gaussian, unknown="A")
    return wm.SVC(kernel=kernel, C=10 if is_gaussian else 1)


def fits(options, folder):
    print("| Set | Type | gkmtrain | Fit | Times | gkmexplain | Ours | Times | Scores | Shares |")
    for name in options.sets:
        X, y = data(name)
        X = np.array(X, object)
        files = [write_fasta(folder / f"{c}.fa", X[(y == 1) == c]) for c in (True, False)]
        some = write_fasta(folder / "some.fa", X[y == 1][:EXPLAINED])
        for kind in options.kinds:
            model, path = machine(kind), folder / "m.model.txt"
            flags = "-t", kind, "-c", model.C, "-g", model.kernel.gamma, "-m", 4000
            theirs = program(options.gkmtrain, *flags, *files, folder / "m")
            ours = np.median([timed(model.fit, X, y)[0] for _ in range(1 if len(X) > 5000 else 3)])
            scores = [own.decision_function(X[:200]) for own in (model, read_lsgkm_model(path))]
            path.write_text(path.read_text().replace("norc 0\n", ""))
            outputs = folder / "theirs.txt", folder / "ours.txt"
            peer = program(options.gkmexplain, "-m", 1, some, path, outputs[0])
            own = timed(lsgkm.explain, some, path, 1, outputs[1])[0]
            a, b = map(importance_in, outputs)
            errors = np.abs(np.subtract(*scores)).max(), np.abs(a - b).max() / np.abs(a).max()
            print(
                f"| {name} | {kind} | {theirs:.1f} | {ours:.2f} | {theirs / ours:.0f} | "
                f"{peer:.1f} | {own:.2f} | {peer / own:.0f} | "
                f"{errors[0]:.0e} | {errors[1]:.0e} |",
                flush=True,
            )


def importance_in(path):
    cells = (line.split("\t")[2].replace(";", ",") for line in path.read_text().splitlines())
    return np.array(",".join(cells).split(","), float)


def variants(_, folder):
    """A million substitutions in random DNA, under models of EP300's 200 bases."""
    import cyvcf2
    import pyfaidx

    rng, bases = np.random.default_rng(0), np.frombuffer(b"ACGT", np.uint8)
    codes = rng.integers(4, size=BASES, dtype=np.uint8)
    lines = np.column_stack([bases[codes].reshape(-1, 50), np.full(BASES // 50, 10, np.uint8)])
    (genome := folder / "g.fa").write_bytes(b">chr1\n" + lines.tobytes())
    with (vcf := folder / "v.vcf").open("w") as file:
        file.write(f"##fileformat=VCFv4.2\n##contig=<ID=chr1,length={BASES}>\n")
        file.write("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        for at in np.sort(rng.integers(200, BASES - 200, VARIANTS)).tolist():
            file.write(f"chr1\t{at + 1}\t.\t{'ACGT'[codes[at]]}\t{'CGTA'[codes[at]]}\t.\t.\t.\n")
    fasta = pyfaidx.Fasta(genome, as_raw=True)

    def only_read():
        for record in cyvcf2.VCF(vcf):
            _ = record.REF, record.ALT, fasta[record.CHROM][record.start - 100 : record.start + 100]

    for kind in (2, 4):
        model, reading = machine(kind).fit(*data("EP300")), timed(only_read)[0]
        seconds, count = timed(sum, map(len, wm.sequences.score_variants(model, vcf, genome)))
        print(f"Type {kind}: {count:,} variants in {seconds:.1f} s, and {reading:.1f} s to read")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gkmtrain")
    parser.add_argument("gkmexplain")
    parser.add_argument("--parts", nargs="+", default=["fits", "variants"])
    parser.add_argument("--sets", nargs="+", default=["NFE2", "CTCF", "EP300"])
    parser.add_argument("--kinds", nargs="+", type=int, default=[2, 3, 4, 5])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, using_threads(1), threadpool_limits(1):
        for kind in given.kinds:  # Whatever needs compiling.
            strings, labels = data("CTCF")
            warm = machine(kind).fit(strings[::5], labels[::5])
            wm.sequences.importance(warm, strings[:2], hypothetical=True)
        for part in given.parts:
            {"fits": fits, "variants": variants}[part](given, Path(scratch))
