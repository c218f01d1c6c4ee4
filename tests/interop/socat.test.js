// socat sends its input, shuts its write side, and waits for the answers.
import assert from "node:assert/strict";
import { joinOutput, test } from "./support/fixture.js";

async function socat(fx, input, flags = []) {
  await fx.startDaemon();
  const run = await fx.run(["socat", "-t100", ...flags, "-", `UNIX-CONNECT:${fx.socket}`], {
    input,
  });
  assert.equal(run.code, 0, run.stderr);
  return run.stdout;
}

const request = (id, method, params) => JSON.stringify({ jsonrpc: "2.0", id, method, params });
const lines = (bytes) => bytes.toString().trimEnd().split("\n").map(JSON.parse);
const stdout = (messages) => joinOutput(messages.map((m) => m.params ?? {})).toString();

test("a request without a final newline gets its output and result", async (fx) => {
  const params = fx.exec("cat; echo after end of file", { stdin: true });
  const messages = lines(await socat(fx, request(1, "exec", params)));
  assert.equal(messages[0].method, "started");
  assert.equal(stdout(messages), "after end of file\n");
  assert.equal(messages.at(-1).result.exit_code, 0);
});

test("a file with a BOM, CRLF, blank and bad lines is read one byte at a time", async (fx) => {
  const exec = request("é", "exec", ["read_only", fx.workspace, "echo 世界"]);
  const messages = lines(await socat(fx, `\ufeff\r\n{oops\r\n\r\n${exec}\r\n`, ["-b1"]));
  assert.deepEqual([messages[0].id, messages[0].error.code], [null, -32700]);
  assert.equal(stdout(messages), "世界\n");
  assert.deepEqual([messages.at(-1).id, messages.at(-1).result.exit_code], ["é", 0]);
});

test("a batch is answered as one array", async (fx) => {
  const calls = [1, 2].map((id) => request(id, "exec", fx.exec(`exit ${id}`)));
  const batch = `[${calls},${request(undefined, "status")}]\n`;
  const answers = lines(await socat(fx, batch)).at(-1);
  assert.deepEqual(answers.map(({ id, result }) => [id, result.exit_code]).sort(), [
    [1, 1],
    [2, 2],
  ]);
});

test("Content-Length counts bytes, both ways", async (fx) => {
  const body = request("世界", "classify", { command: "echo é" });
  const answer = await socat(fx, `Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  const [, length, text] = answer.toString().match(/^Content-Length: *(\d+) *\r\n\r\n(.*)$/s);
  assert.equal(Buffer.byteLength(text), Number(length));
  assert.equal(JSON.parse(text).id, "世界");
  assert.equal(JSON.parse(text).result.verdict, "safe");
});
