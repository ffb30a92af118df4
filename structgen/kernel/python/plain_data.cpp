// The two walks over nested Python data.
#include "python/plain_data.h"

#include <vector>

namespace nb = nanobind;

namespace structgen {

namespace {

// The copy recurses, so it gives up at this depth. That also stops it on data that contains itself.
constexpr int kDeepest = 64;
// As text, a number or a pair of brackets takes at most so many characters with its punctuation.
constexpr int64_t kValueCharacters = 32;
// As text, one byte of a string takes at most so many characters, which is the length of an escape.
constexpr int64_t kByteCharacters = 6;

// One copy. Each method returns a null object, or false, once the copy has to be given up.
class Copier {
 public:
  explicit Copier(int64_t characters) : characters_left_(characters) {}

  nb::object copy(PyObject* value, int depth) {
    if (!spend(kValueCharacters) || depth > kDeepest) return {};
    if (PyDict_CheckExact(value)) return copy_dict(value, depth);
    if (PyList_CheckExact(value)) return copy_list(value, depth);
    return take_text(value) || is_scalar(value) ? nb::borrow(value) : nb::object();
  }

 private:
  bool spend(int64_t characters) { return (characters_left_ -= characters) >= 0; }

  bool take_text(PyObject* value) {
    if (!PyUnicode_CheckExact(value)) return false;
    Py_ssize_t bytes;
    if (PyUnicode_AsUTF8AndSize(value, &bytes)) return spend(bytes * kByteCharacters);
    PyErr_Clear();
    return false;
  }

  static bool is_scalar(PyObject* value) {
    if (!PyLong_CheckExact(value))
      return value == Py_None || PyBool_Check(value) || PyFloat_CheckExact(value);
    int overflow;
    PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow;
  }

  // The container is copied first and its values are replaced afterwards. An allocation can run the garbage
  // collector, and so let another thread change the original, but no other thread has the copy.
  nb::object copy_dict(PyObject* original, int depth) {
    const nb::object dict = nb::steal(PyDict_Copy(original));
    if (!dict) throw nb::python_error();
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Next(dict.ptr(), &at, &key, &value);) {
      const nb::object twin = take_text(key) ? copy(value, depth + 1) : nb::object();
      if (!twin) return {};
      if (!twin.is(value) && PyDict_SetItem(dict.ptr(), key, twin.ptr())) throw nb::python_error();
    }
    return dict;
  }

  nb::object copy_list(PyObject* original, int depth) {
    const nb::object list = nb::steal(PySequence_List(original));
    if (!list) throw nb::python_error();
    for (Py_ssize_t at = 0; at < PyList_Size(list.ptr()); ++at) {
      nb::object twin = copy(PyList_GetItem(list.ptr(), at), depth + 1);
      if (!twin) return {};
      PyList_SetItem(list.ptr(), at, twin.release().ptr());
    }
    return list;
  }

  int64_t characters_left_;
};

}  // namespace

nb::object copy_plain(nb::handle data, int64_t most_characters) {
  const nb::object copy = Copier(most_characters).copy(data.ptr(), 0);
  return copy ? copy : nb::none();
}

nb::list find_members(nb::handle data, nb::frozenset keys) {
  nb::list found;
  std::vector<PyObject*> pending;
  const auto visit = [&](PyObject* value) {
    if (PyDict_Check(value) || PyList_Check(value)) pending.push_back(value);
  };
  for (visit(data.ptr()); !pending.empty();) {
    PyObject* const container = pending.back();
    pending.pop_back();
    if (PyList_Check(container)) {
      for (Py_ssize_t at = 0; at < PyList_Size(container); ++at) visit(PyList_GetItem(container, at));
      continue;
    }
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Next(container, &at, &key, &value); visit(value))
      if (keys.contains(nb::handle(key))) found.append(nb::make_tuple(nb::handle(key), nb::handle(value)));
  }
  return found;
}

}  // namespace structgen
