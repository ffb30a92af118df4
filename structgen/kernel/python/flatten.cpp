// Turns nested Python objects into a flat list of instructions.
//
// An object that is shared is emitted once. A Python list is a union that may refer to itself. It becomes a
// Rule only if it is in fact reached from inside itself.
#include "python/flatten.h"

namespace nb = nanobind;

namespace structgen {

namespace {

// Room for this many objects is set aside, since growing to it would take longer than reading them.
constexpr size_t kUsualObjects = 64;

// A depth-first walk over one expression. It has a stack of its own, because expressions nest as deeply as
// schemas do.
class Flattener {
 public:
  Flattener() : emitted_(kUsualObjects) {
    open_.reserve(kUsualObjects);
    operands_.reserve(kUsualObjects);
    numbers_.reserve(kUsualObjects);
  }

  Program run(PyObject* root) {
    for (enter(root); !open_.empty();) {
      Frame& frame = open_.back();
      const bool is_rule = PyList_Check(frame.object);
      if (frame.next == (is_rule ? PyList_Size(frame.object) : PyTuple_Size(frame.object))) {
        leave(is_rule);
        continue;
      }
      PyObject* item = (is_rule ? PyList_GetItem : PyTuple_GetItem)(frame.object, frame.next++);
      if (PyLong_Check(item)) numbers_.push_back(uint32_t(PyLong_AsUnsignedLongMask(item)));
      else enter(item);
    }
    program_.add(Op::Concat, operands_, {});  // The root must be the last instruction.
    return std::move(program_);
  }

 private:
  // A tuple or a list whose items are being visited. `next` is the index of its next item.
  struct Frame {
    PyObject* object;
    Py_ssize_t next;
    size_t operands, numbers;  // Its arguments start at these offsets of `operands_` and `numbers_`.
  };

  // Emits an object at once if it has no operands to visit, and opens a frame for it otherwise.
  void enter(PyObject* object) {
    if (uint32_t* known = emitted_.find(uintptr_t(object))) {
      if (*known == kNever) *known = program_.add(Op::Rule, {}, {});
      return operands_.push_back(*known);
    }
    if (PyBytes_Check(object)) {
      const std::string_view text = view_of(object);
      return emit(object, program_.add_texts(Op::Literal, {&text, 1}));
    }
    if (PyList_Check(object)) {
      emitted_.insert(uintptr_t(object), kNever);
      return open_.push_back({object, 0, operands_.size(), numbers_.size()});
    }
    if (!PyTuple_Check(object))
      return emit(object, program_.add_part(nb::cast<const ProgramHandle&>(nb::handle(object)).program));
    const Op op = op_of(object);
    if (op != Op::Words && op != Op::Spellings && op != Op::Spans)
      return open_.push_back({object, 1, operands_.size(), numbers_.size()});
    std::vector<std::string_view> texts;
    std::vector<uint32_t> numbers;
    for (Py_ssize_t i = 1; i < PyTuple_Size(object); ++i) {
      PyObject* item = PyTuple_GetItem(object, i);
      if (op == Op::Spans && PyLong_Check(item)) numbers.push_back(uint32_t(PyLong_AsUnsignedLongMask(item)));
      else texts.push_back(view_of(item));
    }
    emit(object, program_.add_texts(op, texts, numbers));
  }

  // Closes the innermost frame, and emits its instruction.
  void leave(bool is_rule) {
    const Frame frame = open_.back();
    open_.pop_back();
    const auto operands = std::span(operands_).subspan(frame.operands);
    uint32_t result = is_rule && operands.size() == 1
                          ? operands[0]
                          : program_.add(is_rule ? Op::Union : op_of(frame.object), operands,
                                         std::span(numbers_).subspan(frame.numbers));
    operands_.resize(frame.operands);
    numbers_.resize(frame.numbers);
    if (const uint32_t* declared = emitted_.find(uintptr_t(frame.object)); is_rule && *declared != kNever) {
      const uint32_t definition[] = {*declared, result};
      result = program_.add(Op::Define, definition, {});
    }
    emit(frame.object, result);
  }

  void emit(PyObject* object, uint32_t instruction) {
    if (uint32_t* known = emitted_.find(uintptr_t(object))) *known = instruction;
    else emitted_.insert(uintptr_t(object), instruction);
    operands_.push_back(instruction);
  }

  static Op op_of(PyObject* tuple) {
    PyObject* first = PyTuple_GetItem(tuple, 0);
    if (!first) throw nb::python_error();
    const long op = PyLong_AsLong(first);
    if (op <= long(Op::Literal) || op > long(Op::Lexer)) throw nb::type_error("malformed expression");
    return Op(op);
  }

  Program program_;
  // This maps an object's address to its instruction. It holds kNever for an open list that nothing inside
  // has referred to yet.
  Map<uint32_t> emitted_;
  std::vector<Frame> open_;
  std::vector<uint32_t> operands_, numbers_;
};

}  // namespace

Program flatten(nb::handle expression) { return Flattener().run(expression.ptr()); }

}  // namespace structgen
