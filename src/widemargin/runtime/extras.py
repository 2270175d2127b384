"""The packages that only some jobs need."""

from importlib import import_module
from typing import Any


def import_extra(package: str, job: str, extra: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise ImportError(
            f"{job} needs {package}, of the extra {extra!r}: pip install {package}"
        ) from error
