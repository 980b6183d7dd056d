// Drawing of the boxes and their tags.

const UNLABELED_COLOR = "#B8BEC8";
const TAG_HEIGHT_PX = 16;
const HANDLE_SIZE_PX = 7;
const MAX_OUTLINED_COUNT = 400;

class BoxPainter {
  constructor(editor) {
    this.editor = editor;
  }

  drawBoxes(context, boxes) {
    const { view, selectedBox, pointer } = this.editor;
    const isDense = boxes.length > MAX_OUTLINED_COUNT;
    const activeBox = pointer.draftBox ?? selectedBox;
    for (const box of boxes) {
      if (box.key === selectedBox?.key) continue;
      if (!isDense) this.drawBox(context, box, false);
      else if (box.status !== "rejected") {
        context.fillStyle = this.editor.getColor(box);
        const x = view.computeX(box.start);
        context.fillRect(x, box.status === "proposed" ? 10 : 0, Math.max(view.computeX(box.end) - x, 1), 8);
      }
    }
    if (pointer.draftBox && selectedBox && !pointer.isChangingBox) this.drawBox(context, selectedBox, false);
    if (activeBox) this.drawBox(context, activeBox, true);
  }

  drawBox(context, box, isSelected) {
    const { left, right, top, bottom } = this.editor.view.computeRectangle(box);
    const rectangle = [
      Math.round(left) + 0.5,
      Math.round(top) + 0.5,
      Math.max(Math.round(right) - Math.round(left) - 1, 1),
      Math.round(bottom - top),
    ];
    const color = box.status === "rejected" ? UNLABELED_COLOR : this.editor.getColor(box);
    const isOtherChannel = box.channel != null && this.editor.channel != null && box.channel !== this.editor.channel;
    context.globalAlpha = !isSelected && (box.status === "rejected" || isOtherChannel) ? 0.4 : 1;
    context.fillStyle = lightenColor(color, 0.4, isSelected ? 0.16 : 0.08);
    if (box.status === "accepted" || isSelected) context.fillRect(...rectangle);
    context.setLineDash({ proposed: [5, 4], rejected: [1, 4] }[box.status] ?? []);
    context.lineWidth = isSelected ? 2 : 1;
    context.strokeStyle = isSelected ? "#fff" : lightenColor(color, 0.35, box.high_hz == null ? 0.6 : 1);
    context.strokeRect(...rectangle);
    context.setLineDash([]);
    context.fillStyle = lightenColor(color, 0.2);
    if (box.high_hz == null) context.fillRect(rectangle[0], bottom - 3, rectangle[2], 4);
    context.lineWidth = 1;
    this.drawTag(context, box, color, rectangle, isSelected);
    if (isSelected) {
      context.fillStyle = "#fff";
      const [centerX, centerY] = [(left + right) / 2, (top + bottom) / 2];
      const verticalHandles =
        box.high_hz == null
          ? []
          : [
              [centerX, top],
              [centerX, bottom],
            ];
      for (const [x, y] of [[left, centerY], [right, centerY], ...verticalHandles]) {
        context.fillRect(x - HANDLE_SIZE_PX / 2, y - HANDLE_SIZE_PX / 2, HANDLE_SIZE_PX, HANDLE_SIZE_PX);
      }
    }
    context.globalAlpha = 1;
  }

  // A tag that is too narrow for the label shows its last word, or else its first letters.
  drawTag(context, box, color, [x, y, width], isSelected) {
    const { view } = this.editor;
    const suffix = box.status === "proposed" && box.confidence != null ? ` ${box.confidence.toFixed(2)}` : "";
    const name = box.status === "rejected" ? `not ${box.label}` : box.label;
    const lastWord = name.split(" ").at(-1);
    const shortNames = box.status === "rejected" ? ["×"] : [lastWord, lastWord.slice(0, 3), lastWord.slice(0, 1)];
    const candidates = [name + suffix, name, ...shortNames];
    const text = isSelected ? candidates[0] : candidates.find((item) => context.measureText(item).width + 3 <= width);
    if (!name || !text) return;
    const tagWidth = Math.min(context.measureText(text).width + 8, isSelected ? Infinity : width + 1);
    const left = clamp(x - 0.5, Math.min(view.left, x + width - tagWidth), view.left + view.width - tagWidth);
    const top = y > TAG_HEIGHT_PX ? y - TAG_HEIGHT_PX : Math.max(y, 0) + (isSelected ? TAG_HEIGHT_PX + 2 : 0);
    const isFilled = box.status === "accepted";
    context.fillStyle = isFilled ? lightenColor(color, 0.45) : "rgb(10 10 24 / 0.85)";
    context.fillRect(left, top, tagWidth, TAG_HEIGHT_PX);
    context.fillStyle = isFilled ? "#0b0b14" : lightenColor(color, 0.55);
    context.textAlign = "center";
    context.textBaseline = "middle";
    context.fillText(text, left + tagWidth / 2, top + TAG_HEIGHT_PX / 2 + 0.5);
  }
}
