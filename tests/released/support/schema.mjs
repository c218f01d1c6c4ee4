// Flattens JSON schemas into a map from a path, such as "exec.params.tty.rows", to a set of words:
// types, `=VALUE` for each member of an enum, `required`, and `NAME:VALUE` for the rest.
// In a path, `[]` stands for an array's items and `.*` for the members of a map.
import assert from "node:assert/strict";

const TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"];
const LOWER_BOUNDS = ["minimum", "minItems", "minLength"];
const UPPER_BOUNDS = ["maximum", "maxItems", "maxLength", "maxProperties"];

function add(list, path, ...words) {
  list.set(path, new Set([...(list.get(path) ?? []), ...words]));
}

function resolve(document, item) {
  if (!item.$ref) return item;
  const [, ...keys] = item.$ref.split("/");
  const target = keys.reduce((value, key) => value[key], document);
  return resolve(document, target);
}

function flatten(list, document, path, given) {
  const schema = resolve(document, given);
  const values = schema.enum ?? ("const" in schema ? [schema.const] : null);
  const types = values?.map((value) => `=${JSON.stringify(value)}`) ?? [schema.type ?? []].flat();
  add(list, path, ...types);
  for (const name of [...LOWER_BOUNDS, ...UPPER_BOUNDS, "default"]) {
    if (name in schema) add(list, path, `${name}:${JSON.stringify(schema[name])}`);
  }
  for (const choice of schema.oneOf ?? schema.anyOf ?? []) flatten(list, document, path, choice);
  for (const [name, member] of Object.entries(schema.properties ?? {})) {
    flatten(list, document, `${path}.${name}`, member);
  }
  for (const name of schema.required ?? []) add(list, `${path}.${name}`, "required");
  if (schema.items) flatten(list, document, `${path}[]`, schema.items);
  if (typeof schema.additionalProperties === "object") {
    flatten(list, document, `${path}.*`, schema.additionalProperties);
  }
}

export function flattenProtocol(document) {
  const list = new Map();
  const addParams = (path, { params, paramStructure }) => {
    add(list, path, "object");
    params.forEach(({ name, schema, required }, position) => {
      flatten(list, document, `${path}.${name}`, schema);
      if (required) add(list, `${path}.${name}`, "required");
      // A request by position has these four: mode, cwd, command and timeout.
      if (paramStructure !== "by-name" && position < 4) {
        add(list, `${path}.${name}`, `position:${position}`);
      }
    });
  };
  for (const method of document.methods) {
    addParams(`${method.name}.params`, method);
    flatten(list, document, `${method.name}.result`, method.result.schema);
  }
  for (const notice of document["x-notifications"]) addParams(`notify.${notice.name}`, notice);
  flatten(list, document, "error", document.components.schemas.Error);
  for (const [name, { code }] of Object.entries(document.components.errors)) {
    add(list, `code.${name}`, `=${code}`);
  }
  return list;
}

export function flattenTools(tools) {
  const list = new Map();
  for (const { name, inputSchema, outputSchema } of tools) {
    flatten(list, inputSchema, `${name}.params`, inputSchema);
    if (outputSchema) flatten(list, outputSchema, `${name}.result`, outputSchema);
  }
  return list;
}

/** Each line is a path and its words. */
export function parseList(lines) {
  return new Map(lines.map(([path, ...words]) => [path, new Set(words)]));
}

function typeOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return Number.isInteger(value) ? "integer" : typeof value;
}

const isType = (word) => word.startsWith("=") || TYPES.includes(word);
const typeOfWord = (word) => (word.startsWith("=") ? typeOf(JSON.parse(word.slice(1))) : word);
const typesOf = (words) => new Set([...words].filter(isType).map(typeOfWord));
const covers = (types, type) => types.has(type) || (type === "integer" && types.has("number"));
const parentOf = (path) => path.replace(/\.[^.]*$/, "");

/** Whether a schema with `words` still keeps the promise that `word` made. */
function keeps(words, word, isInput) {
  if (words.has(word)) return true;
  if (isType(word)) return covers(words, typeOfWord(word));
  if (word === "required") return isInput;
  const [name, old] = word.split(":");
  const now = [...words].find((other) => other.startsWith(`${name}:`))?.split(":")[1];
  if (LOWER_BOUNDS.includes(name)) return !isInput || !(Number(now) > Number(old));
  if (UPPER_BOUNDS.includes(name)) return !isInput || !(Number(now) < Number(old));
  return false;
}

/** What would break a client that was written for `released`. Additions do not. */
export function breaks(released, today) {
  const found = [];
  for (const path of released.keys()) {
    if (!today.has(path)) found.push(`${path} is gone`);
  }
  for (const [path, words] of today) {
    const old = released.get(path);
    const isInput = path.includes(".params");
    if (isInput && words.has("required") && !old?.has("required") && released.has(parentOf(path))) {
      found.push(`${path} has become required`);
    }
    for (const word of old ?? []) {
      if (!keeps(words, word, isInput)) found.push(`${path} has lost ${word}`);
    }
    const oldTypes = typesOf(old ?? []);
    for (const type of isInput || oldTypes.size === 0 ? [] : typesOf(words)) {
      if (!covers(oldTypes, type)) found.push(`${path} can now be of type ${type}`);
    }
  }
  return found;
}

/** Holds a real value to what `released` says of `path`, and adds the paths it met to `seen`. */
export function checkValue(released, path, value, seen) {
  const types = typesOf(released.get(path));
  assert.ok(types.size === 0 || covers(types, typeOf(value)), `${path}: ${JSON.stringify(value)}`);
  seen.add(path);
  if (typeOf(value) === "array" && released.has(`${path}[]`)) {
    for (const item of value) checkValue(released, `${path}[]`, item, seen);
  }
  if (typeOf(value) !== "object") return;
  for (const [member, words] of released) {
    if (member === path || parentOf(member) !== path || member.endsWith("[]")) continue;
    const name = member.slice(path.length + 1);
    assert.ok(name in value || !words.has("required"), `${member} is missing`);
    for (const key of name === "*" ? Object.keys(value) : [name]) {
      if (key in value) checkValue(released, member, value[key], seen);
    }
  }
}
