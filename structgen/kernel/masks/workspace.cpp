// Makes a mask in three stages: the cached mask of the forgetful state, the cut that the budget makes, and
// the corrections for the keys that the state remembers.
#include "masks/workspace.h"

#include <utility>

namespace structgen {

Workspace::Workspace(const TokenTable& table, size_t expected_bytes)
    : arena(table.alphabet, expected_bytes),
      prices(arena, table),
      table_(table),
      splits_(arena, table),
      walk_(arena, table, splits_, prices),
      suspects_(arena, table),
      masks_(1) {
  reserve_bytes(pool_, expected_bytes / 2);
  reserve_bytes(masks_, expected_bytes / 32);
}

size_t Workspace::bytes() const {
  return arena.bytes() + prices.bytes() + splits_.bytes() + walk_.bytes() + suspects_.bytes() +
         bytes_of(masks_) + bytes_of(pool_) + pool_index_.bytes();
}

Id Workspace::start(const Program& program) {
  const Id root = program.load(arena);
  return table_.drops_space ? allow_dropped_space(root) : root;
}

// This vocabulary's decoder drops a first space. So any output may start with one space, and an output whose
// text starts with a space must start with two.
Id Workspace::allow_dropped_space(Id root) {
  const Id space = arena.literal(" ");
  if (!arena.first(root).has(' ')) return arena.concat(arena.repeat(space, 0, 1), root);
  std::vector<Id> options = {arena.concat(space, root), arena.nullable(root) ? kEpsilon : kNothing};
  arena.each_move(root, ByteSet::all() - ByteSet::of(' '), [&](const ByteSet& bytes, Id rest) {
    options.push_back(arena.concat(arena.byte_in(bytes), rest));
    return true;
  });
  return arena.any_of(options);
}

bool Workspace::fits(Id state, uint32_t allowance) {
  return allowance == kNever && table_.complete ? arena.live(state) : prices.fits(state, allowance);
}

// Returns the index in `masks_` of the state's mask without a budget, and computes that mask if it is not
// cached.
uint32_t Workspace::mask_of(Id state) {
  if (const uint32_t known = arena[state].mask) return known;
  // Far from its limit, a long string has the same mask at every step.
  if (const Node head = arena[arena.head(state)]; head.kind == Kind::Lexeme && table_.complete) {
    if (const Id lifted = splits_.without_far_limits(head.a); lifted != head.a) {
      const uint32_t shared = mask_of(arena.concat(arena.lexeme(lifted), arena.tail(state)));
      return arena[state].mask = shared;
    }
  }
  Mask mask{.begin = uint32_t(pool_.size()), .bitmaps = 1, .cleared = 0, .tokens = 0, .max_cost = kNever};
  if (table_.complete) {
    walk_.run(state);
    auto& bitmaps = walk_.bitmaps;
    std::sort(bitmaps.begin(), bitmaps.end());
    bitmaps.erase(std::unique(bitmaps.begin(), bitmaps.end()), bitmaps.end());
    for (const auto* run : {&bitmaps, &walk_.cleared, &walk_.tokens})
      pool_.insert(pool_.end(), run->begin(), run->end());
    mask.bitmaps = uint32_t(bitmaps.size());
    mask.cleared = uint32_t(walk_.cleared.size());
    mask.tokens = uint32_t(walk_.tokens.size());
    mask.max_cost = walk_.max_cost;
  } else {
    // This vocabulary may be unable to finish a live state, so each state after a token is checked.
    const uint64_t detours = prices.detours_asked;
    Scan scan =
        splits_.scanner.scan(state, TokenTable::kRoot, false, [&](Id next) { return fits(next, kNever); });
    mask.has_detours = prices.detours_asked != detours;
    pool_.push_back(splits_.keep_bitmap(scan));
  }
  // Most states differ in their stack and not in their tokens, so equal masks share their part of the pool.
  const size_t size = pool_.size() - mask.begin;
  const uint64_t hash = hash_bytes(pool_.data() + mask.begin, size * 4);
  const uint32_t same = pool_index_.find(hash, [&](uint32_t at) {
    return std::equal(pool_.begin() + mask.begin, pool_.end(), pool_.begin() + at) && at + size <= mask.begin;
  });
  if (same == Index::kAbsent) pool_index_.insert(hash, mask.begin);
  else pool_.resize(std::exchange(mask.begin, same));
  masks_.push_back(mask);
  return arena[state].mask = uint32_t(masks_.size() - 1);
}

void Workspace::write(const Mask& mask, uint32_t* out) const {
  const uint32_t* item = pool_.data() + mask.begin;
  splits_.write_union({item, mask.bitmaps}, out);
  item += mask.bitmaps;
  for (const uint32_t* end = item + mask.cleared; item != end; ++item) clear_bit(out, *item);
  for (const uint32_t* end = item + mask.tokens; item != end; ++item) set_bit(out, *item);
}

// Returns those tokens of the state's mask that fit the allowance, or nothing if the mask's bound shows that
// all of them do.
std::optional<Bits> Workspace::fitting_tokens(Id state, uint32_t allowance) {
  Mask& mask = masks_[arena[state].mask];
  if (mask.max_cost <= allowance) return {};
  Id wide = state;
  std::vector<TokenId> doubtful;
  if (table_.complete) {
    walk_.run(state, allowance);
    mask.max_cost = std::min(mask.max_cost, walk_.max_cost);
    if (mask.max_cost <= allowance) return {};
    wide = arena.any_of(walk_.wide);
    doubtful = walk_.doubtful;
    doubtful.insert(doubtful.end(), walk_.tokens.begin(), walk_.tokens.end());
  }
  // Most tokens are judged in bulk, from `wide`. The doubtful ones are judged singly, from the state.
  Scan scan =
      splits_.scanner.scan(wide, TokenTable::kRoot, false, [&](Id next) { return fits(next, allowance); });
  scan.bits.resize(table_.words);
  for (const TokenId token : scan.tokens) set_bit(scan.bits.data(), token);
  for (const TokenId token : doubtful) {
    if (fits(arena.step(state, table_.text(token)), allowance)) set_bit(scan.bits.data(), token);
    else clear_bit(scan.bits.data(), token);
  }
  return std::move(scan.bits);
}

bool Workspace::fill(Id state, uint32_t allowance, uint32_t* out) {
  Recall recall = arena.recall(state);
  uint32_t number = mask_of(recall.forgetful);
  // A detour may need any key, so a state with detours can't forget its keys.
  if (masks_[number].has_detours) {
    recall = {state};
    number = mask_of(state);
  }
  write(masks_[number], out);
  std::optional<Bits> fitting = fitting_tokens(recall.forgetful, allowance);

  uint32_t narrowed = 0;  // It is not 0 once the allowance has taken a token away.
  for (const TokenId token : suspects_.find(recall, table_.complete ? allowance : 0)) {
    if (!has_bit(out, token)) continue;
    const Id next = arena.step(state, table_.text(token));
    if (!fits(next, allowance)) {
      clear_bit(out, token);
      narrowed |= allowance != kNever && fits(next, kNever);
    } else if (fitting) {
      set_bit(fitting->data(), token);
    }
  }
  if (!fitting) return narrowed;
  const uint32_t* kept = fitting->data();
  for (uint32_t word = 0, words = table_.words; word < words; ++word) {
    narrowed |= out[word] & ~kept[word];
    out[word] &= kept[word];
  }
  return narrowed;
}

}  // namespace structgen
