// Work is counted, not timed, so that no input can hang the caller or overflow its stack.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace structgen {

struct LimitError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The allowance of one call into the kernel.
class Fuel {
 public:
  // A step takes 20 to 150 ns and stores at most 60 bytes.
  static constexpr int64_t kSteps = 12'000'000;
  // An output that has begun must finish, so its calls may take much more than its compile did.
  static constexpr int64_t kStepsInOutput = 6 * kSteps;
  // Fits a thread with a 1 MB stack.
  static constexpr int kDepth = 1500;

  void refill() { left_ = allowance_; }
  void refill(int64_t allowance) { left_ = allowance_ = allowance; }
  int64_t left() const { return left_; }

  void spend(int64_t steps = 1) {
    if ((left_ -= steps) < 0) [[unlikely]]
      exceeded("work limit of " + std::to_string(allowance_) + " automaton steps in one call");
  }

  // One level of recursion, for as long as it lives.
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

  int64_t allowance_ = kSteps, left_ = kSteps;
  int depth_ = 0;
};

}  // namespace structgen
