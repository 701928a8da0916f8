// What the reporters share: each writes one line of JSON for a test, and one when its runner ends.
'use strict';
const fs = require('fs');
const path = require('path');
const util = require('util');

const FILE = path.join(process.env.SIGNOFF_TEST_FOLDER, 'node.jsonl');
const ROOT = process.env.SIGNOFF_TEST_COPY + path.sep;

const plain = (text) => String(text).split('file://' + ROOT).join('').split(ROOT).join('').replace(/\x1b\[[0-9;]*m/g, '');
const record = (event) => fs.appendFileSync(FILE, JSON.stringify(event) + '\n');
const shown = (value) => util.inspect(value, { depth: 6, breakLength: Infinity }).slice(0, 1000);

function describe(error, show) {
  if (!error || typeof error !== 'object') return { message: plain(error || '').slice(0, 2000) };
  const message = plain(error.message || '');
  const stack = plain(error.stack || '');
  const compared = error.expected !== undefined || error.actual !== undefined;
  return {
    error: String(error.name || ''),
    message: message.slice(0, 2000),
    detail: (stack.includes(message) ? stack : `${message}\n${stack}`).slice(0, 4000),
    ...(compared && { expected: show(error.expected), actual: show(error.actual) }),
  };
}

// With no `titles` it is a failure of the file as a whole, such as one that does not load.
exports.test = ({ file, titles = [], status, milliseconds, error, show = shown }) => {
  const relative = plain(file || '').split(path.sep).join('/');
  const name = plain(titles.join(' > '));
  record({
    event: 'test',
    id: [relative, name].filter(Boolean).join('::') || 'outside any test',
    file: relative,
    name,
    status,
    seconds: (milliseconds || 0) / 1000,
    container: !titles.length,
    ...(status === 'failed' && describe(error, show)),
  });
};

exports.end = (runner, complete) => record({ event: 'end', runner, complete });
