const data = JSON.parse(byId("data").textContent);

const TRIGGERS = {
  agent: "called by the agent",
  pressure: "monitor: pressure",
  subtask_completion: "monitor: subtask done",
  low_information: "monitor: low information",
  focus_degradation: "monitor: focus lost",
  background: "background summarizer",
  forced: "safety net",
};
const OUTCOMES = { compress: "compress call", requeried: "asked again", refused: "refused", unanswered: "no reply" };

const joined = (separator, ...texts) => texts.filter(Boolean).join(separator);
const span = ({ first, last }) => (first === last ? `Step ${first}` : `Steps ${first}–${last}`);
const callName = (call) => joined(", ", `Step ${call.step}`, OUTCOMES[call.outcome]);

const muted = (text) => html("span", { class: "muted" }, text);
const pill = (text, tone = "") => html("span", { class: `pill ${tone}` }, text);
const rows = (attributes, ...children) => html("div", { class: "rows", ...attributes }, ...children);
const heading = (title, pills, action) =>
  html("div", { class: "bar" }, html("div", { class: "heading" }, html("h2", {}, title), pills), action);
const body = ({ kind, label = "", text }) => html("pre", { class: `body ${kind}`, "data-label": label }, text);
const messageView = ({ role, parts }) =>
  html("div", { class: "message" }, html("span", { class: "role" }, role), parts.map(body));

function message(id) {
  const [role, step, tokens, pieces] = data.messages[id];
  return { role, step, tokens, parts: pieces.map(([kind, label, at]) => ({ kind, label, text: data.texts[at] })) };
}

/** Python rebuilt every prompt. Each call says how many messages it keeps from the last, and which it adds. */
function promptOf(ordinal) {
  const ids = [];
  for (const call of data.calls.slice(0, ordinal)) ids.splice(call.kept, Infinity, ...call.added);
  return ids.map(message);
}

/** A row's content is built when it is first opened, so a prompt of any length appears at once. */
function row({ name, headline, extras = [], content, open = false }) {
  const summary = html("summary", {}, html("b", {}, name), html("code", {}, headline.trim().slice(0, 200)), extras);
  const details = html("details", { class: "row" }, summary);
  details.expand = () => {
    if (details.children.length === 1) details.append(html("div", {}, content()));
    details.open = true;
  };
  details.addEventListener("toggle", () => details.open && details.expand());
  if (open) details.expand();
  return details;
}

/** One step's messages, or one message from before the first step. */
function messagesRow(messages, call, open = false) {
  const [{ role, step: ordinal }] = messages;
  const [step, parts] = [data.steps[ordinal], messages.flatMap((one) => one.parts)];
  const hosted = parts.filter((part) => ["summary", "note"].includes(part.kind)).map((part) => part.label);
  return row({
    name: step ? `Step ${ordinal}` : role,
    headline: step?.headline ?? parts[0]?.text ?? "",
    extras: [
      ...[...new Set(hosted)].map((label) => pill(label, "memory")),
      step?.clippedFrom && step.clippedFrom <= call && pill("clipped", "bad"),
      muted(number(messages.reduce((sum, one) => sum + one.tokens, 0))),
    ],
    content: () => messages.map(messageView),
    open,
  });
}

function promptRows(call, ordinal, messages) {
  const groups = [];
  for (const one of messages) {
    if (one.step && one.step === groups.at(-1)?.[0].step) groups.at(-1).push(one);
    else groups.push([one]);
  }
  const tools = {
    name: "tools",
    headline: data.tools.map((tool) => (tool.function ?? tool).name).join(", "),
    content: () => data.tools.map((tool) => body({ kind: "schema", text: JSON.stringify(tool, null, 2) })),
  };
  const requery = {
    name: "Requery",
    headline: "sent in this call alone",
    content: () => call.requery.map(message).map(messageView),
    open: true,
  };
  return rows(
    { id: "prompt" },
    data.tools.length > 0 && row(tools),
    groups.map((group) => messagesRow(group, ordinal, group === groups.at(-1))),
    call.requery.length > 0 && row(requery),
  );
}

function promptView(ordinal) {
  const [call, messages] = [data.calls[ordinal - 1], promptOf(ordinal)];
  const prompt = promptRows(call, ordinal, messages);
  const expand = html("button", {}, "Expand all");
  expand.onclick = () => prompt.querySelectorAll(".row").forEach((one) => one.expand());
  const isOwn = ["step", "unanswered"].includes(call.outcome);
  const outcome = joined(": ", OUTCOMES[call.outcome], call.refused);
  const pills = [
    outcome && pill(outcome, call.outcome === "compress" ? "memory" : "bad"),
    call.hash && pill(`hash ${call.hash} matches`, "good"),
  ];
  const size = joined(" of ", number(call.tokens), call.budget && number(call.budget));
  const facts = joined(
    " · ",
    `${call.reported ? "" : "About "}${size} tokens`,
    call.cached && `${number(call.cached)} cached`,
    `${number(messages.length + call.requery.length)} messages`,
    `call ${ordinal}`,
  );
  return [
    heading(`${isOwn ? "The prompt for" : "A prompt before"} step ${call.step}`, pills, expand),
    html("p", { class: "muted facts" }, facts),
    prompt,
    call.reply !== null && [html("h3", {}, "The model's reply"), messageView(message(call.reply))],
  ];
}

function earlierSummaryRow(place) {
  const earlier = data.compressions[place];
  return row({
    name: span(earlier),
    headline: earlier.content,
    extras: [pill("earlier summary", "memory"), muted(number(earlier.summaryTokens))],
    content: () => [
      body({ kind: "summary", text: earlier.content }),
      html("a", { href: `#compression=${place + 1}` }, "What this summary replaced"),
    ],
  });
}

function compressionView(ordinal) {
  const one = data.compressions[ordinal - 1];
  const pills = [
    pill(TRIGGERS[one.trigger] ?? one.trigger, one.trigger === "forced" ? "bad" : "memory"),
    one.timing && pill(one.timing),
  ];
  const onward = data.calls[one.nextCall - 1] && html("a", { href: `#call=${one.nextCall}` }, "See the next prompt");
  const title = (text, remark) => html("h3", {}, `${text} `, muted(remark));
  const section = (name, remark, kind, text) => text && [title(name, remark), body({ kind, text })];
  const replaced = one.replaced.map(({ step, compression }) =>
    step ? messagesRow(data.steps[step].messages.map(message), one.nextCall) : earlierSummaryRow(compression),
  );
  return [
    heading(`${span(one)}, compressed after step ${one.afterStep}`, pills, onward),
    html(
      "div",
      { class: "beside" },
      html("div", {}, title("What it replaced", `${number(one.spanTokens)} tokens`), rows({ id: "replaced" }, replaced)),
      html(
        "div",
        { id: "summary" },
        section("Summary", `${number(one.summaryTokens)} tokens`, "summary", one.content),
        section("Remaining work", `placed after step ${one.afterStep}`, "note", one.remainingWork),
        section("Analysis", "not kept in the prompt", "text", one.analysis),
      ),
    ),
  ];
}
