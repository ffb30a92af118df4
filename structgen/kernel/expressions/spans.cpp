// The quotes of a source. A Spans node holds a cursor for each place where the quote so far occurs, sorted by
// the byte that comes next there. A step keeps one run of those cursors, and sorts it by the byte after.
//
// So the nodes form the suffix tree of the source, of which only the visited part is ever built. A first step
// costs in proportion to the occurrences of the quote so far, and a repeated step is a cached edge.
#include <map>

#include "expressions/arena.h"

namespace structgen {

namespace {

constexpr size_t kCursorFields = sizeof(Cursor) / 4;
// From this many cursors on, counting their next bytes is quicker than comparing them.
constexpr size_t kManyCursors = 64;

// The sort is stable, so that equal sets of cursors have the same order, and become the same node.
void sort_by_next_byte(std::vector<Cursor>& cursors, const SpanSource& source) {
  if (cursors.size() < kManyCursors) {
    const auto is_before = [&](Cursor x, Cursor y) { return source.next_byte(x) < source.next_byte(y); };
    for (auto at = cursors.begin(); at != cursors.end(); ++at)
      std::rotate(std::upper_bound(cursors.begin(), at, *at, is_before), at, at + 1);
    return;
  }
  uint32_t starts[258] = {};
  for (const Cursor cursor : cursors) ++starts[source.next_byte(cursor) + 2];
  for (unsigned i = 1; i < std::size(starts); ++i) starts[i] += starts[i - 1];
  std::vector<Cursor> sorted(cursors.size());
  for (const Cursor cursor : cursors) sorted[starts[source.next_byte(cursor) + 1]++] = cursor;
  cursors = std::move(sorted);
}

}  // namespace

Id Arena::spans(std::string_view source, const SpanRules& rules) {
  fuel.spend(source.size() / 32);
  std::vector<Cursor> starts;
  other_bytes_ += span_sources_.emplace_back(source, rules, alphabet_, starts).bytes();
  return spans_at(uint32_t(span_sources_.size() - 1), std::move(starts));
}

Id Arena::spans_at(uint32_t number, std::vector<Cursor> cursors) {
  if (cursors.empty()) return kNothing;
  sort_by_next_byte(cursors, span_sources_[number]);
  if (span_sources_[number].next_byte(cursors.back()) < 0) return kEpsilon;
  std::vector<uint32_t> fields(cursors.size() * kCursorFields);
  std::memcpy(fields.data(), cursors.data(), bytes_of(fields));
  const uint32_t offset = intern_operands(kCursors, cursors[0].at >> 12, fields);
  return intern(Kind::Spans, offset, uint32_t(cursors.size()), number);
}

Cursor Arena::cursor(const Node& spans, uint32_t i) const {
  const uint32_t* fields = &operands_[spans.a + i * kCursorFields];
  return {fields[0], fields[1], fields[2]};
}

// Returns the index of the node's first cursor whose next byte is `byte` or a greater one.
uint32_t Arena::cursors_from(const Node& spans, int byte) const {
  uint32_t low = 0;
  for (uint32_t high = spans.b; low < high;) {
    const uint32_t middle = low + (high - low) / 2;
    if (span_sources_[spans.c].next_byte(cursor(spans, middle)) < byte) low = middle + 1;
    else high = middle;
  }
  return low;
}

void Arena::summarize_spans(Node& spans) {
  const SpanSource& source = span_sources_[spans.c];
  // No detour is shorter than the text that it replaces, so this length is exact.
  uint32_t distance = kNever;
  for (uint32_t i = 0; i < spans.b; ++i)
    distance = std::min(distance, source.bytes_to_an_end(cursor(spans, i)));
  spans.distance = distance;
  ByteSet starts;
  for (uint32_t begin = cursors_from(spans, 0), end; begin < spans.b; begin = end) {
    const int byte = source.next_byte(cursor(spans, begin));
    end = cursors_from(spans, byte + 1);
    starts.add(byte);
    if (!source.may_have_detours(byte)) continue;
    // Every escape starts with a backslash, but each run of blanks starts in its own way.
    if (byte != ' ') starts.add('\\');
    for (uint32_t i = begin; byte == ' ' && i < end; ++i)
      for (const auto& detour : source.detours(cursor(spans, i).at)) starts.add(detour.spelling[0]);
  }
  spans.first = intern_set(starts & alphabet_);
  spans.nullable = spans.distance == 0;
}

Id Arena::derive_spans(const Node& spans, uint8_t byte) {
  const SpanSource& source = span_sources_[spans.c];
  const uint32_t begin = cursors_from(spans, byte), end = cursors_from(spans, byte + 1);
  std::vector<Cursor> stepped(end - begin);
  for (uint32_t i = begin; i < end; ++i)
    stepped[i - begin] = source.moved(cursor(spans, i), cursor(spans, i).at + 1);
  const Id straight = spans_at(spans.c, std::move(stepped));

  // A detour starts with a backslash or with a blank, which may be beyond ASCII.
  if (byte != '\\' && byte != ' ' && byte < 0xC0) return straight;
  std::map<std::string, std::vector<Cursor>> after_detours;
  const uint32_t last = byte == '\\' ? spans.b : cursors_from(spans, ' ' + 1);
  for (uint32_t i = cursors_from(spans, ' '); i < last; ++i) {
    const Cursor place = cursor(spans, i);
    if (!source.may_have_detours(source.next_byte(place))) continue;
    for (const auto& [spelling, rejoins] : source.detours(place.at))
      if (uint8_t(spelling[0]) == byte)
        after_detours[spelling.substr(1)].push_back(source.moved(place, rejoins));
  }
  if (after_detours.empty()) return straight;
  std::vector<Id> options = {straight};
  for (auto& [rest, cursors] : after_detours) {
    const Id spelled = literal(rest);
    options.push_back(concat(spelled, spans_at(spans.c, std::move(cursors))));
  }
  return any_of(options);
}

}  // namespace structgen
