// Expressions over bytes, which are also the states of the parser.
//
// A state is the expression for all texts that may still follow. A step by one byte gives its derivative: the
// expression for what may follow that byte. Nodes are hash-consed, which means that equal ones are stored
// once and have the same Id, so derivatives, lengths and masks can be cached on them.
//
// Nodes are made only by the simplifying constructors below, and never change their meaning. The tail of a
// chain of concatenations serves as the parser's stack, so recursion is exact at any depth.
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
#include "expressions/lexer_spec.h"
#include "expressions/list_spec.h"
#include "expressions/node.h"
#include "expressions/numeral.h"
#include "expressions/span_source.h"
#include "expressions/tables.h"

namespace structgen {

// A state, split into what it remembers about its open keys and everything else. captures.cpp explains why.
struct Recall {
  Id forgetful;               // In this twin of the state, the open keys may repeat and are not remembered.
  Id remembered = kNothing;   // These texts make an open key one that its list has seen, or needs later.
  Id to_next_key = kNothing;  // These texts finish the member of an open key and start a separator.
  Id outline = kNothing;      // All lists with the same punctuation share this superset of `to_next_key`.
  ByteSet separators;         // The texts of `to_next_key` and `outline` end with one of these bytes.
};

// Among equally short texts, the preferred one takes its bytes as early as it can from this order. Letters
// come first, because a long run of one letter takes few tokens.
extern const std::array<char, 256> kPreferredBytes;
// Replaces each byte by its rank, which is its place in that order, so that the preferred text sorts first.
std::string to_ranks(std::string text);

// Owns a set of expressions, and has every operation on them. The methods are grouped by the file that
// defines them, where the private ones are described. An arena serves one thread at a time.
class Arena {
 public:
  // The vocabulary can't write bytes outside `alphabet`, so the constructors leave them out. Address space is
  // reserved for about `expected_bytes`.
  explicit Arena(const ByteSet& alphabet = ByteSet::all(), size_t expected_bytes = 0);

  // Any call that can make a node invalidates the references and views that these return.
  Node& operator[](Id id) { return nodes_[id]; }
  const ByteSet& first(Id id) const { return sets_[nodes_[id].first]; }
  bool nullable(Id id) const { return nodes_[id].nullable; }
  Id operand(const Node& node, uint32_t i) const { return operands_[node.a + i]; }
  std::string_view text(const Node& literal) const { return {text_.data() + literal.a, literal.b}; }
  uint32_t size() const { return uint32_t(nodes_.size()); }
  size_t bytes() const;

  // arena.cpp has the constructors.
  Id byte_in(const ByteSet& set);
  Id literal(std::string_view text);
  Id concat(Id head, Id tail);
  // Returns an expression with the same texts, which `concat` won't copy link by link if it is long.
  Id group(Id id);
  Id either(Id left, Id right);
  Id any_of(std::span<const Id> alternatives);
  Id repeat(Id item, uint32_t min, uint32_t max);
  // Returns what is left of a Repeat after one item.
  Id after_item(const Node& run) { return repeat(run.a, run.b - (run.b > 0), run.c - (run.c != kNever)); }
  Id both(Id left, Id right);
  Id minus(Id kept, Id removed);
  Id earliest(Id body, bool any_text_follows);
  Id lexeme(Id body);
  Id residue(uint32_t modulus, uint32_t remainder);
  Id numeral(const Numeral& numeral);
  // The head is the first link of a chain, and the tail is the rest. Any other node is a chain of one link.
  Id head(Id id) const { return nodes_[id].kind == Kind::Concat ? nodes_[id].a : id; }
  Id tail(Id id) const { return nodes_[id].kind == Kind::Concat ? nodes_[id].b : kEpsilon; }

  // summary.cpp solves rules. They are declared, used, defined, and then solved together.
  Id declare_rule();
  void define_rule(Id rule, Id body) { nodes_[rule].a = body; }
  void solve(Id first_new);

  // words.cpp has sets of fixed texts.
  Id words(std::span<const std::string_view> texts);
  std::string_view word(uint32_t number) const {
    return {text_.data() + words_[number].offset, words_[number].length};
  }
  // Returns the number of the first word in `range` whose next byte is `byte` or a greater one.
  uint32_t words_from(const Node& range, unsigned byte) const;
  // Returns the fields of a Words node for what is left of `range` after `byte`, without making that node.
  Node words_after(const Node& range, uint8_t byte) const {
    return {.kind = Kind::Words,
            .a = words_from(range, byte),
            .b = words_from(range, byte + 1),
            .c = range.c + 1};
  }
  // Calls visit(byte, words_after(range, byte)) for each byte that a word of `range` goes on with.
  template <class Visit>
  void each_word_branch(Node range, Visit visit) const {
    for (range.a = words_from(range, 0); range.a < range.b;) {
      const uint8_t byte = word(range.a)[range.c];
      const Node rest{.kind = Kind::Words, .a = range.a, .b = words_from(range, byte + 1), .c = range.c + 1};
      range.a = rest.b;
      visit(byte, rest);
    }
  }
  Id words_node(const Node& range);
  uint32_t shortest_word(const Node& range) const;

  // spans.cpp has the quotes of a source. This matches each of them as the content of a JSON string.
  Id spans(std::string_view source, const SpanRules& rules);

  // lexer.cpp has grammars with a lexer. The rules in `parser` and in the spec must be solved already.
  Id terminal(Id text, uint32_t number, bool is_rival);
  Id lexer(LexerSpec spec, Id parser);

  // derive.cpp has derivatives. A derivative may match no text without being kNothing, so ask `live`.
  Id step(Id id, uint8_t byte) {
    for (uint32_t at = nodes_[id].edges; at; at = edges_[at].next)
      if (sets_[edges_[at].set].has(byte)) return edges_[at].target;
    ByteSet same;
    return derive(id, byte, same);
  }
  Id step(Id id, std::string_view text);
  // Steps by `byte`, and also narrows `same` to bytes that have the same derivative.
  Id derive(Id id, uint8_t byte, ByteSet& same);

  // Divides those of `bytes` that `id` can start with into classes that share a derivative. Calls
  // visit(class, derivative) for each, until it returns false.
  template <class Visit>
  void each_move(Id id, ByteSet bytes, Visit visit) {
    for (bytes &= first(id); !bytes.empty();) {
      ByteSet same = bytes;
      const Id target = derive(id, bytes.lowest(), same);
      if (!visit(same, target)) return;
      bytes -= same;
    }
  }

  // parses.cpp has the heads of a state, which are the parts that can read its first byte. Each stands once,
  // with the union of all that may follow it.
  const std::vector<std::pair<Id, Id>>& heads(Id state);

  // leap.cpp has a step by the bytes of one token. It makes fewer nodes than `step` does.
  Id step_token(Id id, std::string_view bytes);

  // shortest.cpp measures the shortest text. The length is exact, and is kNever if there is no text.
  uint32_t shortest(Id id) { return nodes_[id].exact ? nodes_[id].distance : measure(id); }
  bool live(Id id) { return shortest(id) != kNever; }
  // Returns the first byte of the preferred shortest text. `id` must be live and not nullable.
  uint8_t preferred_byte(Id id);
  std::string preferred_text(Id id);

  // lists.cpp has the states of keyed lists.
  Id list(ListSpec spec);
  // Returns a rule's body, or a list or a lexer written out as far as its next member or terminal.
  Id unfold(Id id);
  // Returns the state inside a key of `list`, when the key can be finished by one of `words`.
  Id list_key(Id list, Id words);
  Id after_word(Id list, uint32_t word) { return after_key(list, words_[word].origin); }

  // captures.cpp has the keys that a list remembers.
  Recall recall(Id state);
  // A way to finish the key that a ListCapture has open.
  struct KeyEnding {
    std::string text;
    Id after = kNothing;
    uint32_t length = kNever;  // This counts the text and the shortest completion of `after`.
  };
  KeyEnding best_ending(const Node& capture, bool preferred);

  // values.cpp has JSON values. This matches every spelling of a string's content and closing quote, and is
  // only for subtracting.
  Id string_rest(std::string_view decoded);

  // list_endings.cpp has a shortcut to the `preferred_text` of a live list. It returns nothing when the
  // shortcut doesn't apply or wouldn't be quicker.
  std::optional<std::string> preferred_ending(Id list);

  // list_lengths.cpp measures lists. This returns the shortest length of list_key(list, words) without making
  // that node. Unless `exact`, it returns the length of any one text, and need not try every key.
  uint32_t measure_key(Id list, Id words, bool exact);
  // Says whether at least `many` of the words may be open, each at a cost that doesn't depend on the others.
  bool has_free_choice(Id list, Id words, uint32_t many) const;
  // Needs a free choice. Sets before[n] to how many of the first n words can come next, and returns the
  // greatest length that the shortest completion can have after one of those is chosen.
  uint32_t count_keys(Id list, Id words, std::vector<uint32_t>& before);

  Fuel fuel;
  Map<Id> programs;  // This holds the root of each loaded program, by its serial number.

 private:
  // A known derivative: the bytes of set number `set` lead to `target`. A node's edges are linked by `next`.
  struct Edge {
    uint32_t set;
    Id target;
    uint32_t next;
  };
  // One text of a Words node, as a range of the text pool.
  struct Word {
    uint32_t offset, length;
    uint32_t origin;  // This was its index before sorting. For a list's key, it is the index of its entry.
  };
  // One key that an extra member can have.
  struct Key {
    Id spellings;
    std::string ranks;  // This is its preferred shortest spelling, as ranks.
  };
  // The keys of an extra, shortest first. They are found on demand, by a search that can be resumed.
  struct Enumeration {
    // The start of a key, which the search has yet to extend.
    struct Prefix {
      uint32_t length;  // The shortest key with this start is so long.
      std::string ranks;
      Id rest;
      size_t keys_removed;  // The first so many of the found keys have been subtracted from `rest`.
    };
    std::vector<Prefix> frontier;
    std::deque<Key> found;
  };
  // What it takes to know how much an optional entry adds to the shortest length of a list.
  struct EntryCosts {
    bool has_room;       // The list's maximum allows one more member.
    uint32_t displaced;  // The entry would replace a member of this length, needed only for the minimum.
  };

  // Nodes are indexed by family. The family says what the field `a` refers to: nodes, operands, text, words,
  // list specs, or numbers of which there are few.
  enum Family { kOfNodes, kOfOperands, kOfText, kOfWords, kOfSpecs, kOfNumbers, kFamilies };
  // Each use of the operand pool has an index of its own.
  enum Operands { kAlternatives, kProgress, kCapturedText, kNumerals, kCursors, kLexerKeys, kOperandUses };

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

  // leap.cpp
  std::optional<Id> leap(Id id, std::string_view bytes, int& visits_left);
  std::optional<Id> leap_in_union(const Node& node, std::string_view bytes, int& visits_left);
  std::optional<Id> leap_in_lexeme(Id body, std::string_view bytes);

  // parses.cpp
  Id derive_parses(Id state, uint8_t byte, ByteSet& same);
  Id push(Id top, Id stack);

  // lexer.cpp
  void summarize_lexer(Node& node);
  Id landing(Id text, Id rule, Id target);
  const std::vector<std::pair<Id, Id>>& landings(Id text, Id rule);
  std::vector<LexerSpec::Move> find_moves(const LexerSpec& spec, std::span<const uint32_t> tried, Id rule,
                                          uint32_t after);
  std::vector<std::pair<Id, Id>> lexer_moves(Id id);
  Id unfold_lexer(Id id);

  // words.cpp
  void summarize_words(Node& words);

  // spans.cpp
  Id spans_at(uint32_t source, std::vector<Cursor> cursors);
  Cursor cursor(const Node& spans, uint32_t i) const;
  uint32_t cursors_from(const Node& spans, int byte) const;
  void summarize_spans(Node& spans);
  Id derive_spans(const Node& spans, uint8_t byte);

  // shortest.cpp
  uint32_t measure(Id id);

  // search.cpp
  uint32_t search(Id start);
  template <class Visit>
  void each_successor(Id id, Visit visit);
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

  // values.cpp
  Id spellings_of_key(const ListSpec& spec, std::string_view key);
  Id spellings_of_number(std::string_view text);
  Id take_value(std::string_view& text, std::string_view quote);
  Id take_items(std::string_view& text, std::string_view quote);
  Id take_members(std::string_view& text, std::string_view quote);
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
  uint64_t certain_members(Id list) const;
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
  std::vector<ByteSet> sets_;       // For every byte n, set number n holds only n. Set 256 is empty.
  std::vector<uint32_t> operands_;  // This is the operand pool.
  std::string text_;                // This is the text pool.
  std::vector<Word> words_;
  Index set_index_, literal_index_;
  ShardedIndex node_indexes_[kFamilies], operand_indexes_[kOperandUses];
  std::deque<ListSpec> specs_;
  std::deque<SpanSource> span_sources_;
  std::deque<LexerSpec> lexers_;
  StableMap<std::vector<std::pair<Id, Id>>> heads_, landings_;
  Map<Id> merged_tails_, pushed_;
  StableMap<Enumeration> enumerations_;
  Map<uint32_t> longest_fillers_;  // This holds EntryCosts::displaced for each List node.
  size_t other_bytes_ = 0;
};

// Calls visit(entry, word) for each entry among `words` that may come next, until it returns false.
template <class Visit>
void Arena::each_open_entry(Id list, Id words, Visit visit) {
  const ListSpec& spec = specs_[nodes_[list].a];
  const uint32_t progress = nodes_[list].b, low = nodes_[words].a, high = nodes_[words].b;
  const uint32_t position = operands_[progress + Progress::kPosition];
  const uint32_t due = spec.next_required[position];
  // When all entries are ordered, only those up to the next required one are open. They may be far fewer than
  // the words.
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
