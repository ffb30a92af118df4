// States that are kept as stacks of expressions, so that a walk can take them apart without making nodes.
//
// A walk looks down many paths that no output takes. In the arena, each place on such a path would be a new
// concatenation that is stored for good. A stack only points to its parts, whose derivatives most constraints
// share, and it is forgotten when the walk ends.
#pragma once

#include "expressions/arena.h"

namespace structgen {

// The number of a stack in its `Stacks`.
enum Stack : uint32_t { kEmptyStack };

// Owns the stacks of one walk. Every expression on a stack must be live.
class Stacks {
 public:
  explicit Stacks(Arena& arena) : arena_(arena) {}

  void clear() { links_.assign(1, {kEpsilon, kEmptyStack, 0, kEpsilon, false}); }

  // Returns the stack for `top` followed by `rest`.
  Stack push(Id top, Stack rest) {
    if (top == kEpsilon) return rest;
    const uint32_t length = add_lengths(arena_.shortest(top), shortest(rest));
    links_.push_back(
        {top, rest, length, rest == kEmptyStack ? top : kNever, arena_[top].nests || nests(rest)});
    return Stack(links_.size() - 1);
  }
  Id top(Stack stack) const { return links_[stack].top; }
  bool nests(Stack stack) const { return links_[stack].nests; }
  uint32_t shortest(Stack stack) const { return links_[stack].shortest; }

  // Returns the bytes that the stack can start with.
  ByteSet first(Stack stack) const {
    ByteSet bytes = arena_.first(top(stack));
    while (stack != kEmptyStack && arena_.nullable(top(stack)))
      bytes |= arena_.first(top(stack = links_[stack].rest));
    return bytes;
  }

  // Returns the stack as one expression of the arena.
  Id joined(Stack stack) {
    std::vector<Stack> unjoined;
    for (; links_[stack].joined == kNever; stack = links_[stack].rest) unjoined.push_back(stack);
    Id whole = links_[stack].joined;
    for (; !unjoined.empty(); unjoined.pop_back())
      whole = links_[unjoined.back()].joined = arena_.concat(top(unjoined.back()), whole);
    return whole;
  }

  // Calls visit(head, tail) for each head of the stack that can start with one of `bytes`. The tail is what
  // follows that head. It stops early once `visits_left`, which it counts down, is negative.
  template <class Visit>
  void each_head(Stack stack, const ByteSet& bytes, int& visits_left, Visit&& visit) {
    each_head(kEpsilon, stack, bytes, visits_left, visit);
  }

 private:
  // One expression of a stack, with facts about the stack from there down. `joined` is kNever until needed.
  struct Link {
    Id top;
    Stack rest;
    uint32_t shortest;
    Id joined;
    bool nests;
  };

  template <class Visit>
  void each_head(Id head, Stack tail, const ByteSet& bytes, int& visits_left, Visit& visit);

  Arena& arena_;
  std::vector<Link> links_;
};

template <class Visit>
void Stacks::each_head(Id head, Stack tail, const ByteSet& bytes, int& visits_left, Visit& visit) {
  const Fuel::Level level(arena_.fuel);
  while (--visits_left >= 0) {
    if (head == kEpsilon) {
      if (tail == kEmptyStack) return;
      head = top(tail);
      tail = links_[tail].rest;
    }
    const Node node = arena_[head];
    if ((arena_.first(head) & bytes).empty()) {
      // No text of this head matters here but the empty one.
    } else if (node.kind == Kind::Concat) {
      tail = push(node.b, tail);
      head = node.a;
      continue;
    } else if (node.kind == Kind::Rule || node.kind == Kind::List || node.kind == Kind::Lexer) {
      head = arena_.unfold(head);
      continue;
    } else if (node.kind == Kind::Union) {
      for (uint32_t i = 0; i < node.b; ++i) {
        const Id option = arena_.operand(node, i);
        const bool matters = arena_.nullable(option) || !(arena_.first(option) & bytes).empty();
        if (option != kEpsilon && matters && arena_.live(option))
          each_head(option, tail, bytes, visits_left, visit);
      }
      if (arena_.operand(node, 0) != kEpsilon) return;
    } else if (node.kind == Kind::Repeat && !arena_.nullable(node.a)) {
      if (arena_.live(node.a))
        each_head(node.a, push(arena_.after_item(node), tail), bytes, visits_left, visit);
    } else {
      visit(head, tail);
    }
    if (!node.nullable) return;
    head = kEpsilon;
  }
}

}  // namespace structgen
