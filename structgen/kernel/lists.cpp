// The states of a keyed list (see list_spec.h), made one member at a time.
#include "arena.h"

namespace structgen {

namespace {

// Whether the members that are written or owed, with `more`, are still too few.
bool short_of_min(const ListSpec& spec, const Progress& progress, uint32_t more) {
  return uint64_t(progress.count) + progress.owed + more < spec.min;
}

// A captured text is a chain of (earlier text, byte) pairs that ends in (kNever, the extra's number).
constexpr uint32_t kNoText = kNever;

}  // namespace

Id Arena::list(ListSpec spec) {
  if (spec.keys != kNothing)
    for (uint32_t word = nodes_[spec.keys].a; word < nodes_[spec.keys].b; ++word)
      spec.entries[words_[word].origin].word = word;
  Progress start;
  start.used.resize((spec.entries.size() - spec.ordered + 31) / 32);
  for (const auto& entry : spec.entries) {
    start.owed += entry.required;
    spec.recursive |= nodes_[entry.value].recursive;
  }
  for (const auto& extra : spec.extras) {
    start.owes_extra |= extra.required;
    spec.recursive |= nodes_[extra.key].recursive || nodes_[extra.value].recursive;
  }
  spec.distinct |= start.owes_extra && spec.min > start.owed + 1;
  spec.next_required.assign(spec.ordered + 1, spec.ordered);
  for (uint32_t i = spec.ordered; i--;)
    spec.next_required[i] = spec.entries[i].required ? i : spec.next_required[i + 1];
  other_bytes_ += sizeof spec + 2 * bytes_of(spec.entries) + bytes_of(spec.extras) + 128;
  specs_.push_back(std::move(spec));
  return list_at(uint32_t(specs_.size() - 1), start, false);
}

Progress Arena::progress_of(Id list) const {
  const ListSpec& spec = specs_[nodes_[list].a];
  const uint32_t* fields = &operands_[nodes_[list].b];
  const uint32_t* used = fields + Progress::kUsed;
  return {fields[Progress::kPosition], fields[Progress::kCount],
          fields[Progress::kOwed],     fields[Progress::kOwesExtra] != 0,
          fields[Progress::kSeen],     {used, used + (spec.entries.size() - spec.ordered + 31) / 32}};
}

Id Arena::list_at(uint32_t number, const Progress& progress, bool started) {
  const ListSpec& spec = specs_[number];
  const uint32_t count = spec.max == kNever ? std::min(progress.count, spec.min) : progress.count;
  const Id seen = spec.distinct || short_of_min(spec, progress, 0) ? progress.seen : kEpsilon;
  std::vector<uint32_t> fields(Progress::kUsed + progress.used.size());
  fields[Progress::kPosition] = progress.position, fields[Progress::kCount] = count;
  fields[Progress::kOwed] = progress.owed, fields[Progress::kOwesExtra] = progress.owes_extra;
  fields[Progress::kSeen] = seen;
  std::copy(progress.used.begin(), progress.used.end(), fields.begin() + Progress::kUsed);
  return intern(Kind::List, number, intern_operands(kProgress, number >> 5, fields), started);
}

void Arena::summarize_list(Node& node) {
  node.exact = false, node.distance = 1;
  if (node.kind != Kind::List) {
    node.first = nodes_[node.b].first;
    if (node.kind == Kind::ListCapture && nullable(node.b))
      node.first = join_sets(node.first, nodes_[close_capture(node.a, node.c)].first);
    return;
  }
  ListSpec& spec = specs_[node.a];
  ByteSet starts = first(spec.close) | first(node.c ? spec.separator : spec.lead);
  if (!node.c) {
    node.recursive = spec.recursive;
    spec.priced = false;  // this is summarized anew when a rule's length changes
    if (nullable(spec.lead)) {
      starts |= first(spec.keys);
      for (const auto& extra : spec.extras) starts |= first(extra.key);
    }
  }
  node.first = intern_set(starts);
}

Id Arena::unfold(Id id) {
  const Node node = nodes_[id];
  if (node.kind == Kind::Rule) return node.a;
  if (node.unfolded != kNever) return node.unfolded;
  const ListSpec& spec = specs_[node.a];
  const Progress progress = progress_of(id);
  Id next = progress.count < spec.max ? concat(spec.lead, members(id)) : kNothing;
  if (node.c) next = concat(spec.separator, next);
  const bool done = !progress.owed && !progress.owes_extra && progress.count >= spec.min;
  if (done) next = either(spec.close, next);
  return nodes_[id].unfolded = next;
}

Id Arena::members(Id list) {
  const ListSpec& spec = specs_[nodes_[list].a];
  const Progress progress = progress_of(list);
  Id options = spec.keys == kNothing ? kNothing : list_key(list, spec.keys);
  if (spec.next_required[progress.position] != spec.ordered) return options;
  std::vector<Id> seen;
  for (Id chain = progress.seen; chain != kEpsilon; chain = tail(chain)) seen.push_back(head(chain));
  const Id taken = seen.empty() ? kNothing : any_of(seen);
  for (uint32_t i = 0; i < spec.extras.size(); ++i) {
    if (spec.extras[i].required && !progress.owes_extra) continue;
    const Id key = minus(spec.extras[i].key, taken);
    const uint32_t no_text[] = {kNoText, i};
    options = either(options, spec.distinct || short_of_min(spec, progress, 1)
                                  ? capture(list, key, intern_operands(kCapturedText, 0, no_text))
                                  : concat(lexeme(key), after_extra_key(list, i, kEpsilon)));
  }
  return options;
}

Id Arena::list_key(Id list, Id words) {
  uint32_t open = 0, found = 0;
  each_open_entry(list, words, [&](uint32_t entry) {
    found = entry;
    return ++open < 2;
  });
  if (!open) return kNothing;
  const ListSpec& spec = specs_[nodes_[list].a];
  const Node range = nodes_[words];
  if (open == 1) {
    const Word word = words_[spec.entries[found].word];
    // By content, so that alternative lists that start with the same key share it.
    const Id key = literal(text_.substr(word.offset + range.c, word.length - range.c));
    return concat(key, after_key(list, found));
  }
  if (!range.nullable) return intern(Kind::ListKey, list, words);
  // One key ends here, and longer ones go on.
  const Id ended = list_key(list, intern(Kind::Words, range.a, range.a + 1, range.c));
  return either(ended, list_key(list, intern(Kind::Words, range.a + 1, range.b, range.c)));
}

Id Arena::after_key(Id list, uint32_t entry) {
  const uint32_t number = nodes_[list].a;
  const ListSpec& spec = specs_[number];
  Progress progress = progress_of(list);
  progress.count += 1, progress.owed -= spec.entries[entry].required;
  if (entry < spec.ordered) {
    progress.position = entry + 1;
  } else {
    const uint32_t bit = entry - spec.ordered;
    progress.used[bit / 32] |= 1u << bit % 32;
    if (bit < spec.late) progress.position = spec.ordered;
  }
  const Id rest = concat(spec.trail, list_at(number, progress, true));
  return concat(spec.joiner, concat(spec.entries[entry].value, rest));
}

Id Arena::after_extra_key(Id list, uint32_t extra, Id key) {
  const uint32_t number = nodes_[list].a;
  const ListSpec& spec = specs_[number];
  Progress progress = progress_of(list);
  progress.count += 1, progress.position = spec.ordered;
  progress.owes_extra &= !spec.extras[extra].required;
  progress.seen = concat(key, progress.seen);
  const Id rest = concat(spec.trail, list_at(number, progress, true));
  return concat(spec.joiner, concat(spec.extras[extra].value, rest));
}

std::string Arena::captured(uint32_t text, uint32_t& extra) const {
  std::string bytes;
  for (; operands_[text] != kNoText; text = operands_[text]) bytes += char(operands_[text + 1]);
  extra = operands_[text + 1];
  return {bytes.rbegin(), bytes.rend()};
}

Id Arena::capture(Id list, Id rest, uint32_t text) {
  if (rest == kNothing) return kNothing;
  return rest == kEpsilon ? close_capture(list, text) : intern(Kind::ListCapture, list, rest, text);
}

Id Arena::close_capture(Id list, uint32_t text, std::string ending) {
  uint32_t extra;
  const Id key = literal(captured(text, extra) + ending);
  return after_extra_key(list, extra, key);
}

ByteSet Arena::after_key_bytes(Id capture) {
  const Node node = nodes_[capture];
  return first(close_capture(node.a, node.c));
}

Id Arena::derive_capture(const Node& node, uint8_t byte, ByteSet& same) {
  const Id closed = nullable(node.b) ? derive(close_capture(node.a, node.c), byte, same) : kNothing;
  const Id rest = derive(node.b, byte, same);
  if (rest == kNothing) return closed;
  same = ByteSet::of(byte);
  const uint32_t text[] = {node.c, byte};
  return either(closed, capture(node.a, rest, intern_operands(kCapturedText, node.c >> 12, text)));
}

Id Arena::after_any_key(Id id, std::vector<std::string>& cheap_keys) {
  const Node node = nodes_[id];
  const ListSpec& spec = specs_[nodes_[node.a].a];
  const Progress progress = progress_of(node.a);
  uint32_t extra;
  const std::string so_far = captured(node.c, extra);
  const size_t wanted = (spec.min > progress.count ? spec.min - progress.count : 0) + 2;
  for (const Id key : unseen_keys(spec.extras[extra].key, progress.seen, wanted))
    if (const std::string_view bytes = text(nodes_[key]); bytes.starts_with(so_far))
      cheap_keys.emplace_back(bytes.substr(so_far.size()));
  return after_extra_key(node.a, extra, kEpsilon);
}

}  // namespace structgen
