// Finds the tokens that one expression accepts, without visiting the whole trie.
//
// A scan first follows the expression's own states, to prove that it accepts every text over some groups of
// characters, up to some length. The tokens that this proof covers are called the bulk, and come from stored
// masks. The trie is walked only for the remaining tokens.
#pragma once

#include <functional>

#include "expressions/arena.h"
#include "masks/tokens.h"

namespace structgen {

// The result of a scan. The accepted tokens are those of `bits` and those of `tokens`.
struct Scan {
  Bits bits;  // These tokens were accepted in bulk. It is empty if none were.
  std::vector<TokenId> tokens;
  std::vector<uint32_t> exits;  // The expression may end just before these trie nodes.
  ByteSet unlisted_exits;       // It may also end before one of these bytes, inside a token that it accepts.
  Groups covered = 0;           // Every token that holds only these groups is accepted, however long it is.
  uint32_t max_cost = 0;        // No accepted token leaves a shortest completion of more bytes.
};

// Runs scans, and caches the parts of them that different expressions share.
class Scanner {
 public:
  // A filter says whether a token may stop in the given live state.
  using Filter = std::function<bool(Id)>;

  Scanner(Arena& arena, const TokenTable& table);

  // Finds the tokens below trie node `at` that keep `state` live and satisfy the filter, if there is one.
  // `wants_ends` asks for the places at which the expression may end inside a token.
  Scan scan(Id state, uint32_t at, bool wants_ends, const Filter& filter = {});

  size_t bytes() const { return bytes_ + remainders_.bytes() + after_group_.bytes() + bytes_of(steps_); }

 private:
  // What is proved about the tokens that are made only of `groups`. All of them with up to `taken` characters
  // are accepted. The longer ones with up to `decided` characters are refused.
  struct Bulk {
    Groups groups = 0;
    uint32_t taken = 0, decided = 0, max_cost = 0;
    bool may_end = false;
    ByteSet next_bytes;  // The states on the way can start only with these bytes.
  };
  // The part of the trie that a bulk leaves to be walked, in depth-first order.
  struct Remainder {
    // One trie node. If its state is dead, the walk skips to the entry with index `after_subtree`.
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
  // A cached derivative, from one state to another by `byte`.
  struct Step {
    Id from = kNever, to;
    uint32_t length;  // The shortest completion of `to` is this long.
    uint8_t byte;
  };
  // A state that some character of `groups` leads to.
  struct Move {
    Id target;
    Groups groups;
  };

  Bulk find_bulk(Id state, bool wants_ends, const Filter& filter);
  const Remainder* remainder_of(const Bulk& bulk);
  void list_remainder(Remainder& remainder, uint32_t at, uint16_t depth, bool in_bulk) const;
  void take_bulk(const Bulk& bulk, uint32_t at, Scan& found);
  void list_exits(const std::vector<uint32_t>& ends, const std::vector<bool>& is_inside, Scan& found) const;
  Step step(Id from, uint8_t byte);
  Groups try_groups(Id state, const Filter& filter, Bulk& bulk);
  Groups character_moves(Id state, Groups groups, std::vector<Move>& moves);
  bool follow_character(Id state, Id character, std::vector<Id>& targets);
  bool follow_group(Id state, int group, std::vector<Move>& moves);
  uint64_t weight(Groups groups) const;

  Arena& arena_;
  const TokenTable& table_;
  Map<Bits> classes_;  // This caches TokenTable::made_of.
  Map<Remainder> remainders_;
  // This maps a state and a multi-byte group to the one state that all of the group's characters lead to.
  Map<Id> after_group_;
  size_t bytes_ = 0;
  std::vector<Step> steps_;                      // Recent steps are quicker to find here than in the arena.
  Id characters_[TokenTable::kFirstAscii] = {};  // Each matches any one character of a multi-byte group.
};

}  // namespace structgen
