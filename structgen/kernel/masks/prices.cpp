// Spells a state's preferred completion in the fewest tokens, and searches for a detour if it can't be
// spelled.
#include "masks/prices.h"

#include <utility>

namespace structgen {

// Each text of a key that must not repeat is a state of its own, so a search through those would never end.
// The search for a detour tries only so many texts for each place in a key, and so many in all. A token whose
// detour is missed is masked.
constexpr uint32_t kTextsForEachPlace = 2, kMostTexts = 200;

// Fills `path_` with the preferred completion, up to where it joins one that is already priced. Returns the
// index of that price in `prices_`.
uint32_t Prices::follow_completion(Id at) {
  path_.clear();
  while (!arena_.nullable(at) && !arena_[at].price) {
    arena_.fuel.spend(2);
    // A shortest text skips every head that may be empty.
    Id rest = at;
    while (arena_.nullable(arena_.head(rest))) rest = arena_.tail(rest);
    if (const uint32_t price = arena_[rest].price) return arena_[at].price = price;

    // The ending of a key or a list is skipped without making its states. Each choice of a key leads to
    // states of its own, so they would seldom be used again.
    const Id head = arena_.head(rest);
    const auto skip = [&](std::string_view text, Id after) {
      for (const char byte : text) path_.push_back({std::exchange(at, kNothing), uint8_t(byte)});
      at = arena_.concat(after, arena_.tail(rest));
    };
    const Node node = arena_[head];
    if (node.kind == Kind::ListCapture) {
      const Arena::KeyEnding ending = arena_.best_ending(node, true);
      skip(ending.text, ending.after);
    } else if (const auto ending = node.kind == Kind::List ? arena_.preferred_ending(head) : std::nullopt) {
      skip(*ending, kEpsilon);
    } else {
      path_.push_back({at, arena_.preferred_byte(rest)});
      at = arena_.step(at, path_.back().byte);
    }
  }
  return arena_[at].price;
}

// Returns the fewest tokens that spell the preferred shortest completion, or kNever if no tokens spell it.
uint32_t Prices::spell_shortest(Id state) {
  if (const uint32_t known = arena_[state].price) return prices_[known].tokens;
  const uint32_t joined = follow_completion(state);
  // A token can run on into the part that is already priced, so the start of that part is appended.
  const size_t length = path_.size();
  uint32_t later = joined;
  for (; later && path_.size() < length + table_.longest; later = prices_[later].next)
    path_.push_back({kNothing, prices_[later].byte, prices_[later].tokens});
  path_.push_back({kNothing, 0, prices_[later].tokens});

  // Going backwards, each place costs one token more than the cheapest place that a token reaches from it.
  for (size_t from = length; from--;) {
    uint32_t node = TokenTable::kRoot;
    for (size_t end = from + 1; end < path_.size() && (node = table_.child(node, path_[end - 1].byte)); ++end)
      if (table_.trie[node].token != kNoToken)
        path_[from].tokens = std::min(path_[from].tokens, add_lengths(path_[end].tokens, 1));
  }
  // Later completions join this one at a state, and read no further than a token can reach from there. So
  // only the bytes within that reach of a state are stored.
  for (size_t at = 0, last_state = 0; at < length; ++at) {
    if (path_[at].state != kNothing) {
      arena_[path_[at].state].price = uint32_t(prices_.size());
      last_state = at;
    }
    if (at - last_state > table_.longest) continue;
    prices_.push_back(
        {path_[at].tokens, at + 1 < length ? uint32_t(prices_.size() + 1) : joined, path_[at].byte});
  }
  return path_[0].tokens;
}

// Calls visit(next) for the live state after each token.
template <class Visit>
void Prices::each_successor(Id state, Visit visit) {
  for (std::vector<std::pair<uint32_t, Id>> pending = {{TokenTable::kRoot, state}}; !pending.empty();) {
    const auto [node, at] = pending.back();
    pending.pop_back();
    arena_.fuel.spend();
    table_.each_child(node, arena_.first(at), [&, at = at](uint32_t child, uint8_t byte) {
      const Id next = arena_.step(at, byte);
      if (!arena_.live(next)) return;
      if (table_.trie[child].child_count) pending.emplace_back(child, next);
      if (table_.trie[child].token != kNoToken) visit(next);
    });
  }
}

// Returns the cost of the cheapest detour, found by a breadth-first search over tokens. Only a vocabulary
// that can't spell every text needs this.
uint32_t Prices::find_detour(Id state) {
  ++detours_asked;
  if (const uint32_t* known = detours_.find(state)) return *known;
  // A state that is `depth` tokens from the start. `parent` is the index of the visit before it.
  struct Visit {
    uint32_t depth, parent;
  };
  Map<Visit> visits;
  visits.insert(state, {0, kNever});
  Map<uint32_t> texts_by_place;
  uint32_t best = kNever, last = 0, texts = 0;
  bool is_cut_short = false;
  const auto may_try = [&](Id from) {
    if (!arena_[from].remembers) return true;
    const Id place = arena_.recall(from).forgetful;
    uint32_t* tried = texts_by_place.find(place);
    if (!tried) tried = &texts_by_place.insert(place, 0);
    if (++*tried <= kTextsForEachPlace && ++texts <= kMostTexts) return true;
    is_cut_short = true;
    return false;
  };
  for (uint32_t i = 0; i < visits.entries().size() && visits.entries()[i].value.depth < best; ++i) {
    const Id from = Id(visits.entries()[i].key);
    const uint32_t depth = visits.entries()[i].value.depth;
    if (depth + 1 == best && !arena_.nullable(from)) continue;
    const uint32_t rest = spell_shortest(from);
    if (const uint32_t* known = detours_.find(from); known || rest != kNever) {
      const uint32_t total = add_lengths(known ? *known : rest, depth);
      if (total < best) {
        best = total;
        last = i;
      }
    } else if (may_try(from)) {
      each_successor(from, [&](Id next) {
        if (!visits.find(next)) visits.insert(next, {depth + 1, i});
      });
    }
  }
  const auto keep = [&](uint32_t i, uint32_t tokens) {
    if (!detours_.find(visits.entries()[i].key)) detours_.insert(visits.entries()[i].key, tokens);
  };
  if (best != kNever) {
    // The cost of each state on the way is stored. A later search that is cut short might not find this way
    // again, and the output would then be stuck.
    for (uint32_t i = last; (i = visits.entries()[i].value.parent) != kNever;)
      keep(i, best - visits.entries()[i].value.depth);
  } else {
    const size_t proved = is_cut_short ? 1 : visits.entries().size();
    for (uint32_t i = 0; i < proved; ++i) keep(i, kNever);
  }
  return best;
}

uint32_t Prices::cost(Id state) {
  const uint32_t tokens = spell_shortest(state);
  return tokens != kNever ? tokens : find_detour(state);
}

uint32_t Prices::bound(Id state, uint32_t enough) {
  if (!table_.complete) return cost(state);
  if (arena_.shortest(state) <= enough) return arena_.shortest(state);
  // Each byte takes at most one token, so bytes are counted up to a part of the stack that is already priced.
  uint32_t bytes = 0;
  for (Id rest = state; rest != kEpsilon && bytes <= enough; rest = arena_.tail(rest)) {
    if (const uint32_t price = arena_[rest].price) {
      const uint32_t total = add_lengths(bytes, prices_[price].tokens);
      if (total <= enough) return total;
      break;
    }
    arena_.fuel.spend();
    bytes = add_lengths(bytes, arena_.shortest(arena_.head(rest)));
  }
  return cost(state);
}

bool Prices::fits(Id state, uint32_t tokens) {
  if (!arena_.live(state) || arena_.shortest(state) > uint64_t(tokens) * table_.longest) return false;
  const uint32_t needed = bound(state, tokens);
  return needed <= tokens && needed != kNever;
}

}  // namespace structgen
