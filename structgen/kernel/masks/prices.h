// What a state costs to finish, in tokens: the fewest that spell its preferred shortest completion.
//
// That completion depends only on the state's language, and what is left of it after a token is the
// next state's own. So a state that fits a budget always has a token that fits what remains.
#pragma once

#include "expressions/arena.h"
#include "masks/tokens.h"

namespace structgen {

class Prices {
 public:
  Prices(Arena& arena, const TokenTable& table) : arena_(arena), table_(table), prices_(1) {}

  // Of a live state; kNever if the vocabulary can't finish it.
  uint32_t cost(Id state);
  // At least the cost, and the cost itself unless this is at most `enough`.
  uint32_t bound(Id state, uint32_t enough);
  bool fits(Id state, uint32_t tokens);
  size_t bytes() const { return bytes_of(prices_) + detours_.bytes(); }

  // It grows whenever a cost is not that of the state's shortest completion.
  uint64_t detours_asked = 0;

 private:
  // One byte of a completion, and what the completion costs from there on.
  struct Price {
    uint32_t tokens;
    uint32_t next;  // in `prices_`, where 0 is the end
    uint8_t byte;
  };
  struct Step {
    Id state;  // the one in front of the byte, or kNothing if none was made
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
