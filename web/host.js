// All that the panels need from ComfyUI's frontend.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

/**
 * @typedef {any} ComfyNode
 * @typedef {object} Panel
 * @property {HTMLElement} element
 * @property {(output: any) => void} show takes what the node's last run sent
 * @property {() => void} [sync] the node's widgets may have changed
 * @property {() => void} [release] frees what the browser would not; the panel may be shown again afterwards
 */

/** @type {WeakMap<ComfyNode, Panel>} */
const panels = new WeakMap();

/** @type {(node: ComfyNode, hook: string, listener: (...values: any[]) => void) => void} */
export function after(node, hook, listener) {
  const earlier = node[hook];
  /** @param {any[]} values */
  node[hook] = function (...values) {
    const result = earlier?.apply(this, values);
    listener(...values);
    return result;
  };
}

/**
 * Puts a panel under a node's widgets. It stores nothing in the workflow.
 * @param {ComfyNode} node
 * @param {Panel} panel
 * @param {{width: number, height: number}} least
 */
export function addPanel(node, panel, { width, height }) {
  panels.set(node, panel);
  panel.element.classList.add("dollyloop");
  panel.element.style.minHeight = `${height}px`;
  const options = { serialize: false, margin: 8, getMinHeight: () => height + 16 };
  node.addDOMWidget("dollyloop_panel", "dollyloop_panel", panel.element, options).serialize = false;
  node.setSize([Math.max(node.size[0], width), node.computeSize()[1]]);
  after(node, "onExecuted", (output) => panel.show(output));
  after(node, "onRemoved", () => {
    panel.release?.();
    panel.element.dataset.leftBy = node.id;
  });
  // Undoing builds each node anew under its old id, and Nodes 2.0 then keeps the old node's element on the page.
  after(node, "onAdded", () => {
    delete panel.element.dataset.leftBy;
    document.querySelector(`.dollyloop[data-left-by="${CSS.escape(node.id)}"]`)?.replaceWith(panel.element);
  });
  for (const hook of ["onAdded", "onConfigure", "onConnectionsChange"]) after(node, hook, () => panel.sync?.());
  for (const widget of node.widgets) after(widget, "callback", () => panel.sync?.());
}

/**
 * Undoing and switching tabs build the nodes anew; this gives them their last outputs back.
 * @param {Record<string, any>} outputs
 */
export function restoreOutputs(outputs) {
  for (const graph of [app.rootGraph, ...app.rootGraph.subgraphs.values()]) {
    for (const node of graph.nodes) {
      const output = outputs[graph === app.rootGraph ? node.id : `${graph.id}:${node.id}`];
      if (output) panels.get(node)?.show(output);
    }
  }
}

/** @type {(node: ComfyNode, name: string) => any} */
export const widgetOf = (node, name) => node.widgets.find((/** @type {any} */ widget) => widget.name === name);

/** @type {(node: ComfyNode, name: string) => boolean} */
export const isWired = (node, name) =>
  node.inputs.some((/** @type {any} */ input) => input.name === name && input.link != null);

/**
 * Sets a widget as one step of ComfyUI's own undo history.
 * @type {(node: ComfyNode, name: string, value: string) => void}
 */
export function commit(node, name, value) {
  const widget = widgetOf(node, name);
  app.canvas.emitBeforeChange();
  widget.value = value;
  widget.callback?.(value);
  app.canvas.emitAfterChange();
  app.canvas.setDirty(true, true);
}

/** @type {(id: string) => void} */
export const runCommand = (id) => app.extensionManager.command.execute(id);

/**
 * Runs this node and what it needs, and nothing after it.
 * @param {ComfyNode} node
 */
export function runUpTo(node) {
  app.canvas.selectItems([node]);
  runCommand("Comfy.QueueSelectedOutputNodes");
}

/** @type {(filename: string) => string} */
export const tempUrl = (filename) => api.apiURL(`/view?${new URLSearchParams({ filename, type: "temp" })}`);

/**
 * Uploads a file to a subfolder of the input folder, and returns the name that it got there.
 * @type {(file: File, subfolder: string) => Promise<string>}
 */
export async function upload(file, subfolder) {
  const body = new FormData();
  body.append("image", file);
  body.append("subfolder", subfolder);
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!response.ok) throw new Error(`${response.status} ${response.statusText}`);
  return `${subfolder}/${(await response.json()).name}`;
}
