"""Stands in for SGLang's CUDA kernels, which it imports even where it calls none of them."""

import importlib.abc
import importlib.util
import sys

__path__ = []


def __getattr__(name):
    # SGLang does without quantized types if this name is missing.
    if name.startswith("__") or name == "scalar_type":
        raise AttributeError(name)

    def kernel(*arguments, **keywords):
        raise NotImplementedError(f"sgl_kernel.{name} does not run on a CPU")

    return kernel


class Submodules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path, target=None):
        if name.startswith("sgl_kernel.") and "scalar_type" not in name:
            return importlib.util.spec_from_loader(name, self, is_package=True)
        return None

    def exec_module(self, module):
        module.__getattr__ = __getattr__


sys.meta_path.append(Submodules())
