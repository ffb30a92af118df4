// The terminals of a grammar whose lexer decides how a text is split. lexer.cpp says how they are used.
#pragma once

#include <vector>

#include "expressions/byte_set.h"
#include "expressions/list_spec.h"
#include "expressions/tables.h"

namespace structgen {

struct LexerSpec {
  // One way in which a terminal can match. Characters fall into numbered classes, as far as lookbehinds tell
  // them apart, and the start of the text counts as class 0.
  struct Match {
    Id body;
    Id follows;      // The whole rest of the text must be one of these.
    Id starts;       // The terminal matches at the start of each of these texts.
    uint32_t after;  // It applies if the character before it is of this class.
    uint32_t last;   // Its own last character is of this class.
  };
  // A fixed text that a pattern matches too. Where both may come next, that text counts as the keyword.
  struct Keyword {
    uint32_t terminal;
    bool is_embedded;  // It is then matched only by way of the pattern.
  };
  struct Terminal {
    bool is_ignored;
    bool competes;  // Of the competing terminals that match at a place, the one with the least number wins.
    bool is_lexeme;
    std::vector<Match> matches;
    std::vector<Keyword> keywords;
  };
  // The texts that the lexer reads as one terminal, and what it knows after them.
  struct Move {
    uint32_t terminal;
    Id text, follows;
    uint32_t last;
  };

  std::vector<Terminal> terminals;
  // The arena fills these with the numbers of the ignored terminals, and with their first bytes.
  std::vector<uint32_t> ignored;
  ByteSet ignored_starts;
  // This caches the moves for a set of terminals that may come next, a rule for the rest, and a class.
  StableMap<std::vector<Move>> moves;
};

}  // namespace structgen
