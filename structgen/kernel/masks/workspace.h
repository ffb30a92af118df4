// The entry to the masks folder. A workspace turns a state and an allowance into a mask, where the allowance
// is the number of tokens that the budget leaves for finishing the output.
#pragma once

#include "expressions/program.h"
#include "masks/suspects.h"
#include "masks/walk.h"

namespace structgen {

// An arena with everything that is cached on it, for one vocabulary. All of it can be dropped and computed
// again. A workspace serves one thread at a time.
class Workspace {
 public:
  Workspace(const TokenTable& table, size_t expected_bytes);

  // Loads a program, and returns the state before the first token.
  Id start(const Program& program);

  // Says whether `state` can be finished in `allowance` tokens, not counting the end token. An allowance of
  // kNever is no limit.
  bool fits(Id state, uint32_t allowance);
  // Writes the mask of the tokens after which the state fits `allowance`. Returns whether the allowance took
  // any token away.
  bool fill(Id state, uint32_t allowance, uint32_t* out);

  size_t bytes() const;

  Arena arena;
  Prices prices;
  size_t largest_load = 0;  // Loading a sequence's program and tokens has taken at most so many bytes.

 private:
  // A cached mask, in the form that a Walk gives it. From pool_[begin] on, it has so many numbers of
  // `bitmaps`, then so many `cleared` tokens, and then so many added `tokens`.
  struct Mask {
    uint32_t begin, bitmaps, cleared, tokens;
    uint32_t max_cost;  // Finishing takes at most so many tokens after any one. Tight budgets refine it.
    bool has_detours;   // After some token, the vocabulary can't spell the shortest completion.
  };

  Id allow_dropped_space(Id root);
  uint32_t mask_of(Id state);
  void write(const Mask& mask, uint32_t* out) const;
  std::optional<Bits> fitting_tokens(Id state, uint32_t allowance);

  const TokenTable& table_;
  Splits splits_;
  Walk walk_;
  Suspects suspects_;
  std::vector<Mask> masks_;
  std::vector<uint32_t> pool_;
  Index pool_index_;
};

}  // namespace structgen
