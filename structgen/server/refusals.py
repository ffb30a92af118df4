"""The errors that the server replies with, in the shape that OpenAI's clients expect."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from structgen import errors


class RefusalError(Exception):
    """An error reply with its HTTP status. `param` names the parameter at fault, if there is one."""

    def __init__(
        self, message: str, param: str | None = None, status: int = 400, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.param = param
        self.status = status
        self.code = code

    def renamed(self, names: Mapping[str, str]) -> RefusalError:
        """The refusal for a route that has other names for some parameters."""
        if self.param is None or self.param not in names:
            return self
        name = names[self.param]
        return RefusalError(str(self).replace(self.param, name), name, self.status, self.code)

    def body(self) -> dict[str, Any]:
        kinds = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}
        kind = kinds.get(self.status, "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}


def refusal_for(error: errors.StructgenError, param: str | None = None) -> RefusalError:
    """The reply for one of structgen's errors. `param` is the parameter that gave the constraint."""
    if isinstance(error, errors.ContextLengthExceededError):
        # Clients such as LiteLLM know an overflow by OpenAI's words for it.
        message = f"This model's maximum context length is {error.context_window} tokens: {error}"
        return RefusalError(message, code="context_length_exceeded")
    if isinstance(error, errors.BudgetError):
        return RefusalError(str(error), "max_tokens", code="max_tokens_too_few")
    return RefusalError(str(error), param, 500 if isinstance(error, errors.ModelError) else 400)
