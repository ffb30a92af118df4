"""The limits on reading rows. docs/input.md states them, and a test compares the two."""

# JSON may spell a character with six, so this leaves room for any text within the limit on a document.
MAX_ROW_CHARACTERS = 64_000_000
# This applies to a JSON file whose rows are all inside one object, which has to be parsed in one go.
MAX_JSON_OBJECT_CHARACTERS = 256_000_000
MAX_WORKBOOK_BYTES = 500_000_000
# Real data shrinks by a factor of 5 to 50 under gzip, and a bomb by 1,000. A small file may have any factor.
MAX_GZIP_FACTOR = 200
MAX_GZIP_BYTES_AT_ANY_FACTOR = 100_000_000
