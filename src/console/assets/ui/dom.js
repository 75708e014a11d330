// Makes and updates elements. Nothing here parses markup, so text stays text.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * The handlers that an element was made with, which an update carries over.
 * @type {WeakMap<Node, Attributes>}
 */
const handlers = new WeakMap();

/**
 * @template {string} S
 * @param {S} selector a tag and its classes, such as "div.card"
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {S extends `${infer Tag}.${string}` ? ElementOf<Tag> : ElementOf<S>}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = fill(document.createElement(tag), attributes, children);
  if (classes.length > 0) element.classList.add(...classes);
  return /** @type {any} */ (element);
}

/**
 * @template Tag
 * @typedef {Tag extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Tag] : HTMLElement} ElementOf
 */

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Makes the element's content that of `fresh`, and keeps the nodes that stay, with their focus and selection.
 * @param {Element} element
 * @param {Element} fresh
 */
export function update(element, fresh) {
  const [old, wanted] = [[...element.childNodes], [...fresh.childNodes]];
  for (const extra of old.slice(wanted.length)) extra.remove();
  wanted.forEach((node, index) => (old[index] ? updateNode(old[index], node) : element.append(node)));
}

/**
 * @param {ChildNode} node
 * @param {ChildNode} fresh
 */
function updateNode(node, fresh) {
  if (node.nodeName !== fresh.nodeName) return node.replaceWith(fresh);
  if (!(node instanceof Element && fresh instanceof Element)) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.hasAttribute("data-in-use")) return;
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const dropped = Object.fromEntries(Object.keys(handlers.get(node) ?? {}).map((name) => [name, null]));
  Object.assign(node, dropped, handlers.get(fresh));
  handlers.set(node, handlers.get(fresh) ?? {});
  update(node, fresh);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") handlers.set(element, { ...handlers.get(element), [name]: value });
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...flatten(children));
  return Object.assign(element, handlers.get(element));
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
const flatten = (child) => (Array.isArray(child) ? child.flatMap(flatten) : child ? [child] : []);
