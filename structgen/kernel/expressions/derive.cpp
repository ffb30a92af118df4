// Derivatives, which say what is left of an expression after one byte.
//
// Each computation also finds a class of bytes that have the same derivative, and stores one edge for the
// whole class. That keeps a state that accepts many bytes, such as a string's body, cheap.
#include "expressions/arena.h"

namespace structgen {

Id Arena::derive(Id id, uint8_t byte, ByteSet& same) {
  const ByteSet& starts = first(id);
  if (!starts.has(byte)) {
    same -= starts;
    return kNothing;
  }
  if (nodes_[id].kind == Kind::Bytes) {
    same &= starts;
    return kEpsilon;
  }
  for (uint32_t at = nodes_[id].edges; at; at = edges_[at].next) {
    const ByteSet& bytes = sets_[edges_[at].set];
    if (!bytes.has(byte)) continue;
    same &= bytes;
    return edges_[at].target;
  }
  ByteSet bytes = starts;
  const Id target = derive_anew(id, byte, bytes);
  edges_.push_back({intern_set(bytes), target, nodes_[id].edges});
  nodes_[id].edges = uint32_t(edges_.size() - 1);
  same &= bytes;
  return target;
}

// Computes a derivative that has no edge yet. The derivative of each part narrows `same` further.
Id Arena::derive_anew(Id id, uint8_t byte, ByteSet& same) {
  const Fuel::Level level(fuel);
  const Node node = nodes_[id];
  const auto of = [&](Id part) { return derive(part, byte, same); };
  if (node.nests && (node.kind == Kind::Union || (node.kind == Kind::Concat && nullable(node.a))))
    return derive_parses(id, byte, same);
  switch (node.kind) {
    case Kind::Literal:
      return pooled_literal(node.a + 1, node.b - 1);
    case Kind::Words:
      same = ByteSet::of(byte);
      return words_node(words_after(node, byte));
    case Kind::Spans:
      same = ByteSet::of(byte);
      return derive_spans(node, byte);
    case Kind::Concat: {
      if (!nullable(node.a)) return push(of(node.a), node.b);
      std::vector<Id> options;
      for (Id rest = id; rest != kEpsilon; rest = tail(rest)) {
        fuel.spend();
        const Id option = concat(of(head(rest)), tail(rest));
        if (option != kNothing) options.push_back(option);
        if (!nullable(head(rest))) break;
      }
      return options.size() == 1 ? options[0] : any_of(options);
    }
    case Kind::Union: {
      std::vector<Id> options;
      fuel.spend(node.b / 8);
      for (uint32_t i = 0; i < node.b; ++i)
        if (const Id option = of(operand(node, i)); option != kNothing) options.push_back(option);
      return options.size() == 1 ? options[0] : any_of(options);
    }
    case Kind::Repeat: {
      const Id rest = after_item(node);
      return push(of(node.a), rest);
    }
    case Kind::Rule:
    case Kind::List:
    case Kind::Lexer:
      return of(unfold(id));
    case Kind::And:
    case Kind::Minus:
    case Kind::Unseen: {
      const Id left = of(node.a);
      if (left == kNothing) return kNothing;
      const Id right = of(node.b);
      if (node.kind == Kind::Unseen) return unseen(left, right);
      return node.kind == Kind::And ? both(left, right) : minus(left, right);
    }
    case Kind::Landing: {
      const Id text = of(node.a);
      return landing(text, of(node.b), node.c);
    }
    case Kind::Earliest:
      return earliest(of(node.a), node.b);
    case Kind::Lexeme:
      return lexeme(of(node.a));
    case Kind::Residue:
      if (byte < '0' || byte > '9') {
        same -= ByteSet::range('0', '9');
        return id;
      }
      same = ByteSet::of(byte);
      return residue(node.a, (uint64_t(node.b) * 10 + (byte - '0')) % node.a);
    case Kind::Numeral:
      return derive_numeral(node, byte, same);
    case Kind::StringRest:
      same = ByteSet::of(byte);
      return derive_string_rest(node, byte);
    case Kind::Members:
      return of(unfold_members(node));
    case Kind::ListKey: {
      const Id rest = of(node.b);
      return rest == kNothing ? kNothing : list_key(node.a, rest);
    }
    case Kind::ListCapture:
      return derive_capture(node, byte, same);
    default:
      return kNothing;
  }
}

// A Numeral knows no classes of bytes, so each candidate is tried to see whether it has the same result.
Id Arena::derive_numeral(const Node& node, uint8_t byte, ByteSet& same) {
  const Numeral before = numeral_of(node);
  const std::optional<Numeral> rest = before.after(byte);
  ByteSet alike;
  same.each([&](uint8_t other) {
    if (before.after(other) == rest) alike.add(other);
  });
  same = alike;
  return rest ? numeral(*rest) : kNothing;
}

Id Arena::step(Id id, std::string_view bytes) {
  while (!bytes.empty() && id != kNothing) {
    const Node start = nodes_[head(id)];
    size_t taken = 1;
    if (start.kind == Kind::Literal) {  // A literal is skipped in one move, with no node for each byte.
      taken = std::min<size_t>(start.b, bytes.size());
      if (text(start).substr(0, taken) != bytes.substr(0, taken)) return kNothing;
      const Id rest = tail(id);
      id = concat(pooled_literal(start.a + uint32_t(taken), start.b - uint32_t(taken)), rest);
    } else {
      id = step(id, uint8_t(bytes[0]));
    }
    bytes.remove_prefix(taken);
  }
  return id;
}

}  // namespace structgen
