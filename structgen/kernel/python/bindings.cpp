// The Python module structgen._kernel, which structgen/_kernel.pyi describes.
//
// Calls on one sequence keep the GIL, because they take microseconds and getting the GIL back can take
// milliseconds. Only `viable`, `fill_masks` and `apply_masks` release it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/vector.h>

#include "expressions/recognizer.h"
#include "masks/apply.h"
#include "python/flatten.h"
#include "python/gil.h"
#include "python/plain_data.h"
#include "runtime/batch.h"

namespace nb = nanobind;
using namespace structgen;

namespace {

// Sets the Python exception to the class with this name in structgen.errors.
void raise_as(const char* name, const char* message) {
  PyErr_SetString(nb::module_::import_("structgen.errors").attr(name).ptr(), message);
}

// A view of a Python array with any strides. It uses the buffer protocol, which is several times cheaper than
// DLPack.
class Buffer {
 public:
  Buffer(nb::handle array, int flags) {
    if (PyObject_GetBuffer(array.ptr(), &view, flags | PyBUF_STRIDES | PyBUF_FORMAT))
      throw nb::python_error();
  }
  ~Buffer() { PyBuffer_Release(&view); }
  Buffer(const Buffer&) = delete;

  int axes() const { return view.ndim == 1 ? 1 : 2; }
  size_t width() const { return view.ndim ? view.shape[view.ndim - 1] : 0; }
  size_t rows() const { return view.ndim == 2 ? view.shape[0] : 1; }

  // Checks that it has this many axes, and that the items of a row are adjacent and aligned.
  void require_rows(int axes) const {
    if (view.ndim != axes || (view.shape[axes - 1] > 1 && view.strides[axes - 1] != view.itemsize) ||
        uintptr_t(view.buf) % view.itemsize || view.strides[0] % view.itemsize)
      throw nb::type_error("wrong layout");
  }

  // Checks that each row is a mask of so many 32-bit integers, and returns the first row.
  uint32_t* mask_words(int axes, size_t words) const {
    require_rows(axes);
    const std::string_view format = view.format;
    if (view.itemsize != 4 || format.size() != 1 || std::string_view("iIlL").find(format[0]) == format.npos ||
        size_t(view.shape[axes - 1]) != words)
      throw nb::type_error("wrong mask");
    return static_cast<uint32_t*>(view.buf);
  }

  template <class Item>
  Item* row(Py_ssize_t number) const {
    return reinterpret_cast<Item*>(static_cast<char*>(view.buf) + number * view.strides[0]);
  }

  Py_buffer view;
};

nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

// The object that Python knows as TokenIndex. Sequences share the index, and may outlive this handle.
struct TokenIndexHandle {
  std::shared_ptr<TokenIndex> index;
};

void make_token_index(TokenIndexHandle* self, nb::list tokens, std::vector<TokenId> ends, bool drops_space,
                      size_t cache_bytes) {
  std::vector<std::string_view> texts;
  for (nb::handle token : tokens) texts.push_back(token.is_none() ? "" : view_of(token));
  for (const TokenId end : ends)
    if (end >= texts.size()) throw nb::index_error("end token");
  new (self) TokenIndexHandle{
      std::make_shared<TokenIndex>(TokenTable(texts, std::move(ends), drops_space), cache_bytes)};
}

std::vector<uint32_t> fill_masks(nb::list items, nb::handle masks, size_t words, unsigned threads) {
  std::vector<Sequence*> sequences;
  for (nb::handle item : items) {
    sequences.push_back(item.is_none() ? nullptr : nb::cast<Sequence*>(item));
    if (sequences.back() && sequences.back()->table().words != words) throw nb::type_error("wrong mask");
  }
  const Buffer buffer(masks, PyBUF_WRITABLE | PyBUF_C_CONTIGUOUS);
  uint32_t* out = buffer.mask_words(2, words);
  if (size_t(buffer.view.shape[0]) != sequences.size()) throw nb::type_error("wrong mask");
  const Batch batch(sequences, threads);
  const ReleasedGil unlocked;
  return batch.fill(out, words);
}

void apply_masks(nb::handle logits, nb::handle masks, uint32_t fill, bool portable) {
  const Buffer values(logits, PyBUF_WRITABLE), bits(masks, PyBUF_SIMPLE);
  values.require_rows(values.axes());
  bits.mask_words(bits.axes(), bits.width());
  const size_t width = values.width(), words = bits.width();
  if ((bits.rows() != 1 && bits.rows() != values.rows()) || !words || words > (width + 31) / 32 ||
      (values.view.itemsize != 2 && values.view.itemsize != 4))
    throw nb::type_error("wrong logits");
  const ReleasedGil unlocked;
  for (size_t row = 0; row < values.rows(); ++row) {
    const uint32_t* mask = bits.row<uint32_t>(row % bits.rows());
    if (values.view.itemsize == 4) apply_mask(values.row<uint32_t>(row), width, mask, words, fill, portable);
    else apply_mask(values.row<uint16_t>(row), width, mask, words, uint16_t(fill), portable);
  }
}

}  // namespace

NB_MODULE(_kernel, module) {
  nb::set_leak_warnings(false);  // Python's caches hold kernel objects until the interpreter exits.
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const LimitError& error) {
      raise_as("LimitError", error.what());
    }
  });

  nb::class_<ProgramHandle>(module, "Program")
      .def("__init__",
           [](ProgramHandle* self, nb::handle expression) {
             new (self) ProgramHandle{std::make_shared<Program>(flatten(expression))};
           })
      .def("__getstate__", [](const ProgramHandle& self) { return to_bytes(self.program->to_bytes()); })
      .def("__setstate__", [](ProgramHandle* self, nb::bytes state) {
        new (self) ProgramHandle{Program::from_bytes(view_of(state))};
      });

  nb::class_<Recognizer>(module, "Recognizer")
      .def("__init__",
           [](Recognizer* self, const ProgramHandle& code) { new (self) Recognizer(code.program); })
      .def("is_empty", &Recognizer::is_empty)
      .def("rehearse", &Recognizer::rehearse)
      .def("matches", [](Recognizer& self, nb::bytes text) { return self.matches(view_of(text)); })
      .def("read", [](Recognizer& self, nb::bytes text) {
        const Recognizer::Stop stop = self.read(view_of(text));
        return nb::make_tuple(stop.position, stop.may_end, to_bytes(stop.expected), to_bytes(stop.ending));
      });

  nb::class_<TokenIndexHandle>(module, "TokenIndex")
      .def("__init__", &make_token_index)
      .def("caches_made", [](const TokenIndexHandle& self) { return self.index->generations(); })
      .def("cached_bytes", [](const TokenIndexHandle& self) { return self.index->bytes(); })
      .def("start", [](const TokenIndexHandle& self, const ProgramHandle& code) {
        return Sequence(std::make_shared<Guide>(Guide{self.index, code.program}));
      });

  nb::class_<Sequence>(module, "Sequence")
      .def("fork", [](const Sequence& self) { return self; })
      .def("with_budget", &Sequence::with_budget)
      .def("length", &Sequence::length)
      .def("finished", &Sequence::finished)
      .def("complete", &Sequence::complete)
      .def("viable",
           [](const Sequence& self) {  // This loads the program, which can take long.
             const Sequence copy = self;
             const ReleasedGil unlocked;
             return copy.viable();
           })
      .def("fits", &Sequence::fits)
      .def("tokens_needed", &Sequence::tokens_needed)
      .def("fill_mask",
           [](const Sequence& self, nb::handle mask) {
             return self.fill_mask(Buffer(mask, PyBUF_WRITABLE).mask_words(1, self.table().words));
           })
      .def("advance",
           [](Sequence& self, TokenId token) {
             if (token >= self.table().size) throw nb::index_error("token");
             return self.advance(token);
           })
      .def("rollback", &Sequence::rollback)
      .def("forced_text", [](const Sequence& self) { return to_bytes(self.forced_text()); })
      .def("spans", [](const Sequence& self, nb::bytes forced,
                       size_t from) { return self.spans(view_of(forced), from); })
      .def("same_state", &Sequence::same_state)
      .def("state_hash", &Sequence::state_hash);

  module.attr("NO_LIMIT") = kNever;
  module.def("fill_masks", &fill_masks);
  module.def("apply_masks", &apply_masks);
  module.def("copy_plain", &copy_plain);
  module.def("find_members", &find_members);
}
