"""Write docs/reference."""

from __future__ import annotations

import sys

from . import FOLDER, pages

try:
    made = pages()
except ValueError as error:
    sys.exit(f"no page was written: {error}")
FOLDER.mkdir(exist_ok=True)
for name, text in made.items():
    (FOLDER / name).write_text(text, encoding="utf-8")
