// The facts that a node gets from its operands when it is made: whether it is nullable, its first bytes, and
// bounds on its length. None of them needs a search. Rules refer to each other, so their facts are recomputed
// until they stop changing.
#include "expressions/arena.h"

namespace structgen {

namespace {

// A static inside a function would be filled under a lock, which a fork could leave held.
const ByteSet kNumeralBytes = ByteSet::of("0123456789.eE+-");

// Multiplies a length by a count, where either may be kNever.
uint32_t times(uint32_t length, uint32_t count) {
  if (!length || !count) return 0;
  return length == kNever || count == kNever ? kNever : clamp_length(uint64_t(length) * count);
}

// Returns the fewest digits that can be written after `remainder` to give a multiple of `modulus`.
uint32_t digits_to_multiple(uint64_t modulus, uint64_t remainder) {
  uint32_t digits = 0;
  for (uint64_t span = 1; (modulus - remainder) % modulus >= span; span *= 10, ++digits)
    remainder = remainder * 10 % modulus;
  return digits;
}

}  // namespace

void Arena::summarize(Node& node) {
  const auto inherit = [&](const Node& from) {
    node.nullable = from.nullable;
    node.exact = from.exact;
    node.recursive = from.recursive;
    node.nests = from.nests && node.kind != Kind::Lexeme;
    node.first = from.first;
    node.distance = from.distance;
    node.longest = from.longest;
  };
  switch (node.kind) {
    case Kind::Nothing:
      node.first = intern_set({});
      node.longest = 0;
      break;
    case Kind::Epsilon:
      node.first = intern_set({});
      node.nullable = true;
      node.distance = node.longest = 0;
      break;
    case Kind::Bytes:
      node.first = node.a;
      node.distance = node.longest = 1;
      break;
    case Kind::Literal:
      node.first = uint8_t(text_[node.a]);
      node.distance = node.longest = node.b;
      break;
    case Kind::Words:
      summarize_words(node);
      break;
    case Kind::Spans:
      summarize_spans(node);
      break;
    case Kind::Concat: {
      const Node &left = nodes_[node.a], &right = nodes_[node.b];
      node.nullable = left.nullable && right.nullable;
      node.exact = left.exact && right.exact;
      node.recursive = left.recursive || right.recursive;
      node.nests = left.nests || right.nests;
      node.remembers = left.remembers || (is_brief(left) && right.remembers);
      node.first = left.nullable ? join_sets(left.first, right.first) : left.first;
      node.distance = add_lengths(left.distance, right.distance);
      node.longest = add_lengths(left.longest, right.longest);
      break;
    }
    case Kind::Union: {
      inherit(nodes_[kNothing]);
      ByteSet starts;
      for (uint32_t i = 0; i < node.b; ++i) {
        const Node& option = nodes_[operand(node, i)];
        node.nullable |= option.nullable;
        node.exact &= option.exact;
        node.recursive |= option.recursive;
        node.nests |= option.nests;
        node.remembers |= option.remembers;
        node.distance = std::min(node.distance, option.distance);
        node.longest = std::max(node.longest, option.longest);
        starts |= sets_[option.first];
      }
      node.first = intern_set(starts);
      break;
    }
    case Kind::Repeat:
      inherit(nodes_[node.a]);
      node.nullable |= node.b == 0;
      node.exact |= node.b == 0;
      node.distance = times(node.distance, node.b);
      node.longest = times(node.longest, node.c);
      break;
    case Kind::Rule:
      inherit(nodes_[node.a]);
      node.recursive = node.nests = true;
      node.longest = kNever;
      break;
    case Kind::Earliest:
    case Kind::Lexeme:
      inherit(nodes_[node.a]);
      break;
    case Kind::Terminal:
      inherit(nodes_[node.a]);
      node.nests = false;
      break;
    case Kind::Lexer:
      summarize_lexer(node);
      break;
    case Kind::Landing:
      inherit(nodes_[node.a]);
      node.exact = node.nullable &= node.b == node.c;
      node.first = intern_set(first(node.a) & first(node.b));
      if (!node.nullable) node.distance = std::max(node.distance, 1u);
      break;
    case Kind::And:
    case Kind::Minus:
    case Kind::Unseen: {
      const Node& other = nodes_[node.b];
      inherit(nodes_[node.a]);
      node.recursive |= other.recursive;
      node.remembers = node.kind == Kind::Unseen;
      // A difference keeps its shortest text if that is shorter than every text that is subtracted.
      const bool keeps_shortest =
          node.kind != Kind::And && node.exact && !node.recursive && node.distance < other.distance;
      if (node.kind == Kind::And) {
        node.nullable &= other.nullable;
        node.first = intern_set(sets_[node.first] & sets_[other.first]);
        node.distance = std::max(node.distance, other.distance);
        node.longest = std::min(node.longest, other.longest);
      } else {
        node.nullable &= !other.nullable;
      }
      if (!node.nullable) node.distance = std::max(node.distance, 1u);
      if (node.distance > node.longest) node.distance = kNever;
      node.exact = node.nullable || node.distance == kNever || keeps_shortest;
      break;
    }
    case Kind::Residue:
      node.first = intern_set(alphabet_);
      node.nullable = node.b == 0;
      node.distance = digits_to_multiple(node.a, node.b);
      node.exact = node.nullable;  // The length is only a bound, since the alphabet may lack a digit.
      break;
    case Kind::Numeral: {
      node.first = intern_set(kNumeralBytes & alphabet_);
      node.distance = numeral_of(node).shortest();
      node.nullable = node.distance == 0;
      node.exact = node.nullable || node.distance == kNever || (kNumeralBytes - alphabet_).empty();
      break;
    }
    case Kind::StringRest:
    case Kind::Members:
      summarize_value(node);
      break;
    case Kind::List:
    case Kind::ListKey:
    case Kind::ListCapture:
      summarize_list(node);
      break;
  }
}

Id Arena::declare_rule() {
  nodes_.push_back({.kind = Kind::Rule, .a = kNothing});
  summarize(nodes_.back());
  return size() - 1;
}

// Settles the facts of all nodes from `first_new` on. A node comes after its operands, except that a rule
// comes before its body, so a few sweeps in order are enough.
void Arena::solve(Id first_new) {
  const Id end = size();
  std::vector<Id> dependents;
  for (Id id = first_new; id < end; ++id)
    if (nodes_[id].recursive) dependents.push_back(id);

  // The first stage settles the facts that need no search. That finishes the rules inside the regular
  // operands of products, which the searches of the second stage will read.
  for (bool changed = !dependents.empty(); changed;) {
    changed = false;
    fuel.spend(dependents.size());
    for (const Id id : dependents) {
      Node& node = nodes_[id];
      const Node old = node;
      summarize(node);
      if (node.kind != Kind::Rule) continue;
      node.exact &= old.exact;
      changed |= node.nullable != old.nullable || node.first != old.first || node.distance != old.distance ||
                 node.exact != old.exact;
    }
  }

  // The second stage finds exact lengths. Each rule that lacks one starts as dead, and gets shorter with each
  // sweep.
  std::vector<Id> open_rules;
  for (const Id id : dependents) {
    Node& node = nodes_[id];
    if (node.kind != Kind::Rule || node.exact) continue;
    node.exact = true;
    node.distance = kNever;
    open_rules.push_back(id);
  }
  // Nodes are measured in order, so that each finds its operands done and the recursion stays shallow.
  for (bool changed = true; changed;) {
    changed = false;
    for (const Id id : dependents) {
      const Kind kind = nodes_[id].kind;
      if (kind != Kind::Rule && !is_product(nodes_[id])) summarize(nodes_[id]);
    }
    fuel.spend((end - first_new) / 4);
    for (Id id = first_new; id < end; ++id) shortest(id);
    for (const Id rule : open_rules) {
      const uint32_t length = shortest(nodes_[rule].a);
      changed |= length != nodes_[rule].distance;
      nodes_[rule].distance = length;
    }
  }
  for (Id id = first_new; id < size(); ++id) {
    nodes_[id].recursive = false;
    if (nodes_[id].kind == Kind::List) specs_[nodes_[id].a].recursive = false;
  }
}

}  // namespace structgen
