// Canvases that are sharp on every screen.

/** Size and clear a canvas, and return its context, which takes CSS pixels. */
export function freshContext(canvas, width, height) {
  const [width_px, height_px] = [width, height].map((size) => Math.ceil(size * devicePixelRatio));
  if (canvas.width !== width_px || canvas.height !== height_px) {
    Object.assign(canvas, { width: width_px, height: height_px });
  }
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width_px, height_px);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  context.textAlign = "left";
  return context;
}

/** A small square picture to stamp many times; `draw` works about its middle. */
export function sprite(size, draw) {
  const canvas = document.createElement("canvas");
  const context = freshContext(canvas, size, size);
  context.translate(size / 2, size / 2);
  draw(context);
  return canvas;
}

export function stamp(context, picture, x, y) {
  const size = picture.width / devicePixelRatio;
  // On whole pixels, a stamp is a plain copy: faster, and not blurred.
  const snap = (px) => Math.round((px - size / 2) * devicePixelRatio) / devicePixelRatio;
  context.drawImage(picture, snap(x), snap(y), size, size);
}
