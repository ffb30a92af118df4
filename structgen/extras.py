"""Imports what an extra brings, or says how to get it."""

from __future__ import annotations

import importlib
from typing import Any

from structgen.errors import ModelError


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ModelError(
            f"this needs {module}, which can't be imported ({error}).\nInstall structgen with its "
            f'"{extra}" extra: in a clone, pip install ".[{extra}]"'
        ) from None
