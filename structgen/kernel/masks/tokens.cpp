// Builds a vocabulary's trie, and sorts its tokens by their groups of characters and their lengths.
#include "masks/tokens.h"

#include <algorithm>

namespace structgen {

TokenTable::TokenTable(const std::vector<std::string_view>& texts, std::vector<TokenId> ends, bool drops)
    : size(uint32_t(texts.size())),
      words((size + 31) / 32),
      end_tokens(std::move(ends)),
      drops_space(drops),
      twins_(size, kNoToken),
      holding_(kFirstSpace + 1, Bits(words)),
      up_to_(kCountedCharacters + 2, Bits(words)) {
  assign_groups();
  std::vector<TokenId> sorted;
  std::vector<Shape> shapes(size);
  ByteSet singles;
  offsets_.push_back(0);
  for (TokenId token = 0; token < size; ++token) {
    const std::string_view bytes = is_end(token) ? "" : texts[token];
    offsets_.push_back(uint32_t(pool_.append(bytes).size()));
    if (bytes.empty()) continue;
    sorted.push_back(token);
    longest = std::max(longest, uint32_t(bytes.size()));
    for (const char byte : bytes) alphabet.add(byte);
    if (bytes.size() == 1) singles.add(bytes[0]);
    const Shape found = shapes[token] = shape(bytes);
    for (Groups rest = found.groups; rest; rest &= rest - 1)
      set_bit(holding_[std::countr_zero(rest)].data(), token);
    const Groups weighed = found.groups >> kFirstSpace ? found.groups | ascii_group[' '] : found.groups;
    for (Groups rest = weighed & ~(Groups(1) << kFirstSpace); rest; rest &= rest - 1)
      ++group_weight[std::countr_zero(rest)];
    set_bit(up_to_[std::min(found.characters, kCountedCharacters + 1)].data(), token);
    for (uint32_t fewer = 0; fewer < found.characters && fewer <= kCountedCharacters; ++fewer)
      ++longer_[fewer];
  }
  complete = singles == alphabet - ByteSet::range(kFirstSpecialByte, 255);
  for (size_t length = 1; length < up_to_.size(); ++length)
    for (uint32_t word = 0; word < words; ++word) up_to_[length][word] |= up_to_[length - 1][word];

  std::stable_sort(sorted.begin(), sorted.end(), [&](TokenId x, TokenId y) { return text(x) < text(y); });
  trie.emplace_back();
  labels.push_back(0);
  parents.push_back(kRoot);
  groups_below.push_back(0);
  grow(kRoot, sorted.data(), sorted.data() + sorted.size(), 0, shapes);
}

bool TokenTable::is_end(TokenId token) const {
  return std::find(end_tokens.begin(), end_tokens.end(), token) != end_tokens.end();
}

// Gives a group to each range below, one to each other printable character, and one to the remaining control
// characters.
void TokenTable::assign_groups() {
  unsigned group = kFirstAscii;
  ByteSet rest = ByteSet::range(0, 127);
  const auto assign = [&](ByteSet bytes) {
    bytes.each([&](uint8_t byte) { ascii_group[byte] = Groups(1) << group; });
    group_bytes[group++] = bytes;
    rest -= bytes;
  };
  for (const char* ends : {"af", "gz", "AF", "GZ", "09", "\t\t", "\n\n", "\r\r"})
    assign(ByteSet::range(ends[0], ends[1]));
  (rest & ByteSet::range(' ', '~')).each([&](uint8_t mark) { assign(ByteSet::of(mark)); });
  assign(rest);
}

TokenTable::Shape TokenTable::shape(std::string_view bytes) const {
  Shape found;
  for (size_t at = 0; at < bytes.size(); ++found.characters) {
    const uint8_t lead = bytes[at];
    if (lead < 128) {
      found.groups |= at == 0 && lead == ' ' ? Groups(1) << kFirstSpace : ascii_group[lead];
      ++at;
      continue;
    }
    const auto holds = [&](const Utf8Range& range) {
      if (lead < range.lead_low || lead > range.lead_high || at + range.length > bytes.size()) return false;
      for (size_t i = 2; i < range.length; ++i)
        if ((bytes[at + i] & 0xC0) != 0x80) return false;
      return range.second_low <= uint8_t(bytes[at + 1]) && uint8_t(bytes[at + 1]) <= range.second_high;
    };
    const auto range = std::find_if(std::begin(kUtf8Ranges), std::end(kUtf8Ranges), holds);
    const bool broken = range == std::end(kUtf8Ranges);
    found.groups |= Groups(1) << (broken ? int(kBroken) : range->group);
    at += broken ? 1 : range->length;
  }
  return found;
}

// Builds the subtree at node `at` from the sorted tokens [begin, end), which share their first `depth` bytes.
// The recursion is as deep as a token is long, and the Python side limits that length.
void TokenTable::grow(uint32_t at, const TokenId* begin, const TokenId* end, uint32_t depth,
                      const std::vector<Shape>& shapes) {
  TrieNode node;
  Groups groups = 0;
  for (; begin != end && text(*begin).size() == depth; ++begin) {
    node.has_twins = node.token != kNoToken;
    if (node.has_twins) twins_[begin[-1]] = *begin;
    else node.token = *begin;
    groups = shapes[*begin].groups;
    node.characters = uint8_t(std::min(shapes[*begin].characters, 255u));
  }
  node.tokens_below = uint32_t(end - begin);
  node.children = uint32_t(trie.size());
  const auto run_end = [&](const TokenId* from) {
    const char byte = text(*from)[depth];
    return std::partition_point(from, end, [&](TokenId token) { return text(token)[depth] == byte; });
  };
  for (const TokenId* from = begin; from != end; from = run_end(from), ++node.child_count) {
    trie.emplace_back();
    labels.push_back(text(*from)[depth]);
    parents.push_back(at);
    groups_below.push_back(0);
  }
  for (uint32_t next = node.children; begin != end; ++next) {
    const TokenId* stop = run_end(begin);
    grow(next, begin, stop, depth + 1, shapes);
    groups |= groups_below[next];
    node.characters = std::max(node.characters, trie[next].characters);
    begin = stop;
  }
  trie[at] = node;
  groups_below[at] = groups;
}

const Bits& TokenTable::up_to(uint32_t characters) const {
  return up_to_[std::min(characters, kCountedCharacters + 1)];
}

Bits TokenTable::made_of(Groups groups) const {
  Bits out = up_to_.back();
  for (unsigned group = 0; group <= kFirstSpace; ++group) {
    if (groups >> group & 1) continue;
    const uint32_t* others = holding_[group].data();
    for (uint32_t word = 0, count = words; word < count; ++word) out[word] &= ~others[word];
  }
  return out;
}

}  // namespace structgen
