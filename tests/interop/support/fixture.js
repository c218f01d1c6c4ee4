// Gives each test a home, a workspace and a daemon of its own.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { connect } from "node:net";
import { dirname, join, resolve } from "node:path";
import { test as nodeTest } from "node:test";
import { fileURLToPath } from "node:url";
import { Peer, until } from "./peer.js";

export const source = fileURLToPath(new URL("../../..", import.meta.url));
export const build = process.env.SBX_TEST_BUILD ?? join(source, "build");
export const sbxctl = join(build, "sbxctl");

export const SANITIZER_REPORT = /Sanitizer|runtime error:/;

class Fixture {
  #cleanups = [];
  #daemon;

  constructor() {
    const base = process.env.SBX_TEST_DIR ?? "/var/tmp";
    this.root = fs.realpathSync(fs.mkdtempSync(join(base, "sbx-test.")));
    this.workspace = join(this.root, "ws");
    this.outside = join(this.root, "outside");
    this.home = join(this.root, "home");
    this.socket = join(this.root, "run/sbx/sbx.sock");
    for (const name of ["ws", "outside", "home", "run"]) {
      fs.mkdirSync(join(this.root, name), 0o700);
    }
    const options = Object.entries(process.env).filter(([name]) => /^(A|L|UB)SAN_/.test(name));
    this.env = {
      ...Object.fromEntries(options),
      PATH: `/usr/bin:/bin:${process.env.PATH}`,
      HOME: this.home,
      XDG_RUNTIME_DIR: join(this.root, "run"),
      SBX_SOCKET: this.socket,
    };
  }

  /** Runs `cleanup` when the test ends, last first. */
  defer(cleanup) {
    this.#cleanups.push(cleanup);
  }

  /** These take paths relative to the workspace. */
  write(path, data) {
    fs.mkdirSync(dirname(resolve(this.workspace, path)), { recursive: true, mode: 0o700 });
    fs.writeFileSync(resolve(this.workspace, path), data);
  }

  has(path) {
    return fs.existsSync(resolve(this.workspace, path));
  }

  /** `ended` resolves to the child's exit code and all of its output. */
  spawn(argv, env = {}) {
    const child = spawn(argv[0], argv.slice(1), {
      cwd: this.workspace,
      env: { ...this.env, ...env },
    });
    const [stdout, stderr] = [[], []];
    child.stdout.on("data", (chunk) => stdout.push(chunk));
    child.stderr.on("data", (chunk) => stderr.push(chunk));
    child.ended = once(child, "close").then(([code]) => ({
      code,
      stdout: Buffer.concat(stdout),
      stderr: Buffer.concat(stderr).toString(),
    }));
    this.defer(async () => {
      child.kill();
      assert.doesNotMatch((await child.ended).stderr, SANITIZER_REPORT);
    });
    return child;
  }

  run(argv, { input, env } = {}) {
    const child = this.spawn(argv, env);
    child.stdin.end(input);
    return child.ended;
  }

  /** Resolves to null when nothing listens. */
  async dial() {
    const socket = connect(this.socket);
    this.defer(() => socket.destroy());
    return once(socket, "connect").then(
      () => socket,
      () => null,
    );
  }

  /** Returns a connection to it. */
  async startDaemon({ policy, flags = [] } = {}) {
    if (policy) this.#writePolicy(policy);
    const bwrap = process.env.SBX_TEST_BWRAP ? ["--bwrap", process.env.SBX_TEST_BWRAP] : [];
    const daemon = (this.#daemon = this.spawn([join(build, "sbxd"), ...bwrap, ...flags]));
    const socket = await until(async () => {
      if (daemon.exitCode !== null) assert.fail((await daemon.ended).stderr);
      return this.dial();
    });
    const peer = new Peer(socket, socket);
    await peer.call("status");
    return peer;
  }

  /** `peer` is a connection to the daemon. */
  async reloadPolicy(peer, policy) {
    const generation = async () => (await peer.call("status")).policy.generation;
    const before = await generation();
    this.#writePolicy(policy);
    this.#daemon.kill("SIGHUP");
    await until(async () => (await generation()) > before);
  }

  #writePolicy(policy) {
    this.write("../home/.config/sbx/policy.json", JSON.stringify({ version: 1, ...policy }));
  }

  /** Without a signal, waits for it to end by itself. */
  endDaemon(signal) {
    if (signal) this.#daemon.kill(signal);
    return this.#daemon.ended;
  }

  /** The params of an `exec` in the workspace. */
  exec(command, more) {
    return { mode: "workspace_write", cwd: this.workspace, command, ...more };
  }

  async release() {
    const failures = [];
    while (this.#cleanups.length > 0) {
      try {
        await this.#cleanups.pop()();
      } catch (error) {
        failures.push(error);
      }
    }
    fs.rmSync(this.root, { recursive: true, force: true });
    if (failures.length > 0) throw failures[0];
  }
}

/** `skip` is the reason why this host cannot run the test, or false. */
export function test(name, body, { skip = false } = {}) {
  nodeTest(name, { timeout: 150_000, skip }, (context) => {
    const fixture = new Fixture();
    context.after(() => fixture.release());
    return body(fixture);
  });
}

export function linuxTest(name, body) {
  test(name, body, { skip: process.platform !== "linux" && "needs Linux" });
}

export const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));

/** The bytes of one stream, from the params of `output` notifications. */
export function joinOutput(chunks, stream = "stdout") {
  const wanted = chunks.filter((chunk) => chunk.stream === stream);
  return Buffer.concat(wanted.map((chunk) => Buffer.from(chunk.data, chunk.encoding ?? "utf8")));
}
