// Reads the frozen files, and fills in what depends on where a test runs.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { source } from "../../interop/support/fixture.js";

export const read = (name) => fs.readFileSync(join(source, "tests/released/0.1.0", name), "utf8");

/** The words of each line. */
export const readWords = (name) =>
  read(name)
    .trim()
    .split("\n")
    .map((line) => line.split(" "));

/** Replaces the placeholders that README.md lists. */
export function fill(text, root) {
  const sha256 = (path) => createHash("sha256").update(path).digest("hex");
  return text
    .replaceAll("@ROOT@", root)
    .replace(/@SHA256:(\d+):([^@]*)@/g, (_, digits, path) => sha256(path).slice(0, digits))
    .replace(/@LENGTH:([^@]*)@/g, (_, path) => String(Buffer.byteLength(path)).padStart(4, "0"));
}

/** Makes the files, links and directories that a frozen tree lists, and returns the entries. */
export function restore(fx, name) {
  const entries = JSON.parse(fill(read(name), fx.root));
  for (const { path, text, link } of entries) {
    const isDirectory = text === undefined && link === undefined;
    fs.mkdirSync(isDirectory ? path : dirname(path), { recursive: true, mode: 0o700 });
    if (text !== undefined) fs.writeFileSync(path, text, { mode: 0o600 });
    if (link !== undefined) fs.symlinkSync(link, path);
  }
  return entries;
}

/** Runs a program, which must exit with `status`, and returns its stdout. */
export async function exits(fx, status, ...argv) {
  const { code, stdout, stderr } = await fx.run(argv);
  assert.equal(code, status, `${argv.join(" ")} gave ${code}: ${stderr}`);
  return stdout.toString();
}

export const succeeds = (fx, ...argv) => exits(fx, 0, ...argv);
