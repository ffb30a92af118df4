// A source text, spelled as the content of a JSON string, with the places where a quote of it may start and
// end. It is read in one pass. spans.cpp follows quotes through it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "expressions/byte_set.h"

namespace structgen {

// How a run of blanks inside a quote is written. `Blanks` in compilers/expr.py has the same numbers.
enum class Blanks : uint32_t { AsInSource, OneSpace, Either };

// What the quotes of a source must be like.
struct SpanRules {
  // Each character has one byte of these bits. compilers/quotes/boundaries.py sets them.
  static constexpr uint8_t kMayStart = 1, kMayEnd = 2, kBlank = 4;

  std::string_view marks;
  uint32_t min;  // A quote has at least this many characters, however its blanks are written.
  uint32_t max;  // It covers at most this many characters of the source.
  Blanks blanks;
};

// One place in the source that the quote so far may have come from.
struct Cursor {
  uint32_t at;                  // This is the offset of the next byte of the spelled text.
  uint32_t next_end, last_end;  // The quote may stop at any of the ends with these numbers, or between them.
};

// The source in its shortest spelling. A character or a run of blanks may have longer spellings too.
class SpanSource {
 public:
  // A longer spelling, and the offset in the spelled text at which it rejoins the shortest one.
  struct Detour {
    std::string spelling;
    uint32_t rejoins;
  };

  // Reads `source`, which is valid UTF-8, and appends a cursor for each start of a quote. No quote holds a
  // character whose spelling has a byte outside `alphabet`.
  SpanSource(std::string_view source, const SpanRules& rules, const ByteSet& alphabet,
             std::vector<Cursor>& starts);

  // Returns the cursor's next byte, or -1 if it has reached its last end.
  int next_byte(Cursor cursor) const {
    return cursor.at == ends_[cursor.last_end] ? -1 : uint8_t(text_[cursor.at]);
  }
  uint32_t bytes_to_an_end(Cursor cursor) const { return ends_[cursor.next_end] - cursor.at; }
  // Moves a cursor on to `at`, which must lie within the next character or run of blanks.
  Cursor moved(Cursor cursor, uint32_t at) const {
    return {at, cursor.next_end + (at > ends_[cursor.next_end]), cursor.last_end};
  }

  // Says whether a detour can leave from a place whose next byte is `byte`.
  bool may_have_detours(int byte) const {
    return byte == ' ' ? !runs_.empty() : byte == 0x7F || byte >= 0xC0;
  }
  std::vector<Detour> detours(uint32_t at) const;
  size_t bytes() const {
    return text_.size() + ends_.size() * 4 + runs_.size() * sizeof(Run) + run_texts_.size();
  }

 private:
  // A run of blanks that is not a single space, but is spelled as one at offset `at`.
  struct Run {
    uint32_t at;
    uint32_t offset, length;  // This range of `run_texts_` has the source's own blanks.
  };

  std::string text_, run_texts_;
  std::vector<uint32_t> ends_;  // A quote may end at these offsets, which are sorted.
  std::vector<Run> runs_;
};

}  // namespace structgen
