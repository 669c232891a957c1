// Builds elements. Strings become text nodes, so no label is ever read as markup.

export const byId = (id) => document.getElementById(id);

export const percent = (share) => `${Math.round(100 * share)}%`;

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS(byId("field").namespaceURI, tag), attributes, children);
}

export function button(attributes, onClick, ...children) {
  const element = html("button", attributes, ...children);
  element.addEventListener("click", onClick);
  return element;
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
