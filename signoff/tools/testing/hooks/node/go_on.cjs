// Has a runner exit with 0 after failed tests, so that what wraps it goes on to its later steps.
'use strict';
const fs = require('fs');

module.exports = () => {
  const codes = process.env.SIGNOFF_TEST_GO_ON;
  if (!codes) return;
  delete process.env.SIGNOFF_TEST_GO_ON; // a runner that one of its tests starts must exit as it always does
  const { emit, reallyExit } = process;
  const withhold = (code) => {
    if (Number(code)) fs.appendFileSync(codes, `${code}\n`);
    process.exitCode = 0;
  };
  process.reallyExit = (code) => {
    withhold(code);
    reallyExit.call(process, 0);
  };
  process.emit = function (event, ...rest) {
    const heard = emit.call(this, event, ...rest);
    if (event === 'exit') withhold(process.exitCode);
    return heard;
  };
};
