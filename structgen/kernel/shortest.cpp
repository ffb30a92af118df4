// The length of an expression's shortest text. It is exact, because two promises rest on it: a state
// is live if it has one, and the budget plans with it. An intersection or a difference can be empty
// without looking so, and is measured by a search whose answers are remembered.
#include <queue>
#include <tuple>

#include "arena.h"

namespace structgen {

const std::string kPreferredBytes = [] {
  std::string order = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  for (unsigned i = 0; i < 256; ++i)
    if (const char byte = char(i + ' '); order.find(byte) == order.npos) order += byte;
  return order;
}();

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
      std::vector<Id> chain;  // as long as the output is deep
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

// Raises a product's lower bound to the true lengths of its operands, which have fewer states than it
// and are shared with its neighbours. Returns whether the bound rose.
bool Arena::tighten(Id id) {
  const Node node = nodes_[id];
  if (node.kind != Kind::And && node.kind != Kind::Minus) return false;
  const uint32_t bound = std::max(shortest(node.a), node.kind == Kind::And ? shortest(node.b) : 0);
  if (bound <= nodes_[id].distance) return false;
  nodes_[id].distance = bound > node.longest ? kNever : bound;
  nodes_[id].exact |= nodes_[id].distance == kNever;
  return true;
}

// A*, guided by the nodes' lower bounds. It ends at the first state whose length is known.
uint32_t Arena::search(Id start) {
  // Most searches need one step, and then no tables.
  bool settled = false;
  tighten(start);
  const uint32_t bound = nodes_[start].distance;
  if (bound == kNever) return kNever;
  each_move(start, ByteSet::all(), [&](const ByteSet&, Id next) {
    settled = nodes_[next].exact && add_lengths(nodes_[next].distance, 1) == bound;
    return !settled;
  });
  if (settled) return bound;

  struct Visit {
    uint32_t depth;
    Id parent;
  };
  Map<Visit> visits;
  // Among equals the deepest goes first, so a long forced run is followed, not widened.
  using Ticket = std::tuple<uint32_t, bool, uint32_t, Id>;
  std::priority_queue<Ticket, std::vector<Ticket>, std::greater<>> queue;
  const auto reach = [&](Id id, Visit visit) {
    const Node& node = nodes_[id];
    if (node.distance == kNever) return;
    if (Visit* known = visits.find(id); !known) visits.insert(id, visit);
    else if (known->depth > visit.depth) *known = visit;
    else return;
    fuel.spend(2);
    queue.emplace(add_lengths(visit.depth, node.distance), !node.exact, ~visit.depth, id);
  };

  uint32_t length = kNever;
  for (reach(start, {0, kNothing}); !queue.empty();) {
    const auto [estimate, open, inverse_depth, id] = queue.top();
    const uint32_t depth = ~inverse_depth;
    queue.pop();
    if (visits.find(id)->depth != depth) continue;
    if (open && tighten(id)) {
      if (nodes_[id].distance != kNever)
        queue.emplace(add_lengths(depth, nodes_[id].distance), !nodes_[id].exact, inverse_depth, id);
      continue;
    }
    if (!open || nullable(id)) {
      length = estimate;
      for (Id on_path = id; on_path != kNothing; on_path = visits.find(on_path)->parent)
        nodes_[on_path].exact = true;
      break;
    }
    each_move(id, ByteSet::all(), [&, from = id](const ByteSet&, Id next) {
      reach(next, {depth + 1, from});
      return true;
    });
  }
  for (const auto& [id, visit] : visits.entries()) {
    Node& node = nodes_[id];
    if (length == kNever) node.distance = kNever, node.exact = true;
    else if (length > visit.depth) node.distance = std::max(node.distance, length - visit.depth);
  }
  return length;
}

// A capture has a derivative for each byte, but their lengths differ only as its key's do.
void Arena::narrow_to_equal_lengths(Id id, uint8_t byte, ByteSet& same) {
  const Fuel::Level level(fuel);
  for (; id != kEpsilon; id = nullable(head(id)) ? tail(id) : kEpsilon) {
    const Node node = nodes_[head(id)];
    if (node.kind == Kind::Union) {
      for (uint32_t i = 0; i < node.b; ++i) narrow_to_equal_lengths(operand(node, i), byte, same);
    } else if (node.kind == Kind::ListCapture && !nullable(node.b)) {
      derive(node.b, byte, same);
    } else {
      derive(head(id), byte, same);
    }
  }
}

uint8_t Arena::preferred_byte(Id id) {
  if (nodes_[id].first < 256) return uint8_t(nodes_[id].first);
  const uint32_t wanted = shortest(id) - 1;
  ByteSet untried = first(id);
  for (const uint8_t byte : kPreferredBytes) {
    if (!untried.has(byte)) continue;
    const Id next = step(id, byte);
    if (nodes_[next].distance <= wanted && shortest(next) == wanted) return byte;
    ByteSet same = untried;
    narrow_to_equal_lengths(id, byte, same);
    untried -= same;
  }
  throw std::logic_error("a live state has no shortest completion");
}

Id Arena::nth_text(Id id, size_t n) {
  using Prefix = Enumeration::Prefix;
  const auto later = [](const Prefix& x, const Prefix& y) {
    return std::tie(x.length, x.ranks) > std::tie(y.length, y.ranks);
  };
  if (!live(id)) return kNothing;
  Enumeration* texts = enumerations_.find(id);
  if (!texts) texts = &enumerations_.insert(id, {{{shortest(id), "", id}}, {}});
  auto& frontier = texts->frontier;
  while (texts->found.size() <= n && !frontier.empty()) {
    // Nothing is stored until all that can run out of fuel is done.
    const Prefix prefix = frontier.front();
    std::vector<Prefix> longer;
    for (unsigned rank = 0; rank < 256; ++rank) {
      const Id rest = step(prefix.rest, uint8_t(kPreferredBytes[rank]));
      if (!live(rest)) continue;
      fuel.spend(2 + prefix.ranks.size() / 32);
      const uint32_t length = add_lengths(uint32_t(prefix.ranks.size() + 1), shortest(rest));
      longer.push_back({length, prefix.ranks + char(rank), rest});
    }
    if (nullable(prefix.rest)) {
      std::string bytes = prefix.ranks;
      for (char& byte : bytes) byte = kPreferredBytes[uint8_t(byte)];
      texts->found.push_back(literal(bytes));
    }
    std::pop_heap(frontier.begin(), frontier.end(), later);
    frontier.pop_back();
    for (Prefix& next : longer) {
      other_bytes_ += sizeof next + next.ranks.size();
      frontier.push_back(std::move(next));
      std::push_heap(frontier.begin(), frontier.end(), later);
    }
  }
  return n < texts->found.size() ? texts->found[n] : kNothing;
}

}  // namespace structgen
