#include "runtime/token_index.h"

namespace structgen {

// Beyond this, tables grow by doubling.
constexpr size_t kMostReserved = 256 << 20;

// A quarter is kept free for the moment when a table grows and exists twice.
size_t TokenIndex::share() const {
  return cache_bytes_ / 4 * 3 / lanes_used_.load(std::memory_order_relaxed);
}

// An idle lane would keep the larger share that it had. A busy one checks for itself.
void TokenIndex::trim_other_lanes(const Lane& own) {
  for (Lane& lane : lanes_) {
    if (&lane == &own) continue;
    const std::unique_lock lock(lane.mutex, std::try_to_lock);
    if (lock && lane.workspace && lane.workspace->bytes() > share()) lane.workspace.reset();
  }
}

TokenIndex::Session::Session(TokenIndex& index, unsigned number, int64_t steps)
    : lock_(index.lanes_[number].mutex) {
  Lane& lane = index.lanes_[number];
  if (!lane.generation) {
    ++index.lanes_used_;
    index.trim_other_lanes(lane);
  }
  // A program or an output that alone outgrows the share would otherwise be rebuilt for every token.
  if (!lane.workspace ||
      lane.workspace->bytes() > std::max(index.share(), 2 * lane.workspace->largest_load)) {
    lane.generation = ++index.generations_;
    lane.workspace.reset();
    lane.workspace = std::make_unique<Workspace>(index.table, std::min(index.share(), kMostReserved));
  }
  workspace_ = lane.workspace.get(), generation = lane.generation;
  workspace_->arena.fuel.refill(steps);
}

size_t TokenIndex::bytes() {
  size_t total = 0;
  for (Lane& lane : lanes_) {
    const std::lock_guard lock(lane.mutex);
    if (lane.workspace) total += lane.workspace->bytes();
  }
  return total;
}

}  // namespace structgen
