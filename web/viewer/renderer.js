import { surfaceOf } from "../math/surface.js";
import { subtract } from "../math/vectors.js";

/**
 * @typedef {import("../math/camera.js").Camera} Camera
 * @typedef {import("./data.js").View} View
 * @typedef {{corners: WebGLVertexArrayObject, points: WebGLVertexArrayObject, texture: WebGLTexture,
 *   buffers: WebGLBuffer[], quads: number}} Mesh
 */

// A point is a direction and an inverse depth, so that the sky needs no special case.
const VERTEX = `#version 300 es
layout(location = 0) in vec3 corner;
uniform mat3 worldFromView, worldFromCamera;
uniform vec4 viewLens, lens;
uniform vec3 baseline;
uniform float focus, farthest, bias, pointSize;
out vec2 place;
void main() {
  place = corner.xy;
  float inverse = max(corner.z, 1. / farthest);
  vec3 ray = worldFromView * vec3((place - viewLens.zw) / viewLens.xy, 1);
  vec3 point = (ray / inverse + baseline) * worldFromCamera / focus;
  vec2 image = 2. * (lens.xy * point.xy + lens.zw * point.z) - point.z;
  gl_Position = vec4(image.x, -image.y, point.z - .04 * bias, point.z);
  gl_PointSize = clamp(pointSize / (inverse * focus * point.z), 1., 5.);
}`;

const FRAGMENT = `#version 300 es
precision mediump float;
uniform sampler2D picture;
in vec2 place;
out vec4 colour;
void main() { colour = vec4(texture(picture, place).rgb, 1); }`;

/** Draws a scene's views with one WebGL context, from which the panes copy. */
export class Renderer {
  /** @type {Map<ImageBitmap, Mesh>} */
  #meshes = new Map();

  /** A renderer, or null where the browser has no WebGL. */
  static create() {
    const gl = document.createElement("canvas").getContext("webgl2", { antialias: false });
    return gl && new Renderer(gl);
  }

  /** @param {WebGL2RenderingContext} gl */
  constructor(gl) {
    this.gl = gl;
    this.program = gl.createProgram();
    for (const [kind, source] of /** @type {const} */ ([
      [gl.VERTEX_SHADER, VERTEX],
      [gl.FRAGMENT_SHADER, FRAGMENT],
    ])) {
      const shader = /** @type {WebGLShader} */ (gl.createShader(kind));
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.enable(gl.DEPTH_TEST);
  }

  release() {
    if (!this.gl.isContextLost()) this.gl.getExtension("WEBGL_lose_context")?.loseContext();
  }

  /**
   * Frees the meshes of all but these views.
   * @param {View[]} views
   */
  keepOnly(views) {
    for (const [picture, mesh] of this.#meshes) {
      if (views.some((view) => view.picture === picture)) continue;
      for (const buffer of mesh.buffers) this.gl.deleteBuffer(buffer);
      for (const array of [mesh.corners, mesh.points]) this.gl.deleteVertexArray(array);
      this.gl.deleteTexture(mesh.texture);
      this.#meshes.delete(picture);
    }
  }

  /**
   * Draws onto a pane's frame: surfaces, as a camera would see them, or else points.
   * @type {(pane: import("./pane.js").WorldPane, views: View[], focus: number, asPoints: boolean) => void}
   */
  paint(pane, views, focus, asPoints) {
    const [x, y, width, height] = pane.frame;
    const [across, down] = [width, height].map((side) => Math.ceil(side * pane.resolution));
    this.#draw(pane.camera, views, focus, [across, down], asPoints);
    pane.pen.drawImage(this.gl.canvas, 0, this.gl.canvas.height - down, across, down, x, y, width, height);
  }

  /**
   * The share of a camera's image that no view covers.
   * @type {(camera: Camera, views: View[], focus: number) => number}
   */
  holes(camera, views, focus) {
    const { gl } = this;
    const side = 64;
    const pixels = new Uint8Array(side * side * 4);
    this.#draw(camera, views, focus, [side, side], false);
    gl.readPixels(0, 0, side, side, gl.RGBA, gl.UNSIGNED_BYTE, pixels);
    return pixels.filter((alpha, i) => i % 4 === 3 && !alpha).length / side ** 2;
  }

  /** @type {(camera: Camera, views: View[], focus: number, size: number[], asPoints: boolean) => void} */
  #draw(camera, views, focus, [width, height], asPoints) {
    const { gl } = this;
    /** @param {string} name */
    const uniform = (name) => gl.getUniformLocation(this.program, name);
    if (gl.canvas.width < width) gl.canvas.width = width;
    if (gl.canvas.height < height) gl.canvas.height = height;
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix3fv(uniform("worldFromCamera"), false, camera.axes.flat());
    gl.uniform4fv(uniform("lens"), camera.lens);
    gl.uniform1f(uniform("focus"), focus);
    gl.uniform1f(uniform("farthest"), focus * (asPoints ? 6 : 1000));
    views.forEach((view, index) => {
      const mesh = this.#meshes.get(view.picture) ?? this.#upload(view, focus);
      gl.bindTexture(gl.TEXTURE_2D, mesh.texture);
      gl.bindVertexArray(asPoints ? mesh.points : mesh.corners);
      gl.uniformMatrix3fv(uniform("worldFromView"), false, view.camera.axes.flat());
      gl.uniform4fv(uniform("viewLens"), view.camera.lens);
      gl.uniform3fv(uniform("baseline"), subtract(view.camera.position, camera.position));
      gl.uniform1f(uniform("bias"), 1 - 0.01 * index); // where views agree, the earlier one shows
      gl.uniform1f(uniform("pointSize"), (1.6 * width * camera.lens[0]) / (view.width * view.camera.lens[0]));
      if (asPoints) gl.drawArrays(gl.POINTS, 0, mesh.quads);
      else gl.drawElements(gl.TRIANGLES, mesh.quads * 6, gl.UNSIGNED_INT, 0);
    });
  }

  /** @type {(view: View, focus: number) => Mesh} */
  #upload(view, focus) {
    const { gl } = this;
    const { vertices, indices } = surfaceOf(view.inverseDepth, view.width, 0.3 / focus);
    const buffers = [gl.createBuffer(), gl.createBuffer()];
    gl.bindBuffer(gl.ARRAY_BUFFER, buffers[0]);
    gl.bufferData(gl.ARRAY_BUFFER, vertices, gl.STATIC_DRAW);
    const [points, corners] = [48, 12].map((stride) => {
      const array = gl.createVertexArray();
      gl.bindVertexArray(array);
      gl.enableVertexAttribArray(0);
      gl.vertexAttribPointer(0, 3, gl.FLOAT, false, stride, 0);
      return array;
    });
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, buffers[1]);
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, indices, gl.STATIC_DRAW);
    const texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, view.picture);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    for (const axis of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, axis, gl.CLAMP_TO_EDGE);
    const mesh = { corners, points, texture, buffers, quads: indices.length / 6 };
    this.#meshes.set(view.picture, mesh);
    return mesh;
  }
}
