"""Takes the text out of documents: PDF, DOCX, HTML and e-mail. Start reading at `formats`."""
