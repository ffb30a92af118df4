// Threads that help to fill batches, and sleep between them. Starting a thread for each batch would take a
// tenth of the batch's time.
//
// The threads belong to the process and are never joined. On Windows, a join at the exit of a thread or a
// library runs under the loader's lock, which the ending thread needs too.
#pragma once

#include <atomic>
#include <functional>

namespace structgen {

// One such thread. It is started on first use, and serves one caller at a time.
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

  std::atomic_flag taken_;  // It guards `has_thread_` and `task_`.
  bool has_thread_ = false;
  std::function<void()> task_;
  // This is an int because a thread can wait on an int without a lock, which a fork could leave held.
  std::atomic<int> busy_ = 0;
};

}  // namespace structgen
