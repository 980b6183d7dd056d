// Drawing routines that need nothing of the editor.

// Returns the cleared context of `canvas`, scaled to CSS pixels.
function prepareCanvas(canvas, { width, height }) {
  const [deviceWidth, deviceHeight] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== deviceWidth || canvas.height !== deviceHeight) {
    Object.assign(canvas, { width: deviceWidth, height: deviceHeight });
  }
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

function drawClipped(context, [x, y, width, height], draw) {
  context.save();
  context.beginPath();
  context.rect(x, y, width, height);
  context.clip();
  draw();
  context.restore();
}

// Draws loaded envelope tiles between `top` and `top + height`, scaled to their extremes from `startS` to `endS`.
function drawEnvelope(context, tiles, computeX, { top, height, startS, endS }) {
  const buckets = [];
  for (const { values, startS: tileStartS, endS: tileEndS } of tiles) {
    const bucketS = (tileEndS - tileStartS) / ENVELOPE_BUCKET_COUNT;
    for (let index = 0; 2 * index < values.length; index++) {
      const timeS = tileStartS + index * bucketS;
      if (timeS > startS - bucketS && timeS < endS + bucketS)
        buckets.push([computeX(timeS), values[2 * index], values[2 * index + 1]]);
    }
  }
  const min = buckets.reduce((lowest, bucket) => Math.min(lowest, bucket[1]), Infinity);
  const max = buckets.reduce((highest, bucket) => Math.max(highest, bucket[2]), -Infinity);
  const computeY = (value) => top + height / 2 - ((value - (min + max) / 2) / (max - min || 1)) * height;
  if (buckets.every(([, low, high]) => low === high)) {
    context.beginPath();
    for (const [x, value] of buckets) context.lineTo(x, computeY(value));
    context.stroke();
    return;
  }
  // Rectangles on whole pixels are many times faster than a path with thousands of vertices.
  for (let first = 0, last = 0; first < buckets.length; first = last) {
    const x = Math.floor(buckets[first][0]);
    let [, low, high] = buckets[first];
    for (; last < buckets.length && Math.floor(buckets[last][0]) === x; last++) {
      low = Math.min(low, buckets[last][1]);
      high = Math.max(high, buckets[last][2]);
    }
    context.fillRect(x, computeY(high), 1, Math.max(computeY(low) - computeY(high), 1));
  }
}
