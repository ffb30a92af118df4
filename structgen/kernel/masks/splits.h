// The cached tokens of lexemes, such as a string's body, a number or whitespace.
//
// A lexeme splits the vocabulary into the tokens that stay inside it and the exits, which are the places in
// the trie where a token leaves it. Neither depends on what follows the lexeme, so one split serves every
// constraint that has that lexeme.
#pragma once

#include <deque>

#include "masks/scan.h"

namespace structgen {

// The tokens inside one lexeme, and its exits.
struct Split {
  // A place at which tokens leave the lexeme.
  struct Exit {
    uint8_t byte;   // This is the first byte after the lexeme.
    uint32_t node;  // That byte leads to this trie node.
  };

  // A node in the trie of what tokens hold after the lexeme's end. Hundreds of a string's exits go on with
  // the same `,`, and this trie lets them share one step.
  struct Suffix {
    ByteSet child_bytes;
    uint32_t children = 0;  // Its children start at this index of `suffixes`, and are in byte order.
    uint32_t tokens = 0, tokens_end = 0;  // This range of `suffix_items` has the tokens that end here.
    uint32_t nodes_end = 0;               // Up to here follow trie nodes with too much below to copy.

    uint32_t child(uint8_t byte) const { return children + child_bytes.count_below(byte); }
  };

  uint32_t bitmap = kNever;     // If many tokens are inside, this is the number of their bitmap.
  std::vector<TokenId> tokens;  // If few tokens are inside, they are listed here.
  std::vector<Exit> exits;      // They are in byte order.
  ByteSet exit_bytes, unlisted_exit_bytes;
  // The lexeme may end at this trie node, that of a first space, whose exits are not listed. What follows has
  // splits of its own there. It is 0 if the lexeme can't end there.
  uint32_t end_after_space = 0;
  Groups covered = 0;   // The tokens that hold only these groups are all inside.
  uint32_t excess = 0;  // A token inside lengthens the shortest completion by at most this.

  // This is the trie of suffixes, with its root first. It is built once the split has been used often.
  std::vector<Suffix> suffixes;
  std::vector<uint32_t> suffix_items;
  std::vector<uint32_t> item_origins;  // Each item has left the lexeme at this trie node.
  uint32_t uses = 0;
};

// How subtracting a few texts changes a lexeme's split. "Any key but these" differs from "any key" only along
// the trie paths that spell one of the removed keys, so both can use the same split.
struct Removal {
  std::vector<TokenId> on_paths;  // These tokens lie on such a path.
  std::vector<TokenId> refused;   // Of those, these can start only a removed text.
  std::vector<uint32_t> no_exit;  // A removed text ends at these trie nodes, which are sorted.
  uint32_t longest = 0;           // No shortest completion that the removal lengthens is longer.
};

// The cache of splits and removals, and of the bitmaps that masks are made from.
class Splits {
 public:
  Splits(Arena& arena, const TokenTable& table) : scanner(arena, table), arena_(arena), table_(table) {}

  // Returns the split of the tokens below trie node `at`. A lexeme that ends the output needs no exits.
  const Split& get(Id lexeme, uint32_t at, bool wants_exits);
  // `difference` must be a Minus whose second operand has finitely many texts.
  const Removal& removal(Id difference, uint32_t at);
  // Stores the tokens of `scan` as a bitmap, and returns its number. Equal bitmaps are stored once.
  uint32_t keep_bitmap(Scan& scan);
  // Appends the tokens of the bitmap with this number.
  void append_tokens(uint32_t number, std::vector<TokenId>& out) const;
  // Writes the union of the bitmaps with these numbers.
  void write_union(std::span<const uint32_t> numbers, uint32_t* out) const;
  // Removes an upper count that is too far away for any one token to reach.
  Id without_far_limits(Id lexeme) { return clamp_counts(lexeme, false); }
  size_t bytes() const {
    return bytes_ + scanner.bytes() + splits_.bytes() + removals_.bytes() + bitmap_index_.bytes();
  }

  Scanner scanner;

 private:
  // A set of tokens. A sparse one is kept as a list, since that is less memory to write and to read.
  struct Bitmap {
    bool is_list;
    std::vector<uint32_t> items;  // These are tokens in a list, and the words of a mask otherwise.

    bool operator==(const Bitmap&) const = default;
  };

  void merge_exits(Split& split);
  void follow_removed(Id kept, Id removed, uint32_t at, Removal& found);
  void follow_words(Id kept, Node removed, uint32_t at, Removal& found);
  void note_difference(Id kept, Id removed, uint32_t at, Removal& found);
  Id clamp_counts(Id lexeme, bool minimums_too);

  Arena& arena_;
  const TokenTable& table_;
  StableMap<Split> splits_;
  StableMap<Removal> removals_;
  std::deque<Bitmap> bitmaps_;
  Index bitmap_index_;
  size_t bytes_ = 0;
};

}  // namespace structgen
