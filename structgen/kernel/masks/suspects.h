// Finds the suspects: the tokens for which it may matter which keys a state remembers.
//
// A mask is made for the state's forgetful twin (see expressions/captures.cpp), and only the suspects are
// then judged on the state itself. After any other token, the state and its twin have the same completions,
// up to the preferred one.
#pragma once

#include "expressions/arena.h"
#include "masks/tokens.h"

namespace structgen {

// Finds suspects, and caches the lists of tokens that many states share.
class Suspects {
 public:
  Suspects(Arena& arena, const TokenTable& table) : arena_(arena), table_(table) {}

  // Returns the suspects of a state. A token is left out if one more byte can avoid every remembered key, and
  // the output can then be finished within `allowance` bytes. The twin's mask is right about such a token.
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
  Map<std::vector<TokenId>> candidates_;  // This caches `candidates`, by Recall::outline.
  Map<std::vector<TokenId>> crossing_;    // This caches `crossing`, by Recall::to_next_key.
  size_t bytes_ = 0;

  // These belong to one call of `find`.
  std::vector<TokenId> found_;
  ByteSet separators_;
  uint32_t allowance_ = kNever;
};

}  // namespace structgen
