// Takes the GIL back, or parks the thread if the interpreter is exiting.
//
// An exiting interpreter ends any other thread that asks for the GIL, by calling pthread_exit. With glibc,
// that unwinds the thread's stack like an exception. The unwinding aborts the process when it reaches a
// destructor or another noexcept function, and it would free Python objects without the GIL. So the thread
// stops the unwinding at once, and sleeps until the process ends. Python does the same itself from 3.14 on.
#include "python/gil.h"

#include <chrono>
#include <thread>

namespace structgen {

namespace {

// Its destructor never returns, unless `has_gil` was set.
struct ParkUnlessGilTaken {
  bool has_gil = false;

  ~ParkUnlessGilTaken() {
    while (!has_gil) std::this_thread::sleep_for(std::chrono::hours(1));
  }
};

// If this were inlined into a noexcept function, the compiler could abort without running the destructor.
NB_NOINLINE void take_gil(PyThreadState* thread) {
  ParkUnlessGilTaken guard;
  PyEval_RestoreThread(thread);
  guard.has_gil = true;
}

}  // namespace

ReleasedGil::~ReleasedGil() { take_gil(thread_); }

}  // namespace structgen
