import journal from './journal.cjs';

const show = (text) => String(text).replace(/\s+/g, ' ').slice(0, 1000); // Vitest has made text of the values

function report(task, file, titles) {
  const { state, duration, errors = [] } = task.result || {};
  const isTest = !task.tasks;
  if (isTest || errors.length) {
    const status = errors.length && state !== 'pass' ? 'failed' : { pass: 'passed', fail: 'failed' }[state] || 'skipped';
    journal.test({ file, titles, status, milliseconds: duration, error: errors[0], show });
  }
  for (const inner of task.tasks || []) report(inner, file, [...titles, inner.name]);
}

export default class {
  onInit(vitest) {
    this.vitest = vitest;
  }

  // Vitest 3 and later call this. Up to 3, they call onFinished.
  onTestRunEnd(_, errors) {
    this.onFinished(this.vitest.state.getFiles(), errors);
  }

  onFinished(files = [], errors = []) {
    if (this.done) return;
    this.done = true;
    for (const file of files) report(file, file.filepath, []);
    for (const error of errors) journal.test({ file: error.VITEST_TEST_PATH, status: 'failed', error, show });
    const bailed = this.vitest.config.bail && files.some((file) => file.result && file.result.state === 'fail');
    journal.end('vitest', !bailed);
  }
}
