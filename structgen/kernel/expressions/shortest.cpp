// The length of an expression's shortest text, and the preferred text of that length.
//
// The length must be exact, for two reasons. A state with no completion is dead, and a token that leads to
// one is masked. The budget also plans with the length, so that an output can always be finished.
#include <array>

#include "expressions/arena.h"

namespace structgen {

// These tables are plain arrays that are filled when the library is loaded. A daemon thread may read them
// while the process exits, so they must have no destructor. A static inside a function would be filled
// under a lock, which a fork could leave held.
const std::array<char, 256> kPreferredBytes = [] {
  std::string order = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  for (unsigned i = 0; i < 256; ++i)
    if (const char byte = char(i + ' '); order.find(byte) == order.npos) order += byte;
  std::array<char, 256> table;
  order.copy(table.data(), table.size());
  return table;
}();

static const std::array<char, 256> kRankOfByte = [] {
  std::array<char, 256> table;
  for (unsigned rank = 0; rank < 256; ++rank) table[uint8_t(kPreferredBytes[rank])] = char(rank);
  return table;
}();

std::string to_ranks(std::string text) {
  for (char& byte : text) byte = kRankOfByte[uint8_t(byte)];
  return text;
}

// Finds and stores the exact length of a node that has only a lower bound so far.
uint32_t Arena::measure(Id id) {
  const Fuel::Level level(fuel);
  const Node node = nodes_[id];
  uint32_t length = kNever;
  switch (node.kind) {
    case Kind::Concat: {
      if (nodes_[node.b].exact) {
        length = add_lengths(shortest(node.a), shortest(node.b));
        break;
      }
      // A chain can be as long as the output is deep, so it is measured from its end, without recursion.
      std::vector<Id> chain;
      Id rest = node.b;
      for (; nodes_[rest].kind == Kind::Concat && !nodes_[rest].exact; rest = tail(rest))
        chain.push_back(rest);
      shortest(rest);
      for (; !chain.empty(); chain.pop_back()) shortest(chain.back());
      length = add_lengths(shortest(node.a), shortest(node.b));
      break;
    }
    case Kind::Union:
      for (uint32_t i = 0; i < node.b; ++i)
        if (const Id option = operand(node, i); nodes_[option].distance < length)
          length = std::min(length, shortest(option));
      break;
    case Kind::Repeat:
      if (live(node.a)) length = clamp_length(uint64_t(shortest(node.a)) * node.b);
      break;
    case Kind::Earliest:
    case Kind::Lexeme:
    case Kind::Terminal:
      length = shortest(node.a);
      break;
    case Kind::List:
      length = measure_list(id);
      break;
    case Kind::ListKey:
      length = measure_key(node.a, node.b, true);
      break;
    case Kind::ListCapture:
      length = measure_capture(node);
      break;
    default:
      length = search(id);
  }
  nodes_[id].exact = true;
  return nodes_[id].distance = length;
}

uint8_t Arena::preferred_byte(Id id) {
  // A set with a number below 256 holds only that byte.
  if (nodes_[id].first < 256) return uint8_t(nodes_[id].first);
  const uint32_t wanted = shortest(id) - 1;
  const auto is_short = [&](Id next) { return nodes_[next].distance <= wanted && shortest(next) <= wanted; };
  // A capture has a different derivative for each byte. Its forgetful twin is asked first, because that rules
  // out whole classes of bytes at once.
  const Id forgetful = recall(id).forgetful;
  ByteSet untried = first(id);
  for (const uint8_t byte : kPreferredBytes) {
    if (!untried.has(byte)) continue;
    ByteSet same = untried;
    if (is_short(derive(forgetful, byte, same)) && is_short(derive(id, byte, same))) return byte;
    untried -= same;
  }
  throw std::logic_error("a live state has no shortest completion");
}

std::string Arena::preferred_text(Id id) {
  std::string text;
  for (; !nullable(id); id = step(id, uint8_t(text.back()))) {
    fuel.spend();
    text += char(preferred_byte(id));
  }
  return text;
}

}  // namespace structgen
