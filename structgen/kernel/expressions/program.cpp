// Builds programs, loads them into an arena, and turns them into bytes and back.
#include "expressions/program.h"

#include <atomic>
#include <utility>

namespace structgen {

namespace {

std::atomic<uint64_t> programs_made = 0;

void require(bool condition) {
  if (!condition) throw std::logic_error("malformed expression");
}

// Reads the arguments of Op::List, in the order in which `keyed_list` in compilers/expr.py writes them.
ListSpec list_spec(std::span<const Id> operands, std::span<const uint32_t> numbers) {
  require(operands.size() >= 7 && numbers.size() >= 8 && numbers[7] <= numbers.size() - 8);
  ListSpec spec{};
  spec.keys = operands[0];
  spec.lead = operands[1];
  spec.joiner = operands[2];
  spec.trail = operands[3];
  spec.separator = operands[4];
  spec.close = operands[5];
  spec.quote = operands[6];
  spec.ordered = numbers[0];
  spec.late = numbers[1];
  spec.min = numbers[2];
  spec.max = numbers[3];
  spec.distinct = numbers[4];
  spec.demands = numbers[5];
  const size_t entries = numbers[6];
  spec.aliases.assign(numbers.begin() + 8, numbers.begin() + 8 + numbers[7]);
  operands = operands.subspan(7);
  numbers = numbers.subspan(8 + spec.aliases.size());
  require(spec.ordered <= entries && entries <= numbers.size() && operands.size() == numbers.size() &&
          (numbers.size() - entries) % 2 == 0);
  spec.entries.reserve(entries);
  for (size_t i = 0; i < entries; ++i) spec.entries.push_back({operands[i], numbers[i] != 0});
  for (size_t i = entries; i < numbers.size(); i += 2)
    spec.extras.push_back({operands[i], operands[i + 1], numbers[i], numbers[i + 1]});
  return spec;
}

// Reads the arguments of Op::Lexer, in the order in which `lexer` in compilers/expr.py writes them.
LexerSpec lexer_spec(std::span<const Id> operands, std::span<const uint32_t> numbers) {
  const auto next = [](std::span<const uint32_t>& items) {
    require(!items.empty());
    return std::exchange(items, items.subspan(1))[0];
  };
  LexerSpec spec;
  while (!numbers.empty()) {
    LexerSpec::Terminal terminal{next(numbers) != 0, next(numbers) != 0, next(numbers) != 0};
    for (uint32_t count = next(numbers); count; --count)
      terminal.matches.push_back(
          {next(operands), next(operands), next(operands), next(numbers), next(numbers)});
    for (uint32_t count = next(numbers); count; --count)
      terminal.keywords.push_back({next(numbers), next(numbers) != 0});
    spec.terminals.push_back(std::move(terminal));
  }
  return spec;
}

// Reads the arguments of Op::Numeral, in the order in which `numerals` in compilers/expr.py writes them.
Numeral numeral_from(std::span<const uint32_t> numbers) {
  const auto bound = [&](size_t at) {
    return Decimal{numbers[at] * uint64_t(1'000'000'000) + numbers[at + 1], int32_t(numbers[at + 2])};
  };
  Numeral numeral(bound(0), bound(3), false, {numbers[6], numbers[7], numbers[8]});
  numeral.set_step(numbers[9], int32_t(numbers[10]));
  return numeral;
}

// Appends the size of `items` in bytes, and then those bytes.
template <class Items>
void put(std::string& out, const Items& items) {
  const uint64_t size = items.size() * sizeof items[0];
  out.append(reinterpret_cast<const char*>(&size), sizeof size);
  if (size) out.append(reinterpret_cast<const char*>(items.data()), size);
}

// Removes what `put` wrote from the front of `in`, and stores it in `items`.
template <class Items>
void take(std::string_view& in, Items& items) {
  uint64_t size;
  require(in.size() >= sizeof size);
  std::memcpy(&size, in.data(), sizeof size);
  require(size <= in.size() - sizeof size && size % sizeof items[0] == 0);
  items.resize(size / sizeof items[0]);
  if (size) std::memcpy(items.data(), in.data() + sizeof size, size);
  in.remove_prefix(sizeof size + size);
}

}  // namespace

// Most programs are small, and growing to their size would take longer than filling them.
Program::Program() : serial_(++programs_made) {
  parts_.reserve(8);
  instructions_.reserve(32);
  arguments_.reserve(128);
  text_.reserve(128);
}

uint32_t Program::add_part(std::shared_ptr<const Program> part) {
  const uint32_t number = uint32_t(parts_.size());
  parts_.push_back(std::move(part));
  return add(Op::Part, {}, {&number, 1});
}

uint32_t Program::add(Op op, std::span<const uint32_t> operands, std::span<const uint32_t> numbers) {
  instructions_.push_back(
      {op, uint32_t(arguments_.size()), uint32_t(operands.size()), uint32_t(numbers.size())});
  arguments_.insert(arguments_.end(), operands.begin(), operands.end());
  arguments_.insert(arguments_.end(), numbers.begin(), numbers.end());
  return uint32_t(instructions_.size() - 1);
}

// The texts are appended to `text_`. The instruction has their boundaries there, and then `numbers`.
uint32_t Program::add_texts(Op op, std::span<const std::string_view> texts,
                            std::span<const uint32_t> numbers) {
  instructions_.push_back({op, uint32_t(arguments_.size()), 0, uint32_t(texts.size() + 1 + numbers.size())});
  arguments_.push_back(uint32_t(text_.size()));
  for (const std::string_view text : texts) arguments_.push_back(uint32_t(text_.append(text).size()));
  arguments_.insert(arguments_.end(), numbers.begin(), numbers.end());
  return uint32_t(instructions_.size() - 1);
}

// Builds the node for one instruction, whose operands are already built.
Id Program::run(const Instruction& instruction, std::span<const Id> operands, Arena& arena) const {
  const std::span numbers(arguments_.data() + instruction.begin + instruction.operands, instruction.numbers);
  const auto takes = [&](size_t operand_count, size_t number_count) {
    require(operands.size() == operand_count && numbers.size() == number_count);
  };
  const auto text = [&](size_t i) {
    return std::string_view(text_).substr(numbers[i], numbers[i + 1] - numbers[i]);
  };
  switch (instruction.op) {
    case Op::Literal:
      takes(0, 2);
      return arena.literal(text(0));
    case Op::Words: {
      std::vector<std::string_view> texts(numbers.size() - 1);
      for (size_t i = 0; i < texts.size(); ++i) texts[i] = text(i);
      return arena.words(texts);
    }
    case Op::Spellings: {
      std::vector<Id> options(numbers.size() - 1);
      for (size_t i = 0; i < options.size(); ++i) options[i] = arena.string_rest(text(i));
      return arena.any_of(options);
    }
    case Op::Bytes: {
      ByteSet set;
      for (size_t i = 0; i + 1 < numbers.size(); i += 2)
        set |= ByteSet::range(numbers[i], std::min(numbers[i + 1], 255u));
      return arena.byte_in(set);
    }
    case Op::Concat: {
      Id rest = kEpsilon;
      for (size_t i = operands.size(); i--;)
        rest = rest == kEpsilon ? operands[i] : arena.concat(arena.group(operands[i]), rest);
      return rest;
    }
    case Op::Union:
      return arena.any_of(operands);
    case Op::Repeat:
      takes(1, 2);
      return arena.repeat(operands[0], numbers[0], numbers[1]);
    case Op::And:
      takes(2, 0);
      return arena.both(operands[0], operands[1]);
    case Op::Minus:
      takes(2, 0);
      return arena.minus(operands[0], operands[1]);
    case Op::Earliest:
      takes(1, 1);
      return arena.earliest(operands[0], numbers[0]);
    case Op::Lexeme:
      takes(1, 0);
      return arena.lexeme(operands[0]);
    case Op::Residue:
      takes(0, 1);
      require(numbers[0]);
      return arena.residue(numbers[0], 0);
    case Op::Numeral:
      takes(0, 11);
      return arena.numeral(numeral_from(numbers));
    case Op::List:
      return arena.list(list_spec(operands, numbers));
    case Op::Spans:
      takes(0, 6);
      return arena.spans(text(0), {text(1), numbers[3], numbers[4], Blanks(numbers[5])});
    case Op::Terminal:
      takes(1, 2);
      return arena.terminal(operands[0], numbers[0], numbers[1]);
    case Op::Lexer:
      require(!operands.empty());
      return arena.lexer(lexer_spec(operands.subspan(1), numbers), operands[0]);
    case Op::Part:
      return parts_[numbers[0]]->load(arena);
    case Op::Rule:
      return arena.declare_rule();
    case Op::Define:
      takes(2, 0);
      arena.define_rule(operands[0], operands[1]);
      return operands[0];
  }
  throw std::logic_error("malformed expression");
}

// Writes the program after its parts, and writes a shared part only once. Returns the program's index among
// those that are written.
uint32_t Program::write(std::string& out, Map<uint32_t>& written) const {
  if (const uint32_t* known = written.find(serial_)) return *known;
  std::vector<uint32_t> parts;
  for (const auto& part : parts_) parts.push_back(part->write(out, written));
  put(out, parts);
  put(out, instructions_);
  put(out, arguments_);
  put(out, text_);
  return written.insert(serial_, uint32_t(written.entries().size()));
}

std::string Program::to_bytes() const {
  std::string out;
  Map<uint32_t> written;
  write(out, written);
  return out;
}

std::shared_ptr<const Program> Program::from_bytes(std::string_view in) {
  std::vector<std::shared_ptr<const Program>> read;
  do {
    const auto program = std::make_shared<Program>();
    std::vector<uint32_t> parts;
    take(in, parts);
    take(in, program->instructions_);
    take(in, program->arguments_);
    take(in, program->text_);
    for (const uint32_t part : parts) program->parts_.push_back(read.at(part));
    read.push_back(program);
  } while (!in.empty());
  return read.back();
}

Id Program::load(Arena& arena) const {
  if (const Id* known = arena.programs.find(serial_)) return *known;
  // The parts are loaded first, so that their rules are solved before this program's rules are declared.
  for (const auto& part : parts_) part->load(arena);
  const Id first_new = arena.size();
  std::vector<Id> results, operands;
  results.reserve(instructions_.size());
  for (const Instruction& instruction : instructions_) {
    operands.clear();
    for (uint32_t i = 0; i < instruction.operands; ++i)
      operands.push_back(results[arguments_[instruction.begin + i]]);
    results.push_back(run(instruction, operands, arena));
  }
  arena.solve(first_new);
  const Id root = results.back();
  if (arena.live(root) && arena.shortest(root) > INT32_MAX)
    throw LimitError(
        "the constraint's shortest output exceeds the limit of 2 GB.\nLower its minimum counts.");
  return arena.programs.insert(serial_, root);
}

}  // namespace structgen
