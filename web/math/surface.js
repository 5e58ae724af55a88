const TEAR = 0.06; // neighbours whose inverse depths differ by more than this share lie on two surfaces

/**
 * A depth map as one quad for each pixel. Neighbours on one surface share their corners, so that holes open only
 * at the edges of objects, and the view's own camera sees none.
 * @param {Float32Array} inverse 1 / depth by rows: 0 is sky, and NaN unknown
 * @param {number} width
 * @param {number} floor an inverse depth below which differences no longer matter
 * @returns {{vertices: Float32Array, indices: Uint32Array}} u, v and inverse depth of four corners for each quad
 */
export function surfaceOf(inverse, width, floor) {
  const height = inverse.length / width;
  const vertices = new Float32Array(inverse.length * 12);
  const indices = new Uint32Array(inverse.length * 6);
  let quads = 0;
  for (let pixel = 0; pixel < inverse.length; pixel++) {
    const own = inverse[pixel];
    if (Number.isNaN(own)) continue;
    for (let corner = 0; corner < 4; corner++) {
      const x = (pixel % width) + (corner & 1);
      const y = Math.floor(pixel / width) + (corner >> 1);
      let sum = 0;
      let count = 0;
      for (let row = Math.max(y - 1, 0); row <= Math.min(y, height - 1); row++) {
        for (let column = Math.max(x - 1, 0); column <= Math.min(x, width - 1); column++) {
          const other = inverse[row * width + column];
          if (Math.abs(other - own) <= TEAR * Math.max(own, other, floor)) {
            sum += other;
            count++;
          }
        }
      }
      vertices.set([x / width, y / height, sum / count], quads * 12 + corner * 3);
    }
    const first = quads * 4;
    indices.set([first, first + 2, first + 1, first + 1, first + 2, first + 3], quads++ * 6);
  }
  return { vertices: vertices.subarray(0, quads * 12), indices: indices.subarray(0, quads * 6) };
}
