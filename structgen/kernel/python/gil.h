// Releasing the GIL in a way that survives the interpreter's exit.
#pragma once

#include <nanobind/nanobind.h>

namespace structgen {

// Releases the GIL for as long as it lives. Use it in place of nanobind's gil_scoped_release, which
// aborts the process if a daemon thread finishes its call while the interpreter is exiting.
class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;

 private:
  PyThreadState* thread_;
};

}  // namespace structgen
