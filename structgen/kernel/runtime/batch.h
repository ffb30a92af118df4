// Fills the masks of many sequences in one call, on several threads.
#pragma once

#include "runtime/sequence.h"

namespace structgen {

// The sequences of one call, divided into a share for each thread. All sequences of a lane are in the same
// share, so the threads of a batch never wait for each other's locks.
class Batch {
 public:
  // Copies the sequences, so that `fill` can run without the caller's lock (the GIL). A null sequence gives a
  // row that allows every token.
  Batch(std::span<Sequence* const> sequences, unsigned threads);

  // Writes row i at out + i * words. Returns the rows from which the budget took a token away.
  std::vector<uint32_t> fill(uint32_t* out, size_t words) const;

 private:
  // A sequence, and the number of its row in the output.
  struct Row {
    uint32_t number;
    Sequence sequence;
  };

  std::vector<std::vector<Row>> shares_;  // There is one share for each thread.
  std::vector<uint32_t> free_rows_;       // These rows have no sequence.
};

}  // namespace structgen
