"""JSON Schema: `documents` resolves references, `normal_form` reduces a schema to a union of plain
`shapes`, and `emitter` writes those as an expression."""
