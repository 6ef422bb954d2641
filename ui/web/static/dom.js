// Markup comes only from the server, which has escaped all that a conversation says. Where the
// browser knows trusted types, `parsed` is the one place that can turn a string into elements.
const rules = { createHTML: (html) => html };
const policy = window.trustedTypes?.createPolicy("server", rules) ?? rules;

export const $ = (id) => document.getElementById(id);
export const byTouch = matchMedia("(pointer: coarse)");

export function parsed(html) {
  const template = document.createElement("template");
  template.innerHTML = policy.createHTML(html);
  return template.content;
}

export function make(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

// Changes only what differs, so that focus, a selection and an unfolded call outlast an update.
export function update(element, html) {
  mendChildren(element, parsed(html));
}

function mendChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, at) => {
    const present = old.childNodes[at];
    if (!present) old.append(node);
    else if (!present.isEqualNode(node)) mend(present, node);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function mend(old, fresh) {
  if (old.nodeName !== fresh.nodeName || identity(old) !== identity(fresh)) {
    old.replaceWith(fresh);
  } else if (old.nodeType === Node.TEXT_NODE) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
  } else if (!old.matches("img, time[data-since], time[data-until]")) {
    for (const name of old.getAttributeNames()) {
      if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
    mendChildren(old, fresh);
  }
}

// What has focus must never turn into something else under the user's finger.
function identity(node) {
  return node.dataset && JSON.stringify([{ ...node.dataset }, node.getAttribute("href")]);
}

// Where the focus belongs. On a phone it would bring up the keyboard.
export function rest() {
  if (!byTouch.matches) $($("composer").hidden ? "scroller" : "text").focus();
}

let flashing;

export function flash(text, kind = "error") {
  clearTimeout(flashing);
  const sentence = text.charAt(0).toUpperCase() + text.slice(1);
  Object.assign($("flash"), { textContent: sentence, className: kind, hidden: !text });
  if (text) flashing = setTimeout(flash, 10_000, "");
}
