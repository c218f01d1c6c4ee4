// A program that was built against the released libsbx runs with today's.
import assert from "node:assert/strict";
import { join } from "node:path";
import { build, linuxTest, test } from "../interop/support/fixture.js";
import { read, succeeds } from "./support/release.mjs";

const program = (name) => join(build, "tests/released", name);

test("a client of the released header works", async (fx) => {
  await fx.startDaemon();
  assert.equal(await succeeds(fx, program("client"), fx.workspace), "done\n");
});

test("layouts, constants and prototypes are those of the released header", async (fx) => {
  const released = await succeeds(fx, program("abi-released"));
  assert.doesNotMatch(released, /typed 0/);
  assert.equal(await succeeds(fx, program("abi-today")), released);
});

linuxTest("the soname and the exported functions are still there", async (fx) => {
  const library = join(build, "libsbx.so.0");
  assert.match(await succeeds(fx, "readelf", "-d", library), /SONAME.*\[libsbx\.so\.0\]/);
  const exported = await succeeds(fx, "nm", "-D", "--defined-only", library);
  const functions = [...read("sbx.h").matchAll(/^SBX_API .*?(sbx_\w+)\(/gm)];
  assert.equal(functions.length, 12);
  for (const [, name] of functions) assert.match(exported, new RegExp(` T ${name}(@@.*)?$`, "m"));
});
