"""Narrows the built-in SQL grammar to one database's names, and runs the query that the model writes.

Usage: python examples/text_to_sql.py [MODEL]
"""

import sqlite3
import sys

import structgen
from structgen import Choice, Grammar

database = sqlite3.connect(":memory:")
database.executescript("""
    CREATE TABLE authors (id, name, country);
    CREATE TABLE books (title, author_id, year);
    INSERT INTO authors VALUES (1, 'Sigrid Undset', 'Norway'), (2, 'Jane Austen', 'England');
    INSERT INTO books VALUES ('Jenny', 1, 1911), ('Emma', 2, 1815), ('Persuasion', 2, 1817);
    PRAGMA query_only = ON;
""")
tables = dict(database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
columns = [
    row[0] for table in tables for row in database.execute("SELECT name FROM pragma_table_info(?)", [table])
]
functions = Choice(["COUNT", "SUM", "AVG", "MIN", "MAX"])
sql = Grammar.builtin(
    "sql", definitions={"TABLE": Choice(tables), "COLUMN": Choice(columns), "FUNCTION": functions}
)

model = structgen.load(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-360M-Instruct")
prompt = "\n".join(
    [*tables.values(), "Write an SQL query for the title of all books with a year before 1900."]
)
# The grammar knows the names, but not which table has which column, so a query can still fail.
# The loop takes the best beam that runs.
for response in model.respond(prompt, sql, max_tokens=30, beams=4, n=4):
    try:
        print(response.value, database.execute(response.value).fetchall(), sep="\n")
        break
    except sqlite3.Error as error:
        print(f"{response.value}: {error}", file=sys.stderr)
