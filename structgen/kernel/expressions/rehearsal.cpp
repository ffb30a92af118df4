// A trial of an intersection of patterns, so that one that is too costly is refused before the first token.
//
// States are built as they are visited, and one mask may visit a new state for each token of the vocabulary.
// So what matters is the work for a new state. It is sampled here, on random texts with a fixed seed.
#include <random>

#include "expressions/recognizer.h"

namespace structgen {

namespace {

// These are roughly the bytes of a vocabulary, which has mostly letters.
constexpr std::string_view kUsualBytes = "eeeettaaooiinnsshrdlcumwfgypbvkjxqz    ETAOINS0123456789.,-_:/@";
// If so many bytes fit the allowance of a compile, a mask that visits every token should fit the larger one
// of an output. This is an estimate from a sample, not a bound.
constexpr int64_t kRehearsedBytes = 49'152;
// A trial ends early, after a round of bytes that took this small a share of the work that they may take.
constexpr int64_t kRoundBytes = 256, kSafeShare = 4;
constexpr int kLongestText = 120;

}  // namespace

void Recognizer::rehearse() {
  const Id root = start();
  Arena& arena = *arena_;
  std::minstd_rand random;
  const auto random_byte = [&](Id state, bool is_stuck) {
    return is_stuck ? arena.preferred_byte(state) : uint8_t(kUsualBytes[random() % kUsualBytes.size()]);
  };

  Id state = root;
  int length = 0, misses = 0;
  for (int64_t tried = 0; tried < kRehearsedBytes && arena.live(root); tried += kRoundBytes) {
    const int64_t before = arena.fuel.left();
    for (int64_t i = 0; i < kRoundBytes; ++i) {
      const bool is_stuck = misses > 3;
      if (length > kLongestText || (is_stuck && arena.nullable(state))) {
        state = root, length = misses = 0;
      } else if (const Id next = arena.step(state, random_byte(state, is_stuck)); arena.live(next)) {
        state = next, misses = 0, ++length;
      } else {
        ++misses;
      }
    }
    if ((before - arena.fuel.left()) * kSafeShare < Fuel::kSteps / kRehearsedBytes * kRoundBytes) return;
  }
}

}  // namespace structgen
