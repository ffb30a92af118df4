// A portable routine and an AVX2 routine for applying a mask. The CPU's features decide between them at run
// time.
#include "masks/apply.h"

#include <algorithm>
#include <bit>

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define STRUCTGEN_AVX2 1
#endif

namespace structgen {

namespace {

template <class Value>
void apply_portable(Value* logits, const uint32_t* mask, size_t words, Value fill) {
  for (size_t word = 0; word < words; ++word, logits += 32) {
    if (!mask[word]) std::fill_n(logits, 32, fill);
    else
      for (uint32_t banned = ~mask[word]; banned; banned &= banned - 1)
        logits[std::countr_zero(banned)] = fill;
  }
}

#ifdef STRUCTGEN_AVX2
// This routine has no branch on the mask. On a mixed mask, mispredicted branches would cost more than the
// blends that they save.
template <class Value>
__attribute__((target("avx2"))) void apply_avx2(Value* logits, const uint32_t* mask, size_t words,
                                                Value fill) {
  constexpr bool wide = sizeof(Value) == 4;
  constexpr unsigned lanes = 32 / sizeof(Value);
  const __m256i lane_bits = wide ? _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128)
                                 : _mm256_setr_epi16(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096,
                                                     8192, 16384, INT16_MIN);
  const __m256i filler = wide ? _mm256_set1_epi32(int32_t(fill)) : _mm256_set1_epi16(int16_t(fill));
  auto* vector = reinterpret_cast<__m256i*>(logits);
  for (size_t word = 0; word < words; ++word) {
    const uint32_t bits = mask[word];
    const __m256i spread = _mm256_set1_epi32(int32_t(bits));
    for (unsigned shift = 0; shift < 32; shift += lanes, ++vector) {
      const __m256i wanted = wide ? _mm256_slli_epi32(lane_bits, int(shift)) : lane_bits;
      const __m256i found =
          _mm256_and_si256(wide ? spread : _mm256_set1_epi16(int16_t(bits >> shift)), wanted);
      const __m256i allowed = wide ? _mm256_cmpeq_epi32(found, wanted) : _mm256_cmpeq_epi16(found, wanted);
      _mm256_storeu_si256(vector, _mm256_blendv_epi8(filler, _mm256_loadu_si256(vector), allowed));
    }
  }
}
#endif

template <class Value>
void apply(Value* logits, size_t width, const uint32_t* mask, size_t words, Value fill,
           [[maybe_unused]] bool portable) {
  const size_t whole = std::min(width / 32, words);
  auto* routine = apply_portable<Value>;
#ifdef STRUCTGEN_AVX2
  if (!portable && __builtin_cpu_supports("avx2")) routine = apply_avx2<Value>;
#endif
  routine(logits, mask, whole, fill);
  for (size_t token = whole * 32; token < width; ++token)
    if (token / 32 >= words || !(mask[token / 32] >> token % 32 & 1)) logits[token] = fill;
}

}  // namespace

void apply_mask(uint32_t* logits, size_t width, const uint32_t* mask, size_t words, uint32_t fill,
                bool portable) {
  apply(logits, width, mask, words, fill, portable);
}

void apply_mask(uint16_t* logits, size_t width, const uint32_t* mask, size_t words, uint16_t fill,
                bool portable) {
  apply(logits, width, mask, words, fill, portable);
}

}  // namespace structgen
