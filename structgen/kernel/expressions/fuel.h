// Limits on work and on recursion, so that no constraint can hang the caller or overflow its stack. Work is
// counted, not timed, so whether a limit is exceeded doesn't depend on the machine's speed.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace structgen {

// A constraint exceeds a limit. Python sees this as structgen.LimitError.
struct LimitError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Counts down the steps of work that one call into the kernel has left, and tracks its depth of recursion.
class Fuel {
 public:
  // This is the work limit of a compile. A step takes 20 to 150 ns and stores at most 60 bytes.
  static constexpr int64_t kSteps = 12'000'000;
  // An output that has begun must finish, so its calls may take much more than its compile did.
  static constexpr int64_t kStepsInOutput = 6 * kSteps;
  // This many levels of recursion fit a thread with a 1 MB stack.
  static constexpr int kDepth = 1500;

  void refill() { left_ = work_limit_; }
  void refill(int64_t work_limit) { left_ = work_limit_ = work_limit; }
  int64_t left() const { return left_; }

  void spend(int64_t steps = 1) {
    if ((left_ -= steps) < 0) [[unlikely]]
      exceeded("work limit of " + std::to_string(work_limit_) + " automaton steps in one call");
  }

  // Counts one level of recursion for as long as it lives. Each recursive function starts with one.
  class Level {
   public:
    explicit Level(Fuel& fuel) : fuel_(fuel) {
      fuel.spend();
      if (fuel.depth_ == kDepth) [[unlikely]]
        exceeded("limit of " + std::to_string(kDepth) + " nested open alternatives");
      ++fuel.depth_;
    }
    ~Level() { --fuel_.depth_; }
    Level(const Level&) = delete;

   private:
    Fuel& fuel_;
  };

 private:
  [[noreturn]] static void exceeded(const std::string& limit) {
    throw LimitError("the constraint exceeds the " + limit +
                     ".\nSimplify it: lower its counts, or combine fewer patterns and alternatives.");
  }

  int64_t work_limit_ = kSteps, left_ = kSteps;
  int depth_ = 0;
};

}  // namespace structgen
