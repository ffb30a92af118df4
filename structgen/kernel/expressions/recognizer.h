// A program on bytes alone, with no vocabulary: for judging texts.
#pragma once

#include <memory>
#include <optional>

#include "expressions/program.h"

namespace structgen {

class Recognizer {
 public:
  struct Stop {
    size_t position;  // the bytes before it can still be completed
    bool may_end;
    std::string expected;  // the bytes that may come next
    std::string ending;    // the start of the shortest completion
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

  Stop read(std::string_view text) {
    Id state = start();
    Stop stop{};
    for (Id next; stop.position < text.size() && arena_->live(next = advance(state, text[stop.position]));)
      state = next, ++stop.position;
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

  // rehearsal.cpp. Throws LimitError if following the program's texts could exceed the limit on work.
  void rehearse();

 private:
  static constexpr size_t kEndingBytes = 60;
  // Recognizers of patterns are kept for reuse, so each must stay small.
  static constexpr size_t kKeptBytes = 1 << 20;

  Id start() {
    if (!arena_ || root_ == kNever || arena_->bytes() > loaded_bytes_ + kKeptBytes) {
      root_ = kNever;
      root_ = program_->load(arena_.emplace());
      loaded_bytes_ = arena_->bytes();
    }
    arena_->fuel.refill();
    return root_;
  }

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
