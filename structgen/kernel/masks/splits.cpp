// Computes and caches the splits of lexemes, and what subtracting a few texts changes about them.
#include "masks/splits.h"

namespace structgen {

namespace {

// Setting this many bits takes about as long as merging a whole mask.
constexpr size_t kListedTokens = 256;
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
  scan.bits.resize(table_.words);
  for (const TokenId token : scan.tokens) set_bit(scan.bits.data(), token);
  const uint64_t hash = hash_bytes(scan.bits.data(), bytes_of(scan.bits));
  const uint32_t known = bitmap_index_.find(hash, [&](uint32_t i) { return bitmaps_[i] == scan.bits; });
  if (known != Index::kAbsent) return known;
  bytes_ += bytes_of(scan.bits);
  bitmaps_.push_back(std::move(scan.bits));
  bitmap_index_.insert(hash, uint32_t(bitmaps_.size() - 1));
  return uint32_t(bitmaps_.size() - 1);
}

// Builds the split's trie of suffixes, breadth first.
void Splits::merge_exits(Split& split) {
  auto& suffixes = split.suffixes;
  auto& items = split.suffix_items;
  // For each suffix, this holds the exits that go on from it, in byte order.
  std::vector<std::vector<Split::Exit>> onward = {split.exits};
  suffixes.push_back({0});
  for (size_t at = 0; at < suffixes.size(); ++at) {
    const std::vector<Split::Exit> exits = std::move(onward[at]);
    suffixes[at].children = uint32_t(suffixes.size());
    for (size_t begin = 0, end; begin < exits.size(); begin = end) {
      Split::Suffix suffix{.byte = exits[begin].byte, .tokens = uint32_t(items.size())};
      for (end = begin; end < exits.size() && exits[end].byte == suffix.byte; ++end)
        table_.append_tokens(exits[end].node, items);
      suffix.tokens_end = uint32_t(items.size());
      std::vector<Split::Exit> next;
      for (size_t i = begin; i < end; ++i) {
        if (table_.trie[exits[i].node].tokens_below > kCopiedTokens) items.push_back(exits[i].node);
        else
          table_.each_child(exits[i].node, ByteSet::all(),
                            [&](uint32_t node, uint8_t byte) { next.push_back({byte, node}); });
      }
      suffix.nodes_end = uint32_t(items.size());
      std::stable_sort(next.begin(), next.end(),
                       [](Split::Exit x, Split::Exit y) { return x.byte < y.byte; });
      suffixes.push_back(suffix);
      onward.push_back(std::move(next));
    }
    suffixes[at].children_end = uint32_t(suffixes.size());
  }
  bytes_ += 2 * (bytes_of(suffixes) + bytes_of(items));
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
  split.unlisted_exit_bytes = scan.unlisted_ends;
  if (scan.bits.empty() && scan.tokens.size() <= kListedTokens)
    split.tokens.assign(scan.tokens.begin(), scan.tokens.end());
  else split.bitmap = keep_bitmap(scan);

  // A counting sort puts the exits in byte order.
  uint32_t starts[257] = {};
  for (const uint32_t end : scan.ends)
    table_.each_child(end, ByteSet::all(), [&](uint32_t, uint8_t byte) { ++starts[byte + 1]; });
  for (unsigned byte = 0; byte < 256; ++byte) {
    if (starts[byte + 1]) split.exit_bytes.add(byte);
    starts[byte + 1] += starts[byte];
  }
  split.exits.resize(starts[256]);
  for (const uint32_t end : scan.ends)
    table_.each_child(end, ByteSet::all(),
                      [&](uint32_t node, uint8_t byte) { split.exits[starts[byte]++] = {byte, node}; });

  bytes_ += bytes_of(split.tokens) + bytes_of(split.exits) + 32;
  return splits_.insert(key, std::move(split));
}

// Walks the trie paths below `at` that both `kept` and `removed` can follow, and records them in `found`.
void Splits::follow_removed(Id kept, Id removed, uint32_t at, Removal& found) {
  const Fuel::Level level(arena_.fuel);
  table_.each_child(at, arena_.first(kept) & arena_.first(removed), [&](uint32_t child, uint8_t byte) {
    const Id kept_rest = arena_.step(kept, byte), removed_rest = arena_.step(removed, byte);
    if (!arena_.live(kept_rest)) return;
    table_.append_tokens(child, found.on_paths);
    if (arena_[removed_rest].distance <= arena_.shortest(kept_rest)) {
      const uint32_t length = arena_.shortest(arena_.minus(kept_rest, removed_rest));
      if (length == kNever) table_.append_tokens(child, found.refused);
      else found.longest = std::max(found.longest, length);
      if (arena_.nullable(kept_rest) && length) found.no_exit.push_back(child);
    }
    if (table_.trie[child].child_count) follow_removed(kept_rest, removed_rest, child, found);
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
