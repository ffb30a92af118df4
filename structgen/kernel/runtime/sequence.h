// One output in progress. Its past is a shared, immutable chain, so a copy is a fork.
#pragma once

#include "runtime/token_index.h"

namespace structgen {

// A program on a vocabulary.
struct Machine {
  const std::shared_ptr<TokenIndex> index;
  const std::shared_ptr<const Program> program;
};

class Sequence {
 public:
  explicit Sequence(std::shared_ptr<const Machine> machine) : machine_(std::move(machine)) {}

  // A fork with a limit on its whole length, the end token included; kNever is none.
  Sequence with_budget(uint32_t tokens) const {
    Sequence fork = *this;
    fork.budget_ = tokens;
    return fork;
  }

  const TokenTable& table() const { return machine_->index->table; }
  uint32_t length() const { return last_ ? last_->length : 0; }
  bool finished() const { return last_ && last_->ends; }
  bool complete() const;
  // Whether it can be finished at all, the budget apart.
  bool viable() const;
  // The same within the budget.
  bool fits() const;
  // A budget in which the tokens that are left fit, for a viable sequence.
  uint32_t tokens_needed() const;

  // Returns whether the budget took any token away.
  bool fill_mask(uint32_t* out) const { return fill(open(), tokens_left(), out); }
  bool advance(TokenId token);
  void rollback(uint32_t count);

  // The text that every completion starts with, up to a special token.
  std::string forced_text() const;
  // Whether a token can start at `forced[from]` and go on past the end of `forced`.
  bool spans(std::string_view forced, size_t from) const;

  bool same_state(const Sequence& other) const;
  uint64_t state_hash() const;

  // A sequence that joins a batch moves, once, to the lane that is offered.
  unsigned settle(unsigned lane);

 private:
  struct Step {
    std::shared_ptr<Step> previous;
    TokenId token;
    uint32_t length;
    bool ends;
    std::atomic<uint64_t> state;  // a generation and a node of it
    ~Step();
  };

  TokenIndex::Session open() const {
    return {*machine_->index, lane_, last_ ? Fuel::kStepsInOutput : Fuel::kSteps};
  }
  Id state(const TokenIndex::Session& session) const;
  bool fill(const TokenIndex::Session& session, uint32_t tokens_left, uint32_t* out) const;
  bool has_token(const TokenIndex::Session& session, uint32_t tokens_left) const;
  uint32_t tokens_left() const { return budget_ == kNever ? kNever : budget_ - std::min(budget_, length()); }

  std::shared_ptr<const Machine> machine_;
  std::shared_ptr<Step> last_;
  uint32_t budget_ = kNever;
  uint8_t lane_ = 0;
  bool settled_ = false;
};

}  // namespace structgen
