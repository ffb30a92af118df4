// Spells a source as JSON writers do, and works out where the quote from each start may end.
#include "expressions/span_source.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <span>

namespace structgen {

namespace {

// A character that the alphabet can't spell counts as this many, so that no quote is short enough to hold it.
constexpr uint64_t kUnspellable = uint64_t(1) << 32;

// A place between two characters, in each of the ways of counting up to it.
struct Place {
  uint32_t at;          // This counts the bytes of the spelled text.
  uint32_t written;     // This counts characters, with a run of blanks as one where it may be written so.
  uint64_t characters;  // This counts the source's own characters.
};

size_t character_bytes(uint8_t lead) { return lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4; }

bool must_escape(uint8_t byte) { return byte < 0x20 || byte == '"' || byte == '\\'; }

void append_numeric_escape(std::string& out, uint32_t code) {
  if (code > 0xFFFF) {
    append_numeric_escape(out, 0xD800 + ((code - 0x10000) >> 10));
    code = 0xDC00 + (code & 0x3FF);
  }
  char escape[7];
  std::snprintf(escape, sizeof escape, "\\u%04x", unsigned(code));
  out += escape;
}

// Appends whole characters as Python's `json.dumps` writes them, with or without `ensure_ascii`.
void append_spelled(std::string& out, std::string_view text, bool only_ascii) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t", kEscapes = "\"\\bfnrt";
  for (size_t size; !text.empty(); text.remove_prefix(size)) {
    const uint8_t lead = text[0];
    size = character_bytes(lead);
    if (!must_escape(lead) && (lead < 0x7F || !only_ascii)) {
      out += text.substr(0, size);
    } else if (const size_t found = kEscaped.find(char(lead)); found != kEscaped.npos) {
      out += {'\\', kEscapes[found]};
    } else {
      uint32_t code = size == 1 ? lead : lead & (0x7F >> size);
      for (size_t i = 1; i < size; ++i) code = code << 6 | (text[i] & 0x3F);
      append_numeric_escape(out, code);
    }
  }
}

// A list of places. Whether a place belongs in it changes every few characters, so a branch would often be
// mispredicted. Each place is therefore written, and is kept only if it belongs.
class Places {
 public:
  explicit Places(size_t most) : items_(std::make_unique_for_overwrite<Place[]>(most + 1)) {}

  void add_if(bool belongs, Place place) {
    items_[size_] = place;
    size_ += belongs;
  }
  std::span<const Place> all() const { return {items_.get(), size_}; }

 private:
  std::unique_ptr<Place[]> items_;
  size_t size_ = 0;
};

// Appends a cursor for each start that has an end within the bounds on length.
void pair_up(std::span<const Place> starts, std::span<const Place> ends, const SpanRules& rules,
             std::vector<Cursor>& cursors) {
  cursors.reserve(starts.size());
  uint32_t first = 0, beyond = 0;
  for (const Place& start : starts) {
    const uint64_t least = uint64_t(start.written) + std::max(rules.min, 1u);
    while (first < ends.size() && ends[first].written < least) ++first;
    while (beyond < ends.size() && ends[beyond].characters <= start.characters + rules.max) ++beyond;
    if (first < beyond) cursors.push_back({start.at, first, beyond - 1});
  }
}

}  // namespace

SpanSource::SpanSource(std::string_view source, const SpanRules& rules, const ByteSet& alphabet,
                       std::vector<Cursor>& cursors) {
  const std::string_view marks = rules.marks;
  bool is_plain[256];
  for (unsigned byte = 0; byte < 256; ++byte)
    is_plain[byte] = byte < 0x80 && !must_escape(byte) && alphabet.has(byte);
  Places starts(marks.size()), ends(marks.size());
  Place place{};
  text_.reserve(source.size() + source.size() / 16);
  for (size_t character = 0, from = 0; character < marks.size();) {
    // Most characters are one byte that spells itself, and those are copied together.
    const size_t copied = from;
    for (; character + 1 < marks.size() && is_plain[uint8_t(source[from])] &&
           !(marks[character] & marks[character + 1] & SpanRules::kBlank);
         ++character, ++from) {
      starts.add_if(marks[character] & SpanRules::kMayStart, place);
      place = {place.at + 1, place.written + 1, place.characters + 1};
      ends.add_if(marks[character] & SpanRules::kMayEnd, place);
    }
    text_ += source.substr(copied, from - copied);

    // Then comes one character of any kind, or one whole run of blanks.
    starts.add_if(marks[character] & SpanRules::kMayStart, place);
    const bool is_run = marks[character] & SpanRules::kBlank && rules.blanks != Blanks::AsInSource;
    const size_t begin = from;
    do {
      from += character_bytes(source.at(from));
      ++place.characters;
    } while (++character < marks.size() && is_run && marks[character] & SpanRules::kBlank);
    const std::string_view piece = source.substr(begin, from - begin);
    if (is_run && rules.blanks == Blanks::Either && piece != " ") {
      runs_.push_back({place.at, uint32_t(run_texts_.size()), uint32_t(piece.size())});
      run_texts_ += piece;
    }
    append_spelled(text_, is_run ? " " : piece, false);
    for (; place.at < text_.size(); ++place.at)
      if (!alphabet.has(text_[place.at])) place.characters += kUnspellable;
    ++place.written;
    ends.add_if(marks[character - 1] & SpanRules::kMayEnd, place);
  }
  pair_up(starts.all(), ends.all(), rules, cursors);
  ends_.reserve(ends.all().size());
  for (const Place& end : ends.all()) ends_.push_back(end.at);
}

std::vector<SpanSource::Detour> SpanSource::detours(uint32_t at) const {
  const uint32_t size = uint32_t(character_bytes(text_[at]));
  std::string_view original = std::string_view(text_).substr(at, size);
  std::vector<Detour> found;
  if (original == " ") {
    const auto run =
        std::partition_point(runs_.begin(), runs_.end(), [&](Run other) { return other.at < at; });
    if (run == runs_.end() || run->at != at) return found;
    original = std::string_view(run_texts_).substr(run->offset, run->length);
    append_spelled(found.emplace_back(Detour{"", at + size}).spelling, original, false);
  }
  if (std::any_of(original.begin(), original.end(), [](uint8_t byte) { return byte >= 0x7F; }))
    append_spelled(found.emplace_back(Detour{"", at + size}).spelling, original, true);
  return found;
}

}  // namespace structgen
