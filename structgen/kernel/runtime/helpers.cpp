// Starts helper threads, hands them tasks, and waits for them.
#include "runtime/helpers.h"

#include <chrono>
#include <memory>
#include <thread>

#ifdef _WIN32
#include <process.h>
#else
#include <unistd.h>
#endif

namespace structgen {

namespace {

// The helpers of one process.
struct Crew {
  const int process = getpid();
  Helper helpers[Helper::kCount];
};

// Returns this process's helpers. A forked child has its parent's objects but not their threads, so it makes
// a crew of its own.
Crew& crew() {
  static std::atomic<Crew*> current = nullptr;
  Crew* known = current;
  if (known && known->process == getpid()) return *known;
  auto fresh = std::make_unique<Crew>();
  return current.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

}  // namespace

bool Helper::ensure_thread() {
  if (has_thread_) return true;
  try {
    std::thread([this] {
      for (;;) {
        busy_.wait(0);
        task_();
        busy_ = 0;
        busy_.notify_all();
      }
    }).detach();
  } catch (const std::exception&) {
    return false;
  }
  return has_thread_ = true;
}

Helper* Helper::start(unsigned number, std::function<void()> task) {
  Helper& helper = crew().helpers[number];
  if (helper.taken_.test_and_set()) return nullptr;
  if (!helper.ensure_thread()) {
    helper.taken_.clear();
    return nullptr;
  }
  helper.task_ = std::move(task);
  helper.busy_ = 1;
  helper.busy_.notify_all();
  return &helper;
}

// Waking a sleeping thread takes longer than most of these waits do, so this spins before it sleeps.
void Helper::finish() {
  const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
  while (busy_ && std::chrono::steady_clock::now() < patience) std::this_thread::yield();
  busy_.wait(1);
  taken_.clear();
}

}  // namespace structgen
