// The tables of the recordings and of the boxes in view.

const MAX_TABLE_ROWS = 60;

function createRow(isCurrent, onSelect, title, ...cells) {
  const button = createElement("button", { className: "plain" }, ...title);
  const row = createElement(
    "tr",
    { onclick: onSelect },
    ...[button, ...cells].map((cell) => createElement("td", {}, cell)),
  );
  if (isCurrent) row.ariaCurrent = "true";
  return row;
}

function renderTables(editor) {
  const { store, view, data, selectedBox, panels } = editor;
  const [boxCount, proposalCount] = ["accepted", "proposed"].map(
    (status) => store.boxes.filter((box) => box.status === status).length,
  );
  const counts = [formatCount(boxCount, "box", "boxes"), proposalCount && formatCount(proposalCount, "proposal")];
  panels.setText(".box-summary", `${counts.filter(Boolean).join(" and ")} in this recording`);
  const boxes = view ? store.listBoxesBetween(view.startS, view.endS).slice(0, MAX_TABLE_ROWS) : [];
  panels.renderChildren(
    ".boxes tbody",
    boxes.map((box) => [box, box === selectedBox, editor.getColor(box)]),
    ([box, isCurrent, color]) => {
      const select = () => editor.runAction({ run: () => editor.selectBox(box) });
      const title = [createSwatch(color), box.label || "no label"];
      return createRow(
        isCurrent,
        select,
        title,
        formatTime(box.start),
        formatDuration(box.end - box.start),
        formatBand(box),
        panels.describeStatus(box),
      );
    },
  );
  if (!data.list) return;
  const { rows, completeCount, totalCount, matchCount } = data.list;
  const omission = matchCount > rows.length ? ` · ${rows.length} listed` : "";
  panels.setText(
    ".list-summary",
    `${completeCount.toLocaleString()} of ${totalCount.toLocaleString()} complete${omission}`,
  );
  panels.find("[data-action=clear]").disabled = !data.list.proposalCount;
  const isChanged = panels.renderChildren(
    ".recordings tbody",
    rows.map((row) => [row, row.key === store.recording.key]),
    ([row, isCurrent]) => {
      const progress = createElement("progress", {
        value: row.completeFraction,
        ariaLabel: `Complete part of ${row.name}`,
      });
      const progressCell = createElement(
        "span",
        { className: "progress" },
        progress,
        `${Math.floor(100 * row.completeFraction)}%`,
      );
      const counts = [row.boxCount, row.proposalCount].map((count) => (count ? count.toLocaleString() : "–"));
      return createRow(
        isCurrent,
        () => editor.openRecording(row.key),
        [row.name],
        formatDuration(row.durationS),
        ...counts,
        progressCell,
      );
    },
  );
  const currentRow = panels.find(".recordings [aria-current]");
  if (isChanged && currentRow && panels.listedKey !== store.recording.key) {
    panels.listedKey = store.recording.key;
    const scroller = panels.find(".recordings .scroller");
    const isVisible =
      currentRow.offsetTop > scroller.scrollTop + 30 &&
      currentRow.offsetTop < scroller.scrollTop + scroller.clientHeight - 30;
    if (!isVisible) scroller.scrollTop = currentRow.offsetTop - scroller.clientHeight / 2;
  }
}
