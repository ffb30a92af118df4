// Expressions for all the spellings of one JSON value. A list without repeats subtracts them from its later
// keys.
//
// This is the only file of the kernel that knows JSON. Equal values get the same node, whatever their
// whitespace, escapes, order of keys or notation of numbers. The expressions also match some texts that are
// not JSON. That does no harm, since they are only ever subtracted.
#include <cfloat>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "expressions/arena.h"

namespace structgen {

namespace {

constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::string_view kEscapeLetters = "\"\\/bfnrt", kEscapedBytes = "\"\\/\b\f\n\r\t";
// An escape takes at most this many bytes for each byte that it stands for, as in \u0041.
constexpr uint32_t kLongestEscape = 6;

void skip_blanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

// Removes the first `count` bytes of `text`, and returns them.
std::string_view take_bytes(std::string_view& text, size_t count) {
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(taken.size());
  return taken;
}

// Skips whitespace, and then removes `mark` from the front of `text`. Returns whether the mark was there.
bool take(std::string_view& text, char mark) {
  skip_blanks(text);
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(1);
  return true;
}

uint32_t take_hex(std::string_view& text) {
  const uint32_t code = uint32_t(std::stoul(std::string(text.substr(0, 4)), nullptr, 16));
  text.remove_prefix(4);
  return code;
}

void append_utf8(std::string& out, uint32_t code) {
  const int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  constexpr uint8_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  out += char(kLeads[following] | code >> 6 * following);
  for (int i = following; i--;) out += char(0x80 | (code >> 6 * i & 63));
}

// Decodes a string whose opening quote is already removed, and removes it from `text` with its closing quote.
std::string take_string(std::string_view& text) {
  std::string decoded;
  for (;;) {
    const size_t plain = text.find_first_of("\"\\");
    decoded += text.substr(0, plain);
    const bool closes = text.at(plain) == '"';
    text.remove_prefix(plain + 1);
    if (closes) return decoded;
    const char letter = text.at(0);
    text.remove_prefix(1);
    if (letter != 'u') {
      decoded += kEscapedBytes.at(kEscapeLetters.find(letter));
      continue;
    }
    uint32_t code = take_hex(text);
    if (code >= 0xD800 && code < 0xDC00) {
      text.remove_prefix(2);
      code = 0x10000 + ((code - 0xD800) << 10) + take_hex(text) - 0xDC00;
    }
    append_utf8(decoded, code);
  }
}

// Parses a JSON number. The decimal point is taken out first, since strtod expects the locale's own.
double read_double(std::string_view numeral) {
  const size_t mark = std::min(numeral.find_first_of("eE"), numeral.size());
  long exponent = mark < numeral.size() ? std::stol(std::string(numeral.substr(mark + 1))) : 0;
  std::string digits(numeral.substr(0, mark));
  if (const size_t point = digits.find('.'); point != digits.npos)
    exponent -= long(digits.erase(point, 1).size() - point);
  return std::strtod((digits + "e" + std::to_string(exponent)).c_str(), nullptr);
}

// Returns the decimal with the fewest digits that parses back to `value`, which must be positive.
Decimal shortest_decimal(double value) {
  for (int count = value < DBL_MIN ? 1 : DBL_DIG;; ++count) {
    char printed[40];
    std::snprintf(printed, sizeof printed, "%.*e", count - 1, value);
    if (count < 17 && std::strtod(printed, nullptr) != value) continue;
    Decimal decimal = {0, 0};
    const char* at = printed;
    for (; *at != 'e'; ++at)
      if (*at >= '0' && *at <= '9') decimal.digits = decimal.digits * 10 + (*at - '0');
    for (; count < 18; ++count) decimal.digits *= 10;
    decimal.exponent = std::atoi(at + 1) + 1;
    return decimal;
  }
}

// Returns the digits of `value` if it is a whole number, and an empty string otherwise.
std::string whole_digits(double value) {
  if (value != std::floor(value) || value > DBL_MAX) return {};
  char printed[DBL_MAX_10_EXP + 2];
  std::snprintf(printed, sizeof printed, "%.0f", value);
  return printed;
}

}  // namespace

Id Arena::any_run_of(std::string_view bytes) { return repeat(byte_in(ByteSet::of(bytes)), 0, kNever); }

Id Arena::spellings_of_key(const ListSpec& spec, std::string_view key) {
  fuel.spend(key.size() / 16);
  if (spec.quote == kEpsilon) return literal(key);
  const std::string quote = spec.quote == kNothing ? "" : preferred_text(spec.quote);
  // A list with no lead is an array, whose keys are whole values. An object's lead is the quote that opens
  // its key.
  return spec.lead == kEpsilon ? take_value(key, quote) : string_rest(take_string(key));
}

// Removes one value from the front of a JSON text, and returns the expression for its spellings. `take_items`
// and `take_members` do the same for an array and an object whose opening bracket is already removed.
// If `quote` is not empty, it surrounds each string, which then has no escapes, and keys are bare.
Id Arena::take_value(std::string_view& text, std::string_view quote) {
  const Fuel::Level level(fuel);
  skip_blanks(text);
  if (!quote.empty() && text.starts_with(quote))
    return literal(take_bytes(text, text.find(quote, quote.size()) + quote.size()));
  if (take(text, '"')) return concat(literal("\""), string_rest(take_string(text)));
  if (take(text, '[')) return concat(literal("["), take_items(text, quote));
  if (take(text, '{')) return concat(literal("{"), take_members(text, quote));
  const std::string_view word = take_bytes(text, text.find_first_of(",]} \t\r\n"));
  return word.at(0) > '9' ? literal(word) : spellings_of_number(word);
}

Id Arena::take_items(std::string_view& text, std::string_view quote) {
  std::vector<Id> items;
  for (; !take(text, ']'); take(text, ',')) items.push_back(take_value(text, quote));
  const Id blanks = any_run_of(kBlanks);
  Id rest = concat(blanks, literal("]"));
  for (; !items.empty(); items.pop_back()) {
    rest = concat(blanks, concat(group(items.back()), rest));
    if (items.size() > 1) rest = concat(blanks, concat(literal(","), rest));
  }
  return rest;
}

Id Arena::take_members(std::string_view& text, std::string_view quote) {
  const Id blanks = any_run_of(kBlanks), colon = concat(blanks, concat(literal(":"), blanks));
  std::vector<Id> members;
  for (; !take(text, '}'); take(text, ',')) {
    skip_blanks(text);
    const Id key = quote.empty() ? take_value(text, quote) : literal(take_bytes(text, text.find(':')));
    take(text, ':');
    members.push_back(concat(key, concat(colon, group(take_value(text, quote)))));
  }
  if (members.empty()) return concat(blanks, literal("}"));
  std::sort(members.begin(), members.end());
  return concat(blanks,
                intern(Kind::Members, intern_alternatives(members), uint32_t(members.size()), kNever));
}

// Writes out a Members node as far as its next member. This is done only when a text gets that far.
// Otherwise, remembering an object would cost the square of its number of members.
Id Arena::unfold_members(const Node& node) {
  std::vector<Id> members;
  for (uint32_t i = 0; i < node.b; ++i)
    if (i != node.c) members.push_back(operand(node, i));
  if (members.empty()) return literal("}");
  const Id blanks = any_run_of(kBlanks);
  const uint32_t left = intern_alternatives(members), count = uint32_t(members.size());
  for (uint32_t i = 0; i < count; ++i)
    members[i] = concat(members[i], concat(blanks, intern(Kind::Members, left, count, i)));
  const Id next = any_of(members);
  return node.c == kNever ? next : concat(literal(","), concat(blanks, next));
}

// Two numbers are equal if they parse to equal values. A numeral of digits alone parses to an exact integer,
// and any other parses to a double.
Id Arena::spellings_of_number(std::string_view text) {
  const Id minus_sign = literal("-"), sign = take(text, '-') ? minus_sign : kEpsilon;
  const double value = read_double(text);
  if (value == 0) {
    const Id exponent = concat(byte_in(ByteSet::of("eE")), any_run_of("+-0123456789"));
    const Id zeros = concat(literal("0"), any_run_of("0."));
    return concat(repeat(minus_sign, 0, 1), concat(zeros, repeat(exponent, 0, 1)));
  }
  const std::string whole = whole_digits(value);
  if (text.find_first_of(".eE") == text.npos && text != whole) return concat(sign, literal(text));
  // The open range between the two neighbouring doubles holds every numeral that rounds to the value. It
  // leaves out the shortest spelling of each neighbour, so those can still be written.
  const double below = std::nextafter(value, 0.0), above = std::nextafter(value, HUGE_VAL);
  constexpr uint64_t kFirstDigit = 100'000'000'000'000'000;
  const Decimal low = below > 0 ? shortest_decimal(below) : Decimal{kFirstDigit, -400};
  const Decimal high = above <= DBL_MAX ? shortest_decimal(above) : Decimal{kFirstDigit, 400};
  const Id rounded = numeral(Numeral(low, high, true, {kNever, kNever, kNever}));
  return concat(sign, either(whole.empty() ? kNothing : literal(whole), rounded));
}

Id Arena::string_rest(std::string_view decoded) {
  if (decoded.empty()) return literal("\"");
  const Node pooled = nodes_[pool(decoded)];
  return intern(Kind::StringRest, pooled.a, pooled.b);
}

Id Arena::derive_string_rest(const Node& node, uint8_t byte) {
  const auto skip = [&](uint32_t count) {
    return count == node.b ? literal("\"") : intern(Kind::StringRest, node.a + count, node.b - count);
  };
  const uint8_t lead = text_[node.a];
  if (byte != '\\') return skip(1);
  if (lead >= 0x80 && lead < 0xC0) return kNothing;  // No escape starts in the middle of a character.

  const uint32_t length = 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
  uint32_t code = length == 1 ? lead : lead & (0x7F >> length);
  for (uint32_t i = 1; i < length; ++i) code = code << 6 | (text_[node.a + i] & 63);
  const auto numeric = [&](uint32_t unit, Id rest) {
    for (int i = 0; i < 4; ++i, unit >>= 4) {
      const ByteSet digit =
          ByteSet::of("0123456789abcdef"[unit & 15]) | ByteSet::of("0123456789ABCDEF"[unit & 15]);
      rest = concat(byte_in(digit), rest);
    }
    return concat(literal("u"), rest);
  };
  const Id rest = skip(length);
  if (code >= 0x10000) {
    const Id second = concat(literal("\\"), numeric(0xDC00 + (code & 0x3FF), rest));
    return numeric(0xD800 + ((code - 0x10000) >> 10), second);
  }
  const size_t letter = kEscapedBytes.find(char(lead));
  const Id by_letter = letter == kEscapedBytes.npos ? kNothing : literal(kEscapeLetters.substr(letter, 1));
  return either(numeric(code, rest), concat(by_letter, rest));
}

void Arena::summarize_value(Node& node) {
  node.exact = false;
  node.distance = 1;
  if (node.kind == Kind::Members) {
    ByteSet starts = ByteSet::of(",}");
    for (uint32_t i = 0; i < node.b; ++i) starts |= first(operand(node, i));
    node.first = intern_set(starts);
  } else {
    node.first = join_sets(uint8_t(text_[node.a]), '\\');
    node.distance = node.b + 1;
    node.longest = clamp_length(uint64_t(node.b) * kLongestEscape + 1);
  }
}

}  // namespace structgen
