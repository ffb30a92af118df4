// The states of a keyed list, which list_spec.h describes. A List node stands between two members, and is
// written out one member at a time, only when a text gets that far.
#include "expressions/arena.h"

namespace structgen {

namespace {

// Says whether a list has all the members that it needs. `fields` are those of its stored Progress.
bool may_close(const ListSpec& spec, const uint32_t* fields) {
  return !fields[Progress::kOwed] && !fields[Progress::kDemands] && fields[Progress::kCount] >= spec.min;
}

}  // namespace

// Fills in the spec's derived fields, stores it, and returns the state before the first member.
Id Arena::list(ListSpec spec) {
  for (uint32_t word = nodes_[spec.keys].a; word < nodes_[spec.keys].b; ++word) {
    uint32_t& origin = words_[word].origin;
    const bool is_alias = origin >= spec.entries.size();
    if (is_alias) origin = spec.aliases.at(origin - spec.entries.size());
    if (!is_alias || spec.entries[origin].word == kNever) spec.entries[origin].word = word;
  }
  Progress start;
  start.used.resize((spec.entries.size() - spec.ordered + 31) / 32);
  for (const auto& entry : spec.entries) {
    start.owed += entry.required;
    spec.recursive |= nodes_[entry.value].recursive;
  }
  for (const auto& extra : spec.extras) {
    spec.placed = std::max(spec.placed, extra.place);
    spec.recursive |= nodes_[extra.key].recursive || nodes_[extra.value].recursive;
  }
  start.demands = spec.demands;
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
          fields[Progress::kOwed],     fields[Progress::kDemands],
          fields[Progress::kSeen],     {used, used + (spec.entries.size() - spec.ordered + 31) / 32}};
}

// Returns the List node for the spec with this number. `started` says whether a member has been written.
Id Arena::list_at(uint32_t number, const Progress& progress, bool started) {
  const ListSpec& spec = specs_[number];
  const uint32_t count =
      spec.max == kNever ? std::min(progress.count, std::max(spec.min, spec.placed)) : progress.count;
  std::vector<uint32_t> fields(Progress::kUsed + progress.used.size());
  fields[Progress::kPosition] = progress.position;
  fields[Progress::kCount] = count;
  fields[Progress::kOwed] = progress.owed;
  fields[Progress::kDemands] = progress.demands;
  fields[Progress::kSeen] = progress.seen;
  std::copy(progress.used.begin(), progress.used.end(), fields.begin() + Progress::kUsed);
  return intern(Kind::List, number, intern_operands(kProgress, number >> 5, fields), started);
}

void Arena::summarize_list(Node& node) {
  node.exact = false;
  node.distance = 1;
  if (node.kind != Kind::List) {
    node.first = nodes_[node.b].first;
    node.remembers = node.kind == Kind::ListCapture;
    if (node.remembers && nullable(node.b)) {
      const Id after = after_forgotten_key(node);
      node.first = join_sets(node.first, nodes_[after].first);
    }
    return;
  }
  ListSpec& spec = specs_[node.a];
  ByteSet starts = first(spec.close);
  if (node.c) {
    starts |= first(spec.separator);
  } else {
    node.recursive = spec.recursive;
    spec.priced = false;  // The list is summarized again when a rule's length changes.
  }
  if (!node.c || nullable(spec.separator)) {
    node.remembers = spec.distinct && !spec.extras.empty();
    starts |= first(spec.lead);
    if (nullable(spec.lead)) {
      starts |= first(spec.keys);
      for (const auto& extra : spec.extras) starts |= first(extra.key);
    }
  }
  node.first = intern_set(starts);
  if (nullable(spec.close) && may_close(spec, &operands_[node.b])) {
    node.nullable = node.exact = true;
    node.distance = 0;
  }
}

Id Arena::unfold(Id id) {
  const Node node = nodes_[id];
  if (node.kind == Kind::Rule) return node.a;
  if (node.unfolded != kNever) return node.unfolded;
  if (node.kind == Kind::Lexer) return unfold_lexer(id);
  const ListSpec& spec = specs_[node.a];
  const Progress progress = progress_of(id);
  Id next = progress.count < spec.max ? concat(spec.lead, members(id)) : kNothing;
  if (node.c) next = concat(spec.separator, next);
  if (may_close(spec, &operands_[node.b])) next = either(spec.close, next);
  return nodes_[id].unfolded = next;
}

// Returns the union of the members that may come next, each from its key to the end of the list.
Id Arena::members(Id list) {
  const ListSpec& spec = specs_[nodes_[list].a];
  const Progress progress = progress_of(list);
  Id options = spec.keys == kNothing ? kNothing : list_key(list, spec.keys);
  if (spec.next_required[progress.position] != spec.ordered) return options;
  const Id seen = spec.distinct ? any_of(seen_keys(progress.seen)) : kNothing;
  const Id wanted = spec.distinct ? wanted_keys(spec, progress) : kNothing;
  for (uint32_t i = 0; i < spec.extras.size(); ++i) {
    const ListSpec::Extra& extra = spec.extras[i];
    if (!spec.offers(extra, progress.count) || (extra.meets && !(extra.meets & progress.demands))) continue;
    options = either(options, spec.distinct ? begin_capture(list, i, unseen(extra.key, seen), wanted)
                                            : concat(extra.key, after_extra_key(list, i, kNothing)));
  }
  return options;
}

// Returns the spellings of all extra keys that a shortest completion may need after the next member.
Id Arena::wanted_keys(const ListSpec& spec, const Progress& progress) {
  const uint64_t certain = uint64_t(progress.count) + progress.owed + 1;
  const size_t needed = (certain < spec.min ? spec.min - certain : 0) + std::popcount(progress.demands);
  std::vector<Id> wanted;
  for (const auto& extra : spec.extras)
    for (const Key* key : unseen_keys(spec, extra.key, progress.seen, needed))
      wanted.push_back(key->spellings);
  return any_of(wanted);
}

Id Arena::list_key(Id list, Id words) {
  uint32_t open = 0, found = 0;
  each_open_entry(list, words, [&](uint32_t, uint32_t word) {
    found = word;
    return ++open < 2;
  });
  if (!open) return kNothing;
  const Node range = nodes_[words];
  if (open == 1) return from_key(list, found, range.c);
  if (!range.nullable) return intern(Kind::ListKey, list, words);
  // One key ends here, and longer ones go on.
  const Id ended = list_key(list, intern(Kind::Words, range.a, range.a + 1, range.c));
  return either(ended, list_key(list, intern(Kind::Words, range.a + 1, range.b, range.c)));
}

// Returns the rest of the key with word `number`, from `depth` bytes into it, and all that follows.
Id Arena::from_key(Id list, uint32_t number, uint32_t depth) {
  // The literal is looked up by its content, so that alternative lists that start with the same key share it.
  const Id key = literal(std::string(word(number).substr(depth)));
  return concat(key, after_word(list, number));
}

// Returns what follows the key of an entry: the rest of its member, and then the rest of the list.
Id Arena::after_key(Id list, uint32_t entry) {
  const uint32_t number = nodes_[list].a;
  const ListSpec& spec = specs_[number];
  Progress progress = progress_of(list);
  progress.count += 1;
  progress.owed -= spec.entries[entry].required;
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

// Returns what follows the key of an extra. `key` holds the spellings of that key, or is kNothing if the list
// need not remember it.
Id Arena::after_extra_key(Id list, uint32_t extra, Id key) {
  const uint32_t number = nodes_[list].a;
  const ListSpec& spec = specs_[number];
  Progress progress = progress_of(list);
  progress.count += 1;
  progress.position = spec.ordered;
  progress.demands &= ~spec.extras[extra].meets;
  if (key != kNothing) progress.seen = with_key(progress.seen, key);
  const Id rest = concat(spec.trail, list_at(number, progress, true));
  return concat(spec.joiner, concat(spec.extras[extra].value, rest));
}

// Adds a key to the chain `seen`. The key is wrapped in a repeat of exactly one, since `concat` would
// otherwise splice its parts into the chain.
Id Arena::with_key(Id seen, Id key) { return concat(intern(Kind::Repeat, key, 1, 1), seen); }

std::vector<Id> Arena::seen_keys(Id seen) {
  std::vector<Id> keys;
  for (; seen != kEpsilon; seen = tail(seen)) keys.push_back(nodes_[head(seen)].a);
  fuel.spend(keys.size() / 8);
  return keys;
}

}  // namespace structgen
