// Joins a range of sorted words with the token trie.
#include "masks/word_paths.h"

namespace structgen {

// `range` has the fields of a Words node, but is not stored in the arena. `base` is the number of the first
// word of the whole set.
void WordPathCache::join(Node range, uint32_t base, uint32_t at, WordPaths& found) {
  const Fuel::Level level(arena_.fuel);
  arena_.each_word_branch(range, [&](uint8_t byte, const Node& rest) {
    const uint32_t child = table_.child(at, byte);
    if (!child) return;
    tokens_.clear();
    table_.append_tokens(child, tokens_);
    for (const TokenId token : tokens_) found.prefixes.push_back({token, rest.a - base, rest.b - base});
    if (!table_.trie[child].child_count) return;
    if (arena_.word(rest.a).size() == rest.c) found.ends.push_back({child, rest.a - base});
    join(rest, base, child, found);
  });
}

const WordPaths& WordPathCache::get(Id words, uint32_t at) {
  const uint64_t key = uint64_t(words) << 32 | at;
  if (const WordPaths* known = paths_.find(key)) return *known;
  WordPaths found;
  join(arena_[words], arena_[words].a, at, found);
  bytes_ += 2 * (bytes_of(found.prefixes) + bytes_of(found.ends)) + 32;
  return paths_.insert(key, std::move(found));
}

}  // namespace structgen
