// The shortest completion of a keyed list, in closed form: the members that it owes, and then the
// cheapest others until there are enough.
#include <numeric>

#include "arena.h"

namespace structgen {

namespace {

// What choosing an entry adds to a list that has, or owes, enough members.
uint32_t added_length(const ListSpec::Entry& entry, bool has_room) {
  return entry.required ? 0 : has_room ? entry.length : kNever;
}

}  // namespace

void Arena::price_entries(ListSpec& spec) {
  if (spec.priced) return;
  spec.frame_length = 0;
  for (const Id part : {spec.separator, spec.lead, spec.joiner, spec.trail})
    spec.frame_length = add_lengths(spec.frame_length, shortest(part));
  for (auto& entry : spec.entries) {
    if (entry.word == kNever) continue;
    const uint32_t value = shortest(entry.value);
    entry.length = add_lengths(add_lengths(spec.frame_length, words_[entry.word].length), value);
  }
  spec.owed_length.assign(spec.ordered + 1, 0);
  for (uint32_t i = spec.ordered; i--;) {
    const auto& entry = spec.entries[i];
    spec.owed_length[i] = add_lengths(spec.owed_length[i + 1], entry.required ? entry.length : 0);
  }
  spec.priced = true;
}

// The `count` shortest texts of `key` that are not in the chain `seen`, or all that there are.
std::vector<Id> Arena::unseen_keys(Id key, Id seen, size_t count) {
  std::vector<Id> taken, keys;
  for (; seen != kEpsilon; seen = tail(seen)) taken.push_back(head(seen));
  std::sort(taken.begin(), taken.end());
  fuel.spend(taken.size() / 8);
  for (size_t n = 0; keys.size() < count; ++n) {
    const Id next = nth_text(key, n);
    if (next == kNothing) break;
    if (!std::binary_search(taken.begin(), taken.end(), next)) keys.push_back(next);
  }
  fuel.spend(keys.size() / 8);
  return keys;
}

uint32_t Arena::measure_list(Id list) {
  ListSpec& spec = specs_[nodes_[list].a];
  price_entries(spec);
  Progress progress = progress_of(list);
  const uint64_t certain = certain_members(list);
  if (std::max<uint64_t>(certain, spec.min) > spec.max) return kNever;
  const size_t missing = certain < spec.min ? spec.min - certain : 0;

  uint32_t length = spec.owed_length[progress.position];
  std::vector<uint32_t> optional;
  if (missing)
    for (uint32_t i = progress.position; i < spec.ordered; ++i)
      if (!spec.entries[i].required) optional.push_back(spec.entries[i].length);
  if (missing || progress.owed) {
    for (uint32_t bit = 0; bit < spec.entries.size() - spec.ordered; ++bit) {
      const auto& entry = spec.entries[spec.ordered + bit];
      if (progress.used[bit / 32] >> bit % 32 & 1) continue;
      if (entry.required) length = add_lengths(length, entry.length);
      else if (missing) optional.push_back(entry.length);
    }
  }
  const auto member_length = [&](const ListSpec::Extra& extra, Id key) {
    return add_lengths(add_lengths(spec.frame_length, shortest(key)), shortest(extra.value));
  };
  for (const auto& extra : spec.extras) {
    if (!extra.required || !progress.owes_extra) continue;
    const std::vector<Id> keys = unseen_keys(extra.key, progress.seen, 1);
    if (keys.empty()) return kNever;
    length = add_lengths(length, member_length(extra, keys[0]));
    progress.seen = concat(keys[0], progress.seen);
  }
  if (missing) {
    for (const auto& extra : spec.extras) {
      if (extra.required) continue;
      if (missing == 1 && progress.seen == kEpsilon) optional.push_back(member_length(extra, extra.key));
      else
        for (const Id key : unseen_keys(extra.key, progress.seen, missing))
          optional.push_back(member_length(extra, key));
    }
    if (optional.size() < missing) return kNever;
    fuel.spend(optional.size() / 8);
    std::nth_element(optional.begin(), optional.begin() + (missing - 1), optional.end());
    for (size_t i = 0; i < missing; ++i) length = add_lengths(length, optional[i]);
  }
  if (length && length != kNever && !nodes_[list].c) length -= shortest(spec.separator);
  return add_lengths(length, shortest(spec.close));
}

uint64_t Arena::certain_members(Id list) const {
  const uint32_t* fields = &operands_[nodes_[list].b];
  return uint64_t(fields[Progress::kCount]) + fields[Progress::kOwed] + fields[Progress::kOwesExtra];
}

// From `depth` bytes into a key whose member adds `added` bytes to those that the list owes.
uint32_t Arena::length_from_key(Id list, uint32_t depth, uint32_t added) {
  const ListSpec& spec = specs_[nodes_[list].a];
  // Every member's length counts a separator, but a list's first member has none.
  const uint32_t separator = shortest(spec.separator);
  const bool owes_first = !nodes_[list].c && certain_members(list);
  const uint64_t from_separator = uint64_t(shortest(list)) + added + (owes_first ? separator : 0);
  return clamp_length(from_separator - separator - shortest(spec.lead) - depth);
}

uint32_t Arena::measure_key(Id list, Id words, bool exact) {
  if (!live(list)) return kNever;
  const ListSpec& spec = specs_[nodes_[list].a];
  const uint32_t depth = nodes_[words].c;
  const uint64_t certain = certain_members(list);

  uint32_t best = kNever;
  if (certain < spec.min) {  // the choice changes which others are cheapest
    each_open_entry(list, words, [&](uint32_t entry) {
      const uint32_t rest = words_[spec.entries[entry].word].length - depth;
      best = std::min(best, add_lengths(rest, shortest(after_key(list, entry))));
      return exact || best == kNever;
    });
    return best;
  }
  each_open_entry(list, words, [&](uint32_t entry) {
    best = std::min(best, added_length(spec.entries[entry], certain < spec.max));
    return exact ? best != 0 : best == kNever;
  });
  return best == kNever ? kNever : length_from_key(list, depth, best);
}

bool Arena::has_free_choice(Id list, Id words, uint32_t many) const {
  const ListSpec& spec = specs_[nodes_[list].a];
  const uint32_t position = operands_[nodes_[list].b + Progress::kPosition];
  const size_t open = spec.next_required[position] - position + 1 + spec.entries.size() - spec.ordered;
  return open >= many && nodes_[words].b - nodes_[words].a >= many && certain_members(list) >= spec.min;
}

uint32_t Arena::count_keys(Id list, Id words, std::vector<uint32_t>& before) {
  const Node range = nodes_[words];
  before.assign(range.b - range.a + 1, 0);
  if (!live(list)) return kNever;
  const ListSpec& spec = specs_[nodes_[list].a];
  const bool has_room = certain_members(list) < spec.max;
  uint32_t most = 0;
  each_open_entry(list, words, [&](uint32_t number) {
    const auto& entry = spec.entries[number];
    if (const uint32_t added = added_length(entry, has_room); added != kNever)
      before[entry.word - range.a + 1] = 1, most = std::max(most, added);
    return true;
  });
  std::partial_sum(before.begin(), before.end(), before.begin());
  return before.back() ? length_from_key(list, range.c, most) : kNever;
}

// The shortest key is always among the best: a longer one saves the later keys at most what it costs.
uint32_t Arena::measure_capture(const Node& capture) {
  if (!live(capture.b)) return kNever;
  std::string ending;
  for (Id rest = capture.b; !nullable(rest); rest = step(rest, uint8_t(ending.back()))) {
    fuel.spend();
    ending += char(preferred_byte(rest));
  }
  return add_lengths(uint32_t(ending.size()), shortest(close_capture(capture.a, capture.c, ending)));
}

}  // namespace structgen
