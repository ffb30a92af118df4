// The arithmetic of a Numeral: how each byte changes what is left open, and how short a completion can be.
#include "expressions/numeral.h"

#include <numeric>
#include <type_traits>

#include "expressions/list_spec.h"

namespace structgen {

static_assert(std::has_unique_object_representations_v<Numeral>);

namespace {

constexpr uint32_t kPlaces = 18;
constexpr uint32_t kExponentDigits = 5;
// An exponent takes at most five bytes, as in e-324, so more zeros than that never shorten a numeral.
constexpr uint32_t kUsefulZeros = 5;

constexpr uint64_t power_of_ten(uint32_t exponent) {
  uint64_t power = 1;
  while (exponent--) power *= 10;
  return power;
}
constexpr uint64_t kOne = power_of_ten(kPlaces);

// Returns residue × 10^places, modulo `modulus`.
uint32_t shifted(uint64_t residue, uint32_t places, uint32_t modulus) {
  while (places--) residue = residue * 10 % modulus;
  return uint32_t(residue);
}

// Returns the bytes in the shortest exponent from `first` to `last`, with its `e` and its sign. An exponent
// of 0 need not be written.
uint32_t exponent_length(int32_t first, int32_t last) {
  if (first <= 0 && last >= 0) return 0;
  uint32_t length = last < 0 ? 2 : 1;
  for (int32_t nearest = last < 0 ? -last : first; nearest; nearest /= 10) ++length;
  return length;
}

}  // namespace

Numeral::Numeral(Decimal low, Decimal high, bool open, Limits limits)
    : low_(low.digits),
      high_(high.digits),
      least_(low.exponent),
      most_(high.exponent),
      left_(limits),
      low_is_open_(open),
      high_is_open_(open) {}

std::optional<Numeral> Numeral::after(uint8_t byte) const {
  if (phase_ >= kMark) return after_exponent_byte(byte);
  if (byte >= '0' && byte <= '9') return after_mantissa_digit(byte - '0');
  Numeral next;
  if (byte == '.' && (phase_ == kLoneZero || phase_ == kWhole)) {
    next = *this;
    next.phase_ = kPoint;
    return next;
  }
  if ((byte != 'e' && byte != 'E') || (phase_ != kWhole && phase_ != kFraction)) return {};
  const Range range = exponents(0);
  next.phase_ = kMark;
  next.least_ = range.first;
  next.most_ = range.last;
  next.left_.digits = kExponentDigits;
  return next;
}

std::optional<Numeral> Numeral::after_mantissa_digit(uint32_t digit) const {
  if (phase_ == kLoneZero) return {};
  Numeral next = *this;
  if (phase_ == kStart && !digit) {
    next.phase_ = kLoneZero;
    return next;
  }
  next.phase_ = phase_ <= kWhole ? kWhole : kFraction;
  if (next.phase_ == kWhole) {
    --next.least_;
    --next.most_;
  } else if (modulus_) {
    ++next.step_exponent_;
  }

  if (!has_digit_ && !digit) {
    if (!left_.zeros) return {};
    --next.left_.zeros;
    ++next.least_;
    ++next.most_;
    return next;
  }
  if (!left_.digits || (digit && !left_.precision)) return {};
  next.has_digit_ = true;
  next.left_ = {left_.digits - 1, left_.precision - (left_.precision > 0), 0};
  next.compare_with_bounds(digit);
  if (modulus_ && digit) {
    next.residue_ = uint32_t((uint64_t(shifted(residue_, last_zeros_ + 1, modulus_)) + digit) % modulus_);
    next.last_zeros_ = 0;
  } else if (modulus_) {
    ++next.last_zeros_;
  }
  return next;
}

// Compares a digit with the next digit of each bound. A digit that differs settles that bound, and the
// exponent at that end of the range is then either allowed or ruled out, whatever digits follow.
void Numeral::compare_with_bounds(uint32_t digit) {
  const uint64_t written = digit * kOne, low = low_ * 10, high = high_ * 10;
  if (written <= low && low - written < kOne) {
    low_ = low - written;
  } else {
    least_ += written < low;
    low_ = 0;
    low_is_open_ = false;
  }
  const bool too_high = high_is_open_ ? written >= high : written > high;
  if (!too_high && high - written < kOne) {
    high_ = high - written;
  } else {
    most_ -= too_high;
    high_ = kOne;
    high_is_open_ = true;
  }
}

std::optional<Numeral> Numeral::after_exponent_byte(uint8_t byte) const {
  Numeral next = *this;
  if (phase_ == kMark) {
    if (byte == '-') {
      next.least_ = -most_;
      next.most_ = -least_;
    }
    next.least_ = std::max(next.least_, 0);
    next.phase_ = kSign;
    if (byte == '-' || byte == '+') return next;
  }
  if (byte < '0' || byte > '9' || !left_.digits) return {};
  next.phase_ = kExponent;
  next.residue_ = residue_ * 10 + (byte - '0');
  --next.left_.digits;
  // If no further digit fits the exponent, all numerals that are in range can share one final state.
  if (const int32_t value = int32_t(next.residue_); value * 10 > next.most_) {
    if (value < next.least_ || value > next.most_) return {};
    next.least_ = next.most_ = 0;
    next.residue_ = next.left_.digits = 0;
  }
  return next;
}

// Says whether some choice of `more` further digits, with this exponent, stays within the bounds and makes a
// multiple of `modulus`.
bool Numeral::allows(int32_t exponent, uint32_t more, uint32_t modulus) const {
  const uint64_t unit = power_of_ten(kPlaces - more);
  uint64_t first = has_digit_ ? 0 : power_of_ten(more - 1), end = power_of_ten(more);
  if (exponent == least_) first = std::max(first, (low_ + unit - !low_is_open_) / unit);
  if (exponent == most_) end = std::min(end, (high_ + unit - high_is_open_) / unit);
  if (modulus > 1) {
    const uint64_t before = more ? shifted(residue_, last_zeros_ + more, modulus) : residue_;
    first += (modulus - (before + first) % modulus) % modulus;
  }
  return first < end;
}

// Below `most_`, an exponent is allowed whenever a smaller one is, so those that are allowed form a range.
Numeral::Range Numeral::exponents(uint32_t more) const {
  constexpr Range kNone = {1, 0};
  if (!has_digit_ && !more) return kNone;
  // Each exponent above `finest` brings a factor of 10, which the digits then need not supply.
  const int32_t finest = !modulus_ ? least_ : step_exponent_ + (more ? int32_t(more) : -int32_t(last_zeros_));
  const auto modulus_at = [&](int32_t exponent) {
    uint32_t modulus = std::max(modulus_, 1u);
    for (; exponent > finest && (modulus % 2 == 0 || modulus % 5 == 0); --exponent)
      modulus /= std::gcd(modulus, 10u);
    return modulus;
  };
  const int32_t start = std::max(least_, finest);
  if (start > most_) return kNone;
  const uint32_t final_modulus = modulus_at(most_);
  const bool allows_most = allows(most_, more, final_modulus);
  for (int32_t exponent = start; exponent < most_; ++exponent) {
    const uint32_t modulus = modulus_at(exponent);
    if (allows(exponent, more, modulus)) return {exponent, most_ - !allows_most};
    if (exponent > least_ && modulus == final_modulus) break;
  }
  return allows_most ? Range{most_, most_} : kNone;
}

// Returns the shortest length from a place before the point. It tries each number of further significant
// digits, and each place for the point among them.
uint32_t Numeral::shortest_from_whole() const {
  uint32_t best = kNever;
  for (uint32_t more = 0; more <= std::min(left_.precision, kPlaces) && more < best; ++more) {
    const Range range = exponents(more);
    if (range.empty()) continue;
    // Each digit that stands before the point takes one from the exponent.
    for (uint32_t whole = !has_digit_; whole <= std::min(more + kUsefulZeros, left_.digits); ++whole) {
      const uint32_t exponent = exponent_length(range.first - int32_t(whole), range.last - int32_t(whole));
      if (whole < more) best = std::min(best, more + 1 + exponent);
      else best = std::min(best, whole + (exponent ? exponent : 2));  // Digits alone need .0 or e0.
    }
  }
  return best;
}

// Returns the shortest length from a place after the point, where at least `digits_owed` digits must follow.
uint32_t Numeral::shortest_from_fraction(uint32_t digits_owed) const {
  if (digits_owed && has_digit_ && !left_.digits) return kNever;
  uint32_t best = kNever;
  for (uint32_t more = 0; more <= std::min(left_.precision, kPlaces) && more < best; ++more) {
    const Range range = exponents(more);
    if (range.empty()) continue;
    // Each zero in front of the first other digit adds one to the exponent.
    for (uint32_t zeros = 0; zeros <= std::min(kUsefulZeros, left_.zeros); ++zeros) {
      const uint32_t exponent = exponent_length(range.first + int32_t(zeros), range.last + int32_t(zeros));
      best = std::min(best, std::max(zeros + more, digits_owed) + exponent);
    }
  }
  return best;
}

uint32_t Numeral::shortest_exponent() const {
  for (uint32_t more = phase_ != kExponent; more <= left_.digits; ++more) {
    const int64_t span = int64_t(power_of_ten(more)), first = residue_ * span;
    if (std::max<int64_t>(first, least_) <= std::min<int64_t>(first + span - 1, most_)) return more;
  }
  return kNever;
}

uint32_t Numeral::shortest() const {
  switch (phase_) {
    case kStart:
      return std::min(shortest_from_whole(), add_lengths(2, shortest_from_fraction(1)));
    case kLoneZero:
      return add_lengths(1, shortest_from_fraction(1));
    case kWhole:
      return shortest_from_whole();
    case kPoint:
    case kFraction:
      return shortest_from_fraction(phase_ == kPoint);
    case kMark:
      return least_ > most_ ? kNever : std::max(exponent_length(least_, most_), 2u) - 1;
    default:
      return shortest_exponent();
  }
}

}  // namespace structgen
