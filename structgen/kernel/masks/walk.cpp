// The walk of a state against the token trie. `below` picks a method for each kind of head.
#include "masks/walk.h"

namespace structgen {

namespace {

// With at most this many tokens below a node, stepping the whole state is quicker than taking it apart.
constexpr uint32_t kFewTokens = 12;
// Following heads separately can take exponential time on an ambiguous state. After this many visits, the
// walk gives up and a scan is used, which is never exponential.
constexpr int kVisits = 40'000;
// From this many words on, their cached paths in the trie are used. That bounds the cost of finishing too
// loosely for a tight budget, so it is done only without an allowance.
constexpr uint32_t kManyWords = 4;

}  // namespace

void Walk::run(Id state, uint32_t allowance) {
  const auto reset = [&] {
    bitmaps.clear();
    cleared.clear();
    tokens.clear();
    wide.clear();
    doubtful.clear();
    max_cost = 0;
  };
  reset();
  allowance_ = allowance;
  visits_left_ = kVisits;
  below(state, kEpsilon, TokenTable::kRoot);
  if (visits_left_ < 0) {
    reset();
    Scan scan = splits_.scanner.scan(state, TokenTable::kRoot, false);
    max_cost = scan.max_cost;
    wide = {state};
    bitmaps.push_back(splits_.keep_bitmap(scan));
  }
  // One head refused these tokens, but another head may accept them, so each is checked on the whole state.
  std::erase_if(cleared, [&](TokenId token) { return arena_.live(arena_.step(state, table_.text(token))); });
  if (!cleared.empty()) {
    std::sort(cleared.begin(), cleared.end());
    std::erase_if(tokens,
                  [&](TokenId token) { return std::binary_search(cleared.begin(), cleared.end(), token); });
  }
}

// Raises `max_cost` to cover a token after which the output can be finished with at most `bytes` bytes and
// then the completion of `tail`.
void Walk::note(uint32_t bytes, Id tail) {
  const bool in_tokens = allowance_ != kNever && bytes <= allowance_ && max_cost <= allowance_;
  const uint32_t rest = in_tokens ? prices_.bound(tail, allowance_ - bytes) : arena_.shortest(tail);
  max_cost = std::max(max_cost, add_lengths(bytes, rest));
}

// Works like `note`, for a head that `make_head` can build. If counting the head in bytes would exceed the
// allowance, the head is built and priced in tokens.
template <class MakeHead>
void Walk::note_head(uint32_t bytes, Id tail, MakeHead make_head) {
  const uint32_t before = max_cost;
  note(bytes, tail);
  if (before > allowance_ || max_cost <= allowance_) return;
  max_cost = before;
  note(0, arena_.concat(make_head(), tail));
}

uint32_t Walk::along_literal(const Node& literal, Id tail, uint32_t at) {
  bool noted = false;
  for (uint32_t i = 0; i < literal.b && (at = table_.child(at, arena_.text(literal)[i])); ++i) {
    if (table_.trie[at].token == kNoToken) continue;
    table_.append_tokens(at, tokens);
    if (!noted) note(literal.b - i - 1, tail);
    noted = true;
  }
  return at;
}

void Walk::below(Id head, Id tail, uint32_t at) {
  const Fuel::Level level(arena_.fuel);
  while (table_.trie[at].child_count && !exhausted()) {
    const Node node = arena_[head];
    if (node.kind == Kind::Epsilon) {
      if (tail == kEpsilon) return;
      head = tail;
      tail = kEpsilon;
      continue;
    }
    if (table_.trie[at].tokens_below <= kFewTokens && arena_[arena_.head(head)].kind != Kind::Literal)
      return below_whole(arena_.concat(head, tail), at);
    switch (node.kind) {
      case Kind::Concat:
        head = node.a;
        tail = arena_.concat(node.b, tail);
        continue;
      case Kind::Rule:
      case Kind::List:
        head = arena_.unfold(head);
        continue;
      case Kind::Literal:
        if (!(at = along_literal(node, tail, at))) return;
        head = kEpsilon;
        continue;
      case Kind::Union:
        for (uint32_t i = 0; i < node.b; ++i) {
          const Id option = arena_.operand(node, i);
          if (option != kEpsilon && arena_.live(option)) below(option, tail, at);
        }
        if (arena_.operand(node, 0) != kEpsilon) return;
        break;
      case Kind::ListKey:
        if (allowance_ == kNever && arena_.has_free_choice(node.a, node.b, kManyWords))
          return below_many_keys(node.a, node.b, tail, at);
        return below_keys(node.a, node.b, tail, at);
      case Kind::Words:
        if (allowance_ == kNever && node.b - node.a >= kManyWords) below_many_words(head, tail, at);
        else below_each_byte(head, tail, at);
        break;
      case Kind::Lexeme:
        below_lexeme(node.a, tail, at);
        break;
      case Kind::ListCapture:
        // Masks start from forgetful states, so only the few tokens that start well before a key get here.
        return below_whole(arena_.concat(head, tail), at);
      case Kind::Repeat:
        if (!arena_.nullable(node.a)) {
          if (arena_.live(node.a)) below(node.a, arena_.concat(arena_.after_item(node), tail), at);
          break;
        }
        [[fallthrough]];
      default:
        below_each_byte(head, tail, at);
    }
    if (!node.nullable) return;
    head = kEpsilon;
  }
}

// Steps the head by each byte that the trie offers. This works for any kind of head.
void Walk::below_each_byte(Id head, Id tail, uint32_t at) {
  table_.each_child(at, arena_.first(head), [&](uint32_t child, uint8_t byte) {
    const Id next = arena_.step(head, byte);
    if (!arena_.live(next)) return;
    table_.append_tokens(child, tokens);
    note_head(arena_.shortest(next), tail, [&] { return next; });
    below(next, tail, child);
  });
}

// Steps the whole state along every path of the subtree, without taking it apart.
void Walk::below_whole(Id state, uint32_t at) {
  const Fuel::Level level(arena_.fuel);
  table_.each_child(at, arena_.first(state), [&](uint32_t child, uint8_t byte) {
    const Id next = arena_.step(state, byte);
    if (!arena_.live(next)) return;
    if (table_.trie[child].token != kNoToken) {
      table_.append_tokens(child, tokens);
      note(0, next);
    }
    if (table_.trie[child].child_count) below_whole(next, child);
  });
}

// Follows the keys of a list. There may be hundreds to choose from, so no state is made for a key that the
// token doesn't finish.
void Walk::below_keys(Id list, Id words, Id tail, uint32_t at) {
  const Fuel::Level level(arena_.fuel);
  table_.each_child(at, arena_.first(words), [&](uint32_t child, uint8_t byte) {
    const Id rest = arena_.step(words, byte);
    const uint32_t length = arena_.measure_key(list, rest, false);
    if (length == kNever) return;
    if (table_.trie[child].token != kNoToken) {
      table_.append_tokens(child, tokens);
      note_head(length, tail, [&] { return arena_.list_key(list, rest); });
    }
    if (!table_.trie[child].child_count) return;
    if (arena_.nullable(rest)) below(arena_.list_key(list, rest), tail, child);
    else below_keys(list, rest, tail, child);
  });
}

// Filters the cached paths of all of a list's keys down to the keys that may come next.
void Walk::below_many_keys(Id list, Id words, Id tail, uint32_t at) {
  const WordPaths& paths = word_paths_.get(words, at);
  if (paths.prefixes.empty() && paths.ends.empty()) return;
  std::vector<uint32_t> before;
  const uint32_t longest = arena_.count_keys(list, words, before);
  if (longest == kNever) return;
  note(longest - 1, tail);
  size_t count = tokens.size();
  tokens.resize(count + paths.prefixes.size());
  // Each token is written, and is kept only if an open key starts with it. A branch here would often be
  // mispredicted.
  for (const auto& prefix : paths.prefixes) {
    tokens[count] = prefix.token;
    count += before[prefix.low] != before[prefix.high];
  }
  tokens.resize(count);
  for (const auto [node, word] : paths.ends)
    if (before[word] != before[word + 1]) below(arena_.after_word(list, arena_[words].a + word), tail, node);
}

void Walk::below_many_words(Id words, Id tail, uint32_t at) {
  const WordPaths& paths = word_paths_.get(words, at);
  if (!paths.prefixes.empty()) note(arena_[words].longest - 1, tail);
  for (const auto& prefix : paths.prefixes) tokens.push_back(prefix.token);
  for (const auto& end : paths.ends) below(tail, kEpsilon, end.node);
}

// Steps `state`, which follows a lexeme, along the split's trie of suffixes below `parent`.
void Walk::below_suffix(const Split& split, uint32_t parent, Id state) {
  const Fuel::Level level(arena_.fuel);
  const ByteSet starts = arena_.first(state);
  const uint32_t* items = split.suffix_items.data();
  for (uint32_t at = split.suffixes[parent].children; at < split.suffixes[parent].children_end; ++at) {
    const Split::Suffix& suffix = split.suffixes[at];
    if (!starts.has(suffix.byte)) continue;
    const Id next = arena_.step(state, suffix.byte);
    if (!arena_.live(next)) continue;
    if (suffix.tokens != suffix.tokens_end) {
      tokens.insert(tokens.end(), items + suffix.tokens, items + suffix.tokens_end);
      note(0, next);
    }
    for (uint32_t item = suffix.tokens_end; item < suffix.nodes_end; ++item)
      below(next, kEpsilon, items[item]);
    if (suffix.children != suffix.children_end) below_suffix(split, at, next);
  }
}

// Records where the tokens of a split's bitmap came from, so that they can be judged against an allowance.
void Walk::note_wide(const Split& split, Id body, Id tail, uint32_t at) {
  if (at != TokenTable::kRoot) {
    const Bits& bits = splits_.bitmap(split.bitmap);
    for (uint32_t word = 0; word < bits.size(); ++word)
      for (uint32_t rest = bits[word]; rest; rest &= rest - 1)
        doubtful.push_back(word * 32 + std::countr_zero(rest));
    return;
  }
  wide.push_back(arena_.concat(arena_.lexeme(body), tail));
}

// Takes the tokens inside a lexeme from its split, and follows `tail` from each of the split's exits.
void Walk::below_lexeme(Id body, Id tail, uint32_t at) {
  uint32_t longest = 0;
  std::span<const uint32_t> no_exit;
  if (const Node node = arena_[body]; node.kind == Kind::Minus && arena_[node.b].longest != kNever) {
    const Removal& removal = splits_.removal(body, at);
    cleared.insert(cleared.end(), removal.refused.begin(), removal.refused.end());
    if (allowance_ != kNever)
      doubtful.insert(doubtful.end(), removal.on_paths.begin(), removal.on_paths.end());
    body = node.a;
    longest = removal.longest;
    no_exit = removal.no_exit;
  }
  const Split& split = splits_.get(body, at, tail != kEpsilon);
  if (split.bitmap != kNever) {
    bitmaps.push_back(split.bitmap);
    if (allowance_ != kNever) note_wide(split, body, tail, at);
  }
  tokens.insert(tokens.end(), split.tokens.begin(), split.tokens.end());
  longest = std::max(longest, add_lengths(arena_.shortest(body), split.excess));
  const ByteSet follows = arena_.first(tail);
  // If a token can both stay inside the lexeme and leave it, only a count of bytes bounds its cost.
  if ((split.unlisted_exit_bytes & follows).empty()) note(longest, tail);
  else note(add_lengths(longest, arena_.shortest(tail)), kEpsilon);

  if (no_exit.empty() && !split.suffixes.empty()) return below_suffix(split, 0, tail);
  (split.exit_bytes & follows).each([&](uint8_t byte) {
    const Id next = arena_.step(tail, byte);
    if (!arena_.live(next)) return;
    note(0, next);
    auto exit = std::partition_point(split.exits.begin(), split.exits.end(),
                                     [&](const Split::Exit& other) { return other.byte < byte; });
    for (; exit != split.exits.end() && exit->byte == byte; ++exit) {
      if (!no_exit.empty() && std::binary_search(no_exit.begin(), no_exit.end(), table_.parents[exit->node]))
        continue;
      table_.append_tokens(exit->node, tokens);
      if (table_.trie[exit->node].child_count) below(next, kEpsilon, exit->node);
    }
  });
}

}  // namespace structgen
