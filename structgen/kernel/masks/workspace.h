// An arena with all that is cached on it. Any of it can be dropped and computed again.
#pragma once

#include "expressions/program.h"
#include "masks/suspects.h"
#include "masks/walk.h"

namespace structgen {

class Workspace {
 public:
  Workspace(const TokenTable& table, size_t expected_bytes);

  Id start(const Program& program);

  // Whether `state` can be finished in `allowance` tokens, the end token apart. kNever is no limit.
  bool fits(Id state, uint32_t allowance);
  // Writes the tokens after which that holds. Returns whether the limit took any away.
  bool fill(Id state, uint32_t allowance, uint32_t* out);

  size_t bytes() const;

  Arena arena;
  Prices prices;
  size_t largest_load = 0;  // the most bytes that loading a sequence's program and tokens took

 private:
  struct Mask {
    uint32_t begin, bitmaps, cleared, tokens;  // runs in `pool_`
    uint32_t dearest;                          // in tokens; lowered as budgets get tight
    bool has_detours;  // the vocabulary can't spell the shortest completion after some token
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
