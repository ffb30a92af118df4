// The number of tokens that it takes to finish a state, which is what a budget is compared with.
//
// A state costs the fewest tokens that spell its preferred shortest completion. That completion depends only
// on the state's texts, and what is left of it after a token is the next state's own preferred completion. So
// a state that fits a budget always has a token after which it fits the rest of the budget.
//
// If the vocabulary can't spell that completion, the cost is that of a detour: some tokens that lead to a
// state whose completion it can spell.
#pragma once

#include "expressions/arena.h"
#include "masks/tokens.h"

namespace structgen {

// Computes the costs of states, and caches them along each completion.
class Prices {
 public:
  Prices(Arena& arena, const TokenTable& table) : arena_(arena), table_(table), prices_(1) {}

  // Returns the cost of a live state, or kNever if the vocabulary can't finish it.
  uint32_t cost(Id state);
  // Returns an upper bound on the cost, which can be quicker to find. A result above `enough` is the exact
  // cost.
  uint32_t bound(Id state, uint32_t enough);
  // Says whether `state` is live and costs at most `tokens`.
  bool fits(Id state, uint32_t tokens);
  size_t bytes() const { return bytes_of(prices_) + detours_.bytes(); }

  // This grows whenever a cost needs a detour, so a caller can tell whether any of its questions did.
  uint64_t detours_asked = 0;

 private:
  // One byte of a completion, and what the completion costs from there on.
  struct Price {
    uint32_t tokens;
    uint32_t next;  // This is the index of the next byte in `prices_`, or 0 at the end.
    uint8_t byte;
  };
  // One byte of the completion that is being priced.
  struct Step {
    Id state;  // This is the state in front of the byte, or kNothing if none was made.
    uint8_t byte;
    uint32_t tokens = kNever;
  };

  uint32_t follow_completion(Id state);
  uint32_t spell_shortest(Id state);
  template <class Visit>
  void each_successor(Id state, Visit visit);
  uint32_t find_detour(Id state);

  Arena& arena_;
  const TokenTable& table_;
  std::vector<Price> prices_;
  std::vector<Step> path_;
  Map<uint32_t> detours_;
};

}  // namespace structgen
