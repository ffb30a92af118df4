// A program is a compiled constraint as plain data. It belongs to no arena and knows no vocabulary, so it can
// be loaded for any vocabulary, and loaded again after a cache is dropped.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "expressions/arena.h"

namespace structgen {

// The operators of a program. structgen/compilers/expr.py builds them, and says what their arguments are.
enum class Op : uint8_t {
  Literal,
  Bytes,
  Words,
  Concat,
  Union,
  Repeat,
  And,
  Minus,
  Earliest,
  Lexeme,
  Residue,
  Numeral,
  Spellings,
  List,
  Spans,
  Terminal,
  Lexer,
  Rule,
  Define,
  Part
};

// A list of instructions, each of which calls one of the arena's constructors. The last one is the root.
class Program {
 public:
  Program();

  // Appends an instruction and returns its number. The operands are the numbers of earlier instructions.
  uint32_t add(Op op, std::span<const uint32_t> operands, std::span<const uint32_t> numbers);
  uint32_t add_texts(Op op, std::span<const std::string_view> texts, std::span<const uint32_t> numbers = {});
  // Appends another program as an instruction. An arena loads such a part once, for all programs that share
  // it.
  uint32_t add_part(std::shared_ptr<const Program> part);

  // Builds the expression in `arena`, unless it is there already, and returns its root.
  Id load(Arena& arena) const;

  // These bytes are for handing a program to another process of the same build. They are not a storage
  // format.
  std::string to_bytes() const;
  static std::shared_ptr<const Program> from_bytes(std::string_view bytes);

 private:
  // Its arguments start at arguments_[begin]: first so many `operands`, and then so many `numbers`.
  struct Instruction {
    Op op;
    uint32_t begin, operands, numbers;
  };

  uint32_t write(std::string& out, Map<uint32_t>& written) const;
  Id run(const Instruction& instruction, std::span<const Id> operands, Arena& arena) const;

  uint64_t serial_;  // No other program of this process has the same number.
  std::vector<std::shared_ptr<const Program>> parts_;
  std::vector<Instruction> instructions_;
  std::vector<uint32_t> arguments_;
  std::string text_;
};

}  // namespace structgen
