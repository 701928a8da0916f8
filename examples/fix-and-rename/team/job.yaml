name: fix-and-rename
description: Find and fix the bug, rename divvy on top of the fix, and write a note on both
agents:
  finder: {team: debug}
  editor: {team: change}
  writer: {command: [python3, note.py]}
tasks:
  fix:
    agent: finder
    inputs: {repo: .., test: python3 -m unittest discover -s tests, good: v1.0}
  rename:
    agent: editor
    needs: [fix]
    goal: Rename divvy to allocate
    inputs: {repo: .., worker: python3 rename.py divvy allocate, branch: fix-and-rename}
  note: {agent: writer, needs: [fix, rename]}
publish: {file: ../NOTE.md}
