// Finds the tokens that one expression takes, without visiting the whole trie.
//
// It first proves, on the expression's own states, that every text over some groups of characters is
// taken up to some length. Those tokens come from stored masks. Only the others are walked.
#pragma once

#include <functional>

#include "expressions/arena.h"
#include "masks/tokens.h"

namespace structgen {

struct Scan {
  Bits bits;  // empty, or the tokens that were taken in bulk
  std::vector<TokenId> tokens;
  std::vector<uint32_t> ends;  // trie nodes at which the expression may end
  ByteSet unlisted_ends;       // bytes before which it may also end, inside the tokens of `bits`
  uint32_t dearest = 0;        // the longest of the shortest completions after a token
};

class Scanner {
 public:
  // Whether a token may stop in a live state.
  using Filter = std::function<bool(Id)>;

  Scanner(Arena& arena, const TokenTable& table);

  // The tokens below trie node `at` that keep `state` live and pass the filter, if there is one.
  Scan scan(Id state, uint32_t at, bool wants_ends, const Filter& filter = {});

  size_t bytes() const { return bytes_ + remainders_.bytes() + after_group_.bytes() + bytes_of(steps_); }

 private:
  // Of the tokens made only of `groups`: all of up to `taken` characters are taken, and no other of
  // up to `decided`.
  struct Bulk {
    Groups groups = 0;
    uint32_t taken = 0, decided = 0, dearest = 0;
    bool may_end = false;
    ByteSet next_bytes;  // all that the states on the way can start with
  };
  // The part of the trie that a bulk leaves to be walked, in depth-first order.
  struct Remainder {
    struct Entry {
      uint32_t node, after_subtree;
      TokenId token;
      uint16_t depth;
      uint8_t byte;
      bool has_twins;
    };
    Groups groups;
    ByteSet next_bytes;
    bool with_long_tokens;
    std::vector<Entry> entries;
  };
  struct Step {
    Id from = kNever, to;
    uint32_t length;  // of the shortest completion
    uint8_t byte;
  };
  struct Move {
    Id target;
    Groups groups;
  };

  Bulk find_bulk(Id state, bool wants_ends, const Filter& filter);
  const Remainder* remainder_of(const Bulk& bulk);
  void list_remainder(Remainder& remainder, uint32_t at, uint16_t depth, bool in_bulk) const;
  Step step(Id from, uint8_t byte);
  Groups try_groups(Id state, const Filter& filter, Bulk& bulk);
  Groups character_moves(Id state, Groups groups, std::vector<Move>& moves);
  bool follow_character(Id state, Id character, std::vector<Id>& targets);
  bool follow_group(Id state, int group, std::vector<Move>& moves);
  uint64_t weight(Groups groups) const;

  Arena& arena_;
  const TokenTable& table_;
  Map<Bits> classes_;  // the tokens made of some groups
  Map<Remainder> remainders_;
  Map<Id> after_group_;  // by a state and a multi-byte group
  size_t bytes_ = 0;
  std::vector<Step> steps_;  // recent ones, which are quicker to find here than in the arena
  Id characters_[TokenTable::kFirstAscii] = {};  // any one character of a multi-byte group
};

}  // namespace structgen
