import { box, COLOURS } from "../dom.js";
import { fovFromFocal } from "../math/camera.js";
import { WorldPane } from "./pane.js";
import { drawFloor, drawStandIn } from "./stage.js";

const BAR = 22; // kept free above and below the picture, for its captions

/** The view through the camera, with the holes that a model would have to fill. */
export class Through extends WorldPane {
  element = box("pane", this.canvas);

  /** @param {import("./viewer.js").Viewer} viewer */
  constructor(viewer) {
    super();
    this.viewer = viewer;
    this.onPress((_, event) => viewer.tools?.pressThrough(event));
    this.onWheel((notches) => viewer.tools?.wheelThrough(notches));
  }

  /** @param {import("./data.js").Shot} shot */
  draw(shot) {
    if (!this.begin()) return;
    const { pen, viewer } = this;
    const views = viewer.viewsAt(viewer.memory.time);
    this.camera = shot.at(viewer.memory.time);
    this.near = shot.focus / 100;
    const [fx, fy] = this.camera.lens;
    const width = Math.floor(Math.min(this.width, ((this.height - 2 * BAR) * fy) / fx));
    const height = Math.round((width * fx) / fy);
    if (width < 1 || height < 1) return;
    const [left, top] = [this.width - width, this.height - height].map((spare) => Math.round(spare / 2));
    this.frame = [left, top, width, height];

    pen.save();
    pen.beginPath();
    pen.rect(left, top, width, height);
    pen.clip();
    const renderer = views.length ? viewer.renderer : null;
    pen.fillStyle = renderer ? COLOURS.hole : "#20252d";
    pen.fill();
    if (renderer) {
      for (let x = left; x < left + width + height; x += 9) {
        const ends = [0, height].map((drop) => [x - drop, top + drop]);
        this.line(ends, "#00000055", 3);
      }
      renderer.paint(this, views, shot.focus, false);
    } else {
      drawFloor(this, shot, this.camera.position, 4 * shot.focus);
      drawStandIn(this, shot);
    }
    pen.restore();

    this.write(`Through the camera, ${fovFromFocal(Math.min(fx, fy)).toFixed(0)}°`, [8, top - BAR / 2], COLOURS.faint);
    if (renderer) {
      const holes = renderer.holes(this.camera, views, shot.focus);
      this.write(`${Math.round(100 * holes)}% holes`, [this.width - 8, top - BAR / 2], COLOURS.hole, "right");
    }
    const caption =
      views.length && !renderer ? "This browser has no WebGL, so the photo is not shown." : viewer.caption;
    this.write(caption, [this.width / 2, top + height + BAR / 2], COLOURS.faint, "center");
  }
}
