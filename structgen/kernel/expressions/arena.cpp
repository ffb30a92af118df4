// The constructors of expressions. Each one simplifies what it is given, so that states with the same texts
// tend to be the same node, and share what is cached on it.
#include "expressions/arena.h"

#include <tuple>

namespace structgen {

Arena::Arena(const ByteSet& alphabet, size_t expected_bytes) : alphabet_(alphabet), edges_(1) {
  reserve_bytes(nodes_, expected_bytes / 3 * 2);
  reserve_bytes(edges_, expected_bytes / 4);
  reserve_bytes(operands_, expected_bytes / 8);
  for (unsigned byte = 0; byte < 256; ++byte) sets_.push_back(ByteSet::of(byte));
  sets_.emplace_back();
  intern(Kind::Nothing, 0);
  intern(Kind::Epsilon, 0);
  intern(Kind::Bytes, intern_set(alphabet));
  intern(Kind::Repeat, kAnyByte, 0, kNever);
}

size_t Arena::bytes() const {
  size_t total = bytes_of(nodes_) + bytes_of(edges_) + bytes_of(sets_) + bytes_of(operands_) + text_.size() +
                 bytes_of(words_) + set_index_.bytes() + literal_index_.bytes() + enumerations_.bytes() +
                 merged_tails_.bytes() + pushed_.bytes() + longest_fillers_.bytes() + programs.bytes() +
                 heads_.bytes() + landings_.bytes() + other_bytes_;
  for (const ShardedIndex& index : node_indexes_) total += index.bytes();
  for (const ShardedIndex& index : operand_indexes_) total += index.bytes();
  return total;
}

// Returns the node with these fields, and makes it if it doesn't exist yet. Nothing is simplified here.
Id Arena::intern(Kind kind, uint32_t a, uint32_t b, uint32_t c) {
  const auto [family, shard] = [&]() -> std::pair<Family, uint32_t> {
    switch (kind) {
      case Kind::Union:
      case Kind::Members:
      case Kind::Numeral:
      case Kind::Spans:
        return {kOfOperands, a >> 11};
      case Kind::Literal:
      case Kind::StringRest:
        return {kOfText, a >> 12};
      case Kind::Words:
        return {kOfWords, a >> 8};
      case Kind::List:
        return {kOfSpecs, a >> 5};
      case Kind::Bytes:
      case Kind::Residue:
        return {kOfNumbers, 0};
      case Kind::Repeat:
        return {kOfNodes, a >> 8};
      default:
        return {kOfNodes, std::max(a, b) >> 8};
    }
  }();
  ShardedIndex& index = node_indexes_[family];
  const uint64_t hash = mix(mix(0, uint64_t(a) << 32 | b), uint64_t(c) << 8 | uint8_t(kind));
  const Id known = index.find(shard, hash, [&](Id id) {
    const Node& node = nodes_[id];
    return node.kind == kind && node.a == a && node.b == b && node.c == c;
  });
  if (known != Index::kAbsent) return known;
  fuel.spend();
  Node node{.kind = kind, .a = a, .b = b, .c = c};
  summarize(node);
  nodes_.push_back(node);
  index.insert(shard, hash, size() - 1);
  return size() - 1;
}

// Returns the number of a byte set, and stores the set if it is not known yet.
uint32_t Arena::intern_set(const ByteSet& set) {
  if (set.empty()) return 256;
  if (const uint8_t byte = set.lowest(); set == sets_[byte]) return byte;
  const uint64_t hash = hash_bytes(&set, sizeof set);
  const uint32_t known = set_index_.find(hash, [&](uint32_t i) { return sets_[i] == set; });
  if (known != Index::kAbsent) return known;
  sets_.push_back(set);
  set_index_.insert(hash, uint32_t(sets_.size() - 1));
  return uint32_t(sets_.size() - 1);
}

uint32_t Arena::join_sets(uint32_t left, uint32_t right) {
  return left == right ? left : intern_set(sets_[left] | sets_[right]);
}

// Returns the offset of `values` in the operand pool, and stores them if they are not known yet.
uint32_t Arena::intern_operands(Operands use, uint32_t shard, std::span<const uint32_t> values) {
  fuel.spend(values.size() / 8);
  const uint64_t hash = hash_bytes(values.data(), values.size_bytes());
  const uint32_t known = operand_indexes_[use].find(shard, hash, [&](uint32_t at) {
    return at + values.size() <= operands_.size() &&
           std::equal(values.begin(), values.end(), operands_.begin() + at);
  });
  if (known != Index::kAbsent) return known;
  const uint32_t at = uint32_t(operands_.size());
  operands_.insert(operands_.end(), values.begin(), values.end());
  operand_indexes_[use].insert(shard, hash, at);
  return at;
}

Id Arena::byte_in(const ByteSet& set) {
  const ByteSet usable = set & alphabet_;
  return usable.empty() ? kNothing : intern(Kind::Bytes, intern_set(usable));
}

bool Arena::spellable(std::string_view text) const {
  return std::all_of(text.begin(), text.end(), [&](char byte) { return alphabet_.has(byte); });
}

Id Arena::pooled_literal(uint32_t offset, uint32_t length) {
  return length ? intern(Kind::Literal, offset, length) : kEpsilon;
}

Id Arena::literal(std::string_view bytes) {
  if (bytes.empty()) return kEpsilon;
  return spellable(bytes) ? pool(bytes) : kNothing;
}

// Returns the literal for a text that is not empty, even if the alphabet lacks some of its bytes.
Id Arena::pool(std::string_view bytes) {
  const uint64_t hash = hash_bytes(bytes.data(), bytes.size());
  Id id = literal_index_.find(hash, [&](Id known) { return text(nodes_[known]) == bytes; });
  if (id != Index::kAbsent) return id;
  fuel.spend(bytes.size() / 32);
  text_.append(bytes);
  id = pooled_literal(uint32_t(text_.size() - bytes.size()), uint32_t(bytes.size()));
  literal_index_.insert(hash, id);
  return id;
}

// Puts one link in front of a chain, except that x*·x* becomes x*. Without that, an ambiguous rule such as
// `e: e "+" e` would add a link to the stack for each operand.
Id Arena::link(Id first, Id rest) {
  const Node& run = nodes_[first];
  const bool is_star = run.kind == Kind::Repeat && run.b == 0 && run.c == kNever;
  return is_star && head(rest) == first ? rest : intern(Kind::Concat, first, rest);
}

Id Arena::concat(Id left, Id right) {
  if (left == kNothing || right == kNothing) return kNothing;
  if (left == kEpsilon) return right;
  if (right == kEpsilon) return left;
  if (nodes_[left].kind != Kind::Concat) return link(left, right);
  // The left chain is rebuilt from its end. It can be as long as the output is deep, so this uses no
  // recursion. The first links are kept in an array, so that a short chain needs no allocation.
  Id near[16];
  std::vector<Id> far;
  size_t count = 0;
  for (; left != kEpsilon; left = tail(left)) {
    if (count < std::size(near)) near[count++] = head(left);
    else far.push_back(head(left));
  }
  fuel.spend(far.size());
  for (; !far.empty(); far.pop_back()) right = link(far.back(), right);
  while (count) right = link(near[--count], right);
  return right;
}

// Copying a long chain in front of each new tail would make nested sequences quadratic.
Id Arena::group(Id id) {
  Id rest = id;
  for (int links = 0; links < 12; ++links) rest = tail(rest);
  return rest == kEpsilon ? id : intern(Kind::Repeat, id, 1, 1);
}

Id Arena::either(Id left, Id right) {
  if (left == kNothing || left == right) return right;
  if (right == kNothing) return left;
  const Id pair[] = {left, right};
  return any_of(pair);
}

// Joins alternatives whose counts touch, so x{1,3}t | x{4,9}t becomes x{1,9}t. Without this, a pattern that
// searches for a counted run would keep a state for each offset.
void Arena::merge_counts(std::vector<Id>& alternatives) {
  const auto counted = std::partition(alternatives.begin(), alternatives.end(),
                                      [&](Id id) { return nodes_[head(id)].kind != Kind::Repeat; });
  if (alternatives.end() - counted < 2) return;
  std::vector<std::tuple<Id, Id, uint32_t, uint32_t>> runs;
  for (auto at = counted; at != alternatives.end(); ++at) {
    const Node& run = nodes_[head(*at)];
    runs.emplace_back(run.a, tail(*at), run.b, run.c);
  }
  alternatives.erase(counted, alternatives.end());
  std::sort(runs.begin(), runs.end());
  for (size_t i = 0; i < runs.size();) {
    auto [item, rest, min, max] = runs[i];
    for (++i; i < runs.size(); ++i) {
      const auto [next_item, next_rest, next_min, next_max] = runs[i];
      if (next_item != item || next_rest != rest || next_min > uint64_t(max) + 1) break;
      max = std::max(max, next_max);
    }
    alternatives.push_back(concat(repeat(item, min, max), rest));
  }
}

Id Arena::any_of(std::span<const Id> alternatives) {
  // Merging the stacks lets the states of most ambiguous grammars repeat. For a few grammars it takes
  // exponential time, so the number of merges is limited.
  int merges_left = 1000;
  return merge(alternatives, false, merges_left);
}

// Makes a union in normal form: flat, sorted, without repeats or known dead alternatives, and with shared
// heads factored out. `are_tails` says that the alternatives are what followed such a shared head.
Id Arena::merge(std::span<const Id> given, bool are_tails, int& merges_left) {
  const Fuel::Level level(fuel);
  std::vector<Id> flat;
  flat.reserve(given.size() + 4);
  ByteSet single_bytes;
  const auto add = [&](Id id) {
    const Node& node = nodes_[id];
    if (node.kind == Kind::Bytes) single_bytes |= sets_[node.a];
    else if (!node.exact || node.recursive || node.distance != kNever) flat.push_back(id);
  };
  for (const Id id : given) {
    const Node& node = nodes_[id];
    if (node.kind != Kind::Union) add(id);
    else
      for (uint32_t i = 0; i < node.b; ++i) add(operand(node, i));
  }
  if (!single_bytes.empty()) flat.push_back(byte_in(single_bytes));
  fuel.spend(flat.size());
  if (std::count(flat.begin(), flat.end(), kAnyText)) return kAnyText;
  merge_counts(flat);

  // The sort brings equal heads together, so that h·a | h·b can become h·(a|b). Without that, unions inside
  // unions would grow exponentially.
  std::sort(flat.begin(), flat.end(),
            [&](Id x, Id y) { return std::pair(head(x), x) < std::pair(head(y), y); });
  flat.erase(std::unique(flat.begin(), flat.end()), flat.end());
  // The result is cached, because the stacks of an ambiguous grammar share their lower parts, which would
  // otherwise be merged over and over.
  uint64_t key = 0;
  if (are_tails && flat.size() > 1) {
    key = uint64_t(intern_alternatives(flat)) << 32 | flat.size();
    if (const Id* known = merged_tails_.find(key)) return *known;
  }
  const auto nests = [&](Id id) { return nodes_[id].nests; };
  // Once the merges are used up, all alternatives are kept as they are.
  size_t kept =
      are_tails && std::any_of(flat.begin(), flat.end(), nests) && --merges_left < 0 ? flat.size() : 0;
  for (size_t begin = kept, end; begin < flat.size(); begin = end) {
    const Id shared = head(flat[begin]);
    for (end = begin + 1; end < flat.size() && head(flat[end]) == shared;) ++end;
    Id merged = flat[begin];
    if (end - begin > 1) {
      for (size_t i = begin; i < end; ++i) flat[i] = tail(flat[i]);
      merged = concat(shared, merge({flat.data() + begin, end - begin}, true, merges_left));
    }
    flat[kept++] = merged;
  }
  Id result = kept ? flat[0] : kNothing;
  if (kept > 1) result = intern(Kind::Union, intern_alternatives({flat.data(), kept}), uint32_t(kept));
  return key ? merged_tails_.insert(key, result) : result;
}

uint32_t Arena::intern_alternatives(std::span<const Id> ids) {
  return intern_operands(kAlternatives, *std::max_element(ids.begin(), ids.end()) >> 11, ids);
}

Id Arena::repeat(Id item, uint32_t min, uint32_t max) {
  if (min > max) return kNothing;
  if (item == kEpsilon || max == 0) return kEpsilon;
  if (item == kNothing) return min ? kNothing : kEpsilon;
  const Node node = nodes_[item];
  if (node.nullable) min = 0;
  if (max == 1 && (min == 1 || node.nullable)) return item;
  if (node.kind == Kind::Repeat && node.b <= 1 && node.c == kNever)
    return repeat(node.a, node.b * min, kNever);
  return intern(Kind::Repeat, item, min, max);
}

Id Arena::both(Id left, Id right) {
  if (left == kNothing || right == kNothing) return kNothing;
  if (left == kAnyText || right == kAnyText) return left == kAnyText ? right : left;
  return left == right ? left : intern(Kind::And, std::min(left, right), std::max(left, right));
}

Id Arena::minus(Id kept, Id removed) {
  // The end of a word is looked up by its content, so that "any key but this one" is the same state at the
  // end of every key of every constraint.
  if (const Node& words = nodes_[removed];
      words.kind == Kind::Words && words.b - words.a == 1 && words.longest <= 1)
    removed = literal(std::string(word(words.a).substr(words.c)));
  if (kept == kNothing || kept == removed || removed == kAnyText) return kNothing;
  return removed == kNothing ? kept : intern(Kind::Minus, kept, removed);
}

// Where only the first match counts, x{3} | x{7} is the same as x{3}. Without this, `a.{20}` would have a
// state for each set of places at which an `a` was seen.
Id Arena::without_longer_runs(Id body) {
  const Node node = nodes_[body];
  if (node.kind != Kind::Union) return body;
  std::vector<Id> options(&operands_[node.a], &operands_[node.a] + node.b);
  fuel.spend(node.b / 8);
  std::vector<Node> runs;
  for (const Id option : options)
    if (nodes_[option].kind == Kind::Repeat) runs.push_back(nodes_[option]);
  const auto is_longer = [&](Id option) {
    const Node& run = nodes_[option];
    const auto is_shorter = [&](const Node& other) { return other.a == run.a && other.b < run.b; };
    return run.kind == Kind::Repeat && std::any_of(runs.begin(), runs.end(), is_shorter);
  };
  return std::erase_if(options, is_longer) ? any_of(options) : body;
}

Id Arena::earliest(Id body, bool any_text_follows) {
  if (nodes_[body].nullable) return kEpsilon;
  return body == kNothing ? kNothing : intern(Kind::Earliest, without_longer_runs(body), any_text_follows);
}

Id Arena::lexeme(Id body) {
  if (body <= kEpsilon || nodes_[body].kind == Kind::Lexeme) return body;
  return intern(Kind::Lexeme, body);
}

Id Arena::residue(uint32_t modulus, uint32_t remainder) { return intern(Kind::Residue, modulus, remainder); }

Id Arena::numeral(const Numeral& numeral) {
  uint32_t fields[sizeof numeral / 4];
  std::memcpy(fields, &numeral, sizeof numeral);
  const uint32_t shard = uint32_t(hash_bytes(fields, sizeof fields) % 64);
  const Id id = intern(Kind::Numeral, intern_operands(kNumerals, shard, fields));
  return nodes_[id].distance == kNever ? kNothing : id;
}

Numeral Arena::numeral_of(const Node& node) const {
  Numeral numeral;
  std::memcpy(static_cast<void*>(&numeral), &operands_[node.a], sizeof numeral);
  return numeral;
}

}  // namespace structgen
