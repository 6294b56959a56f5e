// Views describe the whole page with `h`, and `redraw` changes only what differs. So a poll leaves
// focus, selection and scroll alone, and no text is ever read as markup.

const SVG = "http://www.w3.org/2000/svg";
const described = new WeakMap();
const mounts = new Map();
/** The box whose keystroke is being handled. */
let typedInto = null;

/** `h("td.number", { title }, ...children)`. The properties may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const first = children[0];
  const hasProps = first?.constructor === Object && !first.tag;
  const props = hasProps ? { ...children.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return { tag, props, children };
}

export function mount(element, view) {
  mounts.set(element, view);
}

export function redraw() {
  // Removing a focused input fires its change event, in the middle of a redraw.
  if (redraw.isRunning) return queueMicrotask(redraw);
  redraw.isRunning = true;
  const focused = document.activeElement;
  try {
    for (const [element, view] of mounts) patchChildren(element, [view()]);
  } finally {
    redraw.isRunning = false;
  }
  if (focused === document.activeElement || document.activeElement !== document.body) return;
  // It was moved or removed. The keyboard should not have to start from the top again.
  const heir = focused?.isConnected ? focused : document.querySelector("dialog[open] h2, main");
  heir?.focus({ preventScroll: true });
}

/** A child with no key is known by its place, which an absent sibling does not shift. */
function* keyed(children, path = "") {
  for (const [index, child] of children.entries()) {
    if (Array.isArray(child)) yield* keyed(child, `${path}${index}.`);
    else if (child === null || child === undefined || child === false || child === "") continue;
    else yield [`${path}${child.props?.key ?? index}:${child.tag ?? "text"}`, child];
  }
}

function patchChildren(parent, children) {
  const wanted = new Map(keyed(children));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = described.get(node)?.key;
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(child, parent);
    if (child.tag) {
      patchChildren(node, child.children);
      patchProps(node, described.get(node)?.props ?? {}, child.props);
    } else if (node.data !== String(child)) {
      node.data = child;
    }
    described.set(node, { key, props: child.props });
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create({ tag }, parent) {
  if (!tag) return document.createTextNode("");
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function patchProps(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (name === "checked") element.checked = Boolean(value);
    else if (name === "key" || value === before[name]) continue;
    else if (name === "value") setValue(element, value ?? "");
    else if (name.startsWith("on")) element[name] = value ? thenRedraw(value) : null;
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("aria-") && typeof value === "boolean") element.setAttribute(name, value);
    else if (value === null || value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
}

/** What is being typed is never replaced by its tidied form. Any other change shows, focus or not. */
function setValue(element, value) {
  if (element !== typedInto) element.value = value;
}

function thenRedraw(handler) {
  return (event) => {
    if (event.currentTarget.getAttribute("aria-disabled") === "true") return;
    const result = handler(event);
    typedInto = event.type === "input" ? event.target : null;
    redraw();
    typedInto = null;
    if (result instanceof Promise) result.finally(redraw);
  };
}
