// Where a list of words (an enum, an object's keys) meets the token trie. The two sorted structures are
// joined directly, with no state for each prefix, and the result serves every state that has those words.
#pragma once

#include "expressions/arena.h"
#include "masks/tokens.h"

namespace structgen {

struct WordPaths {
  // Words are numbered from the start of their range.
  struct Prefix {
    TokenId token;
    uint32_t low, high;  // the words that start with it
  };
  struct End {
    uint32_t node;  // in the trie, with tokens that go on past the word
    uint32_t word;
  };

  std::vector<Prefix> prefixes;
  std::vector<End> ends;
};

class WordPathCache {
 public:
  WordPathCache(Arena& arena, const TokenTable& table) : arena_(arena), table_(table) {}

  // For the tokens below trie node `at`.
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
