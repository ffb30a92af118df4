// Walks a state against the token trie, one head at a time: narrow heads (a key, an enum) follow the
// trie, and lexemes use their stored split. The result is a few shared bitmaps and a few token ids.
#pragma once

#include "masks/prices.h"
#include "masks/splits.h"
#include "masks/word_paths.h"

namespace structgen {

class Walk {
 public:
  Walk(Arena& arena, const TokenTable& table, Splits& splits, Prices& prices)
      : arena_(arena), table_(table), splits_(splits), prices_(prices), word_paths_(arena, table) {}

  // Without an allowance, `dearest` is in bytes. With one it is in tokens, and is worked out only as
  // finely as is needed to tell whether it is within the allowance.
  void run(Id state, uint32_t allowance = kNever);
  size_t bytes() const { return word_paths_.bytes(); }

  std::vector<uint32_t> bitmaps;
  std::vector<TokenId> cleared;  // from the bitmaps
  std::vector<TokenId> tokens;
  // Only with an allowance, for finding the tokens that fit it: each token of the bitmaps leads to the
  // same completion from the union of `wide` as from the state, unless it is in `tokens` or `doubtful`.
  std::vector<Id> wide;
  std::vector<TokenId> doubtful;
  uint32_t dearest = 0;  // at least the cost of finishing after any one token

 private:
  // Each of these handles the tokens below trie node `at`, for the state head·tail.
  void below(Id head, Id tail, uint32_t at);
  void below_each_byte(Id head, Id tail, uint32_t at);
  void below_whole(Id state, uint32_t at);
  void below_keys(Id list, Id words, Id tail, uint32_t at);
  void below_many_keys(Id list, Id words, Id tail, uint32_t at);
  void below_many_words(Id words, Id tail, uint32_t at);
  void below_lexeme(Id body, Id tail, uint32_t at);
  void below_suffix(const Split& split, uint32_t suffix, Id state);
  // Returns the node at the literal's end, or kRoot if the trie ends first.
  uint32_t along_literal(const Node& literal, Id tail, uint32_t at);

  void note_wide(const Split& split, Id body, Id tail, uint32_t at);
  void note(uint32_t bytes, Id tail);
  template <class MakeHead>
  void note_head(uint32_t bytes, Id tail, MakeHead make_head);
  bool exhausted() { return --visits_left_ < 0; }

  Arena& arena_;
  const TokenTable& table_;
  Splits& splits_;
  Prices& prices_;
  WordPathCache word_paths_;
  uint32_t allowance_ = kNever;
  int visits_left_ = 0;
};

}  // namespace structgen
