// A list of members that have keys, each key at most once: too many states to write out.
//
//   list   = (member (separator member)*)? close
//   member = lead key joiner value trail
//
// A member is an entry, whose key is a fixed word, or an extra, whose key is an expression. The first
// `ordered` entries keep their order. The next `late` ones and the extras follow them in any order, and
// the remaining entries may stand anywhere. An array without repeats is a list of keys with empty values.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace structgen {

using Id = uint32_t;

// As a length: no such text. As a count: no bound.
constexpr uint32_t kNever = UINT32_MAX;

// Lengths stop growing just below kNever.
inline uint32_t clamp_length(uint64_t length) { return uint32_t(std::min<uint64_t>(length, kNever - 1)); }
inline uint32_t add_lengths(uint32_t left, uint32_t right) {
  return left == kNever || right == kNever ? kNever : clamp_length(uint64_t(left) + right);
}

struct ListSpec {
  struct Entry {
    Id value;
    bool required;
    uint32_t word = kNever;    // its shortest spelling, in the arena's word table
    uint32_t length = kNever;  // of the shortest member, with its separator
  };
  // No extra matches an entry's key. The extras that meet no demand are the plain ones: for one place, no
  // two of those share a key. An extra that meets a demand allows only members that a plain one allows too.
  struct Extra {
    Id key, value;
    uint32_t meets;  // it has a bit for each demand that such a member meets
    uint32_t place;  // it is for the member with this index, or for all later ones if that is `placed`
  };

  Id keys, lead, joiner, trail, separator, close;
  uint32_t ordered, late;
  uint32_t min, max;
  bool distinct;     // extra keys never repeat, as JSON values
  uint32_t demands;  // it has a bit for each demand that some extra must meet
  std::vector<Entry> entries;
  std::vector<Extra> extras;
  std::vector<uint32_t> aliases;  // the entry of each word that comes after the entries' own, and is longer

  uint32_t placed = 0;                  // so many members at the start have extras of their own
  std::vector<uint32_t> next_required;  // by position; `ordered` if none
  std::vector<uint32_t> owed_length;    // of the required ordered entries, by position
  std::vector<uint32_t> cheapest;       // the optional entries by length, if `min` may call for them
  uint32_t frame_length = 0;            // of a member, less its key and value
  bool priced = false, recursive = false;
  std::vector<std::string> entry_ranks;  // each entry's preferred shortest member, once a budget needs it

  // Whether any order of the same members is as good as any other.
  bool is_unordered() const { return !ordered && !late; }
  bool offers(const Extra& extra, uint64_t count) const {
    return extra.place == std::min<uint64_t>(count, placed);
  }
};

struct Progress {
  // Where the fields lie once it is interned.
  enum { kPosition, kCount, kOwed, kDemands, kSeen, kUsed };

  uint32_t position = 0;       // of the next ordered entry
  uint32_t count = 0;          // without a `max`, it stops where it no longer matters
  uint32_t owed = 0;           // required entries to come
  uint32_t demands = 0;        // those that are not met yet
  Id seen = 1;                 // the extra keys so far, as a chain with a link for each one's spellings
  std::vector<uint32_t> used;  // a bit for each entry that is not ordered

  bool has_used(uint32_t bit) const { return used[bit / 32] >> bit % 32 & 1; }
};

}  // namespace structgen
