// A lexeme (a string's body, a number, whitespace) splits the vocabulary into the tokens that stay
// inside it and the places in the trie where a token leaves it. Neither depends on what follows, so
// one split serves every constraint that has that lexeme.
#pragma once

#include <deque>

#include "masks/scan.h"

namespace structgen {

struct Split {
  struct Exit {
    uint8_t byte;   // the first one past the lexeme
    uint32_t node;  // in the trie, after that byte
  };

  // What tokens hold past the lexeme's end. Hundreds of a string's exits go on with the same `,`.
  struct Suffix {
    uint8_t byte;
    uint32_t children = 0, children_end = 0;  // in `suffixes`
    uint32_t tokens = 0, tokens_end = 0;      // in `suffix_items`: the tokens that end here,
    uint32_t nodes_end = 0;                   // and then trie nodes with too much below to copy
  };

  uint32_t bitmap = kNever;     // the tokens inside, if they are many
  std::vector<TokenId> tokens;  // or else these
  std::vector<Exit> exits;      // in byte order
  ByteSet exit_bytes, unlisted_exit_bytes;
  uint32_t excess = 0;  // the most by which a token inside lengthens the shortest completion

  // The exits as a trie of their own, with the root first. Built once the split has proved popular.
  std::vector<Suffix> suffixes;
  std::vector<uint32_t> suffix_items;
  uint32_t uses = 0;
};

// "Any key but these" differs from "any key" only along the trie paths that spell one of them.
struct Removal {
  std::vector<TokenId> on_paths;
  std::vector<TokenId> refused;   // those of them that only a removed text starts with
  std::vector<uint32_t> no_exit;  // trie nodes at which a removed text ends, sorted
  uint32_t longest = 0;           // of the shortest completions that the removal lengthens
};

class Splits {
 public:
  Splits(Arena& arena, const TokenTable& table) : scanner(arena, table), arena_(arena), table_(table) {}

  // For the tokens below trie node `at`. A lexeme that ends the output needs no exits.
  const Split& get(Id lexeme, uint32_t at, bool wants_exits);
  // For a Minus whose second operand is finite.
  const Removal& removal(Id difference, uint32_t at);
  // Equal masks are stored once.
  uint32_t keep_bitmap(Scan& scan);
  const Bits& bitmap(uint32_t number) const { return bitmaps_[number]; }
  // Lifts the upper counts that no one token can reach.
  Id without_far_limits(Id lexeme) { return clamp_counts(lexeme, false); }
  size_t bytes() const {
    return bytes_ + scanner.bytes() + splits_.bytes() + removals_.bytes() + bitmap_index_.bytes();
  }

  Scanner scanner;

 private:
  void merge_exits(Split& split);
  void follow_removed(Id kept, Id removed, uint32_t at, Removal& found);
  Id clamp_counts(Id lexeme, bool minimums_too);

  Arena& arena_;
  const TokenTable& table_;
  StableMap<Split> splits_;
  StableMap<Removal> removals_;
  std::deque<Bits> bitmaps_;
  Index bitmap_index_;
  size_t bytes_ = 0;
};

}  // namespace structgen
