/**
 * An element with properties and children. Strings become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @type {(text: string, title: string, onclick: () => void) => HTMLButtonElement} */
export const button = (text, title, onclick) => element("button", { type: "button", title, onclick }, text);

/** @type {(name: string, ...children: (Node | string)[]) => HTMLDivElement} */
export const box = (name, ...children) => element("div", { className: `dollyloop-${name}` }, ...children);

export const COLOURS = {
  text: "#d8dee9",
  faint: "#8b93a1",
  grid: "#ffffff1f",
  back: "#14171c",
  path: "#5cc8ff",
  camera: "#ffffff",
  key: "#ffc247",
  chosen: "#ff8a3d",
  chunk: "#7ee08a",
  link: "#c79bff",
  hole: "#ff3d8b",
};
