// There are two kinds of suspects: tokens that follow the spelling of a remembered key, and tokens that
// finish one member and go on towards the next key.
#include "masks/suspects.h"

namespace structgen {

// Says whether one more byte can avoid every remembered key, and leave a completion that is short enough.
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

// Says whether the token starts with a whole text of `expression`.
bool Suspects::reaches_end(Id expression, TokenId token) {
  for (const char byte : table_.text(token)) {
    if (!arena_.first(expression).has(byte)) return false;
    if (arena_.nullable(expression = arena_.step(expression, uint8_t(byte)))) return true;
  }
  return false;
}

// Finds the tokens that could finish a member of any list with this punctuation. For objects, those are very
// few.
const std::vector<TokenId>& Suspects::candidates(const Recall& recall) {
  if (const auto* known = candidates_.find(recall.outline)) return *known;
  const auto is_separator = [&](char byte) { return recall.separators.has(byte); };
  std::vector<TokenId> tokens;
  for (TokenId token = 0; token < table_.size; ++token)
    if (std::ranges::any_of(table_.text(token), is_separator) && reaches_end(recall.outline, token))
      tokens.push_back(token);
  bytes_ += 2 * bytes_of(tokens);
  return candidates_.insert(recall.outline, std::move(tokens));
}

// Finds the tokens that finish the open key and go on towards the next key, which must differ from it.
const std::vector<TokenId>& Suspects::crossing(const Recall& recall) {
  if (const auto* known = crossing_.find(recall.to_next_key)) return *known;
  std::vector<TokenId> tokens;
  for (const TokenId token : candidates(recall))
    if (reaches_end(recall.to_next_key, token)) tokens.push_back(token);
  bytes_ += 2 * bytes_of(tokens);
  return crossing_.insert(recall.to_next_key, std::move(tokens));
}

std::vector<TokenId> Suspects::find(const Recall& recall, uint32_t allowance) {
  if (recall.to_next_key == kNothing) return {};
  found_ = crossing(recall);
  separators_ = recall.separators;
  allowance_ = allowance;
  follow(recall.forgetful, recall.remembered, TokenTable::kRoot);
  return std::move(found_);
}

}  // namespace structgen
