// Derivatives for ambiguous grammars, where one state holds many parses, each with a stack of its own.
//
// The work stays polynomial as it does in a GLR parser: all stacks with the same top take one step together,
// and share what that step pushes.
#include "expressions/arena.h"

namespace structgen {

Id Arena::derive_parses(Id state, uint8_t byte, ByteSet& same) {
  std::vector<std::pair<Id, Id>> stacks;  // Each pair is the top of a stack and the rest of it.
  Map<bool> seen;
  for (std::vector pending = {state}; !pending.empty();) {
    const Id id = pending.back();
    pending.pop_back();
    fuel.spend();
    if (!first(id).has(byte)) {
      same -= first(id);
    } else if (!seen.find(id)) {
      seen.insert(id, true);
      if (const Node& node = nodes_[id]; node.kind == Kind::Union) {
        pending.insert(pending.end(), &operands_[node.a], &operands_[node.a] + node.b);
      } else {
        stacks.emplace_back(head(id), tail(id));
        if (nullable(head(id))) pending.push_back(tail(id));
      }
    }
  }
  std::sort(stacks.begin(), stacks.end());
  std::vector<Id> options, rests;
  for (size_t begin = 0, end; begin < stacks.size(); begin = end) {
    const Id top = stacks[begin].first;
    rests.clear();
    for (end = begin; end < stacks.size() && stacks[end].first == top; ++end)
      rests.push_back(stacks[end].second);
    if (const Id next = derive(top, byte, same); next != kNothing)
      options.push_back(push(next, rests.size() == 1 ? rests[0] : any_of(rests)));
  }
  return options.size() == 1 ? options[0] : any_of(options);
}

const std::vector<std::pair<Id, Id>>& Arena::heads(Id state) {
  if (const auto* known = heads_.find(state)) return *known;
  const Fuel::Level level(fuel);
  const Node node = nodes_[state];
  std::vector<std::pair<Id, Id>> found;
  const auto add = [&](Id part, Id after) {
    for (const auto& [head, tail] : heads(part)) found.emplace_back(head, push(tail, after));
  };
  switch (node.kind) {
    case Kind::Nothing:
    case Kind::Epsilon:
      break;
    case Kind::Rule:
    case Kind::List:
    case Kind::Lexer:
      add(unfold(state), kEpsilon);
      break;
    case Kind::Repeat:
      add(node.a, after_item(node));
      break;
    case Kind::Concat:
      add(node.a, node.b);
      if (nullable(node.a)) add(node.b, kEpsilon);
      break;
    case Kind::Union:
      for (uint32_t i = 0; i < node.b; ++i) add(operand(node, i), kEpsilon);
      break;
    default:
      found.emplace_back(state, kEpsilon);
  }
  fuel.spend(found.size());
  std::ranges::sort(found);
  std::vector<std::pair<Id, Id>> joined;
  std::vector<Id> tails;
  for (size_t at = 0; at < found.size(); tails.clear()) {
    const Id head = found[at].first;
    for (; at < found.size() && found[at].first == head; ++at) tails.push_back(found[at].second);
    joined.emplace_back(head, tails.size() == 1 ? tails[0] : any_of(tails));
  }
  other_bytes_ += 2 * bytes_of(joined);
  return heads_.insert(state, std::move(joined));
}

// Concatenates `top` and `stack`, by putting `stack` under each parse in `top`. If a union stayed at the
// head, it would be a different top at every step, and no stacks could step together.
Id Arena::push(Id top, Id stack) {
  if (!nodes_[top].nests || stack == kEpsilon) return concat(top, stack);
  const Fuel::Level level(fuel);
  const Node node = nodes_[top];
  if (node.kind == Kind::Concat) return concat(node.a, push(node.b, stack));
  if (node.kind != Kind::Union) return concat(top, stack);
  const uint64_t key = uint64_t(top) << 32 | stack;
  if (const Id* known = pushed_.find(key)) return *known;
  std::vector<Id> options;
  for (uint32_t i = 0; i < node.b; ++i) options.push_back(push(operand(node, i), stack));
  return pushed_.insert(key, any_of(options));
}

}  // namespace structgen
