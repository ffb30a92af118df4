// The tokens for which it may matter what a state remembers (see captures.cpp). Any other token has the
// same completions, up to the preferred one, after the state as after its forgetful twin.
#pragma once

#include "expressions/arena.h"
#include "masks/tokens.h"

namespace structgen {

class Suspects {
 public:
  Suspects(Arena& arena, const TokenTable& table) : arena_(arena), table_(table) {}

  // A token is left out if one more byte avoids every remembered key, and the output can then be finished
  // within `allowance` bytes. The forgetful mask is right about such a token.
  std::vector<TokenId> find(const Recall& recall, uint32_t allowance);
  size_t bytes() const { return bytes_ + candidates_.bytes() + crossing_.bytes(); }

 private:
  void follow(Id state, Id remembered, uint32_t at);
  bool has_way_out(Id state, Id remembered);
  bool reaches_end(Id expression, TokenId token);
  const std::vector<TokenId>& candidates(const Recall& recall);
  const std::vector<TokenId>& crossing(const Recall& recall);

  Arena& arena_;
  const TokenTable& table_;
  Map<std::vector<TokenId>> candidates_;  // by the outline whose end they reach
  Map<std::vector<TokenId>> crossing_;    // by an expression whose end they reach
  size_t bytes_ = 0;

  // These belong to one call of `find`.
  std::vector<TokenId> found_;
  ByteSet separators_;
  uint32_t allowance_ = kNever;
};

}  // namespace structgen
