// The walk of a state against the token trie. `below_head` picks a method for each kind of head.
#include "masks/walk.h"

namespace structgen {

namespace {

// With at most this many tokens below a node, stepping a head is quicker than looking up its cached tokens.
constexpr uint32_t kFewTokens = 12, kFewTokensInGrammar = 128;
// Following heads separately can take exponential time on an ambiguous state. After this many visits, the
// walk gives up and a scan is used, which is never exponential.
constexpr int kVisits = 40'000;
// A walk that takes this many visits is likely to be on an ambiguous state, whose heads repeat each other's
// work.
constexpr int kManyVisits = 1000;
// If finding the heads of a grammar's state takes more visits than this, some are likely to be equal.
constexpr int kFewVisits = 48;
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
  covered_[0] = covered_[1] = 0;
  stacks_.clear();
  heads_.clear();
  if (arena_.live(state)) below(stacks_.push(state, kEmptyStack), TokenTable::kRoot);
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
void Walk::note(uint32_t bytes, Stack tail) {
  const bool in_tokens = allowance_ != kNever && bytes <= allowance_ && max_cost <= allowance_;
  const uint32_t rest =
      in_tokens ? prices_.bound(stacks_.joined(tail), allowance_ - bytes) : stacks_.shortest(tail);
  max_cost = std::max(max_cost, add_lengths(bytes, rest));
}

// Works like `note`, for a head that `make_head` can build. If counting the head in bytes would exceed the
// allowance, the head is built and priced in tokens.
template <class MakeHead>
void Walk::note_head(uint32_t bytes, Stack tail, MakeHead make_head) {
  const uint32_t before = max_cost;
  note(bytes, tail);
  if (before > allowance_ || max_cost <= allowance_) return;
  max_cost = before;
  note(0, stacks_.push(make_head(), tail));
}

// Says whether a small subtree should be walked with the state in one piece. That makes a node for each step,
// but only a node can be priced in tokens, and in a node the parses of an ambiguous state share their steps.
bool Walk::steps_whole_states() const { return allowance_ != kNever || visits_left_ < kVisits - kManyVisits; }

// Records that a bitmap has every token below node `at` that holds only these groups. Where a name can follow
// a name, other heads would find most of those tokens again, one by one.
void Walk::cover(Groups groups, uint32_t at) {
  const auto widen = [&](Groups& known) {
    if (std::popcount(groups) > std::popcount(known)) known = groups;
  };
  if (at == TokenTable::kRoot) widen(covered_[0]);
  if (groups >> TokenTable::kFirstSpace & 1) widen(covered_[1]);
}

// Says whether the bitmaps already have every token at and below node `at`.
bool Walk::is_covered(uint32_t at) const {
  if (!(covered_[0] | covered_[1]) || at == TokenTable::kRoot) return false;
  const Groups groups = table_.groups_below[at];
  return !(groups & ~covered_[groups >> TokenTable::kFirstSpace & 1]);
}

// Says whether `heads_`, from this index on, has a lexeme twice, or a loop that the stacks left whole because
// its item can be empty. Following those through much of the trie costs more than joining the heads does.
bool Walk::has_costly_heads(size_t begin) const {
  for (auto own = heads_.begin() + begin; own != heads_.end(); ++own) {
    const Kind kind = arena_[own->first].kind;
    const auto is_same = [&](const auto& other) { return other.first == own->first; };
    if (kind == Kind::Repeat || (kind == Kind::Lexeme && std::any_of(own + 1, heads_.end(), is_same)))
      return true;
  }
  return false;
}

// Calls visit(head, tail) for each head of the state that can start with one of `bytes`. A grammar may reach
// one terminal in many ways, so if its stacks have many heads, the arena's joined and cached ones are used.
template <class Visit>
void Walk::each_head(Stack state, const ByteSet& bytes, Visit visit) {
  if (!stacks_.nests(state)) return stacks_.each_head(state, bytes, visits_left_, visit);
  const size_t begin = heads_.size();
  const auto keep = [&](Id head, Stack tail) { heads_.emplace_back(head, tail); };
  int few = kFewVisits;
  stacks_.each_head(state, bytes, few, keep);
  // Only a trie node with many children offers all bytes, and only there is a head followed far.
  if (few < 0 || (bytes == ByteSet::all() && has_costly_heads(begin))) {
    heads_.resize(begin);
    for (const auto& [head, tail] : arena_.heads(stacks_.joined(state)))
      if (!(arena_.first(head) & bytes).empty() && arena_.live(head) && arena_.live(tail))
        keep(head, stacks_.push(tail, kEmptyStack));
  }
  visits_left_ -= int(heads_.size() - begin) + 1;
  // Lexemes are visited first, since the other heads can skip the tokens that those cover.
  std::partition(heads_.begin() + begin, heads_.end(),
                 [&](const auto& head) { return arena_[head.first].kind != Kind::Lexeme; });
  while (heads_.size() > begin) {
    const auto [head, tail] = heads_.back();
    heads_.pop_back();
    visit(head, tail);
  }
}

void Walk::below(Stack state, uint32_t at) {
  const TrieNode& node = table_.trie[at];
  if (!node.child_count || state == kEmptyStack || visits_left_ < 0 || is_covered(at)) return;
  // A run such as "-----" splits into a grammar's terminals in exponentially many ways.
  if (node.tokens_below <= kFewTokensInGrammar && stacks_.nests(state) && visits_left_ < kVisits - kFewVisits)
    return below_whole(stacks_.joined(state), kEmptyStack, at);
  if (node.tokens_below <= kFewTokens && steps_whole_states() &&
      arena_[arena_.head(stacks_.top(state))].kind != Kind::Literal)
    return below_whole(stacks_.joined(state), kEmptyStack, at);
  each_head(state, table_.likely_bytes(at), [&](Id head, Stack tail) { below_head(head, tail, at); });
}

// Handles the tokens in which the head takes at least one byte.
void Walk::below_head(Id head, Stack tail, uint32_t at) {
  const Node node = arena_[head];
  if (node.kind == Kind::Literal) return below_literal(node, tail, at);
  // Masks start from forgetful states, so only the few tokens that start well before a key reach a capture.
  if (node.kind == Kind::ListCapture)
    return below_whole(arena_.concat(head, stacks_.joined(tail)), kEmptyStack, at);
  const bool has_many_tokens = table_.trie[at].tokens_below > kFewTokens;
  const bool may_use_paths = has_many_tokens && allowance_ == kNever;
  if (node.kind == Kind::ListKey) {
    if (may_use_paths && arena_.has_free_choice(node.a, node.b, kManyWords))
      return below_many_keys(node.a, node.b, tail, at);
    return below_keys(node.a, node.b, tail, at);
  }
  // The quotes of a long source follow much of the trie, which would use up the visits.
  if (!has_many_tokens || node.kind == Kind::Spans) return below_whole(head, tail, at);
  if (node.kind == Kind::Lexeme) return below_lexeme(node.a, tail, at);
  if (node.kind == Kind::Words && may_use_paths && node.b - node.a >= kManyWords)
    return below_many_words(head, tail, at);
  below_each_byte(head, tail, at);
}

void Walk::below_literal(const Node& literal, Stack tail, uint32_t at) {
  bool noted = false;
  for (uint32_t i = 0; i < literal.b; ++i) {
    if (!(at = table_.child(at, arena_.text(literal)[i]))) return;
    if (table_.trie[at].token == kNoToken) continue;
    table_.append_tokens(at, tokens);
    if (!noted) note(literal.b - i - 1, tail);
    noted = true;
  }
  below(tail, at);
}

// Steps the head by each byte that the trie offers. This works for any kind of head.
void Walk::below_each_byte(Id head, Stack tail, uint32_t at) {
  table_.each_child(at, arena_.first(head), [&](uint32_t child, uint8_t byte) {
    const Id next = arena_.step(head, byte);
    if (!arena_.live(next)) return;
    table_.append_tokens(child, tokens);
    note_head(arena_.shortest(next), tail, [&] { return next; });
    below(stacks_.push(next, tail), child);
  });
}

// Steps the head along every path of the subtree, without taking it apart.
void Walk::below_whole(Id head, Stack tail, uint32_t at) {
  const Fuel::Level level(arena_.fuel);
  table_.each_child(at, arena_.first(head), [&](uint32_t child, uint8_t byte) {
    if (is_covered(child)) return;
    const Id next = arena_.step(head, byte);
    if (!arena_.live(next)) return;
    if (table_.trie[child].token != kNoToken) {
      table_.append_tokens(child, tokens);
      note(0, stacks_.push(next, tail));
    }
    if (!table_.trie[child].child_count) return;
    below_whole(next, tail, child);
    if (arena_.nullable(next)) below(tail, child);
  });
}

// Follows the keys of a list. There may be hundreds to choose from, so no state is made for a key that the
// token doesn't finish.
void Walk::below_keys(Id list, Id words, Stack tail, uint32_t at) {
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
    if (arena_.nullable(rest)) below(stacks_.push(arena_.list_key(list, rest), tail), child);
    else below_keys(list, rest, tail, child);
  });
}

// Filters the cached paths of all of a list's keys down to the keys that may come next.
void Walk::below_many_keys(Id list, Id words, Stack tail, uint32_t at) {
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
    if (before[word] != before[word + 1])
      below(stacks_.push(arena_.after_word(list, arena_[words].a + word), tail), node);
}

void Walk::below_many_words(Id words, Stack tail, uint32_t at) {
  const WordPaths& paths = word_paths_.get(words, at);
  if (!paths.prefixes.empty()) note(arena_[words].longest - 1, tail);
  for (const auto& prefix : paths.prefixes) tokens.push_back(prefix.token);
  for (const auto& end : paths.ends) below(tail, end.node);
}

// Follows `state`, which comes after a lexeme, along the split's trie of suffixes below `parent`.
void Walk::below_suffix(const Exits& exits, uint32_t parent, Stack state) {
  if (steps_whole_states()) return step_suffixes(exits, parent, stacks_.joined(state), kEmptyStack);
  each_head(state, exits.split.suffixes[parent].child_bytes,
            [&](Id head, Stack tail) { step_suffixes(exits, parent, head, tail); });
}

// Steps the head into each child of suffix `parent`.
void Walk::step_suffixes(const Exits& exits, uint32_t parent, Id head, Stack tail) {
  const Fuel::Level level(arena_.fuel);
  const Split& split = exits.split;
  (split.suffixes[parent].child_bytes & arena_.first(head)).each([&](uint8_t byte) {
    const Id next = arena_.step(head, byte);
    if (!arena_.live(next)) return;
    const uint32_t at = split.suffixes[parent].child(byte);
    const Split::Suffix& suffix = split.suffixes[at];
    const Stack state = stacks_.push(next, tail);
    const uint32_t* items = split.suffix_items.data();
    if (exits.closed.empty()) {
      tokens.insert(tokens.end(), items + suffix.tokens, items + suffix.tokens_end);
    } else {
      for (uint32_t item = suffix.tokens; item < suffix.tokens_end; ++item)
        if (exits.is_open(split.item_origins[item])) tokens.push_back(items[item]);
    }
    if (suffix.tokens != suffix.tokens_end) note(0, state);
    for (uint32_t item = suffix.tokens_end; item < suffix.nodes_end; ++item)
      if (exits.closed.empty() || exits.is_open(split.item_origins[item])) below(state, items[item]);
    if (!suffix.child_bytes.empty()) below_suffix(exits, at, state);
  });
}

// Records where the tokens of a split's bitmap came from, so that they can be judged against an allowance.
void Walk::note_wide(const Split& split, Id body, Stack tail, uint32_t at) {
  if (at != TokenTable::kRoot) return splits_.append_tokens(split.bitmap, doubtful);
  wide.push_back(arena_.concat(arena_.lexeme(body), stacks_.joined(tail)));
}

// Takes the tokens inside a lexeme from its split, and follows `tail` from each of the split's exits.
void Walk::below_lexeme(Id body, Stack tail, uint32_t at) {
  uint32_t longest = 0;
  std::span<const uint32_t> no_exit;
  const Id whole = body;
  if (const Node node = arena_[body];
      node.kind == Kind::Minus && arena_[node.b].longest != kNever && !arena_.nullable(node.b)) {
    const Removal& removal = splits_.removal(body, at);
    cleared.insert(cleared.end(), removal.refused.begin(), removal.refused.end());
    if (allowance_ != kNever)
      doubtful.insert(doubtful.end(), removal.on_paths.begin(), removal.on_paths.end());
    body = node.a;
    longest = removal.longest;
    no_exit = removal.no_exit;
  }
  const Split& split = splits_.get(body, at, tail != kEmptyStack);
  if (split.bitmap != kNever) {
    bitmaps.push_back(split.bitmap);
    if (allowance_ != kNever) note_wide(split, body, tail, at);
    // A budget must see each way to write a token, and a removal takes tokens out of the bitmap.
    else if (body == whole && stacks_.nests(tail)) cover(split.covered, at);
  }
  tokens.insert(tokens.end(), split.tokens.begin(), split.tokens.end());
  longest = std::max(longest, add_lengths(arena_.shortest(body), split.excess));
  // If a token can both stay inside the lexeme and leave it, only a count of bytes bounds its cost.
  if ((split.unlisted_exit_bytes & stacks_.first(tail)).empty()) note(longest, tail);
  else note(add_lengths(longest, stacks_.shortest(tail)), kEmptyStack);

  if (split.end_after_space && Exits{split, no_exit}.is_open(split.end_after_space))
    below(tail, split.end_after_space);
  if (!split.suffixes.empty()) below_suffix({split, no_exit}, 0, tail);
  else if (!split.exits.empty()) below_each_exit({split, no_exit}, stacks_.joined(tail));
}

// Follows `state`, which comes after a lexeme, from each exit of a split that has no trie of suffixes yet.
void Walk::below_each_exit(const Exits& exits, Id state) {
  const Split& split = exits.split;
  (split.exit_bytes & arena_.first(state)).each([&](uint8_t byte) {
    const Id next = arena_.step(state, byte);
    if (!arena_.live(next)) return;
    const Stack after = stacks_.push(next, kEmptyStack);
    note(0, after);
    auto exit = std::partition_point(split.exits.begin(), split.exits.end(),
                                     [&](const Split::Exit& other) { return other.byte < byte; });
    for (; exit != split.exits.end() && exit->byte == byte; ++exit) {
      if (!exits.closed.empty() && !exits.is_open(table_.parents[exit->node])) continue;
      table_.append_tokens(exit->node, tokens);
      below(after, exit->node);
    }
  });
}

}  // namespace structgen
