"""Makes the review page: one HTML file that shows each document of an extraction beside its values.

`records` reads the output back, with `table_records` for a table. `documents` finds each record's
document, `fields` decides what is marked, and `page` joins all that with the HTML, CSS and JavaScript here.
"""
