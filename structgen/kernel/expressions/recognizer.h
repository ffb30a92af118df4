// Runs a program on plain bytes, with no vocabulary. The compilers and `structgen.check` judge texts with it.
#pragma once

#include <memory>
#include <optional>

#include "expressions/program.h"

namespace structgen {

// A program with a small arena of its own. It serves one thread at a time.
class Recognizer {
 public:
  // The place at which `read` stopped, and what could have come next.
  struct Stop {
    size_t position;  // The text before this offset can still be completed.
    bool may_end;
    std::string expected;  // Any of these bytes may come next.
    std::string ending;    // The shortest completion starts with this.
  };

  explicit Recognizer(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

  bool is_empty() {
    const Id root = start();
    return !arena_->live(root);
  }

  bool matches(std::string_view text) {
    Id state = start();
    for (size_t at = 0; at < text.size() && state != kNothing; ++at) state = advance(state, text[at]);
    return arena_->nullable(state);
  }

  // Reads `text` up to its end, or up to the first byte that leads to a dead state.
  Stop read(std::string_view text) {
    Id state = start();
    Stop stop{};
    for (Id next; stop.position < text.size() && arena_->live(next = advance(state, text[stop.position]));) {
      state = next;
      ++stop.position;
    }
    stop.may_end = arena_->nullable(state);
    ByteSet(arena_->first(state)).each([&](uint8_t byte) {
      if (arena_->live(advance(state, byte))) stop.expected += char(byte);
    });
    while (arena_->live(state) && !arena_->nullable(state) && stop.ending.size() < kEndingBytes) {
      stop.ending += char(arena_->preferred_byte(state));
      state = advance(state, stop.ending.back());
    }
    return stop;
  }

  // Throws LimitError if following the program's texts is likely to exceed the work limit. rehearsal.cpp
  // defines it.
  void rehearse();

 private:
  static constexpr size_t kEndingBytes = 60;
  // Recognizers of patterns are kept for reuse, so each must stay small.
  static constexpr size_t kKeptBytes = 1 << 20;

  // Returns the root. The program is loaded into a fresh arena if the last load failed or the arena has grown
  // too large.
  Id start() {
    if (!arena_ || root_ == kNever || arena_->bytes() > loaded_bytes_ + kKeptBytes) {
      root_ = kNever;
      root_ = program_->load(arena_.emplace());
      loaded_bytes_ = arena_->bytes();
    }
    arena_->fuel.refill();
    return root_;
  }

  // Each byte gets the full work limit, so that a text may have any length.
  Id advance(Id state, uint8_t byte) {
    arena_->fuel.refill();
    return arena_->step(state, byte);
  }

  std::shared_ptr<const Program> program_;
  std::optional<Arena> arena_;
  Id root_ = kNever;
  size_t loaded_bytes_ = 0;
};

}  // namespace structgen
