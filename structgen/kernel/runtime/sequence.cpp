// The operations on a sequence. Each one locks the sequence's lane, finds its state in that lane's workspace,
// and asks the workspace.
#include "runtime/sequence.h"

namespace structgen {

namespace {

// Forced text is cut off here. One forward pass has no use for more, and a forced text can be gigabytes long.
constexpr size_t kForcedBytes = 512;

// Returns how many tokens may stand between the next token and the end token.
uint32_t allowance(uint32_t tokens_left) { return tokens_left == kNever ? kNever : tokens_left - 2; }

}  // namespace

// Frees a long chain in a loop, since recursion could overflow the stack. Each step is freed while its
// predecessor is held here, so its own destructor has nothing more to free.
Sequence::Step::~Step() {
  while (previous.use_count() == 1) previous = std::shared_ptr<Step>(previous->previous);
}

// Returns the current state in the session's workspace. It replays the tokens after the last step whose state
// that workspace has, or all tokens if it has none.
Id Sequence::state(const TokenIndex::Session& session) const {
  std::vector<Step*> unknown;
  Id id = kNever;
  for (Step* step = last_.get(); step && id == kNever; step = step->previous.get()) {
    const uint64_t stored = step->state.load(std::memory_order_relaxed);
    if (stored >> 32 == session.generation) id = Id(stored);
    else unknown.push_back(step);
  }
  if (id != kNever && unknown.empty()) return id;
  const size_t before = session->arena.bytes();
  if (id == kNever) id = session->start(*guide_->program);
  for (; !unknown.empty(); unknown.pop_back()) {
    Step& step = *unknown.back();
    id = step.ends ? kEpsilon : session->arena.step_token(id, table().text(step.token));
    step.state.store(uint64_t(session.generation) << 32 | id, std::memory_order_relaxed);
    session->arena.fuel.refill();
  }
  session->largest_load = std::max(session->largest_load, session->arena.bytes() - before);
  return id;
}

bool Sequence::complete() const {
  const auto session = open();
  return session->arena.nullable(state(session));
}

bool Sequence::viable() const {
  const auto session = open();
  return session->fits(state(session), kNever);
}

bool Sequence::fill(const TokenIndex::Session& session, uint32_t left, uint32_t* out) const {
  const Id id = state(session);
  bool narrowed = session->fill(id, left < 2 ? kNever : allowance(left), out);
  if (left < 2) {
    narrowed = std::any_of(out, out + table().words, [](uint32_t word) { return word; });
    std::fill_n(out, table().words, 0);
  }
  if (session->arena.nullable(id))
    for (const TokenId token : table().end_tokens) set_bit(out, token);
  return narrowed;
}

// Says whether the mask would allow any token if the budget had `left` tokens left.
bool Sequence::has_token(const TokenIndex::Session& session, uint32_t left) const {
  if (left == 0) return false;
  if (session->fits(state(session), left == kNever ? kNever : left - 1)) return true;
  // The shortest text is not always the one with the fewest tokens, so the mask may still have a token.
  Bits mask(table().words);
  fill(session, left, mask.data());
  return std::any_of(mask.begin(), mask.end(), [](uint32_t word) { return word; });
}

bool Sequence::fits() const { return has_token(open(), tokens_left()); }

uint32_t Sequence::tokens_needed() const {
  const auto session = open();
  uint32_t too_few = 0, enough = session->prices.cost(state(session)) + 1;
  while (enough - too_few > 1) {
    const uint32_t middle = too_few + (enough - too_few) / 2;
    if (has_token(session, middle)) enough = middle;
    else too_few = middle;
  }
  return enough;
}

bool Sequence::advance(TokenId token) {
  const bool ends = table().is_end(token);
  const std::string_view text = table().text(token);
  if (!ends && (text.empty() || tokens_left() < 2)) return false;
  const auto session = open();
  const Id from = state(session), to = ends ? kEpsilon : session->arena.step_token(from, text);
  if (ends ? !session->arena.nullable(from) : !session->fits(to, allowance(tokens_left()))) return false;
  auto step = std::make_shared<Step>();
  step->token = token;
  step->length = length() + 1;
  step->ends = ends;
  step->state.store(uint64_t(session.generation) << 32 | to, std::memory_order_relaxed);
  step->previous = std::move(last_);
  last_ = std::move(step);
  return true;
}

void Sequence::rollback(uint32_t count) {
  for (; count && last_; --count) last_ = std::shared_ptr<Step>(last_->previous);
}

std::string Sequence::forced_text() const {
  const auto session = open();
  Arena& arena = session->arena;
  std::string text;
  for (Id id = state(session); !arena.nullable(id) && text.size() < kForcedBytes;) {
    ByteSet options;
    arena.each_move(id, ByteSet::all(), [&](const ByteSet& bytes, Id next) {
      if (arena.live(next)) options |= bytes;
      return options.size() < 2;
    });
    if (options.size() != 1 || options.lowest() >= TokenTable::kFirstSpecialByte) break;
    text += char(options.lowest());
    id = arena.step(id, options.lowest());
  }
  return text;
}

bool Sequence::spans(std::string_view forced, size_t from) const {
  uint32_t node = TokenTable::kRoot;
  for (const char byte : forced.substr(from))
    if (!(node = table().child(node, byte))) return false;
  const auto session = open();
  Arena& arena = session->arena;
  bool found = false;
  for (std::vector pending = {std::pair(node, arena.step(state(session), forced))};
       !pending.empty() && !found;) {
    const auto [at, id] = pending.back();
    pending.pop_back();
    table().each_child(at, arena.first(id), [&, id = id](uint32_t child, uint8_t byte) {
      const Id next = arena.step(id, byte);
      if (!arena.live(next)) return;
      found |= table().trie[child].token != kNoToken;
      pending.emplace_back(child, next);
    });
  }
  return found;
}

bool Sequence::same_state(const Sequence& other) const {
  if (guide_ != other.guide_ || finished() != other.finished()) return false;
  const auto session = open();
  return state(session) == other.state(session);
}

// The hash uses facts about the state's texts. It can't use the state's Id, which changes when the cache is
// dropped.
uint64_t Sequence::state_hash() const {
  const auto session = open();
  const Id id = state(session);
  const uint64_t lengths = uint64_t(session->arena.shortest(id)) << 32 | session->arena[id].longest;
  return mix(hash_bytes(&session->arena.first(id), sizeof(ByteSet)), lengths);
}

unsigned Sequence::settle(unsigned lane) {
  if (!settled_) {
    lane_ = uint8_t(lane % TokenIndex::kLanes);
    settled_ = true;
  }
  return lane_;
}

}  // namespace structgen
