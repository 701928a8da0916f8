name: memo
description: Writes a memo on what to ask each vendor, from a research stage's cells
inputs:
  file: {description: Where the memo goes}
agents:
  writer: {function: memo.py:write}
tasks:
  write: {agent: writer}
publish: {file: "{{ inputs.file }}"}
