"""Reading VCF a record at a time, and writing it with more fields."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from widemargin.io.atomic import replacing
from widemargin.runtime.extras import import_extra
from widemargin.runtime.inputs import FilePath

Record = Any  # cyvcf2's Variant.


@contextmanager
def open_vcf(path: FilePath, with_samples: bool) -> Iterator[Any]:
    """Plain, gzipped or bgzipped VCF, or BCF. ``-`` is standard input."""
    cyvcf2, name = import_extra("cyvcf2", "A VCF file", "genomics"), os.fspath(path)
    if name != "-":
        os.stat(path)
        name = os.path.abspath(path)  # Or htslib would take some names for addresses.
    try:
        reader = cyvcf2.VCF(name, lazy=True, samples=None if with_samples else [])
    except Exception:  # It raises the base class.
        raise ValueError(
            f"{path} is not VCF. That starts with the line '##fileformat=VCFv4.2', has a line "
            "'#CHROM POS ID REF ALT QUAL FILTER INFO' above its records, and separates by tabs. "
            "Its lines end in a line feed, with no space before it."
        ) from None
    try:
        yield reader
    finally:
        reader.close()


def records_of(path: FilePath, reader: Any) -> Iterator[Record]:
    count = 0
    try:
        for record in reader:
            count += 1
            if record.CHROM.strip():  # An empty line is a record to htslib.
                yield record
    except Exception:
        raise ValueError(
            f"{path}: record {count + 1:,} is malformed, or is cut short. VCF separates by tabs, "
            "and has no blank lines."
        ) from None


@contextmanager
def annotating(
    reader: Any, output: Path, fields: Mapping[str, str]
) -> Iterator[Callable[[Record], object]]:
    """What writes a record. Each of the INFO ``fields`` has a number for each alternative."""
    cyvcf2 = import_extra("cyvcf2", "A VCF file", "genomics")
    for name, meaning in fields.items():
        reader.add_info_to_header(
            {"ID": name, "Number": "A", "Type": "Float", "Description": meaning}
        )
    with replacing(output) as scratch:
        mode = "wz" if output.suffix.lower() in (".gz", ".bgz") else "w"
        writer = cyvcf2.Writer(os.path.abspath(scratch), reader, mode=mode)

        def write(record: Record) -> None:
            try:
                writer.write_record(record)
            except Exception:
                # The first use of a tag that the header lacks is refused. Parsing it declares it.
                writer.variant_from_string(line := str(record).rstrip("\n"))
                writer.write_record(writer.variant_from_string(line))

        try:
            writer.write_header()
            yield write
        finally:
            writer.close()
