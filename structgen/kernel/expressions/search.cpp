// The shortest text of an intersection, a difference or a lexer. Such a node can be dead although its
// operands are live, so only a search over its derivatives can tell. What the search learns about the states
// on its way is stored in their nodes.
#include <queue>
#include <tuple>

#include "expressions/arena.h"

namespace structgen {

// A union is not split if it has at most this many alternatives, and all but one have a text of at most this
// many bytes. Such alternatives make few sets, so splitting them would only multiply the states of an
// intersection.
constexpr uint32_t kFollowedTogether = 3;

// Raises a product's lower bound to the exact lengths of its operands. They have fewer states than the
// product, and neighbouring products share them. A node that needs no search is simply measured. Returns
// whether anything was learned.
bool Arena::tighten(Id id) {
  const Node node = nodes_[id];
  if (!needs_search(node)) {
    shortest(id);
    return true;
  }
  if (!is_product(node)) return false;
  const uint32_t bound = std::max(shortest(node.a), node.kind == Kind::And ? shortest(node.b) : 0);
  if (bound <= nodes_[id].distance) return false;
  nodes_[id].distance = bound > node.longest ? kNever : bound;
  nodes_[id].exact |= nodes_[id].distance == kNever;
  return true;
}

// Splits a state into alternatives that can be searched separately, or returns nothing if that wouldn't help.
// Alternatives that start alike are otherwise followed together, as a set. The pattern `a.{20}b` has a
// million such sets, but only twenty alternatives.
std::vector<Id> Arena::split(Id id) {
  const Fuel::Level level(fuel);
  const Node node = nodes_[id];
  std::vector<Id> parts;
  const auto split_operand = [&](Id operand, auto rebuild) {
    parts = split(operand);
    for (Id& part : parts) part = rebuild(part);
  };
  switch (node.kind) {
    case Kind::Union: {
      ByteSet starts;
      bool overlap = false;
      for (uint32_t i = 0; i < node.b && !overlap; starts |= first(operand(node, i++)))
        overlap = !(starts & first(operand(node, i))).empty();
      const std::span options(&operands_[node.a], node.b);
      const auto is_long = [&](Id option) { return nodes_[option].distance > kFollowedTogether; };
      if (overlap && (node.b > kFollowedTogether || std::ranges::count_if(options, is_long) > 1))
        parts.assign(options.begin(), options.end());
      break;
    }
    case Kind::Concat:
      split_operand(node.a, [&](Id part) { return concat(part, node.b); });
      break;
    case Kind::Earliest:
      if (node.b) split_operand(node.a, [&](Id part) { return earliest(part, true); });
      break;
    case Kind::And:
      split_operand(node.a, [&](Id part) { return both(part, node.b); });
      if (parts.empty()) split_operand(node.b, [&](Id part) { return both(node.a, part); });
      break;
    case Kind::Minus:
      split_operand(node.a, [&](Id part) { return minus(part, node.b); });
      break;
    case Kind::Unseen:
      if (const Id narrower = with_owed_key_first(node.a); narrower != node.a)
        parts = {unseen(narrower, node.b)};
      break;
    default:
      break;
  }
  return parts;
}

// Narrows an object that is about to start a key, so that it starts a required one. The order of the keys
// changes neither an object's value nor its length, so a search for an unseen value needs only one order.
Id Arena::with_owed_key_first(Id id) {
  const Fuel::Level level(fuel);
  const Node node = nodes_[id];
  switch (node.kind) {
    case Kind::Concat:
      return concat(with_owed_key_first(node.a), node.b);
    case Kind::Union: {
      std::vector<Id> options;
      for (uint32_t i = 0; i < node.b; ++i) options.push_back(with_owed_key_first(operand(node, i)));
      return std::equal(options.begin(), options.end(), &operands_[node.a]) ? id : any_of(options);
    }
    case Kind::Unseen:
      return unseen(with_owed_key_first(node.a), node.b);
    case Kind::ListCapture:
      return capture(node.a, with_owed_key_first(node.b), node.c);
    case Kind::ListKey: {
      const ListSpec& spec = specs_[nodes_[node.a].a];
      if (!spec.is_unordered() || node.b != spec.keys) return id;
      each_open_entry(node.a, node.b, [&](uint32_t entry, uint32_t word) {
        const bool is_owed = spec.entries[entry].required && spec.entries[entry].word == word;
        if (is_owed) id = from_key(node.a, word, 0);
        return !is_owed;
      });
      return id;
    }
    default:
      return id;
  }
}

// Returns the key under which a search records a state. Captures tell apart all the spellings of one value,
// but a search should visit that value only once.
uint64_t Arena::search_key(Id id) {
  const Node node = nodes_[id];
  if (node.kind != Kind::Unseen || !nodes_[node.a].remembers) return id;
  return uint64_t(node.b) << 32 | recall(node.a).forgetful;
}

// Returns the least of the parts' shortest lengths. The caller knows that it is at least `bound`.
uint32_t Arena::shortest_of(std::vector<Id>& parts, uint32_t bound) {
  std::sort(parts.begin(), parts.end(), [&](Id x, Id y) { return nodes_[x].distance < nodes_[y].distance; });
  uint32_t best = kNever;
  for (const Id part : parts)
    if (best > bound && nodes_[part].distance < best) best = std::min(best, shortest(part));
  return best;
}

// Calls visit(next, bytes) for the states one step on, until it returns false. A lexer's step is a terminal.
template <class Visit>
void Arena::each_successor(Id id, Visit visit) {
  if (nodes_[id].kind != Kind::Lexer)
    return each_move(id, ByteSet::all(), [&](const ByteSet&, Id next) { return visit(next, 1u); });
  for (const auto& [text, next] : lexer_moves(id))
    if (!visit(next, shortest(text))) return;
}

// Runs an A* search that is guided by the nodes' lower bounds. It ends at the first state whose exact length
// is known.
uint32_t Arena::search(Id start) {
  // Most searches are settled by one step, so that is tried before any table is allocated.
  bool settled = false;
  tighten(start);
  const uint32_t bound = nodes_[start].distance;
  if (bound == kNever) return kNever;
  // Single alternatives are few and are met again, while sets of them are many. So a state that can be split
  // is never stepped as a whole.
  if (std::vector<Id> parts = split(start); !parts.empty()) return shortest_of(parts, bound);
  each_successor(start, [&](Id next, uint32_t bytes) {
    settled = nodes_[next].exact && add_lengths(nodes_[next].distance, bytes) == bound;
    return !settled;
  });
  if (settled) return bound;

  // A state that the search has reached, `depth` bytes from the start.
  struct Visit {
    Id id;
    uint32_t depth;
    uint64_t parent;  // This is the search key of the state before it, or 0 for the start.
  };
  Map<Visit> visits;
  // A ticket holds the estimated length, whether that is only a bound, the inverted depth, and the key. Among
  // equal estimates the deepest state goes first, so the search follows a long forced run to its end before
  // it tries others.
  using Ticket = std::tuple<uint32_t, bool, uint32_t, uint64_t>;
  std::priority_queue<Ticket, std::vector<Ticket>, std::greater<>> queue;
  const auto enqueue = [&](uint64_t key, Visit visit) {
    if (const Node& node = nodes_[visit.id]; node.distance != kNever)
      queue.emplace(add_lengths(visit.depth, node.distance), !node.exact, ~visit.depth, key);
  };
  const auto reach = [&](Visit visit) {
    if (nodes_[visit.id].distance == kNever) return;
    const uint64_t key = search_key(visit.id);
    if (Visit* known = visits.find(key); !known) visits.insert(key, visit);
    else if (known->depth > visit.depth) *known = visit;
    else return;
    fuel.spend(2);
    enqueue(key, visit);
  };

  uint32_t length = kNever;
  for (reach({start, 0, 0}); !queue.empty();) {
    const auto [estimate, open, inverse_depth, key] = queue.top();
    queue.pop();
    const Visit visit = *visits.find(key);
    if (visit.depth != ~inverse_depth) continue;
    if (open && (nodes_[visit.id].exact || tighten(visit.id))) {
      enqueue(key, visit);
      continue;
    }
    if (!open) {
      length = estimate;
      for (const Visit* on_path = visits.find(key); on_path; on_path = visits.find(on_path->parent)) {
        nodes_[on_path->id].exact = true;
        nodes_[on_path->id].distance = length - on_path->depth;
      }
      break;
    }
    const std::vector<Id> parts = split(visit.id);
    for (const Id part : parts) reach({part, visit.depth, key});
    if (!parts.empty()) continue;
    each_successor(visit.id, [&, from = key](Id next, uint32_t bytes) {
      reach({next, add_lengths(visit.depth, bytes), from});
      return true;
    });
  }
  // The result also bounds the length of every other state that was reached.
  for (const auto& [key, visit] : visits.entries()) {
    Node& node = nodes_[visit.id];
    if (node.exact) continue;
    if (length == kNever) {
      node.distance = kNever;
      node.exact = true;
    } else if (length > visit.depth) {
      node.distance = std::max(node.distance, length - visit.depth);
    }
  }
  return length;
}

}  // namespace structgen
