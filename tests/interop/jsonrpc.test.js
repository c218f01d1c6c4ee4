// vscode-jsonrpc, the library under most language clients, with nothing adapted.
import assert from "node:assert/strict";
import * as rpc from "vscode-jsonrpc/node";
import { EVERY_BYTE, joinOutput, test } from "./support/fixture.js";
import { until } from "./support/peer.js";

async function connect(fx) {
  await fx.startDaemon();
  const socket = await fx.dial();
  const connection = rpc.createMessageConnection(
    new rpc.SocketMessageReader(socket),
    new rpc.SocketMessageWriter(socket),
  );
  const notices = { started: [], output: [], errors: [] };
  connection.onNotification((method, params) => void notices[method].push(params));
  connection.onError(([error]) => notices.errors.push(error));
  connection.listen();
  fx.defer(() => {
    connection.dispose();
    assert.deepEqual(notices.errors, []);
  });
  return { connection, ...notices };
}

test("named and positional params run a command", async (fx) => {
  const { connection, output } = await connect(fx);
  const named = await connection.sendRequest("exec", fx.exec("echo é世😀; exit 3"));
  assert.deepEqual([named.status, named.exit_code], ["exited", 3]);
  const listed = await connection.sendRequest("exec", "read_only", fx.workspace, "pwd >&2", "60s");
  assert.equal(listed.mode, "read_only");
  assert.equal(joinOutput(output).toString(), "é世😀\n");
  assert.equal(joinOutput(output, "stderr").toString(), `${fx.workspace}\n`);
});

test("a cancellation token ends the command", async (fx) => {
  const { connection, started } = await connect(fx);
  const source = new rpc.CancellationTokenSource();
  const result = connection.sendRequest("exec", fx.exec("sleep 100"), source.token);
  await until(() => started.length);
  source.cancel();
  assert.equal((await result).status, "cancelled");
});

test("errors arrive as ResponseError, and the connection goes on", async (fx) => {
  const { connection } = await connect(fx);
  await assert.rejects(
    connection.sendRequest("exec", fx.exec("true", { mode: "any" })),
    (error) => {
      assert.ok(error instanceof rpc.ResponseError);
      assert.deepEqual(
        [error.code, error.data.code],
        [rpc.ErrorCodes.InvalidParams, "INVALID_PARAMS"],
      );
      return /mode/.test(error.message);
    },
  );
  await assert.rejects(connection.sendRequest("none"), { code: rpc.ErrorCodes.MethodNotFound });
  assert.equal((await connection.sendRequest("status")).socket, fx.socket);
});

test("binary input comes back exactly", async (fx) => {
  const { connection, started, output } = await connect(fx);
  const data = Buffer.concat(Array(1024).fill(EVERY_BYTE));
  const result = connection.sendRequest("exec", fx.exec(["cat"], { stdin: true }));
  const { job } = await until(() => started[0]);
  const write = { job, data: data.toString("base64"), encoding: "base64", close: true };
  assert.deepEqual(await connection.sendRequest("write", write), { written: data.length });
  assert.equal((await result).exit_code, 0);
  assert.ok(joinOutput(output).equals(data));
});

test("concurrent commands keep their own output", async (fx) => {
  const { connection, started, output } = await connect(fx);
  const results = await Promise.all(
    Array.from({ length: 8 }, (_, n) =>
      connection.sendRequest("exec", fx.exec(`yes ${n}é | head -n 20000`)),
    ),
  );
  for (const [n, result] of results.entries()) {
    const { id } = started.find(({ job }) => job === result.job);
    const text = joinOutput(output.filter((chunk) => chunk.id === id)).toString();
    assert.ok(text === `${n}é\n`.repeat(20000), `the output of command ${n}`);
  }
});
