// The length of a keyed list's shortest completion. It is computed without a search, as the sum of the
// required members that are still to come, and then of the shortest optional ones until there are enough. An
// optional member that is there only to reach the minimum is called a filler.
#include <numeric>

#include "expressions/arena.h"

namespace structgen {

// Fills in the lengths that a spec caches.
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
  spec.cheapest.clear();
  for (uint32_t i = 0; spec.min && i < spec.entries.size(); ++i)
    if (!spec.entries[i].required && spec.entries[i].length != kNever) spec.cheapest.push_back(i);
  std::sort(spec.cheapest.begin(), spec.cheapest.end(),
            [&](uint32_t x, uint32_t y) { return spec.entries[x].length < spec.entries[y].length; });
  spec.priced = true;
}

// Returns the `count` shortest optional entries that can still be written, or all of them if there are fewer.
std::vector<uint32_t> Arena::cheapest_entries(const ListSpec& spec, const Progress& progress, size_t count) {
  std::vector<uint32_t> found;
  for (auto at = spec.cheapest.begin(); at != spec.cheapest.end() && found.size() < count; ++at)
    if (*at < spec.ordered ? *at >= progress.position : !progress.has_used(*at - spec.ordered))
      found.push_back(*at);
  fuel.spend(found.size() / 8);
  return found;
}

// Returns the sorted lengths of the shortest fillers that bring `count` members up to the minimum. If there
// are too few fillers, it returns the single length kNever.
std::vector<uint32_t> Arena::filler_lengths(const ListSpec& spec, const Progress& progress, uint64_t count) {
  if (count >= spec.min) return {};
  const size_t missing = spec.min - count;
  std::vector<uint32_t> lengths;
  for (const uint32_t entry : cheapest_entries(spec, progress, missing))
    lengths.push_back(spec.entries[entry].length);
  for (const auto& extra : spec.extras) {
    if (extra.meets || !spec.offers(extra, count)) continue;
    const uint32_t besides_key = add_lengths(spec.frame_length, shortest(extra.value));
    // The first case enumerates no keys, so it also works while the rules of a recursive key are being
    // solved.
    if (missing == 1 && progress.seen == kEpsilon)
      lengths.push_back(add_lengths(besides_key, shortest(extra.key)));
    else
      for (const Key* key : unseen_keys(spec, extra.key, progress.seen, missing))
        lengths.push_back(add_lengths(besides_key, uint32_t(key->ranks.size())));
  }
  if (lengths.size() < missing) return {kNever};
  fuel.spend(lengths.size() / 8);
  std::partial_sort(lengths.begin(), lengths.begin() + missing, lengths.end());
  lengths.resize(missing);
  return lengths;
}

// Returns the least total length of the members that a list of `count` members still needs for its demands
// and its minimum. One member may meet several demands, so every extra that meets the first one is tried,
// with its shortest key. The result is exact only if it is below `limit`.
uint32_t Arena::measure_optional(const ListSpec& spec, const Progress& progress, uint64_t count,
                                 uint32_t limit) {
  if (count + (progress.demands != 0) > spec.max) return kNever;
  if (!progress.demands) {
    const std::vector<uint32_t> lengths = filler_lengths(spec, progress, count);
    return std::accumulate(lengths.begin(), lengths.end(), 0u, add_lengths);
  }
  const uint32_t first_demand = progress.demands & ~(progress.demands - 1);
  uint32_t best = kNever;
  for (const auto& extra : spec.extras) {
    if (!(extra.meets & first_demand)) continue;
    fuel.spend();
    const std::vector<const Key*> keys = unseen_keys(spec, extra.key, progress.seen, 1);
    if (keys.empty()) continue;
    const uint32_t length =
        add_lengths(add_lengths(spec.frame_length, uint32_t(keys[0]->ranks.size())), shortest(extra.value));
    if (length >= limit) continue;
    Progress next = progress;
    next.demands &= ~extra.meets;
    next.seen = with_key(progress.seen, keys[0]->spellings);
    best = std::min(best, add_lengths(length, measure_optional(spec, next, count + 1, limit - length)));
    limit = std::min(limit, best);
  }
  return best;
}

uint32_t Arena::measure_list(Id list) {
  ListSpec& spec = specs_[nodes_[list].a];
  price_entries(spec);
  const Progress progress = progress_of(list);
  const uint64_t certain = uint64_t(progress.count) + progress.owed;
  if (spec.min > spec.max) return kNever;
  // Members with places of their own may compete for keys, which only trying them can settle.
  if (progress.count < spec.placed && certain + 1 < spec.min) return shortest(unfold(list));

  uint32_t length = spec.owed_length[progress.position];
  for (uint32_t bit = 0; progress.owed && bit < spec.entries.size() - spec.ordered; ++bit)
    if (const auto& entry = spec.entries[spec.ordered + bit]; entry.required && !progress.has_used(bit))
      length = add_lengths(length, entry.length);
  length = add_lengths(length, measure_optional(spec, progress, certain, kNever));
  if (length && length != kNever && !nodes_[list].c) length -= shortest(spec.separator);
  return add_lengths(length, shortest(spec.close));
}

// Counts the members that are written or required, and one more if a demand is still open.
uint64_t Arena::certain_members(Id list) const {
  const uint32_t* fields = &operands_[nodes_[list].b];
  return uint64_t(fields[Progress::kCount]) + fields[Progress::kOwed] + (fields[Progress::kDemands] != 0);
}

// Says whether `entry_costs` can tell what each entry adds, without measuring the list after that entry.
bool Arena::has_plain_costs(Id list) const {
  const ListSpec& spec = specs_[nodes_[list].a];
  const bool has_enough = certain_members(list) >= spec.min;
  if (operands_[nodes_[list].b + Progress::kDemands]) return has_enough && spec.max == kNever;
  return has_enough || spec.is_unordered();
}

// Returns how many bytes the shortest completion grows by if this entry comes next, spelled as `word`. In a
// list that is below its minimum, an optional entry takes the place of the longest filler.
uint32_t Arena::added_length(const ListSpec::Entry& entry, uint32_t word, EntryCosts costs) const {
  const uint32_t for_alias = words_[word].length - words_[entry.word].length;
  if (entry.required) return for_alias;
  if (!costs.has_room || entry.length == kNever) return kNever;
  return add_lengths(entry.length - std::min(entry.length, costs.displaced), for_alias);
}

Arena::EntryCosts Arena::entry_costs(Id list) {
  const ListSpec& spec = specs_[nodes_[list].a];
  const uint64_t certain = certain_members(list);
  if (certain >= spec.min) return {certain < spec.max, 0};
  if (const uint32_t* known = longest_fillers_.find(list)) return {true, *known};
  return {true, longest_fillers_.insert(list, filler_lengths(spec, progress_of(list), certain).back())};
}

// Returns the shortest length from `depth` bytes into a key, whose member adds `added` bytes to the list's
// shortest completion.
uint32_t Arena::length_from_key(Id list, uint32_t depth, uint32_t added) {
  const ListSpec& spec = specs_[nodes_[list].a];
  // Every member's length counts a separator, but a list's first member has none.
  const uint32_t separator = shortest(spec.separator);
  const bool owes_first = !nodes_[list].c && (certain_members(list) || spec.min);
  const uint64_t from_separator = uint64_t(shortest(list)) + added + (owes_first ? separator : 0);
  return clamp_length(from_separator - separator - shortest(spec.lead) - depth);
}

uint32_t Arena::measure_key(Id list, Id words, bool exact) {
  if (!live(list)) return kNever;
  ListSpec& spec = specs_[nodes_[list].a];
  price_entries(spec);  // A list that may be empty is live without having been measured.
  const uint32_t depth = nodes_[words].c;

  uint32_t best = kNever;
  if (!has_plain_costs(list)) {
    each_open_entry(list, words, [&](uint32_t entry, uint32_t word) {
      const uint32_t rest = words_[word].length - depth;
      best = std::min(best, add_lengths(rest, shortest(after_key(list, entry))));
      return exact || best == kNever;
    });
    return best;
  }
  const EntryCosts costs = entry_costs(list);
  each_open_entry(list, words, [&](uint32_t entry, uint32_t word) {
    best = std::min(best, added_length(spec.entries[entry], word, costs));
    return exact ? best != 0 : best == kNever;
  });
  return best == kNever ? kNever : length_from_key(list, depth, best);
}

bool Arena::has_free_choice(Id list, Id words, uint32_t many) const {
  const ListSpec& spec = specs_[nodes_[list].a];
  const uint32_t position = operands_[nodes_[list].b + Progress::kPosition];
  const size_t open = spec.next_required[position] - position + 1 + spec.entries.size() - spec.ordered;
  return open >= many && nodes_[words].b - nodes_[words].a >= many && has_plain_costs(list);
}

uint32_t Arena::count_keys(Id list, Id words, std::vector<uint32_t>& before) {
  const Node range = nodes_[words];
  before.assign(range.b - range.a + 1, 0);
  if (!live(list)) return kNever;
  ListSpec& spec = specs_[nodes_[list].a];
  price_entries(spec);
  const EntryCosts costs = entry_costs(list);
  uint32_t most = 0;
  each_open_entry(list, words, [&](uint32_t entry, uint32_t word) {
    if (const uint32_t added = added_length(spec.entries[entry], word, costs); added != kNever) {
      before[word - range.a + 1] = 1;
      most = std::max(most, added);
    }
    return true;
  });
  std::partial_sum(before.begin(), before.end(), before.begin());
  return before.back() ? length_from_key(list, range.c, most) : kNever;
}

}  // namespace structgen
