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

/** The pixels of a small square picture to stamp many times; `draw` works about its middle. */
export function sprite(size, draw) {
  const canvas = document.createElement("canvas");
  const context = freshContext(canvas, size, size);
  context.translate(size / 2, size / 2);
  draw(context);
  return context.getImageData(0, 0, canvas.width, canvas.height);
}

/** Pixels to stamp sprites on. Thousands of `drawImage` calls would take most of a frame. */
export class Sheet {
  constructor(width, height) {
    this.ratio = devicePixelRatio;
    this.image = new ImageData(Math.ceil(width * this.ratio), Math.ceil(height * this.ratio));
  }

  /** A sprite that would cross an edge is left out. */
  stamp({ data: source, width: size }, x, y) {
    const { data: target, width, height } = this.image;
    const left = Math.round(x * this.ratio - size / 2);
    const top = Math.round(y * this.ratio - size / 2);
    if (!(left >= 0 && top >= 0 && left + size <= width && top + size <= height)) return;
    for (let row = 0, from = 0; row < size; row++) {
      let to = 4 * ((top + row) * width + left);
      for (const end = from + 4 * size; from < end; from += 4, to += 4) {
        const over = source[from + 3];
        if (!over) continue;
        const alpha = over + (target[to + 3] * (255 - over)) / 255;
        const share = over / alpha;
        target[to] += share * (source[from] - target[to]);
        target[to + 1] += share * (source[from + 1] - target[to + 1]);
        target[to + 2] += share * (source[from + 2] - target[to + 2]);
        target[to + 3] = alpha;
      }
    }
  }

  /** Put what has been stamped on a canvas, and be blank again. */
  printTo(context) {
    context.putImageData(this.image, 0, 0);
    this.image.data.fill(0);
  }
}
