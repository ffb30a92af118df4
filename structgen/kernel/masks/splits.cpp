// Computes and caches the splits of lexemes, and what subtracting a few texts changes about them.
#include "masks/splits.h"

namespace structgen {

namespace {

// Setting this many bits takes about as long as merging a whole mask.
constexpr size_t kListedTokens = 256;
// A bitmap is sparse if it has at least this many words for each of its tokens.
constexpr size_t kWordsForEachToken = 3;
// Merging a split's exits into a trie costs about as much as walking them one by one this many times.
constexpr uint32_t kUsesBeforeMerging = 24;
// A subtree with more tokens than this is not copied into the trie of suffixes. It stays in the token trie,
// where lexemes have splits of their own for it.
constexpr uint32_t kCopiedTokens = 12;

}  // namespace

// Replaces counts that no one token can reach, so that the states of a long counted run share one split. The
// run is either at the front of the lexeme, or just behind the item that is being written.
Id Splits::clamp_counts(Id lexeme, bool minimums_too) {
  const bool behind = arena_[arena_.head(lexeme)].kind != Kind::Repeat;
  const Id rest = behind ? arena_.tail(lexeme) : lexeme;
  const Node run = arena_[arena_.head(rest)];
  const uint32_t far = table_.longest + 1;
  if (run.kind != Kind::Repeat || run.c < far || arena_.nullable(run.a)) return lexeme;
  const uint32_t min = minimums_too ? std::min(run.b, far) : run.b;
  if (min == run.b && run.c == kNever) return lexeme;
  const Id clamped = arena_.concat(arena_.repeat(run.a, min, kNever), arena_.tail(rest));
  return behind ? arena_.concat(arena_.head(lexeme), clamped) : clamped;
}

uint32_t Splits::keep_bitmap(Scan& scan) {
  const bool is_list = scan.bits.empty() && scan.tokens.size() <= table_.words / kWordsForEachToken;
  if (!is_list) {
    scan.bits.resize(table_.words);
    for (const TokenId token : scan.tokens) set_bit(scan.bits.data(), token);
  }
  Bitmap bitmap{is_list, std::move(is_list ? scan.tokens : scan.bits)};
  const uint64_t hash = hash_bytes(bitmap.items.data(), bytes_of(bitmap.items));
  const uint32_t known = bitmap_index_.find(hash, [&](uint32_t i) { return bitmaps_[i] == bitmap; });
  if (known != Index::kAbsent) return known;
  bitmap.items.shrink_to_fit();
  bytes_ += bytes_of(bitmap.items) + sizeof bitmap;
  bitmaps_.push_back(std::move(bitmap));
  bitmap_index_.insert(hash, uint32_t(bitmaps_.size() - 1));
  return uint32_t(bitmaps_.size() - 1);
}

void Splits::append_tokens(uint32_t number, std::vector<TokenId>& out) const {
  const auto& [is_list, items] = bitmaps_[number];
  if (is_list) {
    out.insert(out.end(), items.begin(), items.end());
    return;
  }
  for (uint32_t word = 0; word < items.size(); ++word)
    for (uint32_t rest = items[word]; rest; rest &= rest - 1)
      out.push_back(word * 32 + std::countr_zero(rest));
}

void Splits::write_union(std::span<const uint32_t> numbers, uint32_t* out) const {
  bool is_written = false;
  for (const uint32_t number : numbers) {
    const auto& [is_list, words] = bitmaps_[number];
    if (is_list) continue;
    if (is_written) std::transform(words.begin(), words.end(), out, out, std::bit_or<>());
    else std::copy(words.begin(), words.end(), out);
    is_written = true;
  }
  if (!is_written) std::fill_n(out, table_.words, 0);
  for (const uint32_t number : numbers)
    if (const auto& [is_list, tokens] = bitmaps_[number]; is_list)
      for (const TokenId token : tokens) set_bit(out, token);
}

// Builds the split's trie of suffixes, breadth first.
void Splits::merge_exits(Split& split) {
  // A trie node that `byte` leads to, on a path that has left the lexeme at trie node `origin`.
  struct Path {
    uint8_t byte;
    uint32_t node, origin;
  };
  auto& suffixes = split.suffixes;
  auto& items = split.suffix_items;
  // For each suffix, this holds the paths that go on from it, in byte order.
  std::vector<std::vector<Path>> onward(1);
  for (const auto [byte, node] : split.exits) onward[0].push_back({byte, node, table_.parents[node]});
  suffixes.emplace_back();
  for (size_t at = 0; at < suffixes.size(); ++at) {
    const std::vector<Path> paths = std::move(onward[at]);
    suffixes[at].children = uint32_t(suffixes.size());
    for (size_t begin = 0, end; begin < paths.size(); begin = end) {
      suffixes[at].child_bytes.add(paths[begin].byte);
      Split::Suffix suffix{.tokens = uint32_t(items.size())};
      for (end = begin; end < paths.size() && paths[end].byte == paths[begin].byte; ++end) {
        table_.append_tokens(paths[end].node, items);
        split.item_origins.resize(items.size(), paths[end].origin);
      }
      suffix.tokens_end = uint32_t(items.size());
      std::vector<Path> next;
      for (const Path& path : std::span(paths).subspan(begin, end - begin)) {
        if (table_.trie[path.node].tokens_below > kCopiedTokens) {
          items.push_back(path.node);
          split.item_origins.push_back(path.origin);
        } else {
          table_.each_child(path.node, ByteSet::all(),
                            [&](uint32_t node, uint8_t byte) { next.push_back({byte, node, path.origin}); });
        }
      }
      suffix.nodes_end = uint32_t(items.size());
      std::stable_sort(next.begin(), next.end(), [](Path x, Path y) { return x.byte < y.byte; });
      suffixes.push_back(suffix);
      onward.push_back(std::move(next));
    }
  }
  bytes_ += 2 * (bytes_of(suffixes) + bytes_of(items) + bytes_of(split.item_origins));
}

const Split& Splits::get(Id lexeme, uint32_t at, bool wants_exits) {
  lexeme = clamp_counts(lexeme, true);
  const uint64_t key = uint64_t(lexeme) << 32 | at << 1 | wants_exits;
  if (Split* known = splits_.find(key)) {
    if (++known->uses == kUsesBeforeMerging && !known->exits.empty()) merge_exits(*known);
    return *known;
  }

  Scan scan = scanner.scan(lexeme, at, wants_exits);
  Split split;
  split.excess = scan.max_cost - std::min(scan.max_cost, arena_.shortest(lexeme));
  split.covered = scan.covered;
  split.unlisted_exit_bytes = scan.unlisted_exits;
  if (scan.bits.empty() && scan.tokens.size() <= kListedTokens)
    split.tokens.assign(scan.tokens.begin(), scan.tokens.end());
  else split.bitmap = keep_bitmap(scan);

  const uint32_t space = table_.child(TokenTable::kRoot, ' ');
  if (space && std::erase_if(scan.exits, [&](uint32_t exit) { return table_.parents[exit] == space; }))
    split.end_after_space = space;
  // A counting sort puts the exits in byte order.
  uint32_t starts[257] = {};
  for (const uint32_t exit : scan.exits) ++starts[table_.labels[exit] + 1];
  for (unsigned byte = 0; byte < 256; ++byte) {
    if (starts[byte + 1]) split.exit_bytes.add(byte);
    starts[byte + 1] += starts[byte];
  }
  split.exits.resize(starts[256]);
  for (const uint32_t exit : scan.exits)
    split.exits[starts[table_.labels[exit]]++] = {table_.labels[exit], exit};

  bytes_ += bytes_of(split.tokens) + bytes_of(split.exits) + 32;
  return splits_.insert(key, std::move(split));
}

// Records how the subtraction of `removed` changes `kept`, which are the states at trie node `at`.
void Splits::note_difference(Id kept, Id removed, uint32_t at, Removal& found) {
  const uint32_t length = arena_.shortest(arena_.minus(kept, removed));
  if (length == kNever) table_.append_tokens(at, found.refused);
  else found.longest = std::max(found.longest, length);
  if (arena_.nullable(kept) && length) found.no_exit.push_back(at);
}

// Walks the trie paths below `at` that both `kept` and `removed` can follow, and records them in `found`.
void Splits::follow_removed(Id kept, Id removed, uint32_t at, Removal& found) {
  if (arena_[removed].kind == Kind::Words) return follow_words(kept, arena_[removed], at, found);
  const Fuel::Level level(arena_.fuel);
  table_.each_child(at, arena_.first(kept) & arena_.first(removed), [&](uint32_t child, uint8_t byte) {
    const Id kept_rest = arena_.step(kept, byte), removed_rest = arena_.step(removed, byte);
    if (!arena_.live(kept_rest)) return;
    table_.append_tokens(child, found.on_paths);
    if (arena_[removed_rest].distance <= arena_.shortest(kept_rest))
      note_difference(kept_rest, removed_rest, child, found);
    if (table_.trie[child].child_count) follow_removed(kept_rest, removed_rest, child, found);
  });
}

// Works like `follow_removed` for a range of words, but makes a node only near the end of a word.
void Splits::follow_words(Id kept, Node removed, uint32_t at, Removal& found) {
  const Fuel::Level level(arena_.fuel);
  arena_.each_word_branch(removed, [&](uint8_t byte, const Node& rest) {
    const uint32_t child = table_.child(at, byte);
    const Id kept_rest = child ? arena_.step(kept, byte) : kNothing;
    if (!arena_.live(kept_rest)) return;
    table_.append_tokens(child, found.on_paths);
    if (arena_.shortest_word(rest) <= arena_.shortest(kept_rest))
      note_difference(kept_rest, arena_.words_node(rest), child, found);
    if (table_.trie[child].child_count) follow_words(kept_rest, rest, child, found);
  });
}

const Removal& Splits::removal(Id difference, uint32_t at) {
  const uint64_t key = uint64_t(difference) << 32 | at;
  if (const Removal* known = removals_.find(key)) return *known;
  Removal found;
  follow_removed(arena_[difference].a, arena_[difference].b, at, found);
  std::sort(found.no_exit.begin(), found.no_exit.end());
  bytes_ += 2 * (bytes_of(found.on_paths) + bytes_of(found.refused) + bytes_of(found.no_exit)) + 32;
  return removals_.insert(key, std::move(found));
}

}  // namespace structgen
