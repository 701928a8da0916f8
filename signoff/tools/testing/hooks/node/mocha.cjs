'use strict';
const journal = require('./journal.cjs');

// Mocha takes one reporter only, so this one also prints.
module.exports = function (runner, options) {
  let complete = true;
  const note = (status) => (test, error) => {
    journal.test({ file: test.file, titles: test.titlePath(), status, milliseconds: test.duration, error });
    console.log(`${status}: ${test.fullTitle()}${error ? `\n${error.stack || error}` : ''}`);
    if (status === 'failed' && (options.bail || test.type === 'hook')) complete = false;
  };
  runner.on('pass', note('passed')).on('fail', note('failed')).on('pending', note('skipped'));
  runner.on('end', () => journal.end('mocha', complete));
};
