/** The views of one prompt and of one compression. */

const TRIGGERS = {
  agent: "called by the agent",
  pressure: "monitor: pressure",
  subtask_completion: "monitor: subtask done",
  low_information: "monitor: low information",
  focus_degradation: "monitor: focus lost",
  background: "background summarizer",
  policy: "your own policy",
  forced: "safety net",
  compact: "the harness's compact",
  truncate: "the harness's truncate",
};

function promptRows(call, prompt, context) {
  const groups = bySteps(prompt);
  const requery = {
    name: "Requery",
    headline: "sent in this call alone",
    content: () => messagesOf(call.requery).map((one) => messageView(one, context.search)),
    open: true,
  };
  return rows(
    "prompt",
    toolsOf(call).map((tools) => messagesRow([tools], context)),
    groups.map((group) => messagesRow(group, context, group === groups.at(-1))),
    call.requery.length > 0 && row(requery),
  );
}

/** The reply, what came back as the model first saw it, and after the last call how the run ended. */
function sequelView(call, { search }) {
  const result = (place) => messageView(firstSent.get(place) ?? recorded[place], search);
  const { status, submission } = data.ending;
  return [
    subheading("The model's reply"),
    call.reply === null ? muted("None was kept.") : messageView(recorded[call.reply], search),
    call.results.length > 0 && [subheading("What came back"), call.results.map(result)],
    call === data.calls.at(-1) && [
      subheading("The run's end", status),
      submission ? body({ kind: "field", label: "submission", text: submission }, search) : muted("It saved no submission."),
    ],
  ];
}

function promptView(ordinal, context) {
  const [call, prompt] = [data.calls[ordinal - 1], promptOf(ordinal)];
  const list = promptRows(call, prompt, context);
  const sequel = html("div", { id: "sequel" }, sequelView(call, context));
  const expand = button("Expand all", () => {
    for (const one of list.children) one.build();
    for (const one of list.children) one.open = true;
  });
  const skip = button("Go to the reply", () => sequel.firstChild.focus(), { class: "skip" });
  const outcome = joined(": ", OUTCOMES[call.outcome], call.refused);
  const pills = [
    outcome && pill(outcome, call.outcome === "compress" ? "memory" : "bad"),
    call.hash && pill(`hash ${call.hash} matches`, "good"),
  ];
  const size = joined(" of ", number(call.tokens), call.budget && number(call.budget));
  const facts = joined(
    " · ",
    `${call.reported ? "" : "about "}${size} tokens`,
    call.cached && `${number(call.cached)} cached`,
    counted(prompt.length + call.requery.length, "message"),
    `call ${ordinal}`,
  );
  const isOwn = ["step", "unanswered"].includes(call.outcome);
  return [
    heading(`${isOwn ? "The prompt for" : "A prompt before"} step ${call.step}`, pills, skip, expand),
    html("div", { class: "beside" }, html("div", {}, subheading("Sent", facts), list), sequel),
  ];
}

function earlierSummaryRow(ordinal, { search }) {
  const earlier = data.compressions[ordinal - 1];
  const text = data.texts[earlier.summary];
  return row({
    name: span(earlier),
    headline: text.replace(/^<.*?>/, ""),
    pills: [pill("earlier summary", "memory")],
    tokens: earlier.summaryTokens,
    content: () => [
      body({ kind: "summary", text }, search),
      link("What this summary replaced", { compression: ordinal, find: search.text }),
    ],
    open: search.inText(text),
  });
}

function compressionView(ordinal, context) {
  const [one, { search }] = [data.compressions[ordinal - 1], context];
  const pills = [
    pill(TRIGGERS[one.trigger] ?? one.trigger, one.trigger === "forced" ? "bad" : "memory"),
    one.timing && pill(one.timing),
  ];
  const onward = data.calls[one.nextCall - 1] && link("See the next prompt", { ...atCall(one.nextCall), find: search.text });
  const replaced = one.replaced.map((item) =>
    item.compression ? earlierSummaryRow(item.compression, context) : messagesRow(messagesOf(item.messages), context),
  );
  const sections = one.sections.map(([title, remark, kind, text]) => [
    subheading(title, remark),
    body({ kind, text: data.texts[text] }, search),
  ]);
  const before = html("div", {}, subheading("What it replaced", `${number(one.spanTokens)} tokens`), rows("replaced", replaced));
  const after = html("div", { id: "summary" }, sections.length ? sections : subheading("Nothing took their place"));
  return [
    heading(`${span(one)}, compressed after step ${one.afterStep}`, pills, onward),
    html("div", { class: "beside" }, before, after),
  ];
}
