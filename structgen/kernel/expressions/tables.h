// Hashing, and hash tables that only grow. They use open addressing, because std::unordered_map would cost an
// allocation for each entry.
#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace structgen {

// Combines a hash so far with one more value.
inline uint64_t mix(uint64_t seed, uint64_t value) {
  uint64_t hash = (seed ^ value) * 0x9E3779B97F4A7C15ull;
  return hash ^ hash >> 29;
}

inline uint64_t hash_bytes(const void* data, size_t size) {
  const char* bytes = static_cast<const char*>(data);
  uint64_t hash = mix(1, size);
  const auto word = [&](int i) {
    uint64_t value;
    std::memcpy(&value, bytes + 8 * i, 8);
    return value;
  };
  if (size >= 64) {  // A CPU runs these four independent hashes side by side.
    uint64_t lanes[4] = {1, 2, 3, 4};
    for (; size >= 32; bytes += 32, size -= 32)
      for (int i = 0; i < 4; ++i) lanes[i] = mix(lanes[i], word(i));
    for (const uint64_t lane : lanes) hash = mix(hash, lane);
  }
  for (; size >= 8; bytes += 8, size -= 8) hash = mix(hash, word(0));
  uint64_t rest = 0;
  while (size) rest = rest << 8 | uint8_t(bytes[--size]);
  return mix(hash, rest);
}

template <class T>
size_t bytes_of(const std::vector<T>& items) {
  return items.size() * sizeof(T);
}

// Sets address space aside, so that growing never copies. Pages cost nothing until they are used.
template <class T>
void reserve_bytes(std::vector<T>& items, size_t bytes) {
  items.reserve(bytes / sizeof(T));
#ifdef MADV_HUGEPAGE
  // Huge pages are requested because a page fault for every 4 KB would cost more than computing the states.
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t begin = uintptr_t(items.data()), aligned = (begin + kHugePage - 1) / kHugePage * kHugePage;
  if (bytes > 4 * kHugePage)
    madvise(reinterpret_cast<void*>(aligned), begin + bytes - aligned, MADV_HUGEPAGE);
#endif
}

// Maps a hash to the number of a value. The caller stores the values, and compares them in `equal(number)`.
class Index {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  explicit Index(size_t slots = 64) : slots_(slots) {}

  template <class Equal>
  uint32_t find(uint64_t hash, Equal equal) const {
    const uint32_t tag = fold(hash);
    const size_t wrap = slots_.size() - 1;
    for (size_t at = tag & wrap;; at = (at + 1) & wrap) {
      const Slot slot = slots_[at];
      if (slot.number == kAbsent || (slot.tag == tag && equal(slot.number))) return slot.number;
    }
  }

  void insert(uint64_t hash, uint32_t number) {
    if (++count_ * 2 > slots_.size()) {
      std::vector<Slot> old(slots_.size() * 2);
      old.swap(slots_);
      for (const Slot slot : old)
        if (slot.number != kAbsent) place(slot);
    }
    place({fold(hash), number});
  }

  size_t bytes() const { return bytes_of(slots_); }

 private:
  // The tag is a part of the hash. It rules out most values without a call of `equal`.
  struct Slot {
    uint32_t tag = 0;
    uint32_t number = kAbsent;
  };

  static uint32_t fold(uint64_t hash) { return uint32_t(hash * 0xD6E8FEB86659FD93ull >> 32); }

  void place(Slot slot) {
    const size_t wrap = slots_.size() - 1;
    size_t at = slot.tag & wrap;
    while (slots_[at].number != kAbsent) at = (at + 1) & wrap;
    slots_[at] = slot;
  }

  std::vector<Slot> slots_;
  size_t count_ = 0;
};

// An Index that is divided into small shards. The caller picks the shard, so that values that are made at
// about the same time share one. The shard in use then stays in the CPU's cache, and no insertion has much to
// rehash.
class ShardedIndex {
 public:
  template <class Equal>
  uint32_t find(uint32_t shard, uint64_t hash, Equal equal) const {
    return shard < shards_.size() ? shards_[shard].find(hash, equal) : Index::kAbsent;
  }

  void insert(uint32_t shard, uint64_t hash, uint32_t number) {
    for (; shards_.size() <= shard; bytes_ += shards_.back().bytes() + sizeof(Index))
      shards_.emplace_back(kSlots);
    bytes_ -= shards_[shard].bytes();
    shards_[shard].insert(hash, number);
    bytes_ += shards_[shard].bytes();
  }

  size_t bytes() const { return bytes_; }

 private:
  static constexpr size_t kSlots = 256;

  std::vector<Index> shards_;
  size_t bytes_ = 0;
};

// A map from 64-bit keys, which keeps its entries in order of insertion. An insertion invalidates pointers to
// values.
template <class Value, template <class...> class Store = std::vector>
class Map {
 public:
  // One value, with the key that it is stored under.
  struct Entry {
    uint64_t key;
    Value value;
  };

  Map() = default;
  // Sets room aside for `expected` entries, which must be a power of two.
  explicit Map(size_t expected) : index_(2 * expected) { entries_.reserve(expected); }

  Value* find(uint64_t key) {
    const uint32_t at = index_.find(mix(0, key), [&](uint32_t i) { return entries_[i].key == key; });
    return at == Index::kAbsent ? nullptr : &entries_[at].value;
  }

  // The key must be absent.
  Value& insert(uint64_t key, Value value) {
    entries_.push_back({key, std::move(value)});
    index_.insert(mix(0, key), uint32_t(entries_.size() - 1));
    return entries_.back().value;
  }

  const Store<Entry>& entries() const { return entries_; }
  size_t bytes() const { return index_.bytes() + entries_.size() * sizeof(Entry); }

 private:
  Index index_;
  Store<Entry> entries_;
};

// A StableMap is a Map whose values never move.
template <class Value>
using StableMap = Map<Value, std::deque>;

}  // namespace structgen
