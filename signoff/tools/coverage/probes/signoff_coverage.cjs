// Starts in every Node process of a test run, and records V8's block coverage between the runner's events.
// `measure.py` describes the records. Node 16 or later, with no packages.
'use strict';
const { createHash } = require('crypto');
const { EventEmitter } = require('events');
const fs = require('fs');
const { Session } = require('inspector');
const Module = require('module');
const path = require('path');
const { fileURLToPath } = require('url');

const FOLDER = process.env.SIGNOFF_COVERAGE;
const { root, each_test: eachTest } = JSON.parse(fs.readFileSync(path.join(FOLDER, 'options.json')));
const PACKAGE_MANAGER = /(^|[\\/])(np[mx](-cli)?|yarn|pnpm|corepack)(\.c?js)?$/;
// Where a statement or a branch of an expression can begin.
const START = /(?<=^|[{;?:&|>)]|\belse\b)[ \t]*([^\s{}()\];,.?:&|>=])/gm;
const { readFileSync, writeSync } = fs; // tests may replace these
const { stringify } = JSON;

const journal = path.join(FOLDER, `${process.pid}-${require('worker_threads').threadId}.jsonl`);
const descriptor = fs.openSync(journal, 'a');
const record = fields => writeSync(descriptor, stringify(fields) + '\n');
const session = new Session();

/** A session with the thread's own inspector answers at once. */
function ask(method, parameters) {
  let answer;
  session.post(method, parameters, (error, result) => (answer = result));
  return answer;
}

const toPath = url => (url.startsWith('file:') ? fileURLToPath(url) : url.replace(/\?.*/, ''));

/** The path of one of the project's own files, else null. */
function relative(file) {
  const inner = file.startsWith(root + path.sep) && file.slice(root.length + 1).split(path.sep);
  return inner && !inner.includes('node_modules') ? inner.join('/') : null;
}

/** A function from a line and column of the script to [file, line, column] as the project has it. Null if unknown. */
function originOf(file, source) {
  const link = [...source.matchAll(/\/\/# sourceMappingURL=(\S+)/g)].pop()?.[1];
  const inline = link?.startsWith('data:');
  const mapFile = link && !inline ? path.resolve(path.dirname(file), link) : file;
  if (link && fs.existsSync(mapFile)) {
    const payload = JSON.parse(inline ? Buffer.from(link.split('base64,')[1], 'base64') : readFileSync(mapFile));
    const map = new Module.SourceMap(payload);
    const folder = path.resolve(path.dirname(mapFile), toPath(payload.sourceRoot || ''));
    return (line, column) => {
      const entry = map.findEntry(line, column);
      const own = entry.generatedLine === line && entry.originalSource;
      const name = own && relative(path.resolve(folder, toPath(entry.originalSource)));
      return name && [name, entry.originalLine + 1, entry.originalColumn];
    };
  }
  const text = readFileSync(file, 'utf8');
  const stripped = /\.[mc]?ts$/.test(file) && source.indexOf('\n\n//# sourceURL') === text.length; // by Node, in place
  if (!stripped && !source.includes(text.replace(/^\uFEFF?(#!.*)?/, ''))) return null;
  return (line, column) => [relative(file), line + 1, column];
}

/** The points of a script, with the offset of each. */
function describe(file, source) {
  const origin = originOf(file, source);
  const points = [];
  const offsets = [];
  let offset = 0;
  for (const [line, text] of origin ? source.split('\n').entries() : []) {
    for (const match of text.matchAll(START)) {
      const column = match.index + match[0].length - 1;
      const point = origin(line, column);
      if (point) {
        points.push(point);
        offsets.push(offset + column);
      }
    }
    offset += text.length + 1;
  }
  const key = createHash('sha256').update(stringify(points)).digest('hex').slice(0, 16);
  record({ event: 'points', key, points });
  return { key, offsets };
}

const byId = new Map();
const bySource = new Map(); // Jest loads a module again for each test file

function scriptOf({ scriptId, url }) {
  if (!byId.has(scriptId)) {
    byId.set(scriptId, null);
    try {
      const file = toPath(url);
      const source = relative(file) && ask('Debugger.getScriptSource', { scriptId }).scriptSource;
      if (source && !bySource.has(file + source)) bySource.set(file + source, describe(file, source));
      if (source) byId.set(scriptId, bySource.get(file + source));
    } catch {} // a script with no file, or with a broken source map, is not measured
  }
  return byId.get(scriptId);
}

/** The index of the first offset that is at least `offset`. */
function bisect(offsets, offset) {
  let [low, high] = [0, offsets.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = offsets[middle] < offset ? [middle + 1, high] : [low, middle];
  }
  return low;
}

/** For each script, a bit for each point that ran since the last call. V8 lists a range before those inside it. */
function take() {
  const ran = {};
  for (const result of ask('Profiler.takePreciseCoverage')?.result ?? []) {
    const script = scriptOf(result);
    if (!script) continue;
    const bits = new Uint8Array(script.offsets.length);
    for (const { count, startOffset, endOffset } of result.functions.flatMap(each => each.ranges)) {
      bits.fill(count ? 1 : 0, bisect(script.offsets, startOffset), bisect(script.offsets, endOffset));
    }
    ran[script.key] = (ran[script.key] ?? 0n) | BigInt('0b0' + bits.reverse().join(''));
  }
  return Object.fromEntries(Object.entries(ran).map(([key, bits]) => [key, bits.toString(16)]));
}

let running = null;
let sawTests = false;

function step(id, status, fields) {
  try {
    record({ event: 'ran', id, status, ran: take(), process: journal, ...fields });
  } catch {} // a test that tampers with the built-in objects must go on as it would alone
}

function begin(id) {
  step('', 'outside');
  [running, sawTests] = [id, true];
}

function end(id, failed) {
  step(id, failed ? 'failed' : 'passed');
  running = null;
}

/** Tape and Mocha announce their tests as events. Tape also announces each assertion. */
function followEmitters() {
  const { emit } = EventEmitter.prototype;
  EventEmitter.prototype.emit = function (event, detail) {
    if (typeof this.deepLooseEqual === 'function' && typeof this.run === 'function') {
      if (event === 'prerun') {
        begin(this.name);
        if (eachTest) outliveExceptions(Object.getPrototypeOf(this));
      } else if (event === 'result' && typeof detail === 'object') {
        step(this.name, detail.ok || detail.todo ? 'passed' : 'failed', { assertion: true });
      } else if (event === 'end') running = null;
    } else if (typeof this.runSuite === 'function' && typeof detail?.fullTitle === 'function') {
      if (event === 'test') begin(detail.fullTitle());
      else if (event === 'pass' || event === 'fail') end(detail.fullTitle(), event === 'fail');
    }
    return emit.apply(this, arguments);
  };
}

const guarded = new WeakSet();

/** An exception would end Tape's process, and the tests after it would not be seen. */
function outliveExceptions(prototype) {
  if (guarded.has(prototype)) return;
  guarded.add(prototype);
  const { run } = prototype;
  prototype.run = function () {
    try {
      return run.call(this);
    } catch (error) {
      this.end(error);
    }
  };
}

function followNodeTest(test) {
  if (guarded.has(test)) return;
  guarded.add(test);
  test.beforeEach?.(context => begin(context.fullName ?? context.name));
  test.afterEach?.(context => 'passed' in context && end(context.fullName ?? context.name, !context.passed));
}

/** Jest tells a test environment of each test, if that has the method. */
function followJest({ prototype }) {
  const title = node => (node.parent ? `${title(node.parent)} ${node.name}`.trim() : '');
  prototype.handleTestEvent ??= ({ name, test }) => {
    if (name === 'test_start') begin(title(test));
    else if (name === 'test_done') end(title(test), test.errors.length > 0);
  };
}

/** Vitest takes hooks only from its settings, so this watches which task its worker calls the current one. */
function followVitest() {
  const worker = globalThis.__vitest_worker__;
  if (!worker || guarded.has(worker)) return;
  guarded.add(worker);
  const title = task => (task.suite?.name ? `${title(task.suite)} > ${task.name}` : task.name);
  let { current } = worker;
  Object.defineProperty(worker, 'current', {
    get: () => current,
    set(task) {
      if (task !== current && current?.type === 'test') end(title(current), current.result?.state === 'fail');
      if (task !== current && task?.type === 'test') begin(title(task));
      current = task;
    },
  });
}

function followModules() {
  const load = Module._load;
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    if (request === 'node:test') followNodeTest(loaded);
    else if (request.includes('jest-environment-') && loaded?.TestEnvironment) followJest(loaded.TestEnvironment);
    return loaded;
  };
}

function usesNodeTest() {
  const main = process.argv[1] ?? '';
  const isOwn = relative(main) && fs.statSync(main, { throwIfNoEntry: false })?.isFile();
  return process.env.NODE_TEST_CONTEXT || (isOwn && /from ['"]node:test['"]/.test(readFileSync(main, 'utf8')));
}

if (!PACKAGE_MANAGER.test(process.argv[1] ?? '') && !process.execArgv.includes('--test')) {
  session.connect();
  ask('Debugger.enable'); // for the scripts' text
  ask('Debugger.setSkipAllPauses', { skip: true });
  ask('Profiler.enable');
  ask('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
  followEmitters();
  followModules();
  if (process.env.VITEST) session.on('Debugger.scriptParsed', followVitest);
  if (require('worker_threads').isMainThread && usesNodeTest()) require('node:test'); // an `import` of it goes unseen
  process.on('exit', code => {
    const status = code ? 'failed' : 'passed';
    if (running) step(running, status);
    else if (sawTests) step('', 'outside');
    else step(relative(process.argv[1] ?? '') ?? 'node', status, { whole: true });
  });
}
