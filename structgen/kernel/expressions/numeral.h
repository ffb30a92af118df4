// Positive decimal numerals between two bounds, written with a point or an exponent: 2.5, 25e-1, 0.25E+1.
//
// Which exponents a mantissa may take depends on all of its digits, so a regular expression for these has
// thousands of branches. A Numeral instead holds what the digits so far leave open, and works out its
// shortest completion by arithmetic.
#pragma once

#include <cstdint>
#include <optional>

namespace structgen {

// The number 0.digits × 10^exponent. `digits` has exactly 18 digits, and the first is not 0.
struct Decimal {
  uint64_t digits;
  int32_t exponent;
};

// The state of a numeral that is partly written. The arena compares numerals by their bytes in memory, so the
// fields must leave no padding between them.
class Numeral {
 public:
  // How long the mantissa may be.
  struct Limits {
    uint32_t digits;     // It may have so many digits, counted from the first one that is not 0.
    uint32_t precision;  // Only the first so many of those may be other than 0.
    uint32_t zeros;      // So many zeros may stand between the point and the first other digit.

    friend bool operator==(const Limits&, const Limits&) = default;
  };

  Numeral() = default;
  // With `open`, the bounds themselves are left out.
  Numeral(Decimal low, Decimal high, bool open, Limits limits);
  // Keeps only the multiples of modulus × 10^scale.
  void set_step(uint32_t modulus, int32_t scale) {
    modulus_ = modulus;
    step_exponent_ = scale;
  }

  // Returns the state after `byte`, or nothing if a numeral can't have that byte here. The state may be dead.
  std::optional<Numeral> after(uint8_t byte) const;
  // Returns the length of the shortest completion in bytes, or kNever.
  uint32_t shortest() const;

  friend bool operator==(const Numeral&, const Numeral&) = default;

 private:
  // The phase names what was read last. kMark is the letter e or E, and kSign is the exponent's sign.
  enum Phase : uint8_t { kStart, kLoneZero, kWhole, kPoint, kFraction, kMark, kSign, kExponent };
  // The exponents from `first` to `last`.
  struct Range {
    int32_t first, last;
    bool empty() const { return first > last; }
  };

  std::optional<Numeral> after_mantissa_digit(uint32_t digit) const;
  std::optional<Numeral> after_exponent_byte(uint8_t byte) const;
  void compare_with_bounds(uint32_t digit);

  // Returns the exponents that are allowed for some choice of `more` further digits after the point.
  Range exponents(uint32_t more) const;
  bool allows(int32_t exponent, uint32_t more, uint32_t modulus) const;
  uint32_t shortest_from_whole() const;
  uint32_t shortest_from_fraction(uint32_t digits_owed) const;
  uint32_t shortest_exponent() const;

  // The mantissa so far may take the exponents from `least_` to `most_`. At the two ends, the digits
  // still to come, read as a fraction with 18 places, must be at least `low_` or at most `high_`.
  uint64_t low_ = 0, high_ = 0;
  int32_t least_ = 0, most_ = 0;
  // With this exponent, the last digit counts in units of 10^scale.
  int32_t step_exponent_ = 0;
  uint32_t modulus_ = 0;  // It is 0 if `set_step` was not called.
  // In the mantissa, this is its digits without their trailing zeros, modulo `modulus_`. In the exponent, it
  // is the exponent's value so far.
  uint32_t residue_ = 0;
  uint32_t last_zeros_ = 0;  // The mantissa has so many trailing zeros.
  Limits left_ = {};
  Phase phase_ = kStart;
  bool low_is_open_ = false, high_is_open_ = false;
  bool has_digit_ = false;  // A digit other than 0 has been read.
};

}  // namespace structgen
