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

Id Arena::words_node(const Node& range) {
  return range.a == range.b ? kNothing : intern(Kind::Words, range.a, range.b, range.c);
}

uint32_t Arena::shortest_word(const Node& range) const {
  uint32_t length = kNever;
  for (uint32_t word = range.a; word < range.b; ++word)
    length = std::min(length, words_[word].length - range.c);
  return length;
}

void Arena::summarize_words(Node& range) {
  ByteSet starts;
  each_word_branch(range, [&](uint8_t byte, const Node&) { starts.add(byte); });
  range.first = intern_set(starts);
  range.distance = shortest_word(range);
  range.longest = 0;
  fuel.spend((range.b - range.a) / 256);
  for (uint32_t word = range.a; word < range.b; ++word)
    range.longest = std::max(range.longest, words_[word].length - range.c);
  range.nullable = range.distance == 0;
}

}  // namespace structgen
