"""All that the server, extraction and the RL policy may use of generation and of the layers that run a model.

They get a model's `ModelCore` with `core_of`, and make requests with a `Call`. They run the requests in a
`Submission`, or with `run_all`, and read each result from an `Output`.
"""

from structgen.backends.connection import ModelName
from structgen.decoding.findings import confidences, forced_pointers
from structgen.decoding.job import Job
from structgen.decoding.output import FinishReason, Output
from structgen.decoding.request import Request
from structgen.decoding.samplers import Multinomial
from structgen.decoding.torch_logits import TorchLogits
from structgen.generation.attempts import Attempts
from structgen.generation.call import Call
from structgen.generation.core import ModelCore, model_name
from structgen.generation.loading import BACKEND_NAMES, DEFAULT_MODEL, load
from structgen.generation.model import Model, core_of
from structgen.generation.options import Options, ShowSchema, check_names, request_from
from structgen.generation.submission import Submission, run_all
from structgen.prompts.messages import users_text
from structgen.prompts.prompter import Prompter
from structgen.prompts.template import THINKING_SWITCHES, THOUGHT_KEYS
from structgen.prompts.writer import PromptWriter

__all__ = [
    "BACKEND_NAMES",
    "DEFAULT_MODEL",
    "THINKING_SWITCHES",
    "THOUGHT_KEYS",
    "Attempts",
    "Call",
    "FinishReason",
    "Job",
    "Model",
    "ModelCore",
    "ModelName",
    "Multinomial",
    "Options",
    "Output",
    "PromptWriter",
    "Prompter",
    "Request",
    "ShowSchema",
    "Submission",
    "TorchLogits",
    "check_names",
    "confidences",
    "core_of",
    "forced_pointers",
    "load",
    "model_name",
    "request_from",
    "run_all",
    "users_text",
]
