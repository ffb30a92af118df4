// A vocabulary as the kernel needs it: a trie of the tokens' bytes, and stored masks for classes of tokens.
//
// Characters fall into a few dozen groups, such as a-f, g-z, the digits, and each punctuation mark. Each trie
// node knows which groups occur in the tokens at and below it. When a state accepts every text over some
// groups, the tokens that are made only of those come from stored masks, and their subtrees are skipped.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "expressions/byte_set.h"

namespace structgen {

using TokenId = uint32_t;
using Bits = std::vector<uint32_t>;  // Token t is bit t % 32 of word t / 32.
using Groups = uint64_t;             // It has a bit for each group of characters.

constexpr TokenId kNoToken = UINT32_MAX;

inline void set_bit(uint32_t* bits, TokenId token) { bits[token / 32] |= 1u << token % 32; }
inline bool has_bit(const uint32_t* bits, TokenId token) { return bits[token / 32] >> token % 32 & 1; }
inline void clear_bit(uint32_t* bits, TokenId token) { bits[token / 32] &= ~(1u << token % 32); }

// A node of the trie, which stands for the bytes on the path from the root.
struct TrieNode {
  uint32_t children = 0;  // This is its first child. The others follow it, in byte order.
  TokenId token = kNoToken;
  uint32_t tokens_below = 0;
  uint16_t child_count = 0;
  uint8_t characters = 0;  // No token at or below it has more characters. The count stops at 255.
  bool has_twins = false;  // Other tokens have the same bytes as `token`.
};

// The tokens of one vocabulary. It never changes once it is built, so all threads share it without a lock.
class TokenTable {
 public:
  static constexpr uint32_t kRoot = 0;
  // Stored masks tell lengths apart up to this many characters. Under 0.4% of Llama 3's tokens are longer.
  static constexpr uint32_t kCountedCharacters = 24;
  // The first three groups are broken UTF-8, multi-byte letters, and the other multi-byte characters, which
  // include all multi-byte spaces. The groups of ASCII characters follow.
  enum { kBroken, kLetters, kSymbols, kFirstAscii, kGroupCount = 45 };
  // A space at the very start of a token counts as this further group, and not as a space.
  static constexpr int kFirstSpace = kGroupCount;

  // UTF-8 never has a byte from this one on. Special tokens are spelled with such bytes, so their spellings
  // can be written only by the whole token.
  static constexpr uint8_t kFirstSpecialByte = 0xF8;

  // An empty text marks a token that is never allowed.
  TokenTable(const std::vector<std::string_view>& texts, std::vector<TokenId> end_tokens, bool drops_space);

  std::string_view text(TokenId token) const {
    return std::string_view(pool_).substr(offsets_[token], offsets_[token + 1] - offsets_[token]);
  }
  bool is_end(TokenId token) const;

  // Returns the child of node `at` for `byte`, or kRoot if there is none.
  uint32_t child(uint32_t at, uint8_t byte) const {
    const void* found = std::memchr(labels.data() + trie[at].children, byte, trie[at].child_count);
    return found ? uint32_t(static_cast<const uint8_t*>(found) - labels.data()) : kRoot;
  }

  // Returns a set that holds the bytes of the children of node `at`. It is exact if there are few children.
  ByteSet likely_bytes(uint32_t at) const {
    if (trie[at].child_count > kFewChildren) return ByteSet::all();
    return ByteSet::of({reinterpret_cast<const char*>(&labels[trie[at].children]), trie[at].child_count});
  }

  // Calls visit(child, byte) for each child of node `at` whose byte is in `bytes`.
  template <class Visit>
  void each_child(uint32_t at, const ByteSet bytes, Visit visit) const {
    const uint32_t begin = trie[at].children, end = begin + trie[at].child_count;
    if (end - begin > kFewChildren && bytes.size() < 8) {
      bytes.each([&](uint8_t byte) {
        if (const uint32_t next = child(at, byte)) visit(next, byte);
      });
    } else {
      for (uint32_t next = begin; next < end; ++next)
        if (bytes.has(labels[next])) visit(next, labels[next]);
    }
  }

  // Appends the tokens that end exactly at node `at`.
  void append_tokens(uint32_t at, std::vector<TokenId>& out) const {
    if (trie[at].token == kNoToken) return;
    out.push_back(trie[at].token);
    if (trie[at].has_twins)
      for (TokenId twin = twins_[out.back()]; twin != kNoToken; twin = twins_[twin]) out.push_back(twin);
  }

  // Returns the tokens of at most so many characters. Above kCountedCharacters, it returns all tokens with
  // text.
  const Bits& up_to(uint32_t characters) const;
  // Counts the tokens of more than so many characters, which must be at most kCountedCharacters.
  uint32_t count_longer(uint32_t characters) const { return longer_[characters]; }
  // Returns the tokens whose characters are all in `groups`.
  Bits made_of(Groups groups) const;
  const Bits& after_a_space() const { return holding_[kFirstSpace]; }
  // Returns the groups of the tokens that have only `groups` after node `at`, which is the root or a space.
  Groups with_prefix(Groups groups, uint32_t at) const {
    return at != kRoot || groups & ascii_group[' '] ? groups | Groups(1) << kFirstSpace : groups;
  }

  const uint32_t size;   // This is the number of tokens.
  const uint32_t words;  // A mask has so many 32-bit words.
  const std::vector<TokenId> end_tokens;
  const bool drops_space;  // Decoding drops one space at the start of the text.
  ByteSet alphabet;        // These bytes occur in some token.
  bool complete = true;    // Each of them is a token by itself, so any text over them can be written.
  uint32_t longest = 0;    // The longest token has so many bytes.

  // These four are indexed by trie node. A node's label is the byte that leads to it.
  std::vector<TrieNode> trie;
  std::vector<uint8_t> labels;
  std::vector<uint32_t> parents;
  std::vector<Groups> groups_below;

  Groups ascii_group[128];
  ByteSet group_bytes[kGroupCount];         // Only the ASCII groups have bytes here.
  uint32_t group_weight[kGroupCount] = {};  // So many tokens hold a character of the group.

 private:
  // Up to this many children are looked through one by one.
  static constexpr uint32_t kFewChildren = 16;

  // The groups that occur in a token, and its number of characters.
  struct Shape {
    Groups groups = 0;
    uint32_t characters = 0;
  };

  void assign_groups();
  Shape shape(std::string_view text) const;
  void grow(uint32_t at, const TokenId* begin, const TokenId* end, uint32_t depth,
            const std::vector<Shape>& shapes);

  std::string pool_;
  std::vector<uint32_t> offsets_;
  std::vector<TokenId> twins_;  // This links each token to the next one with the same bytes.
  std::vector<Bits> holding_;   // For each group, these tokens hold one of its characters.
  std::vector<Bits> up_to_;     // These are the results of `up_to`, by number of characters.
  uint32_t longer_[kCountedCharacters + 1] = {};
};

// A range of well-formed multi-byte characters, given by their first two bytes. Any further bytes are from 80
// to BF.
struct Utf8Range {
  uint8_t lead_low, lead_high, second_low, second_high, length, group;
};
inline constexpr Utf8Range kUtf8Ranges[] = {
    {0xC3, 0xDF, 0x80, 0xBF, 2, TokenTable::kLetters}, {0xE4, 0xEC, 0x80, 0xBF, 3, TokenTable::kLetters},
    {0xE0, 0xE0, 0xA0, 0xBF, 3, TokenTable::kLetters}, {0xE1, 0xE1, 0x9B, 0xBF, 3, TokenTable::kLetters},
    {0xE3, 0xE3, 0x81, 0xBF, 3, TokenTable::kLetters}, {0xED, 0xED, 0x80, 0x9F, 3, TokenTable::kLetters},
    {0xC2, 0xC2, 0x80, 0xBF, 2, TokenTable::kSymbols}, {0xE1, 0xE1, 0x80, 0x9A, 3, TokenTable::kSymbols},
    {0xE2, 0xE2, 0x80, 0xBF, 3, TokenTable::kSymbols}, {0xE3, 0xE3, 0x80, 0x80, 3, TokenTable::kSymbols},
    {0xEE, 0xEF, 0x80, 0xBF, 3, TokenTable::kSymbols}, {0xF0, 0xF0, 0x90, 0xBF, 4, TokenTable::kSymbols},
    {0xF1, 0xF3, 0x80, 0xBF, 4, TokenTable::kSymbols}, {0xF4, 0xF4, 0x80, 0x8F, 4, TokenTable::kSymbols},
};

}  // namespace structgen
