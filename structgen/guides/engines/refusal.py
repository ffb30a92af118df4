"""The error for what another engine can't do."""

from __future__ import annotations

from structgen.errors import UnsupportedError


def refusal(engine: str, what: str) -> UnsupportedError:
    return UnsupportedError(f'{engine} can\'t honour {what}.\nLeave it out, or use engine="structgen".')
