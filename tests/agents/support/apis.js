// The four model APIs. Each can list a request's tools and tool results, and write a reply, which
// is {text} or {id, name, args}, as a list of server-sent events.

const flatten = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");

const anthropic = {
  path: /\/messages$/,
  tools: (body) => body.tools ?? [],
  results: (body) =>
    body.messages
      .flatMap((message) => message.content)
      .filter((part) => part.type === "tool_result")
      .map((part) => ({ id: part.tool_use_id, text: flatten(part.content) })),
  whole: ({ text }, body) => ({
    id: "msg_side",
    type: "message",
    role: "assistant",
    model: body.model,
    content: [{ type: "text", text }],
    stop_reason: "end_turn",
    usage: { input_tokens: 1, output_tokens: 1 },
  }),
  events({ text, id, name, args }, body) {
    const whole = anthropic.whole({ text }, body);
    const message = { ...whole, id: `msg_${id ?? "text"}`, content: [], stop_reason: null };
    const block = id ? { type: "tool_use", id, name, input: {} } : { type: "text", text: "" };
    const delta = id
      ? { type: "input_json_delta", partial_json: JSON.stringify(args) }
      : { type: "text_delta", text };
    const stop = { stop_reason: id ? "tool_use" : "end_turn" };
    return [
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: stop, usage: whole.usage },
      { type: "message_stop" },
    ];
  },
};

const responses = {
  path: /\/responses$/,
  tools: (body) =>
    (body.tools ?? []).flatMap((tool) =>
      tool.type === "namespace"
        ? tool.tools.map((inner) => ({ ...inner, namespace: tool.name }))
        : [{ name: tool.type, ...tool }],
    ),
  results: (body) =>
    body.input
      .filter((item) => /_output$/.test(item.type))
      .map((item) => ({ id: item.call_id, text: flatten(item.output) })),
  // A string for `args` calls a tool that takes free text, such as apply_patch.
  events({ text, id, name, args }, body) {
    const namespace = responses.tools(body).find((tool) => tool.name === name)?.namespace;
    const call =
      typeof args === "string"
        ? { type: "custom_tool_call", input: args }
        : { type: "function_call", arguments: JSON.stringify(args) };
    const item = id
      ? { ...call, call_id: id, name, namespace }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text }] };
    const response = { id: `resp_${id ?? "text"}` };
    return [
      { type: "response.created", response },
      { type: "response.output_item.done", item },
      { type: "response.completed", response },
    ];
  },
};

const gemini = {
  path: /:(stream)?generateContent$/i,
  tools: (body) => (body.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []),
  results: (body) =>
    body.contents
      .flatMap((content) => content.parts)
      .flatMap((part) => part.functionResponse ?? [])
      .map(({ id, response }) => ({ id, text: Object.values(response).join("\n") })),
  whole({ text, id, name, args }) {
    const parts = [id ? { functionCall: { id, name, args } } : { text }];
    return { candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }] };
  },
  events: (reply) => [gemini.whole(reply)],
};

const chat = {
  path: /\/chat\/completions$/,
  tools: (body) => (body.tools ?? []).map((tool) => tool.function),
  results: (body) =>
    body.messages
      .filter((message) => message.role === "tool")
      .map((message) => ({ id: message.tool_call_id, text: flatten(message.content) })),
  events({ text, id, name, args }) {
    const call = { name, arguments: JSON.stringify(args) };
    const delta = id
      ? { tool_calls: [{ index: 0, id, type: "function", function: call }] }
      : { content: text };
    return [
      { choices: [{ index: 0, delta: { role: "assistant", ...delta } }] },
      { choices: [{ index: 0, delta: {}, finish_reason: id ? "tool_calls" : "stop" }] },
    ];
  },
};

export const APIS = [anthropic, responses, gemini, chat];
