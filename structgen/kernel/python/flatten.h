// Turns the Python objects of structgen/compilers/expr.py into a Program.
#pragma once

#include <nanobind/nanobind.h>

#include "expressions/program.h"

namespace structgen {

// The object that Python knows as Program. It holds only a shared pointer, so that the kernel can share and
// free the program without the GIL.
struct ProgramHandle {
  std::shared_ptr<const Program> program;
};

Program flatten(nanobind::handle expression);

// Returns the content of a Python bytes object, which must outlive the view.
inline std::string_view view_of(nanobind::handle bytes) {
  char* data;
  Py_ssize_t size;
  if (PyBytes_AsStringAndSize(bytes.ptr(), &data, &size)) throw nanobind::python_error();
  return {data, size_t(size)};
}

}  // namespace structgen
