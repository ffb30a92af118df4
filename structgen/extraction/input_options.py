"""How an extraction's input is to be read."""

from __future__ import annotations

from dataclasses import dataclass, field

from structgen.extraction import log_format
from structgen.files import check_encoding


@dataclass(frozen=True)
class InputOptions:
    """`encoding` is that of text files that are not Unicode. With `whole_files`, each file is one document.

    A log holds the digests of its rows as they were read when it was begun. So a run that resumes an older
    log reads its input by the rules of that `log_version`.
    """

    encoding: str | None = None
    whole_files: bool = False
    log_version: int = field(default_factory=log_format.current_version)

    def __post_init__(self) -> None:
        if self.encoding is not None:
            check_encoding(self.encoding)
