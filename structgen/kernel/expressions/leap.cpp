// The derivative by a whole token, without a state for each of its bytes.
//
// Most tokens stay inside the heads of a state, such as a key or a string. Then only those heads need to read
// the bytes, and the state is put together again once, at the end.
#include "expressions/arena.h"

namespace structgen {

namespace {

// A leap stores no edges, so it could take exponential time on alternatives that share their parts. It gives
// up after this many visits, which is several times what a key or a value of JSON needs.
constexpr int kVisits = 64;

}  // namespace

Id Arena::step_token(Id id, std::string_view bytes) {
  int visits_left = kVisits;
  const std::optional<Id> result = bytes.size() > 1 ? leap(id, bytes, visits_left) : std::nullopt;
  return result ? *result : step(id, bytes);
}

// Returns the derivative by `bytes`. Returns nothing if the expression or its head may end before the last
// byte, or if the visits run out.
std::optional<Id> Arena::leap(Id id, std::string_view bytes, int& visits_left) {
  if (--visits_left < 0) return {};
  for (; !bytes.empty(); bytes.remove_prefix(1)) {
    const Node node = nodes_[id];
    if (node.nullable) return {};
    if (!first(id).has(bytes[0])) return kNothing;
    switch (node.kind) {
      case Kind::Literal:
        if (node.b < bytes.size()) return {};
        return step(id, bytes);
      case Kind::Lexeme: {
        const std::optional<Id> body = leap_in_lexeme(node.a, bytes);
        if (!body) return {};
        return *body == node.a ? id : lexeme(*body);
      }
      case Kind::Concat: {
        const std::optional<Id> top = leap(node.a, bytes, visits_left);
        if (!top) return {};
        return *top == node.a ? id : push(*top, node.b);
      }
      case Kind::Union:
        return leap_in_union(node, bytes, visits_left);
      default:
        id = step(id, uint8_t(bytes[0]));
    }
  }
  return id;
}

std::optional<Id> Arena::leap_in_union(const Node& node, std::string_view bytes, int& visits_left) {
  std::vector<Id> options;
  for (uint32_t i = 0; i < node.b; ++i) {
    const std::optional<Id> option = leap(operand(node, i), bytes, visits_left);
    if (!option) return {};
    if (*option != kNothing) options.push_back(*option);
  }
  return options.size() == 1 ? options[0] : any_of(options);
}

// The states of a lexeme's body are shared among constraints, so they are stepped byte by byte. Those of the
// words that it subtracts are not shared, and are skipped.
std::optional<Id> Arena::leap_in_lexeme(Id body, std::string_view bytes) {
  const Node node = nodes_[body];
  const bool subtracts_words = node.kind == Kind::Minus && nodes_[node.b].kind == Kind::Words;
  Id kept = subtracts_words ? node.a : body;
  for (const char byte : bytes) {
    if (nullable(kept)) return {};
    kept = step(kept, uint8_t(byte));
  }
  if (!subtracts_words) return kept;
  Node removed = nodes_[node.b];
  for (const char byte : bytes) removed = words_after(removed, uint8_t(byte));
  return minus(kept, words_node(removed));
}

}  // namespace structgen
