// Hash-consed expressions over bytes. A parser state is an expression, and a step is its derivative.
//
// Nodes are made only by the simplifying constructors below, and never change their meaning. The
// right-nested tail of a concatenation is the parser's stack, so recursion is exact.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "expressions/byte_set.h"
#include "expressions/fuel.h"
#include "expressions/list_spec.h"
#include "expressions/numeral.h"
#include "expressions/tables.h"

namespace structgen {

// The comments give the meaning of a node's fields a, b and c.
enum class Kind : uint8_t {
  Nothing,
  Epsilon,
  Bytes,        // one byte of set a
  Literal,      // b bytes of the text pool, from a
  Words,        // what is left of the sorted words [a, b) after c bytes
  Concat,       // a, which is no Concat, then b
  Union,        // any of the b operands from a
  Repeat,       // a, from b to c times
  Rule,         // a, which may lead back here
  And,          // both a and b, which are regular
  Minus,        // a but not b, which are regular
  Earliest,     // a, up to its first match; b says that what follows it takes any text
  Lexeme,       // a, whose tokens are found once and shared by all that follows it
  Residue,      // text whose digits, written after the number b, give a multiple of a
  Numeral,      // the Numeral that is stored among the operands, from a
  List,         // list spec a, with progress b; c says whether a member has been written
  ListKey,      // inside a key of List a, with Words b left
  ListCapture,  // inside an extra key of List a that must be remembered; b is left, c is the text
  Unseen,       // a but not b, which holds the spellings of remembered keys
  StringRest,   // any JSON spelling of b bytes of the text pool, from a, and a closing quote
  Members,      // the rest of a JSON object: the b members from a in any order, without number c
};

struct Node {
  Kind kind;
  bool nullable = false;
  bool exact = true;           // `distance` is the true length, not only a lower bound
  bool recursive : 1 = false;  // it depends on a Rule that is not solved yet
  bool nests : 1 = false;      // it holds a Rule, outside any list or lexeme
  bool remembers : 1 = false;  // a key that must not repeat is open, or is about to start
  uint32_t a = 0, b = 0, c = 0;
  uint32_t first = 0;            // a set that holds every byte that it can start with
  uint32_t distance = kNever;    // bytes in its shortest text
  uint32_t longest = kNever;     // an upper bound on the bytes in any of its texts
  uint32_t edges = 0;            // memoized derivatives, as a linked list
  Id unfolded = kNever;          // of a List
  uint32_t mask = 0, price = 0;  // slots for the mask cache and the budget
};

constexpr Id kNothing = 0, kEpsilon = 1, kAnyByte = 2, kAnyText = 3;

inline bool is_product(const Node& node) {
  return node.kind == Kind::And || node.kind == Kind::Minus || node.kind == Kind::Unseen;
}
// Whether only a search finds its length, if that is not known already.
inline bool needs_search(const Node& node) {
  return is_product(node) || node.kind == Kind::Residue || node.kind == Kind::Numeral ||
         node.kind == Kind::StringRest || node.kind == Kind::Members;
}
// Whether many tokens run through all of it, as they do through a gap or a quote.
inline bool is_brief(const Node& node) {
  return node.nullable || (node.kind == Kind::Literal && node.b == 1);
}

// A state apart from what it remembers of the keys that are open.
struct Recall {
  Id forgetful;               // the state in which those keys may be any, and are not remembered
  Id remembered = kNothing;   // the texts that make one of them a key that its list has, or needs later
  Id to_next_key = kNothing;  // the texts that finish one of their members and start a separator
  Id outline = kNothing;      // a superset of those, which all lists with the same punctuation share
  ByteSet separators;         // the bytes that both end with
};

// Bytes in the order in which a completion prefers them: long runs of the first make few tokens.
extern const std::array<char, 256> kPreferredBytes;
// Replaces each byte by its place in that order, so that the preferred text sorts first.
std::string to_ranks(std::string text);

class Arena {
 public:
  // Bytes outside the alphabet can't be written, so the constructors leave them out.
  explicit Arena(const ByteSet& alphabet = ByteSet::all(), size_t expected_bytes = 0);

  // References are invalidated by any call that can make a node.
  Node& operator[](Id id) { return nodes_[id]; }
  const ByteSet& first(Id id) const { return sets_[nodes_[id].first]; }
  bool nullable(Id id) const { return nodes_[id].nullable; }
  Id operand(const Node& node, uint32_t i) const { return operands_[node.a + i]; }
  std::string_view text(const Node& literal) const { return {text_.data() + literal.a, literal.b}; }
  uint32_t size() const { return uint32_t(nodes_.size()); }
  size_t bytes() const;

  // arena.cpp
  Id byte_in(const ByteSet& set);
  Id literal(std::string_view text);
  Id concat(Id head, Id tail);
  // The same texts, as one link of any chain that it is put at the front of.
  Id group(Id id);
  Id either(Id left, Id right);
  Id any_of(std::span<const Id> alternatives);
  Id repeat(Id item, uint32_t min, uint32_t max);
  Id after_item(const Node& run) { return repeat(run.a, run.b - (run.b > 0), run.c - (run.c != kNever)); }
  Id both(Id left, Id right);
  Id minus(Id kept, Id removed);
  Id earliest(Id body, bool any_text_follows);
  Id lexeme(Id body);
  Id residue(uint32_t modulus, uint32_t remainder);
  Id numeral(const Numeral& numeral);
  Id head(Id id) const { return nodes_[id].kind == Kind::Concat ? nodes_[id].a : id; }
  Id tail(Id id) const { return nodes_[id].kind == Kind::Concat ? nodes_[id].b : kEpsilon; }

  // summary.cpp. Rules are declared, used, defined, and then solved together.
  Id declare_rule();
  void define_rule(Id rule, Id body) { nodes_[rule].a = body; }
  void solve(Id first_new);

  // words.cpp
  Id words(std::span<const std::string_view> texts);
  std::string_view word(uint32_t number) const {
    return {text_.data() + words_[number].offset, words_[number].length};
  }
  // The first word of the range that goes on with `byte` or a greater one.
  uint32_t words_from(const Node& range, unsigned byte) const;

  // derive.cpp. A derivative may be empty without being kNothing: ask `live`.
  Id step(Id id, uint8_t byte) {
    for (uint32_t at = nodes_[id].edges; at; at = edges_[at].next)
      if (sets_[edges_[at].set].has(byte)) return edges_[at].target;
    ByteSet same;
    return derive(id, byte, same);
  }
  Id step(Id id, std::string_view text);
  // Also narrows `same` to bytes that have the same derivative.
  Id derive(Id id, uint8_t byte, ByteSet& same);

  // Calls visit(bytes, derivative) for classes that cover the first bytes among `bytes`, until it
  // returns false.
  template <class Visit>
  void each_move(Id id, ByteSet bytes, Visit visit) {
    for (bytes &= first(id); !bytes.empty();) {
      ByteSet same = bytes;
      const Id target = derive(id, bytes.lowest(), same);
      if (!visit(same, target)) return;
      bytes -= same;
    }
  }

  // shortest.cpp. The length is exact, and kNever for an empty language.
  uint32_t shortest(Id id) { return nodes_[id].exact ? nodes_[id].distance : measure(id); }
  bool live(Id id) { return shortest(id) != kNever; }
  // The first byte of the preferred shortest text, of a live expression that is not nullable.
  uint8_t preferred_byte(Id id);
  std::string preferred_text(Id id);

  // lists.cpp
  Id list(ListSpec spec);
  Id unfold(Id rule_or_list);
  Id list_key(Id list, Id words);
  Id after_word(Id list, uint32_t word) { return after_key(list, words_[word].origin); }

  // captures.cpp
  Recall recall(Id state);
  // A way to finish the key that a ListCapture has open.
  struct KeyEnding {
    std::string text;
    Id after = kNothing;
    uint32_t length = kNever;  // of the text, and then of the shortest completion
  };
  KeyEnding best_ending(const Node& capture, bool preferred);

  // values.cpp. Every spelling of the content and closing quote of a JSON string, for subtracting.
  Id string_rest(std::string_view decoded);

  // list_endings.cpp. The same as `preferred_text` of a live list, if there is a quicker way to it.
  std::optional<std::string> preferred_ending(Id list);

  // list_lengths.cpp. The shortest length of list_key(list, words), without making it. Unless
  // `exact`, the length of some text of it, which is found without looking at every key.
  uint32_t measure_key(Id list, Id words, bool exact);
  // Whether at least `many` of the words may be open, and each costs the same whichever others follow.
  bool has_free_choice(Id list, Id words, uint32_t many) const;
  // For such a choice: sets before[n] to how many of the first n words can come next, and returns the
  // longest of the shortest lengths with one of those.
  uint32_t count_keys(Id list, Id words, std::vector<uint32_t>& before);

  Fuel fuel;
  Map<Id> programs;  // the roots of those that are loaded, by serial number

 private:
  struct Edge {
    uint32_t set;
    Id target;
    uint32_t next;
  };
  struct Word {
    uint32_t offset, length;
    uint32_t origin;  // its place before sorting; among a list's keys, that of its entry
  };
  struct Key {
    Id spellings;
    std::string ranks;  // of its preferred shortest spelling
  };
  // The keys of an extra, shortest first, found as they are needed.
  struct Enumeration {
    struct Prefix {
      uint32_t length;  // of its shortest text
      std::string ranks;
      Id rest;
      size_t keys_removed;  // `rest` is without so many of those that are found
    };
    std::vector<Prefix> frontier;
    std::deque<Key> found;
  };
  // What choosing an entry adds to the length of a list.
  struct EntryCosts {
    bool has_room;
    uint32_t displaced;
  };

  // What a node's first field counts: nodes, operands, text, words, or little that grows.
  enum Family { kOfNodes, kOfOperands, kOfText, kOfWords, kOfSpecs, kOfNumbers, kFamilies };
  enum Operands { kAlternatives, kProgress, kCapturedText, kNumerals, kOperandUses };

  // arena.cpp
  Id intern(Kind kind, uint32_t a, uint32_t b = 0, uint32_t c = 0);
  Id link(Id first, Id rest);
  uint32_t intern_set(const ByteSet& set);
  uint32_t intern_operands(Operands use, uint32_t shard, std::span<const uint32_t> values);
  uint32_t intern_alternatives(std::span<const Id> ids);
  uint32_t join_sets(uint32_t left, uint32_t right);
  Id pool(std::string_view text);
  Id pooled_literal(uint32_t offset, uint32_t length);
  Numeral numeral_of(const Node& node) const;
  Id without_longer_runs(Id body);
  bool spellable(std::string_view text) const;
  Id merge(std::span<const Id> alternatives, bool are_tails, int& merges_left);
  void merge_counts(std::vector<Id>& alternatives);

  // summary.cpp
  void summarize(Node& node);

  // derive.cpp
  Id derive_anew(Id id, uint8_t byte, ByteSet& same);
  Id derive_numeral(const Node& node, uint8_t byte, ByteSet& same);

  // parses.cpp
  Id derive_parses(Id state, uint8_t byte, ByteSet& same);
  Id push(Id top, Id stack);

  // words.cpp
  Id derive_words(const Node& words, uint8_t byte);
  void summarize_words(Node& words);

  // shortest.cpp
  uint32_t measure(Id id);

  // search.cpp
  uint32_t search(Id start);
  uint32_t shortest_of(std::vector<Id>& parts, uint32_t bound);
  bool tighten(Id id);
  std::vector<Id> split(Id id);
  Id with_owed_key_first(Id id);
  uint64_t search_key(Id id);

  // lists.cpp
  Progress progress_of(Id list) const;
  Id list_at(uint32_t spec, const Progress& progress, bool started);
  Id members(Id list);
  Id wanted_keys(const ListSpec& spec, const Progress& progress);
  Id from_key(Id list, uint32_t word, uint32_t depth);
  Id after_key(Id list, uint32_t entry);
  // `key` holds the spellings of the key, or is kNothing if the list need not remember it.
  Id after_extra_key(Id list, uint32_t extra, Id key);
  Id with_key(Id seen, Id key);
  std::vector<Id> seen_keys(Id seen);
  void summarize_list(Node& node);
  template <class Visit>
  void each_open_entry(Id list, Id words, Visit visit);

  // captures.cpp
  Id unseen(Id kept, Id removed);
  Id begin_capture(Id list, uint32_t extra, Id rest, Id wanted);
  Id capture(Id list, Id rest, uint32_t text);
  std::string captured(uint32_t text) const;
  Id close_capture(Id list, uint32_t text);
  Id after_forgotten_key(const Node& capture);
  Id derive_capture(const Node& node, uint8_t byte, ByteSet& same);
  uint32_t measure_capture(const Node& capture);
  void add_recall(Recall& found, Id before, const Recall& other);
  Recall recall_capture(const Node& capture);

  // values.cpp. Each `take_` reads a value from the front of a JSON text, and returns its spellings.
  Id spellings_of_key(const ListSpec& spec, std::string_view key);
  Id spellings_of_number(std::string_view text);
  Id take_value(std::string_view& text);
  Id take_items(std::string_view& text);
  Id take_members(std::string_view& text);
  Id unfold_members(const Node& node);
  Id derive_string_rest(const Node& node, uint8_t byte);
  Id any_run_of(std::string_view bytes);
  void summarize_value(Node& node);

  // list_lengths.cpp
  void price_entries(ListSpec& spec);
  uint32_t measure_list(Id list);
  uint32_t measure_optional(const ListSpec& spec, const Progress& progress, uint64_t count, uint32_t limit);
  std::vector<uint32_t> cheapest_entries(const ListSpec& spec, const Progress& progress, size_t count);
  std::vector<uint32_t> filler_lengths(const ListSpec& spec, const Progress& progress, uint64_t count);
  // The members that are written or owed.
  uint64_t certain_members(Id list) const;
  // Whether `entry_costs` can tell what each entry adds, without measuring the list after it.
  bool has_plain_costs(Id list) const;
  EntryCosts entry_costs(Id list);
  uint32_t added_length(const ListSpec::Entry& entry, uint32_t word, EntryCosts costs) const;
  uint32_t length_from_key(Id list, uint32_t depth, uint32_t added);

  // list_endings.cpp
  const Key* nth_key(const ListSpec& spec, Id key, size_t n);
  std::vector<const Key*> unseen_keys(const ListSpec& spec, Id key, Id seen, size_t count);
  std::string member_ranks(const ListSpec& spec, std::string_view key_ranks, Id value);
  void rank_entries(ListSpec& spec);

  ByteSet alphabet_;
  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  std::vector<ByteSet> sets_;  // set n is {n}, for every byte n
  std::vector<uint32_t> operands_;
  std::string text_;
  std::vector<Word> words_;
  Index set_index_, literal_index_;
  ShardedIndex node_indexes_[kFamilies], operand_indexes_[kOperandUses];
  std::deque<ListSpec> specs_;
  Map<Id> merged_tails_, pushed_;
  StableMap<Enumeration> enumerations_;
  Map<uint32_t> dearest_fillers_;  // by list
  size_t other_bytes_ = 0;
};

// Calls visit(entry, word) for each entry among `words` that may come next, until it returns false.
template <class Visit>
void Arena::each_open_entry(Id list, Id words, Visit visit) {
  const ListSpec& spec = specs_[nodes_[list].a];
  const uint32_t progress = nodes_[list].b, low = nodes_[words].a, high = nodes_[words].b;
  const uint32_t position = operands_[progress + Progress::kPosition];
  const uint32_t due = spec.next_required[position];
  if (spec.ordered == spec.entries.size() && spec.aliases.empty() && due - position < high - low) {
    for (uint32_t entry = position; entry <= due && entry < spec.ordered; ++entry) {
      const uint32_t word = spec.entries[entry].word;
      if (low <= word && word < high && !visit(entry, word)) return;
    }
    return;
  }
  for (uint32_t word = low; word < high; ++word) {
    const uint32_t entry = words_[word].origin, bit = entry - spec.ordered;
    const bool open = entry < spec.ordered
                          ? position <= entry && entry <= due
                          : !(operands_[progress + Progress::kUsed + bit / 32] >> bit % 32 & 1) &&
                                (bit >= spec.late || due == spec.ordered);
    if (open && !visit(entry, word)) return;
  }
}

}  // namespace structgen
