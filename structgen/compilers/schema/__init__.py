"""Compiles a JSON Schema to an expression. `compiler` runs these stages:

- `documents` finds each subschema and resolves the references between them.
- `keywords` and `combinators` read a subschema as a union of shapes, each a set of conditions on one JSON
  type.
- `normal_form` subtracts what the schema negates.
- `emitter` writes the shapes as an expression, with `numbers`, `strings`, `arrays` and `objects`.

Read `shapes` first, since it defines the words that the other modules use. `report` and `diagnosis` are no
part of a compile: they explain a schema, or a rejected text, to the user.
"""
