// The programs in examples/.
import assert from "node:assert/strict";
import { join } from "node:path";
import { EVERY_BYTE, source, test } from "./support/fixture.js";

for (const [interpreter, file] of [
  ["python3", "run.py"],
  [process.execPath, "run.mjs"],
]) {
  const example = [interpreter, join(source, "examples", file)];

  test(`${file} passes on both streams and the exit status`, async (fx) => {
    await fx.startDaemon();
    const data = Buffer.concat([Buffer.from("é世😀\u2028\n".repeat(30_000)), EVERY_BYTE]);
    fx.write("data", data);
    const run = await fx.run([...example, "sh", "-c", "cat data; echo é >&2; exit 3"]);
    assert.deepEqual([run.code, run.stderr], [3, "é\n"]);
    assert.ok(run.stdout.equals(data));
    assert.equal((await fx.run([...example, "sh", "-c", "kill -9 $$"])).code, 137);
  });

  test(`${file} runs in the sandbox, through the default socket`, async (fx) => {
    await fx.startDaemon();
    const touch = ["touch", "inside", "../outside/file"];
    const env = { SBX_SOCKET: process.platform === "linux" ? "" : fx.socket };
    assert.equal((await fx.run([...example, ...touch], { env })).code, 1);
    assert.deepEqual([fx.has("inside"), fx.has("../outside/file")], [true, false]);
    assert.equal((await fx.run(touch)).code, 0);
  });

  test(`${file} reports a missing daemon and a refusal`, async (fx) => {
    const missing = await fx.run([...example, "true"]);
    assert.equal(missing.code, 125);
    assert.ok(missing.stderr.includes(fx.socket), missing.stderr);
    await fx.startDaemon();
    const refused = await fx.run(example);
    assert.equal(refused.code, 125);
    assert.match(refused.stderr, /command/);
  });
}
