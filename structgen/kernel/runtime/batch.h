// The masks of many sequences in one call, on several threads.
#pragma once

#include "runtime/sequence.h"

namespace structgen {

class Batch {
 public:
  // Copies the sequences, so that `fill` needs no lock of the caller's. A null one allows every token.
  Batch(std::span<Sequence* const> sequences, unsigned threads);

  // Writes row i at out + i * words. Returns the rows that the budget narrowed.
  std::vector<uint32_t> fill(uint32_t* out, size_t words) const;

 private:
  struct Row {
    uint32_t number;
    Sequence sequence;
  };

  std::vector<std::vector<Row>> shares_;  // one for each thread
  std::vector<uint32_t> free_rows_;
};

}  // namespace structgen
