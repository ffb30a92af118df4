#include "suspects.h"

namespace structgen {

// Whether one more byte leaves every remembered key behind, with a completion that is short enough.
bool Suspects::has_way_out(Id state, Id remembered) {
  const ByteSet ways = arena_.first(state) - arena_.first(remembered) - separators_;
  if (ways.empty() || arena_.nullable(remembered)) return false;
  return arena_.shortest(arena_.step(state, ways.lowest())) < allowance_;
}

// Finds the tokens that stay on the way to a remembered key, or that spell all of one.
void Suspects::follow(Id state, Id remembered, uint32_t at) {
  const Fuel::Level level(arena_.fuel);
  if (arena_.nullable(remembered)) remembered = kAnyText;
  table_.each_child(at, arena_.first(state) & arena_.first(remembered), [&](uint32_t child, uint8_t byte) {
    const Id remembered_rest = arena_.step(remembered, byte);
    const Id rest = remembered_rest == kNothing ? kNothing : arena_.step(state, byte);
    if (rest == kNothing) return;
    if (table_.trie[child].token != kNoToken && !has_way_out(rest, remembered_rest))
      table_.append_tokens(child, found_);
    if (table_.trie[child].child_count) follow(rest, remembered_rest, child);
  });
}

const std::vector<TokenId>& Suspects::holding(uint8_t byte) {
  if (const auto* known = holding_.find(byte)) return *known;
  std::vector<TokenId> tokens;
  for (TokenId token = 0; token < table_.size; ++token)
    if (table_.text(token).find(char(byte)) != std::string_view::npos) tokens.push_back(token);
  bytes_ += 2 * bytes_of(tokens);
  return holding_.insert(byte, std::move(tokens));
}

// Finds the tokens that finish this key and go on towards the next, which must differ from it.
const std::vector<TokenId>& Suspects::crossing(const Recall& recall) {
  if (const auto* known = crossing_.find(recall.to_next_key)) return *known;
  const auto reaches_end = [&](std::string_view text) {
    Id rest = recall.to_next_key;
    for (const char byte : text) {
      if (!arena_.first(rest).has(byte)) return false;
      if (arena_.nullable(rest = arena_.step(rest, uint8_t(byte)))) return true;
    }
    return false;
  };
  std::vector<TokenId> tokens;
  recall.separators.each([&](uint8_t separator) {
    for (const TokenId token : holding(separator))
      if (reaches_end(table_.text(token))) tokens.push_back(token);
  });
  bytes_ += 2 * bytes_of(tokens);
  return crossing_.insert(recall.to_next_key, std::move(tokens));
}

std::vector<TokenId> Suspects::find(const Recall& recall, uint32_t allowance) {
  if (recall.to_next_key == kNothing) return {};
  found_ = crossing(recall), separators_ = recall.separators, allowance_ = allowance;
  follow(recall.forgetful, recall.remembered, TokenTable::kRoot);
  return std::move(found_);
}

}  // namespace structgen
