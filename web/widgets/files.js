import { box, button, element } from "../dom.js";
import { commit, upload, widgetOf } from "../host.js";

/** @typedef {import("../host.js").Panel} Panel */

/**
 * Load Camera Path's panel: an upload button, and what the last run assumed.
 * @param {import("../host.js").ComfyNode} node
 * @returns {Panel}
 */
export function cameraFilePanel(node) {
  const help = "Or drop a file on this node. For COLMAP, or a .gltf with a .bin, pick the files together.";
  const notes = box("text", help);

  /** @param {File[]} files */
  async function send(files) {
    // Files that belong together find each other by name, so they get a folder in which none is renamed.
    const folder = files.length > 1 ? `cameras/${new Date().toISOString().replace(/\D/g, "")}` : "cameras";
    try {
      const names = await Promise.all(files.map((file) => upload(file, folder)));
      const main = names.find((name) => /\/images\.(txt|bin)$|\.gltf$/i.test(name)) ?? names[0];
      const { values } = widgetOf(node, "file").options;
      if (!values.includes(main)) values.push(main);
      commit(node, "file", main);
      notes.textContent = `Uploaded ${main}. Run to see how it is read.`;
    } catch (error) {
      notes.textContent = `The upload failed (${error}). Copy the file into ComfyUI's input/cameras folder instead.`;
    }
  }

  const picker = element("input", { type: "file", multiple: true, hidden: true });
  picker.onchange = async () => {
    if (picker.files?.length) await send([...picker.files]);
    picker.value = "";
  };
  node.onDragOver = (/** @type {DragEvent} */ event) => Boolean(event.dataTransfer?.types.includes("Files"));
  node.onDragDrop = (/** @type {DragEvent} */ event) => {
    const files = [...(event.dataTransfer?.files ?? [])];
    if (files.length) send(files);
    return files.length > 0;
  };
  const panel = box(
    "files",
    picker,
    button("Upload a camera file", help, () => picker.click()),
    notes,
  );
  panel.ondragover = (event) => {
    if (node.onDragOver(event)) event.preventDefault(); // or the browser would not let the file drop here
  };
  panel.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation();
    node.onDragDrop(event);
  };
  return { element: panel, show: (output) => notes.replaceChildren(output.text?.join("\n") ?? help) };
}

/**
 * A saver's panel: where its last run wrote.
 * @returns {Panel}
 */
export function savedPanel() {
  const notes = box("text", "Nothing saved yet.");
  return {
    element: box("files", notes),
    show: (output) => notes.replaceChildren(`Saved output/${output.text?.at(-1)?.replace(/ \[output\]$/, "")}`),
  };
}
