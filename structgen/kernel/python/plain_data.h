// Copies and searches nested Python dicts and lists. A compile does both for every value of its input, where
// a loop in Python would take longer than the rest of the compile.
#pragma once

#include <nanobind/nanobind.h>

namespace structgen {

// Returns a deep copy of plain data, in which no dict or list is shared. Returns None for anything else, and
// for data that might take more than `most_characters` to write as text.
//
// Plain data is None, a bool, a 64-bit int, a float, a str without surrogates, a list of plain data, or a
// dict from such strs to plain data. It has no subclasses of those, and does not nest deeply.
nanobind::object copy_plain(nanobind::handle data, int64_t most_characters);

// Returns a (key, value) pair for each member of each dict in `data` whose key is one of `keys`. The data
// must not contain itself.
nanobind::list find_members(nanobind::handle data, nanobind::frozenset keys);

}  // namespace structgen
