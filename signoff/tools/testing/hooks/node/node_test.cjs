// A reporter for node:test. It passes every event on to the reporter that Node would have used.
'use strict';
const { Readable } = require('stream');
const { spec, tap } = require('node:test/reporters');
const journal = require('./journal.cjs');

async function* recorded(events) {
  const titles = [];
  for await (const event of events) {
    const { name, nesting, file, skip, todo, details = {} } = event.data || {};
    if (event.type === 'test:start') titles.splice(nesting, Infinity, name);
    const failed = event.type === 'test:fail';
    const isOwn = failed ? details.error.failureType !== 'subtestsFailed' : details.type !== 'suite';
    if ((failed || event.type === 'test:pass') && isOwn) {
      const isFile = !nesting && file && file.endsWith(name);
      journal.test({
        file,
        titles: isFile ? [] : [...titles.slice(0, nesting), name],
        status: skip || todo ? 'skipped' : failed ? 'failed' : 'passed',
        milliseconds: details.duration_ms,
        error: failed && (details.error.cause || details.error),
      });
    }
    yield event;
  }
  journal.end('node', true);
}

module.exports = async function* (events) {
  yield* parseInt(process.versions.node) < 23 ? tap(recorded(events)) : Readable.from(recorded(events)).pipe(new spec());
};
