#include "prices.h"

#include <utility>

namespace structgen {

// Fills `path_` with the preferred completion, up to where it joins one that is priced. Returns that price.
uint32_t Prices::follow_completion(Id at) {
  path_.clear();
  while (!arena_.nullable(at) && !arena_[at].price) {
    arena_.fuel.spend(2);
    // A shortest text has nothing of a head that may be empty.
    Id rest = at;
    while (arena_.nullable(arena_.head(rest))) rest = arena_.tail(rest);
    if (const uint32_t price = arena_[rest].price) return arena_[at].price = price;

    // Each choice of a key leads to a list of its own, so making the states of a long one would not pay.
    const Id head = arena_.head(rest);
    if (const auto ending = arena_[head].kind == Kind::List ? arena_.preferred_ending(head) : std::nullopt) {
      for (const char byte : *ending) path_.push_back({std::exchange(at, kNothing), uint8_t(byte)});
      at = arena_.tail(rest);
    } else {
      path_.push_back({at, arena_.preferred_byte(rest)});
      at = arena_.step(at, path_.back().byte);
    }
  }
  return arena_[at].price;
}

uint32_t Prices::spell_shortest(Id state) {
  if (const uint32_t known = arena_[state].price) return prices_[known].tokens;
  const uint32_t joined = follow_completion(state);
  // A token can run on into the part that has its price.
  const size_t length = path_.size();
  uint32_t later = joined;
  for (; later && path_.size() < length + table_.longest; later = prices_[later].next)
    path_.push_back({kNothing, prices_[later].byte, prices_[later].tokens});
  path_.push_back({kNothing, 0, prices_[later].tokens});

  for (size_t from = length; from--;) {
    uint32_t node = TokenTable::kRoot;
    for (size_t end = from + 1; end < path_.size() && (node = table_.child(node, path_[end - 1].byte)); ++end)
      if (table_.trie[node].token != kNoToken)
        path_[from].tokens = std::min(path_[from].tokens, add_lengths(path_[end].tokens, 1));
  }
  // Later completions join this one at a state, and read no further than a token can reach from there.
  for (size_t at = 0, last_state = 0; at < length; ++at) {
    if (path_[at].state != kNothing)
      arena_[path_[at].state].price = uint32_t(prices_.size()), last_state = at;
    if (at - last_state > table_.longest) continue;
    prices_.push_back(
        {path_[at].tokens, at + 1 < length ? uint32_t(prices_.size() + 1) : joined, path_[at].byte});
  }
  return path_[0].tokens;
}

// Only for a vocabulary that can't spell every text: the cheapest way to a state whose shortest
// completion it can spell, by a breadth-first search over tokens.
uint32_t Prices::find_detour(Id state) {
  if (const uint32_t* known = detours_.find(state)) return *known;
  Map<uint32_t> depths;
  depths.insert(state, 0);
  uint32_t best = kNever;
  for (size_t i = 0; i < depths.entries().size() && depths.entries()[i].value + 1 < best; ++i) {
    const Id from = Id(depths.entries()[i].key);
    const uint32_t depth = depths.entries()[i].value;
    uint32_t rest = spell_shortest(from);
    if (const uint32_t* known = detours_.find(from); known || rest != kNever) {
      best = std::min(best, add_lengths(known ? *known : rest, depth));
      continue;
    }
    for (std::vector<std::pair<uint32_t, Id>> pending = {{TokenTable::kRoot, from}}; !pending.empty();) {
      const auto [node, at] = pending.back();
      pending.pop_back();
      arena_.fuel.spend();
      table_.each_child(node, arena_.first(at), [&, at = at](uint32_t child, uint8_t byte) {
        const Id next = arena_.step(at, byte);
        if (!arena_.live(next)) return;
        if (table_.trie[child].child_count) pending.emplace_back(child, next);
        if (table_.trie[child].token == kNoToken || depths.find(next)) return;
        depths.insert(next, depth + 1);
        if (arena_.nullable(next)) best = std::min(best, depth + 1);
      });
    }
  }
  if (best != kNever) return detours_.insert(state, best);
  for (const auto& visited : depths.entries())
    if (!detours_.find(visited.key)) detours_.insert(visited.key, kNever);
  return kNever;
}

uint32_t Prices::cost(Id state) {
  const uint32_t tokens = spell_shortest(state);
  return tokens != kNever ? tokens : find_detour(state);
}

uint32_t Prices::bound(Id state, uint32_t enough) {
  if (!table_.complete) return cost(state);
  if (arena_.shortest(state) <= enough) return arena_.shortest(state);
  // A byte is at most a token, so count bytes up to a part of the stack that has its price.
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
