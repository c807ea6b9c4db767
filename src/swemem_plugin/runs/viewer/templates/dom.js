"use strict";

const byId = (id) => document.getElementById(id);
const number = new Intl.NumberFormat("en-US").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const joined = (separator, ...texts) => texts.filter(Boolean).join(separator);

/** Strings become text nodes, so nothing from a trajectory is ever parsed as markup. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const muted = (text) => html("span", { class: "muted" }, text);
const pill = (text, tone = "") => html("span", { class: `pill ${tone}` }, text);
const button = (text, onclick, attributes = {}) => Object.assign(html("button", attributes, text), { onclick });
const subheading = (text, remark) => html("h3", { tabindex: -1 }, `${text} `, remark && muted(remark));
const heading = (title, pills, ...actions) =>
  html("div", { class: "bar" }, html("div", { class: "heading" }, html("h2", { tabindex: -1 }, title), pills), actions);
