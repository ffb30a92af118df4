// Finds the tokens that a state allows, by walking the state and the token trie together.
//
// The state is taken apart into its heads, which are the expressions that it can start with. A narrow head,
// such as a key or an enum, follows its few paths in the trie. A lexeme uses its stored split. The result is
// a few shared bitmaps and a short list of tokens.
#pragma once

#include "masks/prices.h"
#include "masks/splits.h"
#include "masks/stacks.h"
#include "masks/word_paths.h"

namespace structgen {

// Runs walks, and holds the result of the latest one in its public fields.
class Walk {
 public:
  Walk(Arena& arena, const TokenTable& table, Splits& splits, Prices& prices)
      : arena_(arena),
        table_(table),
        splits_(splits),
        prices_(prices),
        word_paths_(arena, table),
        stacks_(arena) {}

  // `allowance` is the number of tokens that may follow the next one. Without an allowance, `max_cost` counts
  // bytes. With one, it counts tokens, and is only as precise as is needed to tell whether it is within the
  // allowance.
  void run(Id state, uint32_t allowance = kNever);
  size_t bytes() const { return word_paths_.bytes(); }

  // The allowed tokens are those of the numbered `bitmaps`, without the `cleared` ones, and with `tokens`.
  std::vector<uint32_t> bitmaps;
  std::vector<TokenId> cleared;
  std::vector<TokenId> tokens;
  // These two are filled only with an allowance, and help to find the tokens that fit it. A token of the
  // bitmaps has the same completion after the union of `wide` as after the state itself, unless it is in
  // `tokens` or `doubtful`.
  std::vector<Id> wide;
  std::vector<TokenId> doubtful;
  uint32_t max_cost = 0;  // Finishing costs at most this after any allowed token.

 private:
  // The exits of one lexeme that are being followed. Those from the trie nodes in `closed` don't count.
  struct Exits {
    const Split& split;
    std::span<const uint32_t> closed;

    bool is_open(uint32_t from) const { return !std::binary_search(closed.begin(), closed.end(), from); }
  };

  // Each of these handles the tokens below trie node `at`, for a state or for the state head·tail.
  void below(Stack state, uint32_t at);
  void below_head(Id head, Stack tail, uint32_t at);
  void below_literal(const Node& literal, Stack tail, uint32_t at);
  void below_each_byte(Id head, Stack tail, uint32_t at);
  void below_whole(Id head, Stack tail, uint32_t at);
  void below_keys(Id list, Id words, Stack tail, uint32_t at);
  void below_many_keys(Id list, Id words, Stack tail, uint32_t at);
  void below_many_words(Id words, Stack tail, uint32_t at);
  void below_lexeme(Id body, Stack tail, uint32_t at);
  void below_each_exit(const Exits& exits, Id state);
  void below_suffix(const Exits& exits, uint32_t parent, Stack state);
  void step_suffixes(const Exits& exits, uint32_t parent, Id head, Stack tail);

  template <class Visit>
  void each_head(Stack state, const ByteSet& bytes, Visit visit);
  void note_wide(const Split& split, Id body, Stack tail, uint32_t at);
  void note(uint32_t bytes, Stack tail);
  template <class MakeHead>
  void note_head(uint32_t bytes, Stack tail, MakeHead make_head);
  bool steps_whole_states() const;
  bool has_costly_heads(size_t begin) const;
  void cover(Groups groups, uint32_t at);
  bool is_covered(uint32_t at) const;

  Arena& arena_;
  const TokenTable& table_;
  Splits& splits_;
  Prices& prices_;
  WordPathCache word_paths_;
  Stacks stacks_;
  std::vector<std::pair<Id, Stack>> heads_;  // These heads, with their tails, have yet to be followed.
  // The bitmaps have every token that holds only these groups. Index 1 is for the tokens that start with a
  // space, and index 0 for the others.
  Groups covered_[2] = {};
  uint32_t allowance_ = kNever;
  int visits_left_ = 0;
};

}  // namespace structgen
