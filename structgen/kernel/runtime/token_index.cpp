// Divides a vocabulary's memory limit among its lanes, and keeps the lanes usable after a fork.
#include "runtime/token_index.h"

#include <new>
#include <unordered_set>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace structgen {

// A workspace reserves address space for at most this many bytes. Beyond that, its tables grow by doubling.
constexpr size_t kMostReserved = 256 << 20;

// Lists every index of the process, so that a forked child can repair their lanes.
struct TokenIndex::Registry {
  std::mutex mutex;
  std::unordered_set<TokenIndex*> indexes;

  Registry() {
#ifndef _WIN32
    // The mutex is held across a fork, so that the child never sees a half-updated list.
    const auto before_fork = [] { registry().mutex.lock(); };
    const auto in_parent = [] { registry().mutex.unlock(); };
    const auto in_child = [] {
      for (TokenIndex* index : registry().indexes) index->recover_from_fork();
      registry().mutex.unlock();
    };
    if (pthread_atfork(before_fork, in_parent, in_child)) throw std::bad_alloc();
#endif
  }
};

// The registry is never destroyed, because a daemon thread may still use it while the process exits.
TokenIndex::Registry& TokenIndex::registry() {
  static Registry* const registry = new Registry;
  return *registry;
}

TokenIndex::TokenIndex(TokenTable tokens, size_t cache_bytes)
    : table(std::move(tokens)), cache_bytes_(cache_bytes) {
  const std::lock_guard lock(registry().mutex);
  registry().indexes.insert(this);
}

TokenIndex::~TokenIndex() {
  const std::lock_guard lock(registry().mutex);
  registry().indexes.erase(this);
}

// A forked child has only the thread that forked. A lane that another thread had locked would stay locked
// forever, and its workspace may be half updated, so that even destroying it is unsafe. The child abandons
// such a workspace, and its sequences replay their tokens in a fresh one. Idle lanes keep their caches.
void TokenIndex::recover_from_fork() {
  for (Lane& lane : lanes_) {
    if (lane.mutex.try_lock()) {
      lane.mutex.unlock();
    } else {
      static_cast<void>(lane.workspace.release());
    }
    // Even a free mutex is replaced, since it may record waiting threads that the child doesn't have.
    new (&lane.mutex) std::mutex;
  }
}

// Returns the bytes that each lane in use may hold. A quarter of the limit is kept free for the moment when a
// table grows and exists twice.
size_t TokenIndex::share() const {
  return cache_bytes_ / 4 * 3 / lanes_used_.load(std::memory_order_relaxed);
}

// Shares shrink when another lane comes into use. An idle lane would keep its larger workspace, so that is
// dropped here. A busy lane checks its size when its next session starts.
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
  // A workspace may exceed its share, up to twice its largest load. Otherwise, a program or an output that
  // alone outgrows the share would be rebuilt for every token.
  if (!lane.workspace ||
      lane.workspace->bytes() > std::max(index.share(), 2 * lane.workspace->largest_load)) {
    lane.generation = ++index.generations_;
    lane.workspace.reset();
    lane.workspace = std::make_unique<Workspace>(index.table, std::min(index.share(), kMostReserved));
  }
  workspace_ = lane.workspace.get();
  generation = lane.generation;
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
