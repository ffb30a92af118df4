// Threads that help one calling thread, and sleep between its calls. Starting a thread for each
// batch would take a tenth of the batch's time.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#ifdef _WIN32
#include <process.h>
#else
#include <unistd.h>
#endif

namespace structgen {

class Helper {
 public:
  ~Helper() {
    set(kQuit);
    thread_.join();
  }

  // The task must not throw.
  void start(std::function<void()> task) {
    task_ = std::move(task);
    set(kBusy);
  }

  // Being woken takes longer than most waits do, so this spins at first.
  void finish() {
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
    while (state_ == kBusy && std::chrono::steady_clock::now() < patience) std::this_thread::yield();
    state_.wait(kBusy);
  }

 private:
  enum State { kIdle, kBusy, kQuit };

  void set(State state) {
    state_ = state;
    state_.notify_all();
  }

  std::atomic<int> state_ = kIdle;
  std::function<void()> task_;
  std::thread thread_{[this] {
    for (; state_.wait(kIdle), state_ == kBusy; set(kIdle)) task_();
  }};
};

class Helpers {
 public:
  ~Helpers() { forget_after_fork(); }

  // Fewer if the system has no more threads to give.
  const std::vector<std::unique_ptr<Helper>>& hire(size_t count) {
    forget_after_fork();
    try {
      while (helpers_.size() < count) helpers_.push_back(std::make_unique<Helper>());
    } catch (const std::system_error&) {
    }
    return helpers_;
  }

 private:
  // A forked process has the objects but not their threads, which could never be joined.
  void forget_after_fork() {
    if (process_ == getpid()) return;
    for (auto& helper : helpers_) static_cast<void>(helper.release());
    helpers_.clear();
    process_ = getpid();
  }

  std::vector<std::unique_ptr<Helper>> helpers_;
  int process_ = getpid();
};

}  // namespace structgen
