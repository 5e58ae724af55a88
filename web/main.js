import { app } from "../../scripts/app.js";
import { element } from "./dom.js";
import { Editor } from "./editor/editor.js";
import { addPanel, restoreOutputs } from "./host.js";
import { previewPanel } from "./viewer/preview.js";
import { cameraFilePanel, savedPanel } from "./widgets/files.js";
import { WindowChart } from "./widgets/window_chart.js";

/** @type {Record<string, (node: import("./host.js").ComfyNode) => void>} */
const PANELS = {
  DollyLoopPreviewCameraPath: (node) => addPanel(node, previewPanel(node), { width: 800, height: 380 }),
  DollyLoopCameraKeyframes: (node) => addPanel(node, new Editor(node), { width: 940, height: 500 }),
  DollyLoopWindowScheduler: (node) => addPanel(node, new WindowChart(), { width: 420, height: 240 }),
  DollyLoopLoadCameraPath: (node) => addPanel(node, cameraFilePanel(node), { width: 380, height: 130 }),
  DollyLoopSaveCameraPath: (node) => addPanel(node, savedPanel(), { width: 320, height: 40 }),
  DollyLoopSaveDataset: (node) => addPanel(node, savedPanel(), { width: 320, height: 40 }),
};

app.registerExtension({
  name: "dollyloop.panels",
  init() {
    document.head.append(element("link", { rel: "stylesheet", href: new URL("style.css", import.meta.url).href }));
  },
  /** @param {import("./host.js").ComfyNode} node */
  nodeCreated(node) {
    PANELS[node.comfyClass]?.(node);
  },
  onNodeOutputsUpdated: restoreOutputs,
});
