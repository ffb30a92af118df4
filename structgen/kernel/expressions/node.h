// The nodes that expressions are made of, and the facts that each one carries about its texts.
#pragma once

#include <cstdint>

#include "expressions/list_spec.h"

namespace structgen {

// What a node matches. Each comment gives the meaning of the node's fields `a`, `b` and `c`. The pools and
// tables that they mention belong to the Arena.
enum class Kind : uint8_t {
  // It matches no text at all.
  Nothing,
  // It matches only the empty text.
  Epsilon,
  // It matches one byte of the set with number `a`.
  Bytes,
  // It matches the `b` bytes at offset `a` of the text pool.
  Literal,
  // It matches any of the sorted words with numbers in [a, b), without their first `c` bytes.
  Words,
  // It matches `a` and then `b`. The head `a` is never a Concat, so a chain nests to the right.
  Concat,
  // It matches any of the `b` expressions at offset `a` of the operand pool.
  Union,
  // It matches `a` from `b` to `c` times.
  Repeat,
  // It matches its body `a`, which may refer back to this node.
  Rule,
  // It matches the texts of both `a` and `b`, which must be regular.
  And,
  // It matches the texts of `a` that are not texts of `b`. Both must be regular.
  Minus,
  // It matches `a`, but stops at the first match. `b` says that what follows accepts any text.
  Earliest,
  // It matches `a`. The tokens that fit inside it are found once, and are shared whatever follows it.
  Lexeme,
  // It matches any text whose digits, written after the number `b`, give a multiple of `a`.
  Residue,
  // It matches the texts of the Numeral object that is stored at offset `a` of the operand pool.
  Numeral,
  // It matches the rest of a keyed list whose ListSpec has number `a`. Its Progress is at offset `b` of the
  // operand pool, and `c` says whether a member has been written.
  List,
  // It matches the rest of the List `a` from inside a fixed key. The Words `b` may finish that key.
  ListKey,
  // It matches the rest of the List `a` from inside an extra key that must be remembered. `b` is what is
  // left of the key, and `c` is the captured text so far (see captures.cpp).
  ListCapture,
  // It matches the texts of `a` that are not in `b`, which holds the spellings of remembered keys.
  Unseen,
  // It matches any JSON spelling of the `b` bytes at offset `a` of the text pool, and a closing quote.
  StringRest,
  // It matches the rest of a JSON object: the `b` members at offset `a` of the operand pool, in any order,
  // except for the one with index `c`.
  Members,
  // It matches the rest of a quote of the SpanSource with number `c`, from any of the `b` cursors at
  // offset `a` of the operand pool.
  Spans,
  // It stands for the terminal with number `b` in a parser's state, and its texts are among those of `a`.
  // `c` marks a rival, which the lexer tries but the parser does not take.
  Terminal,
  // It matches the texts of `b` that a lexer splits into terminals which the parser's state `a` takes. `c`
  // says which LexerSpec applies, and what kind of character came last.
  Lexer,
  // It matches the texts of `a` by which the derivative of `b` is `c`.
  Landing,
};

// One expression. Its kind and the fields `a`, `b` and `c` identify it, and the other fields are facts that
// summary.cpp derives from those, or caches.
struct Node {
  Kind kind;
  bool nullable = false;       // It matches the empty text.
  bool exact = true;           // `distance` is the true length, not only a lower bound.
  bool recursive : 1 = false;  // It depends on a Rule that is not solved yet.
  bool nests : 1 = false;      // It holds a Rule, outside any list or lexeme.
  bool remembers : 1 = false;  // A key that must not repeat is open, or is about to start.
  uint32_t a = 0, b = 0, c = 0;
  uint32_t first = 0;          // The byte set with this number holds every byte that it can start with.
  uint32_t distance = kNever;  // Its shortest text has this many bytes.
  uint32_t longest = kNever;   // None of its texts has more bytes than this.
  uint32_t edges = 0;          // The linked list of its known derivatives starts here.
  Id unfolded = kNever;        // A List or a Lexer keeps the result of Arena::unfold here.
  uint32_t mask = 0;           // A Workspace keeps the number of its mask here, or 0 if it has none yet.
  uint32_t price = 0;          // Prices keeps the number of its price here, or 0 if it has none yet.
};

// Every arena makes these four nodes first.
constexpr Id kNothing = 0, kEpsilon = 1, kAnyByte = 2, kAnyText = 3;

// A product is an intersection or a difference, so it steps through two operands side by side.
inline bool is_product(const Node& node) {
  return node.kind == Kind::And || node.kind == Kind::Minus || node.kind == Kind::Unseen;
}

// Says whether it takes a search to find the node's shortest length, when that is not known already.
inline bool needs_search(const Node& node) {
  return is_product(node) || node.kind == Kind::Residue || node.kind == Kind::Numeral ||
         node.kind == Kind::StringRest || node.kind == Kind::Members || node.kind == Kind::Lexer ||
         node.kind == Kind::Landing;
}

// Says whether many tokens run through the whole node, as they do through optional whitespace or a quote.
inline bool is_brief(const Node& node) {
  return node.nullable || (node.kind == Kind::Literal && node.b == 1);
}

}  // namespace structgen
