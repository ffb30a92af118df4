// The paths that a set of words, such as an enum or an object's keys, has in the token trie.
//
// The words and the trie are both sorted, so they are joined directly, with no state for each prefix. The
// result serves every state that has those words.
#pragma once

#include "expressions/arena.h"
#include "masks/tokens.h"

namespace structgen {

// The result of one join. Words are numbered from the start of their range.
struct WordPaths {
  // A token that some words start with.
  struct Prefix {
    TokenId token;
    uint32_t low, high;  // Those words have the numbers in [low, high).
  };
  // A trie node at which a word ends, and below which longer tokens go on.
  struct End {
    uint32_t node;
    uint32_t word;
  };

  std::vector<Prefix> prefixes;
  std::vector<End> ends;
};

// Computes the paths of each Words node once.
class WordPathCache {
 public:
  WordPathCache(Arena& arena, const TokenTable& table) : arena_(arena), table_(table) {}

  // Returns the paths of `words` below trie node `at`.
  const WordPaths& get(Id words, uint32_t at);
  size_t bytes() const { return bytes_ + paths_.bytes(); }

 private:
  void join(Node range, uint32_t base, uint32_t at, WordPaths& found);

  Arena& arena_;
  const TokenTable& table_;
  StableMap<WordPaths> paths_;
  std::vector<TokenId> tokens_;
  size_t bytes_ = 0;
};

}  // namespace structgen
