#include "prices.h"

namespace structgen {

uint32_t Prices::spell_shortest(Id state) {
  // Completions soon join one that is priced already. Until a step is priced, `tokens` holds its state.
  path_.clear();
  for (Id at = state; !arena_.nullable(at) && !arena_[at].price; at = path_.back().next) {
    arena_.fuel.spend(2);
    const uint8_t byte = arena_.preferred_byte(at);
    path_.push_back({at, arena_.step(at, byte), byte});
  }
  for (; !path_.empty(); path_.pop_back()) {
    Price price = path_.back(), step = price;
    const Id from = price.tokens;
    price.tokens = kNever;
    for (uint32_t node = TokenTable::kRoot; (node = table_.child(node, step.byte));) {
      const uint32_t later = arena_[step.next].price;
      step = prices_[later];
      if (table_.trie[node].token != kNoToken)
        price.tokens = std::min(price.tokens, add_lengths(step.tokens, 1));
      if (!later) break;
    }
    arena_[from].price = uint32_t(prices_.size());
    prices_.push_back(price);
  }
  return prices_[arena_[state].price].tokens;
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
