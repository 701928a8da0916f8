// Starts in every Node process of a test run, and gives Jest, Vitest or Mocha one more reporter, whatever wraps it.
'use strict';
const fs = require('fs');
const Module = require('module');
const path = require('path');
const goOn = require('./go_on.cjs');

const here = (name) => path.join(__dirname, name);
const RUNNERS = [
  [/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/, '--reporters=default', `--reporters=${here('jest.cjs')}`],
  [/\/vitest\/vitest\.mjs$/, '--reporter=default', `--reporter=${here('vitest.mjs')}`],
  [/\/mocha\/bin\/_?mocha(\.js)?$/, `--reporter=${here('mocha.cjs')}`],
];

function script() {
  try {
    return fs.realpathSync(process.argv[1]).split(path.sep).join('/');
  } catch (error) {
    return '';
  }
}

if (process.env.SIGNOFF_TEST_FOLDER && !process.env.SIGNOFF_TEST_NESTED) {
  const program = script();
  const [, ...flags] = RUNNERS.find(([pattern]) => pattern.test(program)) || [];
  const end = process.argv.indexOf('--', 2);
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags);
  if (flags.length || process.execArgv.includes('--test')) goOn();
  else if (process.env.SIGNOFF_TEST_GO_ON && !process.env.NODE_TEST_CONTEXT) {
    const load = Module._load;
    Module._load = function (request, ...rest) {
      if (/^node:test(\/reporters)?$|(^|[\\/])tape([\\/]index\.js)?$/.test(request)) goOn();
      return load.call(this, request, ...rest);
    };
  }
  if (flags.length || process.env.NODE_TEST_CONTEXT) {
    // A runner that one of the tests starts is no part of the suite.
    process.env.SIGNOFF_TEST_NESTED = '1';
    process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || '').replace(/--test-reporter=\S*node_test\.cjs/, '');
  }
}
