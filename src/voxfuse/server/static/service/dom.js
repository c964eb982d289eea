// Building elements. Text only ever goes in as text.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) {
    made.append(child instanceof Node ? child : text(child));
  }
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.map((child) => (child instanceof Node ? child : text(child))));
  return made;
}

export function table(className, header, rows) {
  const line = (tag, [first, ...others]) =>
    element("tr", "", element("th", "", first), ...others.map((one) => element(tag, "", one)));
  const body = element("tbody", "", ...rows.map((row) => line("td", row)));
  return element("table", className, element("thead", "", line("th", header)), body);
}

function text(content) {
  const node = new Text();
  node.textContent = content;
  return node;
}
