// Members' words reach the document only through `make`, and so only as text.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (element instanceof type) return element;
  throw new TypeError(`the page has no ${type.name} with the id ${id}`);
}

/** @param {string} id @param {...(Node | string)} children */
export function fill(id, ...children) {
  find(id, HTMLElement).replaceChildren(...children);
}

/** @param {string} tag @param {...(Node | string)} children */
export function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/** The same for a name on every page. @param {string} name */
export function colourOf(name) {
  let hash = 0;
  for (const character of name) hash = (hash * 31 + character.charCodeAt(0)) % 99_991;
  // Steps of the golden angle set names apart that differ by one digit.
  return `oklch(0.79 0.14 ${Math.round(hash * 137.508) % 360})`;
}

/** Whether an id looks like that of a bot, which gives way to people. @param {string} id */
export function isBot(id) {
  return /^@bot-\d/.test(id);
}

/** A list item in a member's colour. @param {string} name @param {...(Node | string)} children */
export function itemOf(name, ...children) {
  const item = make("li", make("bdi", name), ...children);
  item.style.setProperty("--member", colourOf(name));
  return item;
}
