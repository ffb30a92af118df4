// A trial run of an intersection of patterns, so that one that is too costly is refused before the first
// token.
//
// States are built when they are first visited, and one mask may visit an unbuilt state for each token of the
// vocabulary. So what matters is the work that it takes to build a state. That work is sampled here, on
// random texts with a fixed seed.
#include <random>

#include "expressions/recognizer.h"

namespace structgen {

namespace {

// These are roughly the bytes of a vocabulary, which has mostly letters.
constexpr std::string_view kUsualBytes = "eeeettaaooiinnsshrdlcumwfgypbvkjxqz    ETAOINS0123456789.,-_:/@";
// If this many bytes fit the work limit of a compile, a mask that visits every token should fit the larger
// limit of an output. This is an estimate from a sample, not a bound.
constexpr int64_t kRehearsedBytes = 49'152;
// Bytes are tried in rounds. The trial ends early after a round that took less than 1 / kSafeShare of the
// work that its bytes may take.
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
        state = root;
        length = misses = 0;
      } else if (const Id next = arena.step(state, random_byte(state, is_stuck)); arena.live(next)) {
        state = next;
        misses = 0;
        ++length;
      } else {
        ++misses;
      }
    }
    if ((before - arena.fuel.left()) * kSafeShare < Fuel::kSteps / kRehearsedBytes * kRoundBytes) return;
  }
}

}  // namespace structgen
