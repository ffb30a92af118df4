// Applies a mask to logits on the CPU, by overwriting each logit whose bit in the mask is clear.
//
// Logits are handled as bit patterns, so float16 and bfloat16 differ only in `fill`, the pattern that is
// given for minus infinity.
#pragma once

#include <cstddef>
#include <cstdint>

namespace structgen {

// Logits beyond the mask's last word are overwritten too. With `portable`, no vector instructions are chosen,
// so that tests can reach the plain C++ routine on any CPU.
void apply_mask(uint32_t* logits, size_t width, const uint32_t* mask, size_t words, uint32_t fill,
                bool portable);
void apply_mask(uint16_t* logits, size_t width, const uint32_t* mask, size_t words, uint16_t fill,
                bool portable);

}  // namespace structgen
