"""Regular expressions: `parser` reads one into `tree`, and `lowering` makes that an expression."""
