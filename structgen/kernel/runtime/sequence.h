// One output while it is being generated. This is what a Python Matcher wraps.
#pragma once

#include "runtime/token_index.h"

namespace structgen {

// A program joined with one vocabulary. All sequences of a guide share one.
struct Guide {
  const std::shared_ptr<TokenIndex> index;
  const std::shared_ptr<const Program> program;
};

// The tokens of one output, and its budget. The tokens are an immutable chain that copies share, so a copy is
// an independent fork that takes constant time.
class Sequence {
 public:
  explicit Sequence(std::shared_ptr<const Guide> guide) : guide_(std::move(guide)) {}

  // Returns a fork whose whole length, with the end token, is limited to `tokens`. kNever is no limit.
  Sequence with_budget(uint32_t tokens) const {
    Sequence fork = *this;
    fork.budget_ = tokens;
    return fork;
  }

  const TokenTable& table() const { return guide_->index->table; }
  uint32_t length() const { return last_ ? last_->length : 0; }
  // Says whether the last token was an end token.
  bool finished() const { return last_ && last_->ends; }
  // Says whether the text so far satisfies the constraint.
  bool complete() const;
  // Says whether the vocabulary can finish the output, if the budget is ignored.
  bool viable() const;
  // Says whether the output can be finished within the budget.
  bool fits() const;
  // Returns a number of further tokens, with the end token, in which a viable sequence can be finished.
  uint32_t tokens_needed() const;

  // Writes the mask for the next token. Returns whether the budget took any token away.
  bool fill_mask(uint32_t* out) const { return fill(open(), tokens_left(), out); }
  // Appends a token. Returns false, and changes nothing, if the token is not allowed.
  bool advance(TokenId token);
  void rollback(uint32_t count);

  // Returns text that every completion starts with. It stops before a special token.
  std::string forced_text() const;
  // Says whether an allowed token can start at `forced[from]` and go on beyond the end of `forced`.
  bool spans(std::string_view forced, size_t from) const;

  bool same_state(const Sequence& other) const;
  uint64_t state_hash() const;

  // Moves the sequence to the offered lane when it first joins a batch, and never again, since a move means
  // replaying its tokens. Returns the sequence's lane.
  unsigned settle(unsigned lane);

 private:
  // One token of the chain. `length` counts the tokens up to and including it.
  struct Step {
    std::shared_ptr<Step> previous;
    TokenId token;
    uint32_t length;
    bool ends;
    // This caches the state after the token. The high half is a workspace's generation, and the low half is
    // the Id of a node in that workspace.
    std::atomic<uint64_t> state;
    ~Step();
  };

  TokenIndex::Session open() const {
    return {*guide_->index, lane_, last_ ? Fuel::kStepsInOutput : Fuel::kSteps};
  }
  Id state(const TokenIndex::Session& session) const;
  bool fill(const TokenIndex::Session& session, uint32_t tokens_left, uint32_t* out) const;
  bool has_token(const TokenIndex::Session& session, uint32_t tokens_left) const;
  uint32_t tokens_left() const { return budget_ == kNever ? kNever : budget_ - std::min(budget_, length()); }

  std::shared_ptr<const Guide> guide_;
  std::shared_ptr<Step> last_;
  uint32_t budget_ = kNever;
  uint8_t lane_ = 0;
  bool settled_ = false;
};

}  // namespace structgen
