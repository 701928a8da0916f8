"""A codemod: rename an identifier in the package and its tests."""

import re
import sys
from pathlib import Path

old, new = sys.argv[1:]
for file in [*Path("splitbill").rglob("*.py"), *Path("tests").rglob("*.py")]:
    text, count = re.subn(rf"\b{re.escape(old)}\b", new, file.read_text())
    if count:
        file.write_text(text)
        print(f"{file}: {count} renamed")
