"""Research findings as Markdown, HTML, CSV, XLSX or JSON. The same findings always give the same bytes."""
