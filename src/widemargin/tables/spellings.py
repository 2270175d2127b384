"""Deciding whether two spellings of a label or a category are one value."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

_WHOLE = re.compile(r"[-+]?[0-9]{1,100}")
_DECIMAL = re.compile(r"[-+]?[0-9]*\.[0-9]+")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
# As people and programs write a whole number. 007, 12E3 and 1,000 may be something else.
_PLAINLY_WHOLE = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]{0,14})(?:\.0*|,(?!000$)0+)?|[0-9]\.[0-9]+[eE]\+[01][0-9])"
)
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:,[0-9]{3})+")
# Word processors and phones replace quotes and hyphens as they are typed.
_AS_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013", "''\"\"---")
_RARE = 0.1  # The share of a value's rows that slips make at most.


def written_key(text: str) -> str:
    """A value as it was typed, before any program changed its spaces, accents or quotes."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_AS_TYPED).split())


def loose_key(text: str) -> str:
    """What is left of a value without its spacing, letter case, full stop or number format."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if _WHOLE.fullmatch(text):
        return str(int(text))
    if _DECIMAL.fullmatch(text):
        return repr(float(text)).removesuffix(".0")
    return text.casefold().removesuffix(".") if len(text) > 2 else text  # AA, Aa and aa differ.


def number_key(text: str) -> str:
    """One spelling for each number. Other text, and more digits than float64 holds, stay."""
    if _THOUSANDS.fullmatch(text):
        return text.replace(",", "").removeprefix("+")
    if not _NUMBER.fullmatch(text) or (len(text) > 15 and text.isdecimal()):
        return text
    return repr(float(text.replace(",", ".")) + 0.0).removesuffix(".0")


def alike(values: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    """The groups of two or more ``values`` that share a ``key``."""
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def is_plainly_whole(text: str) -> bool:
    return bool(_PLAINLY_WHOLE.fullmatch(text)) and number_key(text).lstrip("-").isdecimal()


def codes_that_look_equal(values: Iterable[str]) -> list[list[str]]:
    """Groups such as 3.1 and 3.10, or 1 and 01, which are one number but may be two codes."""
    values = list(values)
    if all(map(is_plainly_whole, filter(_NUMBER.fullmatch, values))):
        return []

    def plain(text: str) -> str:
        return re.sub(r"^\+?(-?)0?(?=[.,])|^\+|[.,]0$", r"\1", text).replace(",", ".")

    values = [re.sub(r"^-(?=0[.,]0+$)", "", value) for value in values]  # Rounded from below zero.
    return [group for group in alike(values, number_key) if len(set(map(plain, group))) > 1]


def plain_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """The usual spelling of each value, among those that plainly mean it, such as 1 and 1.0."""
    are_codes = bool(codes_that_look_equal(counts))
    usual: dict[str, str] = {}
    return {
        value: usual.setdefault(written_key(value if are_codes else number_key(value)), value)
        for value in sorted(counts, key=lambda value: -counts[value])
    }


def are_slips(group: list[str], counts: Mapping[str, int]) -> bool:
    """Whether spellings with one ``loose_key`` are typing slips, as against AaBb and AABB."""
    usual, *others = sorted(group, key=lambda value: -counts[value])
    if _NUMBER.fullmatch(usual):  # A rare 3.10 is no slip for 3.1. A lost leading zero is one.
        return all(_WHOLE.fullmatch(value) or is_plainly_whole(value) for value in group)
    slips = sum(counts[value] for value in others)
    if slips <= max(1, _RARE * (slips + counts[usual])):
        return True
    is_word = len(set(filter(str.isalpha, usual.lower()))) > 2 and len(counts) > len(group)
    return all(
        value.rstrip(".") == usual.rstrip(".")
        or (is_word and value in (value.lower(), value.upper(), value.title(), value.capitalize()))
        for value in others
    )
