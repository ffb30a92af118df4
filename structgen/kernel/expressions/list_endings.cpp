// The texts that finish a keyed list: its shortest unused keys, and its preferred completion.
//
// Texts are held here as ranks, with each byte replaced by its place in kPreferredBytes, so that the
// preferred one sorts first.
#include <tuple>

#include "expressions/arena.h"

namespace structgen {

namespace {

// With fewer members than this to come, stepping through the list's states is quick enough, unless the list
// remembers keys.
constexpr uint64_t kManyMembers = 4;

std::string from_ranks(std::string ranks) {
  for (char& rank : ranks) rank = kPreferredBytes[uint8_t(rank)];
  return ranks;
}

bool is_cheaper(std::string_view x, std::string_view y) {
  return std::pair(x.size(), x) < std::pair(y.size(), y);
}

}  // namespace

// Returns the key with index `n` among the texts of `key`, shortest first, or null if there are too few.
//
// This is a best-first search over prefixes. The keys that are already found are subtracted from a prefix
// before it is extended, so no key is found twice in different spellings.
const Arena::Key* Arena::nth_key(const ListSpec& spec, Id key, size_t n) {
  using Prefix = Enumeration::Prefix;
  const auto later = [](const Prefix& x, const Prefix& y) {
    return std::tie(x.length, x.ranks) > std::tie(y.length, y.ranks);
  };
  if (!live(key)) return nullptr;
  Enumeration* keys = enumerations_.find(key);
  if (!keys) keys = &enumerations_.insert(key, {{{shortest(key), "", key, 0}}, {}});
  auto& frontier = keys->frontier;
  while (keys->found.size() <= n && !frontier.empty()) {
    // The search must be resumable after a LimitError, so nothing is stored until all work that can exceed
    // the limit is done.
    Prefix prefix = frontier.front();
    const std::string text = from_ranks(prefix.ranks);
    fuel.spend((keys->found.size() - prefix.keys_removed) / 16);
    for (; prefix.keys_removed < keys->found.size(); ++prefix.keys_removed)
      prefix.rest = unseen(prefix.rest, step(keys->found[prefix.keys_removed].spellings, text));

    std::vector<Prefix> longer;
    const auto keep = [&](std::string ranks, Id rest) {
      if (!live(rest)) return;
      fuel.spend(2 + ranks.size() / 32);
      const uint32_t length = add_lengths(uint32_t(ranks.size()), shortest(rest));
      longer.push_back({length, std::move(ranks), rest, prefix.keys_removed});
    };
    if (add_lengths(uint32_t(text.size()), shortest(prefix.rest)) > prefix.length) {
      keep(prefix.ranks, prefix.rest);
    } else {
      fuel.spend(64);
      for (unsigned rank = 0; rank < 256; ++rank)
        if (const Id rest = step(prefix.rest, uint8_t(kPreferredBytes[rank])); rest != kNothing)
          keep(prefix.ranks + char(rank), rest);
      if (nullable(prefix.rest)) keys->found.push_back({spellings_of_key(spec, text), prefix.ranks});
    }
    std::pop_heap(frontier.begin(), frontier.end(), later);
    frontier.pop_back();
    for (Prefix& next : longer) {
      other_bytes_ += sizeof next + next.ranks.size();
      frontier.push_back(std::move(next));
      std::push_heap(frontier.begin(), frontier.end(), later);
    }
  }
  return n < keys->found.size() ? &keys->found[n] : nullptr;
}

// Returns the `count` shortest keys that are not in the chain `seen`, or all of them if there are fewer.
std::vector<const Arena::Key*> Arena::unseen_keys(const ListSpec& spec, Id key, Id seen, size_t count) {
  std::vector<Id> taken = seen_keys(seen);
  std::sort(taken.begin(), taken.end());
  std::vector<const Key*> keys;
  for (size_t n = 0; keys.size() < count; ++n) {
    const Key* next = nth_key(spec, key, n);
    if (!next) break;
    if (!std::binary_search(taken.begin(), taken.end(), next->spellings)) keys.push_back(next);
  }
  fuel.spend(keys.size() / 8);
  return keys;
}

// Returns the ranks of a member, from the separator in front of it to the first byte of the separator behind
// it. That last byte decides the order of members such as 1 and 10.
std::string Arena::member_ranks(const ListSpec& spec, std::string_view key_ranks, Id value) {
  const std::string separator = preferred_text(spec.separator);
  const std::string after_key =
      preferred_text(spec.joiner) + preferred_text(value) + preferred_text(spec.trail);
  return to_ranks(separator + preferred_text(spec.lead)).append(key_ranks) +
         to_ranks(after_key + separator[0]);
}

// Fills in `entry_ranks`, and sorts equally short entries in `cheapest` by preference.
void Arena::rank_entries(ListSpec& spec) {
  if (spec.entry_ranks.size() == spec.entries.size()) return;
  std::vector<std::string> ranks;
  for (const auto& entry : spec.entries) {
    const bool may_be_needed = entry.length != kNever && (entry.required || spec.min);
    ranks.push_back(may_be_needed ? member_ranks(spec, to_ranks(std::string(word(entry.word))), entry.value)
                                  : "");
    other_bytes_ += sizeof(std::string) + ranks.back().size();
  }
  std::sort(spec.cheapest.begin(), spec.cheapest.end(),
            [&](uint32_t x, uint32_t y) { return is_cheaper(ranks[x], ranks[y]); });
  spec.entry_ranks = std::move(ranks);
}

// Picks the members that a shortest completion needs, and sorts them into the preferred order.
std::optional<std::string> Arena::preferred_ending(Id list) {
  ListSpec& spec = specs_[nodes_[list].a];
  if (!spec.is_unordered() || !nodes_[list].c) return {};
  const Progress progress = progress_of(list);
  const uint64_t certain = uint64_t(progress.count) + progress.owed;
  const size_t missing = certain < spec.min ? spec.min - certain : 0;
  const bool is_costly = progress.owed + missing >= kManyMembers || (missing && spec.distinct);
  if (progress.demands || progress.count < spec.placed || !is_costly) return {};
  rank_entries(spec);

  std::vector<std::string_view> members;
  for (const uint32_t entry : cheapest_entries(spec, progress, missing))
    members.push_back(spec.entry_ranks[entry]);
  std::deque<std::string> extras;
  for (const auto& extra : spec.extras) {
    if (!missing || extra.meets || !spec.offers(extra, certain) || !live(extra.value)) continue;
    for (const Key* key : unseen_keys(spec, extra.key, progress.seen, missing))
      members.push_back(extras.emplace_back(member_ranks(spec, key->ranks, extra.value)));
  }
  std::sort(members.begin(), members.end(), is_cheaper);
  members.resize(missing);
  for (uint32_t entry = 0; progress.owed && entry < spec.entries.size(); ++entry)
    if (spec.entries[entry].required && !progress.has_used(entry)) members.push_back(spec.entry_ranks[entry]);

  std::sort(members.begin(), members.end());
  std::string ranks;
  for (const std::string_view member : members) ranks += member.substr(0, member.size() - 1);
  fuel.spend(ranks.size() / 16);
  return from_ranks(std::move(ranks)) + preferred_text(spec.close);
}

}  // namespace structgen
