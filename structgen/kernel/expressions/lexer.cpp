// Grammars in which a terminal depends on the text around it, as it does under a lexer's longest match.
//
// The parser's state is an ordinary expression, whose leaves are Terminal nodes. A Lexer node stands between
// two terminals. It holds that state, and a regular expression for what the last terminals let follow: no
// letter after a name, for example. It unfolds into the texts of the terminals that may come next, each
// followed by another Lexer node. So masks and budgets need to know nothing of lexers.
#include "expressions/arena.h"

namespace structgen {

namespace {

// A Lexer node's field `c` has the class of the last character in its low bits, and then its spec's number.
constexpr int kClassBits = 8;

// Codes sort as the terminals' numbers do, and a terminal as a rival comes just after itself.
uint32_t code(uint32_t number, bool is_rival) { return 2 * number + is_rival; }

}  // namespace

Id Arena::terminal(Id text, uint32_t number, bool is_rival) {
  return text == kNothing ? kNothing : intern(Kind::Terminal, text, number, is_rival);
}

Id Arena::lexer(LexerSpec spec, Id parser) {
  for (uint32_t number = 0; number < spec.terminals.size(); ++number) {
    const LexerSpec::Terminal& terminal = spec.terminals[number];
    other_bytes_ += sizeof terminal + bytes_of(terminal.matches) + bytes_of(terminal.keywords);
    if (!terminal.is_ignored) continue;
    spec.ignored.push_back(number);
    for (const auto& match : terminal.matches) spec.ignored_starts |= first(match.body);
  }
  lexers_.push_back(std::move(spec));
  return parser == kNothing
             ? kNothing
             : intern(Kind::Lexer, parser, kAnyText, uint32_t(lexers_.size() - 1) << kClassBits);
}

void Arena::summarize_lexer(Node& node) {
  const ByteSet starts = first(node.a) | lexers_[node.c >> kClassBits].ignored_starts;
  node.first = intern_set(starts & first(node.b));
  node.exact = node.nullable = nullable(node.a) && nullable(node.b);
  node.distance = node.nullable ? 0 : std::max(nodes_[node.a].distance, 1u);
  node.nests = true;
}

// Returns those texts of `text` that take `rule` to its derivative `target`.
Id Arena::landing(Id text, Id rule, Id target) {
  if (text == kNothing || rule == kNothing) return kNothing;
  if (rule == kAnyText || text == kEpsilon) return rule == target ? text : kNothing;
  return intern(Kind::Landing, text, rule, target);
}

// Divides the texts of `text` by what each leaves of `rule`, and drops those that break it. Each pair in the
// result has some of the texts, and that derivative.
const std::vector<std::pair<Id, Id>>& Arena::landings(Id text, Id rule) {
  const uint64_t key = uint64_t(text) << 32 | rule;
  if (const auto* known = landings_.find(key)) return *known;
  Map<bool> reached, targets;
  bool drops_some = false;
  reached.insert(key, true);
  for (size_t i = 0; i < reached.entries().size(); ++i) {
    const Id text_rest = Id(reached.entries()[i].key >> 32), rule_rest = Id(reached.entries()[i].key);
    if ((rule_rest == kAnyText || nullable(text_rest)) && !targets.find(rule_rest))
      targets.insert(rule_rest, true);
    for (ByteSet bytes = first(text_rest); rule_rest != kAnyText && !bytes.empty();) {
      fuel.spend(2);
      ByteSet same = bytes;
      const Id text_next = derive(text_rest, bytes.lowest(), same);
      const Id rule_next = derive(rule_rest, bytes.lowest(), same);
      bytes -= same;
      const uint64_t next = uint64_t(text_next) << 32 | rule_next;
      if (!live(text_next) || reached.find(next)) continue;
      if (live(rule_next)) reached.insert(next, true);
      else drops_some = true;
    }
  }
  std::vector<std::pair<Id, Id>> found;
  const bool is_whole = targets.entries().size() == 1 && !drops_some;
  for (const auto& target : targets.entries())
    found.emplace_back(is_whole ? text : landing(text, rule, Id(target.key)), Id(target.key));
  other_bytes_ += 2 * bytes_of(found);
  return landings_.insert(key, std::move(found));
}

// Works out what the lexer may read. `tried` has a `code` for each terminal that it tries, in order.
std::vector<LexerSpec::Move> Arena::find_moves(const LexerSpec& spec, std::span<const uint32_t> tried,
                                               Id rule, uint32_t after) {
  const auto may_come = [&](uint32_t number) {
    return std::ranges::binary_search(tried, code(number, false));
  };
  std::vector<bool> is_embedded(spec.terminals.size());
  for (const uint32_t own : tried)
    for (const auto keyword : spec.terminals[own / 2].keywords)
      if (keyword.is_embedded) is_embedded[keyword.terminal] = true;

  // What the rule bans already is joined with new bans. Nested differences would grow with each terminal.
  std::vector<Id> banned;
  for (; nodes_[rule].kind == Kind::Minus; rule = nodes_[rule].a) banned.push_back(nodes_[rule].b);

  std::vector<LexerSpec::Move> moves;
  // Each pair has the texts at whose start an earlier terminal matches, and the one terminal that this keeps
  // from matching there. That is kNever for all of them.
  std::vector<std::pair<Id, uint32_t>> earlier;
  for (const uint32_t own : tried) {
    const uint32_t number = own / 2;
    const LexerSpec::Terminal& terminal = spec.terminals[number];
    const size_t stronger_count = terminal.competes ? earlier.size() : 0;
    for (const LexerSpec::Match& match : terminal.matches) {
      if (is_embedded[number] || match.after != after) continue;
      if (terminal.competes && may_come(number)) earlier.emplace_back(match.starts, kNever);
      for (const auto keyword : terminal.keywords)
        if (!may_come(number) && may_come(keyword.terminal))
          earlier.emplace_back(match.starts, keyword.terminal);
      std::vector<Id> stronger;
      fuel.spend(stronger_count / 8);
      for (const auto& [starts, loser] : std::span(earlier).first(stronger_count))
        if ((loser == kNever || loser == number) && !(first(starts) & first(match.body)).empty())
          stronger.push_back(starts);
      stronger.insert(stronger.end(), banned.begin(), banned.end());
      for (const auto& [text, target] : landings(match.body, minus(rule, any_of(stronger)))) {
        const Id follows = both(target, match.follows);
        if (!live(follows)) continue;
        std::vector<Id> keywords;
        for (const auto keyword : terminal.keywords) {
          // Lark decides whether to drop a match before it looks for a keyword in it.
          if (!may_come(keyword.terminal) || terminal.is_ignored) continue;
          for (const auto& spelled : spec.terminals[keyword.terminal].matches) {
            const Id shared = both(text, spelled.body);
            if (spelled.after != after || !live(shared)) continue;
            keywords.push_back(spelled.body);
            if (spec.terminals[keyword.terminal].is_ignored) continue;
            const bool is_all = !live(minus(spelled.body, text));
            moves.push_back({keyword.terminal, is_all ? spelled.body : shared, follows, match.last});
          }
        }
        if (const Id rest = minus(text, any_of(keywords)); may_come(number) && live(rest))
          moves.push_back({number, terminal.is_lexeme ? lexeme(rest) : rest, follows, match.last});
      }
    }
  }
  return moves;
}

// Returns each text that may come next, with the Lexer node after it.
std::vector<std::pair<Id, Id>> Arena::lexer_moves(Id id) {
  const Node node = nodes_[id];
  LexerSpec& spec = lexers_[node.c >> kClassBits];
  const uint32_t after = node.c % (1 << kClassBits);
  // Each pair has a terminal's code, and the parser's state after it. An ignored one leaves that as it is.
  std::vector<std::pair<uint32_t, Id>> shifts;
  for (const uint32_t number : spec.ignored) shifts.emplace_back(code(number, false), node.a);
  for (const auto& [head, tail] : heads(node.a))
    if (const Node& leaf = nodes_[head]; !spec.terminals[leaf.b].is_ignored)
      shifts.emplace_back(code(leaf.b, leaf.c), tail);
  std::ranges::sort(shifts);
  // The key of the cache is the codes, without needless rivals, and then the rest of what the moves depend
  // on.
  std::vector<uint32_t> key;
  for (const auto& [own, rest] : shifts)
    if (key.empty() || key.back() / 2 != own / 2) key.push_back(own);
  const size_t count = key.size();
  key.insert(key.end(), {node.b, after});
  const uint64_t stored = uint64_t(intern_operands(kLexerKeys, 0, key)) << 32 | count;
  const auto* moves = spec.moves.find(stored);
  if (!moves) {
    moves = &spec.moves.insert(stored, find_moves(spec, std::span(key).first(count), node.b, after));
    other_bytes_ += 2 * bytes_of(*moves) + 64;
  }

  std::vector<std::pair<Id, Id>> found;
  for (const LexerSpec::Move& move : *moves) {
    const Id parser =
        std::ranges::lower_bound(shifts, std::pair(code(move.terminal, false), kNothing))->second;
    found.emplace_back(move.text, intern(Kind::Lexer, parser, move.follows, node.c - after + move.last));
  }
  return found;
}

Id Arena::unfold_lexer(Id id) {
  std::vector<Id> options = {nullable(id) ? kEpsilon : kNothing};
  for (const auto& [text, next] : lexer_moves(id)) options.push_back(concat(text, next));
  const Id unfolded = any_of(options);
  return nodes_[id].unfolded = unfolded;
}

}  // namespace structgen
