#!/usr/bin/env node
// Runs a command in the sandbox of a running sbxd: run.mjs make test
import { once } from "node:events";
import { lstatSync } from "node:fs";
import { connect } from "node:net";
import { homedir } from "node:os";
import { dirname } from "node:path";

/** @typedef {{status: string, exit_code: number | null, signal: number | null}} Result */

/** @returns {string} */
function socketPath() {
  const { SBX_SOCKET, XDG_RUNTIME_DIR } = process.env;
  if (SBX_SOCKET) return SBX_SOCKET;
  if (XDG_RUNTIME_DIR) return `${XDG_RUNTIME_DIR}/sbx/sbx.sock`;
  if (process.platform === "darwin") return `${homedir()}/Library/Application Support/sbx/sbx.sock`;
  return `/tmp/sbx-${process.getuid()}/sbx.sock`;
}

/**
 * Shows the output as it arrives.
 * @param {string[]} command
 * @returns {Promise<Result>}
 */
async function run(command) {
  const path = socketPath();
  if (![0, process.getuid()].includes(lstatSync(dirname(path)).uid)) {
    throw new Error(`another user owns the directory of ${path}`);
  }
  const env = { PATH: process.env.PATH }; // the daemon's own may not be the user's
  const params = { mode: "workspace_write", cwd: process.cwd(), command, env };
  const daemon = connect(path).setEncoding("utf8");
  daemon.write(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "exec", params }) + "\n");

  let partial = "";
  for await (const chunk of daemon) {
    const lines = (partial + chunk).split("\n");
    partial = lines.pop();
    for (const line of lines) {
      const { error, result, method, params: output } = JSON.parse(line);
      if (error) throw new Error(error.message);
      if (result) return result;
      if (method !== "output") continue;
      const stream = output.stream === "stdout" ? process.stdout : process.stderr;
      if (!stream.write(output.data, output.encoding ?? "utf8")) await once(stream, "drain");
    }
  }
  throw new Error("sbxd closed the connection");
}

try {
  const { status, exit_code, signal } = await run(process.argv.slice(2));
  if (status === "exited") process.exitCode = exit_code;
  else process.exitCode = status === "timed_out" ? 124 : 128 + (signal ?? 15);
} catch (error) {
  console.error(`run.mjs: ${error.message} (socket: ${socketPath()})`);
  process.exitCode = 125;
}
