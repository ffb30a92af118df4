// Everything that the kernel keeps for one vocabulary: its tokens, and the caches that all of its constraints
// and threads share within one memory limit.
//
// A workspace that outgrows its share of the limit is dropped whole. That is safe because nothing else points
// into it. A sequence knows its program and its tokens, and replays them in the next workspace.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "masks/workspace.h"

namespace structgen {

// A token table and its workspaces. Any thread may use it, and so may a forked child of the process.
class TokenIndex {
 public:
  // Each lane has a workspace of its own, so that threads in different lanes never wait for each other.
  static constexpr unsigned kLanes = 16;

  TokenIndex(TokenTable tokens, size_t cache_bytes);
  ~TokenIndex();

  // Holds a lane's lock for as long as it lives, and gives access to the lane's workspace. The work in a
  // session is limited to `steps`.
  class Session {
   public:
    Session(TokenIndex& index, unsigned lane, int64_t steps);
    Workspace* operator->() const { return workspace_; }
    uint32_t generation;  // No other workspace of this index has had the same number.

   private:
    std::lock_guard<std::mutex> lock_;
    Workspace* workspace_;
  };

  size_t bytes();
  // Returns how many workspaces have been made so far.
  uint32_t generations() const { return generations_; }

  const TokenTable table;

 private:
  // A workspace and its lock. The alignment keeps two lanes from sharing a line of the CPU's cache.
  struct alignas(64) Lane {
    std::mutex mutex;
    std::unique_ptr<Workspace> workspace;
    uint32_t generation = 0;  // It is 0 until the lane is first used.
  };

  struct Registry;

  static Registry& registry();
  void recover_from_fork();
  void trim_other_lanes(const Lane& own);
  size_t share() const;

  const size_t cache_bytes_;
  Lane lanes_[kLanes];
  std::atomic<unsigned> lanes_used_ = 0;
  std::atomic<uint32_t> generations_ = 0;
};

}  // namespace structgen
