// Sets of byte values, which label the steps between states.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace structgen {

// A set with one bit for each of the 256 bytes.
struct ByteSet {
  uint64_t words[4] = {0, 0, 0, 0};

  static ByteSet range(unsigned low, unsigned high) {
    ByteSet set;
    for (unsigned byte = low; byte <= high; ++byte) set.add(byte);
    return set;
  }
  static ByteSet of(uint8_t byte) { return range(byte, byte); }
  static ByteSet of(std::string_view bytes) {
    ByteSet set;
    for (const char byte : bytes) set.add(byte);
    return set;
  }
  static ByteSet all() { return {{~0ull, ~0ull, ~0ull, ~0ull}}; }

  bool has(uint8_t byte) const { return words[byte >> 6] >> (byte & 63) & 1; }
  void add(uint8_t byte) { words[byte >> 6] |= 1ull << (byte & 63); }
  bool empty() const { return !(words[0] | words[1] | words[2] | words[3]); }
  int size() const {
    int count = 0;
    for (const uint64_t word : words) count += word ? std::popcount(word) : 0;
    return count;
  }

  // Counts the members that are smaller than `byte`.
  int count_below(uint8_t byte) const {
    int count = std::popcount(words[byte >> 6] & ((1ull << (byte & 63)) - 1));
    for (int word = 0; word < byte >> 6; ++word) count += std::popcount(words[word]);
    return count;
  }

  // Returns the smallest member. The set must not be empty.
  uint8_t lowest() const {
    unsigned word = 0;
    while (!words[word]) ++word;
    return word * 64 + std::countr_zero(words[word]);
  }

  template <class Visit>
  void each(Visit visit) const {
    for (unsigned word = 0; word < 4; ++word)
      for (uint64_t bits = words[word]; bits; bits &= bits - 1)
        visit(uint8_t(word * 64 + std::countr_zero(bits)));
  }

  ByteSet& operator|=(const ByteSet& other) {
    for (int i = 0; i < 4; ++i) words[i] |= other.words[i];
    return *this;
  }
  ByteSet& operator&=(const ByteSet& other) {
    for (int i = 0; i < 4; ++i) words[i] &= other.words[i];
    return *this;
  }
  ByteSet& operator-=(const ByteSet& other) {
    for (int i = 0; i < 4; ++i) words[i] &= ~other.words[i];
    return *this;
  }
  friend ByteSet operator|(ByteSet left, const ByteSet& right) { return left |= right; }
  friend ByteSet operator&(ByteSet left, const ByteSet& right) { return left &= right; }
  friend ByteSet operator-(ByteSet left, const ByteSet& right) { return left -= right; }
  friend bool operator==(const ByteSet&, const ByteSet&) = default;
};

}  // namespace structgen
