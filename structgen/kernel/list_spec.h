// A list of members that have keys, each key at most once: too many states to write out.
//
//   list   = (member (separator member)*)? close
//   member = lead key joiner value trail
//
// A member is an entry, whose key is a fixed word, or an extra, whose key is a regular expression.
// The first `ordered` entries keep their order. The next `late` ones and the extras follow them in
// any order, and the remaining entries may stand anywhere.
#pragma once

#include <algorithm>
#include <cstdint>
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
    uint32_t word = kNever;    // in the arena's word table
    uint32_t length = kNever;  // of the shortest member, with its separator
  };
  // No extra matches an entry's key. Optional extras share no key. At most one is required, and
  // its members are among those of one optional extra.
  struct Extra {
    Id key, value;
    bool required;
  };

  Id keys, lead, joiner, trail, separator, close;
  uint32_t ordered, late;
  uint32_t min, max;
  bool distinct;  // extra keys never repeat; otherwise only while that could fake `min`
  std::vector<Entry> entries;
  std::vector<Extra> extras;

  std::vector<uint32_t> next_required;  // by position; `ordered` if none
  std::vector<uint32_t> owed_length;    // of the required ordered entries, by position
  uint32_t frame_length = 0;            // of a member, less its key and value
  bool priced = false, recursive = false;
};

struct Progress {
  // Where the fields lie once it is interned.
  enum { kPosition, kCount, kOwed, kOwesExtra, kSeen, kUsed };

  uint32_t position = 0;  // of the next ordered entry
  uint32_t count = 0;     // stops at `min` when there is no `max`
  uint32_t owed = 0;      // required entries to come
  bool owes_extra = false;
  Id seen = 1;                 // the extra keys so far, as a chain of literals
  std::vector<uint32_t> used;  // a bit for each entry that is not ordered
};

}  // namespace structgen
