// The two stages of a scan: proving which tokens can be judged in bulk, and walking the trie for the rest.
#include "masks/scan.h"

namespace structgen {

namespace {

// If a proof could cover fewer tokens than this, walking them is quicker.
constexpr uint64_t kWorthwhileTokens = 4000;
// Few tokens have more characters than this. If a proof fails only that late, those tokens are walked, unless
// still fewer hold the groups that it fails on, such as the `>` that ends a tag.
constexpr uint32_t kLateConflict = 9;
// An expression that accepts fewer characters than this ends the walk of the trie early by itself.
constexpr uint32_t kShortBulk = 5;
// A proof stops when texts of one length lead to more states than this.
constexpr size_t kWidestLayer = 128;
constexpr uint32_t kRecentSteps = 4096;
// A proof is tried at most this often, each time with fewer groups.
constexpr int kAttempts = 12;

template <class Visit>
void each_group(Groups groups, Visit visit) {
  for (; groups; groups &= groups - 1) visit(std::countr_zero(groups));
}

}  // namespace

Scanner::Scanner(Arena& arena, const TokenTable& table) : arena_(arena), table_(table), steps_(kRecentSteps) {
  const auto range = [&](uint8_t low, uint8_t high) { return arena.byte_in(ByteSet::range(low, high)); };
  for (const Utf8Range& form : kUtf8Ranges) {
    Id bytes = kEpsilon;
    for (int i = 2; i < form.length; ++i) bytes = arena.concat(range(0x80, 0xBF), bytes);
    bytes = arena.concat(range(form.second_low, form.second_high), bytes);
    bytes = arena.concat(range(form.lead_low, form.lead_high), bytes);
    characters_[form.group] = arena.either(characters_[form.group], bytes);
  }
}

// Estimates how many tokens depend on `groups`. A token counts once for each of the groups that it holds.
uint64_t Scanner::weight(Groups groups) const {
  uint64_t total = 0;
  each_group(groups, [&](int group) { total += table_.group_weight[group]; });
  return total;
}

// Adds to `targets` the state after each text of `character`. Returns false if one of those texts is refused,
// or if there are too many states.
bool Scanner::follow_character(Id state, Id character, std::vector<Id>& targets) {
  if (character == kEpsilon) {
    if (std::find(targets.begin(), targets.end(), state) == targets.end()) targets.push_back(state);
    return true;
  }
  bool whole = (arena_.first(character) - arena_.first(state)).empty();
  for (ByteSet rest = arena_.first(character); !rest.empty() && whole;) {
    ByteSet same = rest;
    const Id character_rest = arena_.derive(character, rest.lowest(), same);
    const Id next = arena_.derive(state, rest.lowest(), same);
    arena_.fuel.spend();
    whole =
        next != kNothing && targets.size() < kWidestLayer && follow_character(next, character_rest, targets);
    rest -= same;
  }
  return whole;
}

// Adds the moves for all characters of a multi-byte group, and returns whether all of them are accepted. They
// nearly always lead to one state, which is then cached.
bool Scanner::follow_group(Id state, int group, std::vector<Move>& moves) {
  const uint64_t key = uint64_t(state) << 8 | group;
  if (const Id* known = after_group_.find(key)) {
    moves.push_back({*known, Groups(1) << group});
    return true;
  }
  std::vector<Id> targets;
  const bool whole = follow_character(state, characters_[group], targets);
  for (const Id target : targets) moves.push_back({target, Groups(1) << group});
  if (whole && targets.size() == 1) after_group_.insert(key, targets[0]);
  return whole;
}

// Adds the moves to live states by one character of `groups`. Returns the groups that have a refused
// character. The bit of kBroken in the result means that some characters were not examined.
Groups Scanner::character_moves(Id state, Groups groups, std::vector<Move>& moves) {
  const auto groups_in = [&](const ByteSet& bytes) {
    Groups found = 0;
    bytes.each([&](uint8_t byte) { found |= table_.ascii_group[byte]; });
    return found;
  };
  ByteSet bytes;
  each_group(groups, [&](int group) { bytes |= table_.group_bytes[group]; });
  bytes &= table_.alphabet;
  Groups refused = groups_in(bytes - arena_.first(state));
  const size_t begin = moves.size();
  arena_.each_move(state, bytes, [&](const ByteSet& same, Id next) {
    moves.push_back({next, groups_in(same)});
    return true;
  });
  for (const int group : {TokenTable::kLetters, TokenTable::kSymbols}) {
    const Groups bit = Groups(1) << group;
    if (!(groups & bit) || follow_group(state, group, moves)) continue;
    refused |= bit;
    // The characters that were not examined may be accepted, unless none of the group can even start here.
    if (!(arena_.first(state) & arena_.first(characters_[group])).empty())
      refused |= 1 << TokenTable::kBroken;
  }
  const auto dead = [&](const Move& move) {
    if (arena_.live(move.target)) return false;
    refused |= move.groups;
    return true;
  };
  moves.erase(std::remove_if(moves.begin() + begin, moves.end(), dead), moves.end());
  return refused;
}

// Follows all texts over bulk.groups, one character at a time, and records in `bulk` how far the proof gets.
// A layer holds the states after texts of one length. Returns 0 if the result should stand. Otherwise, it
// returns groups without which the proof would get further.
Groups Scanner::try_groups(Id state, const Filter& filter, Bulk& bulk) {
  constexpr Groups kUnsure = 1 << TokenTable::kBroken;
  std::vector<Move> layer = {{state, 0}}, next;
  std::vector<Id> seen;
  bool looped = false;
  for (uint32_t length = 1; length <= TokenTable::kCountedCharacters; ++length) {
    const bool taking = bulk.taken == length - 1;
    Groups blamed = 0;
    bool unsure = false;
    next.clear();
    for (const Move& from : layer) {
      bulk.next_bytes |= arena_.first(from.target);
      Groups refused = character_moves(from.target, bulk.groups, next);
      unsure |= refused & kUnsure;
      refused &= ~kUnsure;
      // Either the groups that lead here or the groups that are refused here must be given up. The choice
      // that costs fewer tokens is blamed.
      blamed |= from.groups && weight(from.groups) < weight(refused) ? from.groups : refused;
    }
    std::sort(next.begin(), next.end(), [](const Move& x, const Move& y) { return x.target < y.target; });
    layer.clear();
    for (const Move& move : next) {
      if (layer.empty() || layer.back().target != move.target) layer.push_back(move);
      else layer.back().groups |= move.groups;
    }
    if (layer.size() > kWidestLayer) return 0;

    bool any_taken = unsure;
    Groups going_on = 0;
    for (const Move& move : layer) {
      going_on |= move.groups;
      if (!filter || filter(move.target)) any_taken = true;
      else blamed |= move.groups;
      bulk.max_cost = std::max(bulk.max_cost, arena_.shortest(move.target));
      bulk.may_end |= arena_.nullable(move.target);
    }
    if (!taking) {
      if (any_taken) return 0;
    } else if (!blamed) {
      bulk.taken = length;
    } else if (any_taken || looped) {
      // Giving up the groups that go on may be cheaper. After `.{4}` in `.{4}-`, only a dash goes on, so
      // without the dash every longer token is refused.
      const bool few_go_on = going_on && !looped && !unsure && !filter && weight(going_on) < weight(blamed);
      if (few_go_on) return going_on;
      return length < kLateConflict || weight(blamed) < table_.count_longer(length - 1) ? blamed : 0;
    } else {
      seen.clear();
    }
    bulk.decided = length;

    // A state that was met before is dropped, since what follows it has been checked, or is being checked.
    looped |= std::erase_if(layer, [&](const Move& move) {
                if (std::find(seen.begin(), seen.end(), move.target) != seen.end()) return true;
                seen.push_back(move.target);
                return false;
              }) > 0;
    if (layer.empty()) {
      if (bulk.taken == length) bulk.taken = kNever;
      bulk.decided = kNever;
      break;
    }
  }
  return 0;
}

// Starts with every group that `state` can begin with, and gives groups up until a proof stands.
Scanner::Bulk Scanner::find_bulk(Id state, bool wants_ends, const Filter& filter) {
  Groups groups = 0;
  const ByteSet starts = arena_.first(state);
  for (int group = TokenTable::kLetters; group < TokenTable::kGroupCount; ++group) {
    const ByteSet& bytes =
        group < TokenTable::kFirstAscii ? arena_.first(characters_[group]) : table_.group_bytes[group];
    if (table_.group_weight[group] && ((bytes & table_.alphabet) - starts).empty())
      groups |= Groups(1) << group;
  }
  // The groups are first found without the filter. A filter that refuses everything would hide which groups
  // lead out of the expression's loop.
  if (filter) groups = find_bulk(state, wants_ends, {}).groups;
  Bulk best;
  for (int attempt = 0; attempt < kAttempts && weight(groups) >= kWorthwhileTokens; ++attempt) {
    Bulk bulk{.groups = groups};
    const Groups blamed = try_groups(state, filter, bulk);
    // A token that is too long for the expression may still go on beyond its end.
    if (wants_ends && bulk.may_end) bulk.decided = std::min(bulk.decided, bulk.taken);
    if (bulk.decided >= best.decided) best = bulk;
    if (!blamed) break;
    groups &= ~blamed;
  }
  return best.decided ? best : Bulk{};
}

// Lists the nodes below `at` that lead to a token that the bulk leaves undecided. `in_bulk` says that the
// path so far consists of whole characters of the bulk's groups, so that only a byte in `next_bytes` can
// follow it.
void Scanner::list_remainder(Remainder& remainder, uint32_t at, uint16_t depth, bool in_bulk) const {
  auto& entries = remainder.entries;
  table_.each_child(at, ByteSet::all(), [&](uint32_t child, uint8_t byte) {
    const TrieNode& node = table_.trie[child];
    const bool is_long = remainder.with_long_tokens && node.characters > TokenTable::kCountedCharacters;
    const bool is_decided =
        !(table_.groups_below[child] & ~table_.with_prefix(remainder.groups, TokenTable::kRoot));
    if (!is_long && (is_decided || (in_bulk && !remainder.next_bytes.has(byte)))) return;
    const bool stays = in_bulk && byte < 128 && (table_.ascii_group[byte] & remainder.groups);
    const size_t place = entries.size();
    entries.push_back({child, 0, node.token, depth, byte, node.has_twins});
    list_remainder(remainder, child, depth + 1, stays);
    if (stays && !is_long && entries.size() == place + 1) entries.pop_back();
    else entries[place].after_subtree = uint32_t(entries.size());
  });
}

// Returns the list of the nodes that a bulk leaves to be walked, or null if the trie should be walked
// directly. Making the list costs more than one walk of the whole trie, so it is made only on the second
// request.
const Scanner::Remainder* Scanner::remainder_of(const Bulk& bulk) {
  // After a narrow or a short bulk, the state's own first bytes prune the trie as well as a list would.
  const bool is_wide = bulk.groups >> TokenTable::kLetters & 1;
  if (!is_wide || bulk.taken < kShortBulk || bulk.decided < TokenTable::kCountedCharacters || bulk.may_end)
    return nullptr;
  Remainder wanted{bulk.groups, bulk.next_bytes, bulk.decided != kNever};
  // Additional bytes are harmless, and they let more bulks share the list.
  wanted.next_bytes |= ByteSet::range(128, 255);
  const uint64_t key =
      mix(mix(hash_bytes(&wanted.next_bytes, sizeof(ByteSet)), bulk.groups), wanted.with_long_tokens);
  Remainder* known = remainders_.find(key);
  if (!known) {
    remainders_.insert(key, wanted);
    return nullptr;
  }
  if (known->groups != wanted.groups || known->next_bytes != wanted.next_bytes ||
      known->with_long_tokens != wanted.with_long_tokens)
    return nullptr;
  if (known->entries.empty()) {
    list_remainder(*known, TokenTable::kRoot, 0, true);
    known->entries.shrink_to_fit();
    bytes_ += bytes_of(known->entries);
  }
  return known;
}

Scanner::Step Scanner::step(Id from, uint8_t byte) {
  Step& known = steps_[(from * 97 + byte) % kRecentSteps];
  if (known.from != from || known.byte != byte) [[unlikely]] {
    const Id to = arena_.step(from, byte);
    known = {from, to, arena_.shortest(to), byte};
  }
  return known;
}

// Records the tokens below `at` that a bulk accepts.
void Scanner::take_bulk(const Bulk& bulk, uint32_t at, Scan& found) {
  const Groups groups = table_.with_prefix(bulk.groups, at);
  const Bits* made_of = classes_.find(groups);
  if (!made_of) {
    made_of = &classes_.insert(groups, table_.made_of(groups));
    bytes_ += table_.words * 4;
  }
  found.bits = at == TokenTable::kRoot ? table_.up_to(bulk.taken) : table_.after_a_space();
  std::transform(made_of->begin(), made_of->end(), found.bits.begin(), found.bits.begin(), std::bit_and<>());
  if (bulk.taken == kNever) found.covered = groups;
  found.max_cost = bulk.max_cost;
  if (!bulk.may_end) return;
  each_group(bulk.groups, [&](int group) {
    found.unlisted_exits |=
        group < TokenTable::kFirstAscii ? ByteSet::range(128, 255) : table_.group_bytes[group];
  });
}

Scan Scanner::scan(Id state, uint32_t at, bool wants_ends, const Filter& filter) {
  Scan found;
  // Half of all tokens start with a space, so a bulk pays after one too. It must then take every length.
  const bool is_root = at == TokenTable::kRoot;
  Bulk bulk =
      is_root || at == table_.child(TokenTable::kRoot, ' ') ? find_bulk(state, wants_ends, filter) : Bulk{};
  if (!is_root && bulk.taken != kNever) bulk = {};
  if (bulk.taken) take_bulk(bulk, at, found);
  std::vector<uint32_t> ends;

  // This steps into a trie node and records its tokens. It returns the state there, or kNothing if that is
  // dead.
  const auto enter = [&](Id from, uint8_t byte, uint32_t node, TokenId token, bool has_twins) {
    const Step next = step(from, byte);
    if (next.length == kNever) return kNothing;
    if (token != kNoToken && (!filter || filter(next.to))) {
      if (has_twins) table_.append_tokens(node, found.tokens);
      else found.tokens.push_back(token);
      found.max_cost = std::max(found.max_cost, next.length);
    }
    if (wants_ends && !next.length && table_.trie[node].child_count) ends.push_back(node);
    return next.to;
  };

  if (const Remainder* remainder = is_root ? remainder_of(bulk) : nullptr) {
    std::vector<Id> states(table_.longest + 1, state);  // This holds the state at each depth of the path.
    for (uint32_t i = 0; i < remainder->entries.size();) {
      const Remainder::Entry& entry = remainder->entries[i];
      const Id next = enter(states[entry.depth], entry.byte, entry.node, entry.token, entry.has_twins);
      states[entry.depth + 1] = next;
      i = next == kNothing ? entry.after_subtree : i + 1;
    }
    list_exits(ends, {}, found);
    return found;
  }
  // For each trie node, this says whether every token at and below it is accepted.
  std::vector<bool> is_inside(wants_ends ? table_.trie.size() : 0);
  const Groups groups = bulk.groups ? table_.with_prefix(bulk.groups, at) : 0;
  for (std::vector pending = {std::pair(at, state)}; !pending.empty();) {
    const auto [node, from] = pending.back();
    pending.pop_back();
    arena_.fuel.spend();
    uint32_t accepted = 0;
    table_.each_child(node, arena_.first(from), [&, from = from](uint32_t child, uint8_t byte) {
      const TrieNode& below = table_.trie[child];
      if (!(table_.groups_below[child] & ~groups) && below.characters <= bulk.decided) {
        if (below.characters > bulk.taken) return;
      } else {
        const Id next = enter(from, byte, child, below.token, below.has_twins);
        if (next == kNothing) return;
        if (below.child_count) pending.emplace_back(child, next);
      }
      ++accepted;
      if (wants_ends) is_inside[child] = true;
    });
    if (wants_ends && accepted < table_.trie[node].child_count)
      for (uint32_t above = node; is_inside[above]; above = table_.parents[above]) is_inside[above] = false;
  }
  list_exits(ends, is_inside, found);
  return found;
}

// An exit adds nothing if every token through it is accepted anyway. A name can end after each of its
// letters, and would otherwise have an exit for most of the trie.
void Scanner::list_exits(const std::vector<uint32_t>& ends, const std::vector<bool>& is_inside,
                         Scan& found) const {
  for (const uint32_t end : ends) {
    table_.each_child(end, ByteSet::all(), [&](uint32_t child, uint8_t byte) {
      if (!is_inside.empty() && is_inside[child]) found.unlisted_exits.add(byte);
      else found.exits.push_back(child);
    });
  }
}

}  // namespace structgen
