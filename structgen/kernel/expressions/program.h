// An expression as plain data, apart from any arena, so that it can be loaded again after a cache is dropped.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "expressions/arena.h"

namespace structgen {

// structgen/compilers/expr.py builds these, and says what their arguments are.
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
  Rule,
  Define,
  Part
};

class Program {
 public:
  Program();

  // Operands are earlier instructions. Returns the number of the new one; the last is the root.
  uint32_t add(Op op, std::span<const uint32_t> operands, std::span<const uint32_t> numbers);
  uint32_t add_texts(Op op, std::span<const std::string_view> texts);
  // Another program as an operand. An arena loads it once, for all that share it.
  uint32_t add_part(std::shared_ptr<const Program> part);

  Id load(Arena& arena) const;

  // For handing it to another process of the same build. It is no format for storage.
  std::string to_bytes() const;
  static std::shared_ptr<const Program> from_bytes(std::string_view bytes);

 private:
  struct Instruction {
    Op op;
    uint32_t begin, operands, numbers;
  };

  uint32_t write(std::string& out, Map<uint32_t>& written) const;
  Id run(const Instruction& instruction, std::span<const Id> operands, Arena& arena) const;

  uint64_t serial_;
  std::vector<std::shared_ptr<const Program>> parts_;
  std::vector<Instruction> instructions_;
  std::vector<uint32_t> arguments_;
  std::string text_;
};

}  // namespace structgen
