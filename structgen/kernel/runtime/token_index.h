// One vocabulary's caches, shared by all of its constraints and threads, within one memory limit.
//
// A workspace that outgrows its share is dropped whole. Nothing else holds on to one: a sequence
// knows its program and its tokens, and replays them in the next.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "masks/workspace.h"

namespace structgen {

class TokenIndex {
 public:
  // Each lane has a workspace of its own, so that threads in different lanes never wait for each other.
  static constexpr unsigned kLanes = 16;

  TokenIndex(TokenTable tokens, size_t cache_bytes);
  ~TokenIndex();

  // A lane's workspace, locked and with an allowance of so many steps.
  class Session {
   public:
    Session(TokenIndex& index, unsigned lane, int64_t steps);
    Workspace* operator->() const { return workspace_; }
    uint32_t generation;  // unique to the workspace

   private:
    std::lock_guard<std::mutex> lock_;
    Workspace* workspace_;
  };

  size_t bytes();
  uint32_t generations() const { return generations_; }

  const TokenTable table;

 private:
  struct alignas(64) Lane {
    std::mutex mutex;
    std::unique_ptr<Workspace> workspace;
    uint32_t generation = 0;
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
