"""Write the note from the results of the two stages, which come on standard input."""

import json
import sys

needs = json.load(sys.stdin)["needs"]
fix, rename = needs["fix"], needs["rename"]
suspect = fix["suspects"][0]
files = sorted({f"`{file}`" for change in rename["changes"] for file in change["files"]})


def tested(result):
    return "tested" if result["tested"] else "not tested"


print("# What changed\n")
print(f"- Fixed `{suspect['function']}` in `{suspect['file']}`, which commit {fix['culprit'][:10]} broke", end=" ")
print(f"([fix], {tested(fix)}).")
print(f"- Carried the rename through {', '.join(files)} ([rename], {tested(rename)}).")
