import { box, button, element } from "../dom.js";
import { commit, upload, widgetOf } from "../host.js";

/** @typedef {import("../host.js").Panel} Panel */

const NEEDS_PARTNER = /^(cameras|images)\.txt$|\.(bin|gltf)$/i;
const PARTNERS = /^cameras\.(txt|bin)\/images\.\1$|\.gltf\/.*\.bin$/i;

/** @type {(a: File, b: File) => boolean} */
const arePartners = (a, b) => PARTNERS.test(`${a.name}/${b.name}`) || PARTNERS.test(`${b.name}/${a.name}`);

/**
 * What to load out of an upload: the file that leads to the others, or the folder if each frame has a file.
 * @type {(names: string[], folder: string) => string}
 */
function mainOf(names, folder) {
  if (names.length > 1 && names.every((name) => /\d[^/]*\.txt$/i.test(name))) return folder;
  return names.find((name) => /\/images\.(txt|bin)$|\.gltf$/i.test(name)) ?? names[0];
}

/**
 * Load Camera Path's panel: an upload button, and what the last run assumed.
 * @param {import("../host.js").ComfyNode} node
 * @returns {Panel}
 */
export function cameraFilePanel(node) {
  const help = "Or drop a file on this node. Pick files that belong together at once, as COLMAP's two do.";
  const notes = box("text", help);

  /** @type {File | undefined} the last upload, if it was one file, whose partner may come next */
  let lone;

  /** @param {File[]} picked */
  async function send(picked) {
    const files = lone && picked.length === 1 && arePartners(lone, picked[0]) ? [lone, picked[0]] : picked;
    lone = files.length === 1 ? files[0] : undefined;
    // Files that belong together find each other by name, so they get a folder that holds no other export.
    const apart = files.length > 1 || NEEDS_PARTNER.test(files[0].name);
    const folder = apart ? `cameras/${new Date().toISOString().replace(/\D/g, "")}` : "cameras";
    try {
      const names = [];
      for (const file of files) names.push(await upload(file, folder)); // in turn, since there may be thousands
      const main = mainOf(names, folder);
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
