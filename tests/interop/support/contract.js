// Holds a connection's traffic against proto/openrpc.json, and notes what has been seen.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import { source } from "./fixture.js";

export const document = JSON.parse(readFileSync(join(source, "proto/openrpc.json"), "utf8"));
const { methods, "x-notifications": notifications, components } = document;

// Strict mode refuses a misspelt keyword, which would otherwise accept anything.
const ajv = new Ajv({ strictTypes: false, allErrors: true, keywords: ["components"] });
ajv.addSchema({ components }, "sbx");
const compiled = new Map();

function validate(schema, value, what) {
  const text = JSON.stringify(schema).replaceAll('"#/components', '"sbx#/components');
  if (!compiled.has(text)) compiled.set(text, ajv.compile(JSON.parse(text)));
  const check = compiled.get(text);
  assert.ok(check(value), `${what}: ${JSON.stringify(check.errors)} in ${JSON.stringify(value)}`);
}

function named(list, name) {
  return list.find((entry) => entry.name === name) ?? assert.fail(`${name} is not described`);
}

/** Everything that the document describes and that no checked traffic has shown yet. */
export const unseen = new Set([
  ...[...methods, ...notifications].flatMap(({ name, params }) => [
    name,
    ...params.map((param) => `${name} ${param.name}`),
  ]),
  ...Object.keys(components.errors),
]);

function checkParams(method, params = {}) {
  if (Array.isArray(params)) {
    assert.notEqual(method.paramStructure, "by-name");
    params = Object.fromEntries(params.map((value, i) => [method.params[i].name, value]));
  }
  for (const { name, required } of method.params) {
    assert.ok(!required || name in params, `${method.name} lacks ${name}`);
  }
  for (const [name, value] of Object.entries(params)) {
    validate(named(method.params, name).schema, value, `${method.name} ${name}`);
    unseen.delete(`${method.name} ${name}`);
  }
  unseen.delete(method.name);
}

function checkError(request, error) {
  validate(components.schemas.Error, error, "error");
  const name = error.data.code;
  assert.equal(error.code, components.errors[name].code);
  if (!["PARSE_ERROR", "INVALID_REQUEST", "METHOD_NOT_FOUND"].includes(name)) {
    const listed = named(methods, request.method).errors.map((entry) => entry.$ref);
    assert.ok(listed.includes(`#/components/errors/${name}`), `${request.method} gave ${name}`);
  }
  unseen.delete(name);
}

/** The params of a request that failed are not checked: they may be wrong on purpose. */
export function checkTraffic({ sent, received }) {
  for (const { jsonrpc, ...message } of received.flat()) {
    assert.equal(jsonrpc, "2.0");
    const request = sent.flat().find(({ id }) => id === message.id);
    const shape = Object.keys(message).sort().join();
    if (shape === "method,params") {
      checkParams(named(notifications, message.method), message.params);
    } else if (shape === "error,id") {
      checkError(request, message.error);
    } else {
      assert.equal(shape, "id,result");
      const method = named(methods, request.method);
      checkParams(method, request.params);
      validate(method.result.schema, message.result, `${method.name} result`);
    }
  }
}
