// Threads that help to fill batches, and sleep between them. Starting a thread for each batch would
// take a tenth of the batch's time.
//
// They belong to the process and are never joined. A join at a thread's or a library's exit runs
// under the loader's lock on Windows, which the ending thread needs too.
#pragma once

#include <atomic>
#include <functional>

namespace structgen {

class Helper {
 public:
  static constexpr unsigned kCount = 16;

  // Starts a task, which must not throw, on helper `number`. Returns null, and runs nothing, if
  // another caller has that helper or the system has no thread to give.
  static Helper* start(unsigned number, std::function<void()> task);
  // Waits for the task, and lets other callers have the helper.
  void finish();

 private:
  bool ensure_thread();

  std::atomic_flag taken_;  // guards `has_thread_` and `task_`
  bool has_thread_ = false;
  std::function<void()> task_;
  std::atomic<int> busy_ = 0;  // an int can be waited on without a lock, which a fork could leave held
};

}  // namespace structgen
