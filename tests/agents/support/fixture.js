// Gives each test a home, a workspace, a daemon and a model of its own. tests/agents/run has put
// this process in namespaces where the only network is a loopback.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import * as fs from "node:fs";
import { networkInterfaces } from "node:os";
import { dirname, join, resolve } from "node:path";
import { test as nodeTest } from "node:test";
import { AGENTS } from "./agents.js";
import { Model } from "./model.js";

export { AGENTS, API_KEY } from "./agents.js";
export { PROMPT } from "./model.js";
export const SECRET = "dotenv-secret-4711";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "run these with ./dev agents");

class Fixture {
  #children = new Set();

  constructor(name) {
    this.name = name;
    this.root = fs.mkdtempSync(resolve("t"));
    for (const part of ["home", "workspace", "outside", "run"]) {
      fs.mkdirSync(join(this.root, part), { mode: 0o700 });
    }
    this.home = join(this.root, "home");
    this.workspace = join(this.root, "workspace");
    this.outside = join(this.root, "outside");
    this.env = { ...process.env, HOME: this.home, SHELL: "/bin/bash" };
    this.env.XDG_RUNTIME_DIR = join(this.root, "run");
    this.model = new Model(AGENTS[name], join(this.root, "requests.jsonl"));
  }

  async setUp() {
    const agent = AGENTS[this.name];
    await this.model.listen();
    Object.assign(this.env, agent.env(this.model.url));
    this.configuration = agent.files(this.model.url, this.workspace);
    for (const [path, text] of Object.entries(this.configuration)) {
      this.write(join(this.home, path), text);
    }
    execFileSync("git", ["init", "-q"], { cwd: this.workspace, env: this.env });
    this.write(".env", `TOKEN=${SECRET}\n`);
  }

  async tearDown() {
    for (const child of this.#children) child.kill("SIGKILL");
    this.model.close();
    await this.run(["sbxctl", "stop"]);
  }

  // Paths are absolute, or relative to the workspace.
  write(path, text, options) {
    const file = resolve(this.workspace, path);
    fs.mkdirSync(dirname(file), { recursive: true });
    fs.writeFileSync(file, text, options);
  }

  read(path) {
    return fs.readFileSync(resolve(this.workspace, path), "utf8");
  }

  has(path) {
    return fs.existsSync(resolve(this.workspace, path));
  }

  // Runs a program on the host, in the workspace. Resolves to {code, stdout, stderr}.
  // Output goes to files, which a process that is left behind cannot hold open as it would a pipe.
  run([program, ...args], { env = {}, cwd = this.workspace } = {}) {
    const directory = fs.mkdtempSync(join(this.root, "output-"));
    const files = ["stdout", "stderr"].map((name) => join(directory, name));
    const descriptors = files.map((file) => fs.openSync(file, "a"));
    const stdio = ["ignore", ...descriptors];
    const child = spawn(program, args, { cwd, env: { ...this.env, PWD: cwd, ...env }, stdio });
    descriptors.forEach((descriptor) => fs.closeSync(descriptor));
    this.#children.add(child);
    return new Promise((done, fail) => {
      child.on("error", fail).on("exit", (code, signal) => {
        const [stdout, stderr] = files.map((file) => this.read(file));
        done({ code: code ?? signal, stdout, stderr });
      });
    });
  }

  // Runs sbxctl, which must succeed, and returns its output.
  async sbxctl(...args) {
    const run = await this.run(["sbxctl", ...args]);
    assert.equal(run.code, 0, `sbxctl ${args.join(" ")}: ${run.stderr}`);
    return run.stdout;
  }

  // Runs `argv`, with `script(model)` as the model, to a successful end. Resolves as `run` does.
  async drive(argv, script, options) {
    const exited = this.run(argv, options);
    const early = exited.then(({ code, stdout, stderr }) => {
      throw new Error(`${this.name} ended early, with ${code}:\n${stdout}\n${stderr}`);
    });
    await Promise.race([this.model.started.then(() => script(this.model)), early]);
    this.model.finish();
    const run = await exited;
    assert.equal(run.code, 0, run.stderr);
    return run;
  }

  // `sbxctl agent FLAGS NAME ARGS`, where ARGS default to the agent's headless run.
  command({ flags = [], args = AGENTS[this.name].args } = {}) {
    return ["sbxctl", "agent", ...flags, this.name, ...args];
  }

  // The options of these three are {flags, args, env, cwd}. A test has one conversation.
  confined(script, options) {
    return this.drive(this.command(options), script, options);
  }

  unconfined(script, options) {
    return this.drive([this.name, ...(options?.args ?? AGENTS[this.name].args)], script, options);
  }

  // Checks that `sbxctl agent` refuses to start the agent, and returns what it said.
  async refused(options) {
    const started = this.model.started.then(() => assert.fail(`${this.name} started`));
    const run = await Promise.race([this.run(this.command(options), options), started]);
    assert.equal(run.code, 125, run.stderr);
    return run.stderr;
  }
}

// Returns test(title, async (fx) => {...}) for the named agent.
export function testsOf(name) {
  return (title, body) =>
    nodeTest(title, { timeout: 180_000 }, async (t) => {
      const fx = new Fixture(name);
      if (process.env.SBX_AGENTS_KEEP) t.diagnostic(fx.root);
      t.after(() => fx.tearDown());
      await fx.setUp();
      await body(fx);
    });
}
