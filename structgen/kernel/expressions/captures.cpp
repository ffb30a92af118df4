// The keys that a list without repeats must remember.
//
// While such a key is written, its ListCapture node holds the text so far, so each text is a state of its
// own. A mask for each of those states would cost too much. So masks are made for the state's forgetful twin,
// which keeps no text, and the few tokens for which the text matters are then judged one by one. `recall`
// makes the twin, and masks/suspects.h finds those tokens.
#include "expressions/arena.h"

namespace structgen {

namespace {

// A captured text is a chain of records in the operand pool, one for each byte. A record holds the offset of
// the earlier record, the byte, the index of the extra, and what is left of the wanted keys.
enum TextField { kEarlier, kByte, kExtra, kWanted, kTextFields };
// The chain starts with a record that has no byte, and has this in place of an earlier record.
constexpr uint32_t kNoText = kNever;

}  // namespace

// Returns `kept` without the remembered keys in `removed`.
Id Arena::unseen(Id kept, Id removed) {
  if (kept == kNothing || removed == kNothing) return kept;
  if (kept == kEpsilon) return nullable(removed) ? kNothing : kEpsilon;
  if (const Node node = nodes_[kept]; node.kind == Kind::Unseen)
    return unseen(node.a, either(node.b, removed));
  return intern(Kind::Unseen, kept, removed);
}

// Starts to capture a key that matches `rest`. `wanted` holds the keys that the list's shortest completion
// may need later. Any other key leaves that completion as it is.
Id Arena::begin_capture(Id list, uint32_t extra, Id rest, Id wanted) {
  const uint32_t record[kTextFields] = {kNoText, 0, extra, wanted};
  return capture(list, rest, intern_operands(kCapturedText, 0, record));
}

Id Arena::capture(Id list, Id rest, uint32_t text) {
  if (rest == kNothing) return kNothing;
  return rest == kEpsilon ? close_capture(list, text) : intern(Kind::ListCapture, list, rest, text);
}

std::string Arena::captured(uint32_t text) const {
  std::string bytes;
  for (; operands_[text + kEarlier] != kNoText; text = operands_[text + kEarlier])
    bytes += char(operands_[text + kByte]);
  return {bytes.rbegin(), bytes.rend()};
}

// Returns the state after a finished key, in which the list remembers that key.
Id Arena::close_capture(Id list, uint32_t text) {
  const Id key = spellings_of_key(specs_[nodes_[list].a], captured(text));
  return after_extra_key(list, operands_[text + kExtra], key);
}

// Returns the state after a finished key, as if the list did not remember that key.
Id Arena::after_forgotten_key(const Node& capture) {
  return after_extra_key(capture.a, operands_[capture.c + kExtra], kNothing);
}

Id Arena::derive_capture(const Node& node, uint8_t byte, ByteSet& same) {
  Id closed = kNothing;
  if (nullable(node.b) && derive(after_forgotten_key(node), byte, same) != kNothing)
    closed = derive(close_capture(node.a, node.c), byte, same);
  const Id rest = derive(node.b, byte, same);
  if (rest == kNothing) return closed;
  same = ByteSet::of(byte);
  const Id wanted = step(operands_[node.c + kWanted], byte);
  const uint32_t record[kTextFields] = {node.c, byte, operands_[node.c + kExtra], wanted};
  return either(closed, capture(node.a, rest, intern_operands(kCapturedText, node.c >> 13, record)));
}

// Finds the way to finish an open key that gives the shortest completion. That is the shortest key, unless
// the rest of the list needs that key too. Then longer keys are tried, for as long as they could make up for
// their length. With `preferred`, a tie goes to the preferred text.
Arena::KeyEnding Arena::best_ending(const Node& capture, bool preferred) {
  const uint32_t least_after = shortest(after_forgotten_key(capture));
  const std::string so_far = captured(capture.c);
  const auto ranks = [&](const KeyEnding& way) {
    return to_ranks(way.text + char(preferred_byte(way.after)));
  };
  KeyEnding best;
  for (Id rest = capture.b; live(rest);) {
    const uint32_t least = add_lengths(shortest(rest), least_after);
    if (least > best.length || (least == best.length && !preferred)) break;
    KeyEnding way{.text = preferred_text(rest)};
    const Id key = spellings_of_key(specs_[nodes_[capture.a].a], so_far + way.text);
    way.after = after_extra_key(capture.a, operands_[capture.c + kExtra], key);
    way.length = add_lengths(uint32_t(way.text.size()), shortest(way.after));
    const bool ties = preferred && way.length == best.length && way.length != kNever;
    if (way.length < best.length || (ties && ranks(way) < ranks(best))) best = way;
    if (way.length == least) break;
    rest = unseen(rest, step(key, so_far));
  }
  return best;
}

uint32_t Arena::measure_capture(const Node& capture) {
  if (operands_[capture.c + kWanted] != kNothing) return best_ending(capture, false).length;
  return add_lengths(shortest(capture.b), shortest(after_forgotten_key(capture)));
}

// Adds to `found` what another part of the same state remembers. That part comes after the texts of `before`.
void Arena::add_recall(Recall& found, Id before, const Recall& other) {
  found.remembered = either(found.remembered, concat(before, other.remembered));
  found.to_next_key = either(found.to_next_key, concat(before, other.to_next_key));
  found.outline = either(found.outline, other.outline);
  found.separators |= other.separators;
}

Recall Arena::recall(Id id) {
  const Node node = nodes_[id];
  if (!node.remembers) return {id};
  const Fuel::Level level(fuel);
  switch (node.kind) {
    case Kind::Concat: {
      Recall found = recall(node.a);
      const Recall later = is_brief(nodes_[node.a]) ? recall(node.b) : Recall{node.b};
      add_recall(found, found.forgetful, later);
      found.forgetful = concat(found.forgetful, later.forgetful);
      return found;
    }
    case Kind::Union: {
      Recall found = {kNothing};
      std::vector<Id> options;
      for (uint32_t i = 0; i < node.b; ++i) {
        const Recall option = recall(operand(node, i));
        options.push_back(option.forgetful);
        add_recall(found, kEpsilon, option);
      }
      found.forgetful = any_of(options);
      return found;
    }
    case Kind::List:
      return recall(unfold(id));
    case Kind::Unseen: {
      Recall found = recall(node.a);
      found.remembered = either(found.remembered, node.b);
      return found;
    }
    default:
      return recall_capture(node);
  }
}

Recall Arena::recall_capture(const Node& capture) {
  const ListSpec& spec = specs_[nodes_[capture.a].a];
  Recall found = recall(capture.b);
  found.remembered = either(found.remembered, operands_[capture.c + kWanted]);
  const Id value = spec.extras[operands_[capture.c + kExtra]].value;
  // A list without separators shows by its lead that another member begins.
  const ByteSet separators = first(nullable(spec.separator) ? spec.lead : spec.separator);
  const Id separator = byte_in(separators);
  const Id member_rest = concat(spec.joiner, concat(value, concat(spec.trail, separator)));
  found.to_next_key = either(found.to_next_key, concat(found.forgetful, member_rest));
  const Id outline = concat(kAnyText, concat(spec.joiner, concat(kAnyText, separator)));
  found.outline = either(found.outline, outline);
  found.separators |= separators;
  found.forgetful = concat(found.forgetful, after_forgotten_key(capture));
  return found;
}

}  // namespace structgen
