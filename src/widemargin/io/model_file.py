"""The model file: an uncompressed ZIP archive of JSON, raw arrays and a checksum."""

import hashlib
import io
import json
import os
import zipfile
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from widemargin.io.atomic import replacing
from widemargin.io.model_schema import Decoder, Encoder, is_fitted
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.version import VERSION

FORMAT = 2

_CHECKSUM_SIZE = 64
_VERSION_OF_FORMAT_1 = "0.1.0"  # The only one that wrote it.

# What a damaged archive, or a tree of the wrong shape, makes the readers raise.
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, NotImplementedError, RuntimeError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
)


class ModelFile(NamedTuple):
    model: Any
    format: int
    version: str


def save(model: BaseEstimator, path: FilePath) -> None:
    """Write a fitted model to a file, as data alone.

    Parameters
    ----------
    model : estimator
        A fitted model of widemargin's. Of a search, its best model is saved.
    path : str or path-like
        The file. If saving fails, a file already there is left as it was.

    Raises
    ------
    TypeError
        The model holds a function or a class of your own.
    ValueError
        It is a search that was not refitted, or its estimators nest over four deep.
    PermissionError
        The file cannot be written. If only the last step, replacing it, was refused, the model is
        saved beside it under the name that the message gives.

    Examples
    --------
    >>> wm.save(wm.SVC().fit([[0.0], [1.0]], ["no", "yes"]), "model.wm")
    >>> wm.load("model.wm").predict([[0.9]]).tolist()
    ['yes']
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("save takes the model first, and then the path.")
    check_is_fitted(model)
    if hasattr(model, "cv_results_") and not hasattr(model, "best_estimator_"):
        raise ValueError("This search has no best model to save. Fit it with refit=True.")
    encoder = Encoder()
    tree = {"format": FORMAT, "version": VERSION}
    tree["model"] = encoder.encode(getattr(model, "best_estimator_", model))
    text = json.dumps(tree, allow_nan=False, separators=(",", ":")).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = bytes(_CHECKSUM_SIZE)
        archive.writestr(zipfile.ZipInfo("model.json"), text)  # Undated: equal models, equal files.
        for index, array in enumerate(encoder.arrays):
            archive.writestr(zipfile.ZipInfo(f"arrays/{index}"), array)
    content = buffer.getbuffer()
    content[-_CHECKSUM_SIZE:] = _checksum(content)
    with replacing(path, is_costly=True) as scratch:
        scratch.write_bytes(content)


def load(path: FilePath) -> BaseEstimator:
    """Read a model that ``save`` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    estimator
        The fitted model.

    Raises
    ------
    ValueError
        The file is not a model, is truncated or altered, or needs a newer widemargin.
    """
    return read_model_file(path).model


def read_model_file(path: FilePath) -> ModelFile:
    with open(path, "rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(
                f"{path} is not a widemargin model file. If another program wrote it, use "
                "widemargin convert."
            )
        content = b"PK" + file.read()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            found = _read(archive, content)
    except _DAMAGE as error:
        cause = "it is cut short" if "not a zip file" in str(error) else error
        cause = "its values are nested too deeply" if isinstance(error, RecursionError) else cause
        raise ValueError(f"{path} is damaged or is not a widemargin model: {cause}.") from error
    if found.format > FORMAT:
        raise ValueError(
            f"{path} has model format {found.format}, and this widemargin reads formats up to "
            f"{FORMAT}. Upgrade widemargin."
        )
    return found


def _read(archive: zipfile.ZipFile, content: bytes) -> ModelFile:
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("it has compressed members, which save() never writes")
    if sum(max(member.file_size, member.compress_size) for member in members) > len(content):
        raise ValueError("its members claim more bytes than it has")
    tree = json.loads(archive.read("model.json"))
    if tree["format"] > FORMAT:
        return ModelFile(None, tree["format"], "")
    if content[-_CHECKSUM_SIZE:] != _checksum(content):
        raise ValueError("its checksum does not match, so it was cut short or altered")
    arrays = [archive.read(f"arrays/{index}") for index in range(len(members) - 1)]
    model = Decoder(arrays).decode(tree["model"])
    if not is_fitted(model):
        raise ValueError("it holds no fitted model")
    return ModelFile(model, tree["format"], str(tree.get("version", _VERSION_OF_FORMAT_1)))


def _checksum(content: bytes | memoryview) -> bytes:
    """Of every byte of a file before its last ones, the archive's comment, which hold this."""
    return hashlib.sha256(memoryview(content)[:-_CHECKSUM_SIZE]).hexdigest().encode()
