'use strict';
const journal = require('./journal.cjs');

module.exports = class {
  onTestResult(_, { testFilePath: file, testResults, testExecError, failureMessage }) {
    for (const test of testResults) {
      const [stack = ''] = test.failureMessages;
      const [first] = test.failureDetails || [];
      const { expected, actual } = (first && (first.matcherResult || first)) || {};
      journal.test({
        file,
        titles: [...test.ancestorTitles, test.title],
        status: ['passed', 'failed'].includes(test.status) ? test.status : 'skipped',
        milliseconds: test.duration,
        error: { message: stack.split(/\n\s+at /)[0], stack, expected, actual },
      });
    }
    if (testExecError) {
      journal.test({ file, status: 'failed', error: { message: testExecError.message, stack: failureMessage } });
    }
  }

  onRunComplete(_, run) {
    journal.end('jest', !run.wasInterrupted && !run.runExecError && run.testResults.length === run.numTotalTestSuites);
  }
};
