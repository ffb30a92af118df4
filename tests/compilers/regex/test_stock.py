"""`Regex` takes what `re` takes, without touching the process's warning filters."""

import random
import re
import warnings

import pytest
from generators import seeds

import structgen


def test_a_compile_neither_warns_nor_changes_the_filters(monkeypatch):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with monkeypatch.context() as patch:
            for name in ("catch_warnings", "simplefilter", "filterwarnings"):
                patch.delattr(warnings, name)
            assert structgen.check(structgen.Regex("[[a][b&&c][d||~~][+--]"), "[&~,")


@pytest.mark.parametrize("seed", seeds(10))
def test_classes_that_look_like_set_operations_mean_what_they_do_in_re(seed):
    rng = random.Random(seed)
    for _ in range(100):
        pattern = "[" + "".join(rng.choices([*"[]-&~|^a+", r"\d", r"\-"], k=rng.randint(1, 6))) + "]"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                compiled = re.compile(pattern)
            except re.error:
                with pytest.raises(structgen.StructgenError):
                    structgen.check(structgen.Regex(pattern))
                continue
        re.purge()
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            for text in filter(compiled.fullmatch, "[-&~|a5,"):
                assert structgen.check(structgen.Regex(pattern), text)
