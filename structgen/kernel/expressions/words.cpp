// Sets of fixed texts, such as an enum's values or an object's keys. The texts are sorted, so those that
// share a prefix form a range. A step narrows the range by binary search, however many texts there are.
#include "expressions/arena.h"

namespace structgen {

Id Arena::words(std::span<const std::string_view> texts) {
  const size_t begin = words_.size();
  for (uint32_t origin = 0; origin < texts.size(); ++origin) {
    if (!spellable(texts[origin])) continue;
    words_.push_back({uint32_t(text_.size()), uint32_t(texts[origin].size()), origin});
    text_.append(texts[origin]);
  }
  if (begin == words_.size()) return kNothing;
  std::sort(words_.begin() + begin, words_.end(),
            [&](const Word& x, const Word& y) { return texts[x.origin] < texts[y.origin]; });
  return intern(Kind::Words, uint32_t(begin), uint32_t(words_.size()), 0);
}

uint32_t Arena::words_from(const Node& range, unsigned byte) const {
  const auto before = [&](const Word& word) {
    return word.length == range.c || uint8_t(text_[word.offset + range.c]) < byte;
  };
  const auto table = words_.begin();
  return uint32_t(std::partition_point(table + range.a, table + range.b, before) - table);
}

Id Arena::derive_words(const Node& range, uint8_t byte) {
  return intern(Kind::Words, words_from(range, byte), words_from(range, byte + 1), range.c + 1);
}

void Arena::summarize_words(Node& range) {
  ByteSet starts;
  for (uint32_t number = words_from(range, 0); number < range.b;) {
    const uint8_t byte = word(number)[range.c];
    starts.add(byte);
    number = words_from(range, byte + 1);
  }
  range.first = intern_set(starts);
  range.distance = kNever;
  range.longest = 0;
  fuel.spend((range.b - range.a) / 256);
  for (uint32_t word = range.a; word < range.b; ++word) {
    range.distance = std::min(range.distance, words_[word].length - range.c);
    range.longest = std::max(range.longest, words_[word].length - range.c);
  }
  range.nullable = range.distance == 0;
}

}  // namespace structgen
