// Overwrites the logits whose mask bit is clear. Values are handled as bit patterns, so float16 and
// bfloat16 differ only in the pattern that is given for minus infinity.
#pragma once

#include <cstddef>
#include <cstdint>

namespace structgen {

// Logits past the mask's last word are overwritten too. `portable` keeps to plain C++.
void apply_mask(uint32_t* logits, size_t width, const uint32_t* mask, size_t words, uint32_t fill,
                bool portable);
void apply_mask(uint16_t* logits, size_t width, const uint32_t* mask, size_t words, uint16_t fill,
                bool portable);

}  // namespace structgen
