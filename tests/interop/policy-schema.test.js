// A validator that we did not write judges the files that the parser's tests judge.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { URL } from "node:url";
import Ajv from "ajv";

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const data = (name) => JSON.parse(read(`tests/unit/policy/data/${name}`));
const ajv = new Ajv({ strictTypes: false });
const validate = ajv.compile(JSON.parse(read("src/policy/policy.schema.json")));

test("the schema accepts valid policies", () => {
  const examples = [...read("docs/policy.md").matchAll(/```json\n([^`]*)/g)];
  const unusual = {
    version: 1,
    deny_read: ["~", "~/a/", "./$b", "./~c", "Ünï/[id] x", "a..b"],
    limits: { memory: "1.5 GiB", cpu_time: 0.5 },
  };
  for (const policy of [data("version-1.json"), unusual, ...examples.map((m) => JSON.parse(m[1]))])
    assert.ok(validate(policy), ajv.errorsText(validate.errors));
});

test("the schema rejects what the parser rejects", () => {
  assert.equal(validate({}), false);
  for (const [field, cause, members, parserOnly] of data("mistakes.json"))
    assert.equal(validate({ version: 1, ...members }), Boolean(parserOnly), `${field} ${cause}`);
});
