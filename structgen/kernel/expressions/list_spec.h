// The description of a keyed list: a list whose members have keys, with each key at most once. A JSON object
// is one. Written out as an expression, it would need a state for each set of keys, so it stays symbolic.
//
//   list   = (member (separator member)*)? close
//   member = lead key joiner value trail
//
// A member is either an entry, whose key is a fixed word, or an extra, whose key is an expression. The first
// `ordered` entries keep their order. The next `late` entries and the extras follow them in any order, and
// the remaining entries may stand anywhere. A demand is a condition that at least one extra member must meet.
// An array without repeats is a list of keys with empty values.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace structgen {

// An Id is the number of a node in its arena.
using Id = uint32_t;

// As a length, this means that there is no such text. As a count, it means that there is no bound.
constexpr uint32_t kNever = UINT32_MAX;

// Lengths stop growing just below kNever.
inline uint32_t clamp_length(uint64_t length) { return uint32_t(std::min<uint64_t>(length, kNever - 1)); }
inline uint32_t add_lengths(uint32_t left, uint32_t right) {
  return left == kNever || right == kNever ? kNever : clamp_length(uint64_t(left) + right);
}

// What stays the same about a list while it is written.
struct ListSpec {
  // A member with a fixed key.
  struct Entry {
    Id value;
    bool required;
    uint32_t word = kNever;    // This is the number of its key's shortest spelling in the arena's words.
    uint32_t length = kNever;  // The shortest such member is this long, with its separator.
  };
  // A kind of member whose key is an expression. The compiler must keep three rules. No extra matches an
  // entry's key. No two plain extras for the same place share a key, where a plain extra is one that meets no
  // demand. An extra that meets a demand allows only members that a plain extra allows too.
  struct Extra {
    Id key, value;
    uint32_t meets;  // It has a bit for each demand that such a member meets.
    uint32_t place;  // It is for the member with this index, and for all later ones if that is `placed`.
  };

  Id keys, lead, joiner, trail, separator, close;
  // This says how extra keys are compared. With kNothing they are JSON, and with kEpsilon each has only one
  // spelling. With a literal, they are JSON in which keys are bare, and that literal surrounds each string.
  Id quote;
  uint32_t ordered, late;
  uint32_t min, max;  // These bound the number of members.
  bool distinct;      // Extra keys never repeat.
  uint32_t demands;   // It has a bit for each demand that some extra must meet.
  std::vector<Entry> entries;
  std::vector<Extra> extras;
  // After one word for each entry, `keys` may have second, longer spellings. This holds the entry of each.
  std::vector<uint32_t> aliases;

  // The arena works out the fields below. A position is an index into the ordered entries.
  uint32_t placed = 0;                  // So many members at the start have extras of their own.
  std::vector<uint32_t> next_required;  // This is the next required entry at each position, or `ordered`.
  std::vector<uint32_t> owed_length;    // The required ordered entries from each position on are this long.
  std::vector<uint32_t> cheapest;       // If there is a `min`, this lists the optional entries by length.
  uint32_t frame_length = 0;            // A member is this long without its key and value.
  bool priced = false, recursive = false;
  // This holds each entry's preferred shortest member, as ranks. It is filled when a budget needs it.
  std::vector<std::string> entry_ranks;

  // Says whether any order of the same members is as good as any other.
  bool is_unordered() const { return !ordered && !late; }
  // Says whether `extra` can be the next member when `count` members have been written.
  bool offers(const Extra& extra, uint64_t count) const {
    return extra.place == std::min<uint64_t>(count, placed);
  }
};

// How far a list has been written.
struct Progress {
  // These are the offsets of the fields when a Progress is stored in the arena's operand pool.
  enum { kPosition, kCount, kOwed, kDemands, kSeen, kUsed };

  uint32_t position = 0;       // This is the index of the next ordered entry.
  uint32_t count = 0;          // This counts members. Without a `max`, it stops once it no longer matters.
  uint32_t owed = 0;           // So many required entries are still to come.
  uint32_t demands = 0;        // These demands are not met yet.
  Id seen = 1;                 // This chain has a link with the spellings of each extra key so far.
  std::vector<uint32_t> used;  // It has a bit for each entry that is not ordered.

  bool has_used(uint32_t bit) const { return used[bit / 32] >> bit % 32 & 1; }
};

}  // namespace structgen
