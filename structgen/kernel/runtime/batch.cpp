// Assigns a batch's sequences to lanes, and runs the shares on helper threads. The calling thread does the
// first share, and any share for which no helper is free.
#include "runtime/batch.h"

#include <exception>
#include <thread>

#include "runtime/helpers.h"

namespace structgen {

Batch::Batch(std::span<Sequence* const> sequences, unsigned threads)
    : shares_(std::clamp(threads, 1u, TokenIndex::kLanes)) {
  // Each calling thread starts at a lane of its own, so that two callers seldom need the same lock.
  static std::atomic<unsigned> callers = 0;
  static const unsigned cores = std::max(std::thread::hardware_concurrency(), 1u);
  thread_local const unsigned home = callers++ % cores;
  for (uint32_t row = 0; row < sequences.size(); ++row) {
    if (!sequences[row]) {
      free_rows_.push_back(row);
      continue;
    }
    const unsigned offered = unsigned(home + row * shares_.size() / sequences.size());
    const unsigned lane = sequences[row]->settle(offered % std::max<size_t>(cores, shares_.size()));
    shares_[lane % shares_.size()].push_back({row, *sequences[row]});
  }
}

std::vector<uint32_t> Batch::fill(uint32_t* out, size_t words) const {
  std::vector<std::vector<uint32_t>> narrowed(shares_.size());
  std::vector<std::exception_ptr> errors(shares_.size());
  const auto work = [&](size_t share) {
    try {
      for (const Row& row : shares_[share])
        if (row.sequence.fill_mask(out + row.number * words)) narrowed[share].push_back(row.number);
    } catch (...) {
      errors[share] = std::current_exception();
    }
  };
  static_assert(Helper::kCount >= TokenIndex::kLanes);
  Helper* helpers[TokenIndex::kLanes] = {};
  for (unsigned share = 1; share < shares_.size(); ++share)
    helpers[share] = Helper::start(share, [&work, share] { work(share); });
  for (size_t share = 0; share < shares_.size(); ++share)
    if (!helpers[share]) work(share);
  for (const uint32_t row : free_rows_) std::fill_n(out + row * words, words, ~0u);
  for (Helper* helper : helpers)
    if (helper) helper->finish();

  std::vector<uint32_t> rows;
  for (size_t share = 0; share < shares_.size(); ++share) {
    if (errors[share]) std::rethrow_exception(errors[share]);
    rows.insert(rows.end(), narrowed[share].begin(), narrowed[share].end());
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

}  // namespace structgen
