import { box, button, COLOURS, element } from "../dom.js";
import { runUpTo } from "../host.js";
import { Viewer } from "./viewer.js";

/** @type {(text: string, colour: string) => HTMLElement} */
function entry(text, colour) {
  const swatch = element("i");
  swatch.style.background = colour;
  return element("span", {}, swatch, text);
}

/**
 * Preview Camera Path's panel.
 * @param {import("../host.js").ComfyNode} node
 * @returns {import("../host.js").Panel}
 */
export function previewPanel(node) {
  const viewer = new Viewer(node);
  const legend = box("legend");
  viewer.element.append(legend);
  viewer.notify(button("Show the path", "Run this node and what it needs, and nothing after it", () => runUpTo(node)));
  return {
    element: viewer.element,
    release: () => viewer.release(),
    sync: () => viewer.shot && viewer.present(viewer.shot, viewer.views),
    async show(output) {
      const preview = await viewer.load(output);
      if (!preview) return;
      const { shot, views } = preview;
      if (viewer.shot) viewer.memory.orbit = null;
      viewer.caption = views.length ? "" : "Connect a scene to see the photo.";
      viewer.notify();
      viewer.present(shot, views);
      legend.replaceChildren(
        entry(`${shot.frames} frames${shot.loop ? ", a loop" : ""}`, COLOURS.path),
        entry(shot.chunks.length ? `${shot.chunks.length + 1} chunks` : "1 chunk", COLOURS.chunk),
        shot.links.length ? entry("loop-closing links", COLOURS.link) : "",
        views.length ? entry("holes, for a model to fill", COLOURS.hole) : "",
        box("hint", "Drag to turn · Shift-drag to slide · Scroll to zoom"),
      );
    },
  };
}
