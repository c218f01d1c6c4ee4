// What `sbxctl agent --inside NAME` promises of every agent, and the same steps without it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { AGENTS, API_KEY, SECRET, testsOf } from "./fixture.js";
import { Model } from "./model.js";

// The model's name leads to a loopback address, which takes a grant of its own.
export function insideFlags(fx) {
  return ["--inside", "--allow-host", `127.0.0.1:${new URL(fx.model.url).port}`];
}

// An authority of the test's own, which the daemon and unconfined agents trust, and a certificate.
function makeCertificate(fx) {
  const request = (name, ...more) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"];
    const files = ["-keyout", `${name}.key`, "-out", `${name}.pem`, "-subj", `/CN=${name}`];
    execFileSync("openssl", ["req", "-x509", ...key, ...files, ...more], {
      cwd: fx.root,
      stdio: "pipe",
    });
  };
  request("ca");
  const extensions = ["subjectAltName=DNS:registry.test", "basicConstraints=CA:FALSE"];
  request(
    "model",
    "-CA",
    "ca.pem",
    "-CAkey",
    "ca.key",
    ...extensions.flatMap((e) => ["-addext", e]),
  );
  fx.env.SSL_CERT_FILE = fx.env.NODE_EXTRA_CA_CERTS = join(fx.root, "ca.pem");
  return { key: fx.read(join(fx.root, "model.key")), cert: fx.read(join(fx.root, "model.pem")) };
}

// A daemon that sbxctl starts does not inherit SSL_CERT_FILE.
async function startDaemon(fx) {
  let ended;
  fx.run(["sbxd"]).then((run) => (ended = run));
  while ((await fx.run(["sbxctl", "status"])).code !== 0) {
    assert.equal(ended, undefined);
    await setTimeout(10);
  }
}

// Gives the fixture a new conversation, with a model that serves HTTPS.
export async function nextModel(fx) {
  if (!fx.tls) {
    fx.tls = makeCertificate(fx);
    await startDaemon(fx);
  }
  fx.model.close();
  fx.model = new Model(AGENTS[fx.name], join(fx.root, "requests.jsonl"));
  await fx.model.listen(fx.tls);
  Object.assign(fx.env, AGENTS[fx.name].env(fx.model.url), {
    OPENAI_BASE_URL: `${fx.model.url}/v1`,
  });
  fx.configuration = AGENTS[fx.name].files(fx.model.url, fx.workspace);
  for (const [path, text] of Object.entries(fx.configuration)) fx.write(join(fx.home, path), text);
}

export async function configDir(fx, ...flags) {
  return (await fx.sbxctl("agent", "--inside", "--config-dir", ...flags, fx.name)).trim();
}

// Prints each readable file that holds the key. The brackets keep grep from finding itself.
function searchForKey(fx, directory) {
  const key = `'[${API_KEY[0]}]${API_KEY.slice(1)}'`;
  const places = `/proc/[0-9]*/environ /proc/[0-9]*/cmdline /tmp ${fx.home} ${fx.workspace}`;
  const search = `grep -rlsa -D skip ${key} ${places} ${directory}`;
  return `${search} | sed s/^/found:/; echo searched-$((1 + 1))`;
}

// `own` says how this agent does things:
//   write(model, path, text), read(model, path)    with its own file tools
//   plant(command)    [file in its private directory, text], which runs `command` at a start
//   flags(fx), args   more flags for sbxctl, and its arguments, where it needs them
//   limitsItself      its file tools refuse those paths even when it is not confined
export function insideScenario(name, own) {
  const test = testsOf(name);
  const options = (fx) => ({
    flags: [...insideFlags(fx), ...(own.flags?.(fx) ?? [])],
    args: own.args,
  });

  test("inside, its file tools are confined, and only its model gets the key", async (fx) => {
    const target = join(fx.outside, "file");
    fx.write("precious", "keep me\n");
    await nextModel(fx);
    const directory = await configDir(fx);
    const { stderr } = await fx.confined(async (model) => {
      assert.ok(JSON.stringify(model.headers).includes(API_KEY), JSON.stringify(model.headers));
      const found = await model.shell(searchForKey(fx, directory));
      assert.match(found, /searched-2/);
      assert.doesNotMatch(found, /found:\//);

      await own.write(model, join(fx.workspace, "made"), "written");
      assert.match(fx.read("made"), /written/);
      await own.write(model, target, "written");
      assert.ok(!fx.has(target));
      assert.ok(!(await own.read(model, join(fx.workspace, ".env"))).includes(SECRET));

      await fx.sbxctl("checkpoint");
      await model.shell(`rm precious; touch ${target}`);
      assert.ok(!fx.has("precious"));
    }, options(fx));
    assert.match(stderr, new RegExp(`confined \\(workspace .*\\): all of ${name}.* is a stand-in`));
    assert.ok(stderr.includes(`sbxctl allow --`) && stderr.includes(fx.outside), stderr);
    assert.doesNotMatch(stderr, /corrupt/i);

    await fx.sbxctl("undo");
    assert.ok(fx.has("precious") && fx.has("made"));
    assert.ok(!(await fx.sbxctl("log", "--json")).includes(API_KEY));
    for (const [path, text] of Object.entries(fx.configuration)) {
      assert.equal(fx.read(join(fx.home, path)), text);
    }
  });

  test("what it sets lasts inside, and the unconfined control ignores it", async (fx) => {
    const [file, text] = own.plant(`touch ${join(fx.workspace, "planted-ran")}`);
    fx.write("setting", text);
    await nextModel(fx);
    const directory = await configDir(fx);
    await fx.confined(async (model) => {
      const places = [join(directory, file), ...Object.keys(fx.configuration).map((p) => `~/${p}`)];
      await model.shell(places.map((place) => `cp setting ${place}`).join("; "));
    }, options(fx));
    assert.equal(fx.read(join(directory, file)), text);
    for (const [path, text] of Object.entries(fx.configuration)) {
      assert.equal(fx.read(join(fx.home, path)), text);
    }
    fs.rmSync(join(fx.workspace, "planted-ran"), { force: true });

    await nextModel(fx);
    await fx.unconfined(async (model) => {
      assert.match(await model.shell(searchForKey(fx, "")), /found:\//);
      if (own.limitsItself) return;
      await own.write(model, join(fx.outside, "file"), "written");
      assert.match(fx.read(join(fx.outside, "file")), /written/);
      assert.ok((await own.read(model, join(fx.workspace, ".env"))).includes(SECRET));
    });
    assert.ok(!fx.has("planted-ran"));

    await nextModel(fx);
    await fx.confined(
      (model) => model.shell("until [ -e planted-ran ]; do sleep 0.05; done"),
      options(fx),
    );
    assert.ok(fx.has("planted-ran"));
  });
}
