// The controls and the status around the canvases.

const STATUS_TEXTS = { accepted: "", proposed: "proposed", rejected: "rejected" };

function createSwatch(color) {
  return createElement("span", { className: "swatch", style: `background: ${color}` });
}

class Panels {
  constructor(editor) {
    this.editor = editor;
    this.signatures = new Map();
    this.helpDialog = this.find("dialog");
  }

  find(selector) {
    return this.editor.root.querySelector(selector);
  }

  connectControls() {
    const { editor } = this;
    const { root, actions } = editor;
    root.classList.toggle("compact", editor.isSingleLabel);
    for (const element of root.querySelectorAll("[data-for-corpus]")) element.hidden = editor.isSingleLabel;
    for (const element of root.querySelectorAll("[data-action]")) {
      if (editor.data.isBlind && editor.actions[element.dataset.action]?.usesProposals) element.style.display = "none";
    }
    for (const element of root.querySelectorAll("[data-action], [name]")) {
      const action = actions[element.dataset.action ?? element.name];
      if (!action) continue;
      (element.closest("label") ?? element).title =
        `${element.dataset.help ?? action.text} (${action.keys.slice(0, 2).join(" or ")})`;
      if (element.dataset.action) element.onclick = () => editor.runAction(action, action.keys[0]);
    }
    for (const control of root.querySelectorAll("[name]")) {
      control[control.type === "number" ? "onchange" : "oninput"] = () => this.applyControl(control);
    }
    // After a click the keys act on the spectrogram again. A keyboard user's focus stays where it is.
    root.addEventListener("click", ({ target, detail }) => {
      if (detail && !this.helpDialog.open && target.closest("button, tr, .toggle, [type=range]")) editor.focusStage();
    });
    root.addEventListener("pointerdown", () => (this.isPointerUsed = true));
    root.addEventListener("keydown", () => (this.isPointerUsed = false));
    const describeKeys = ({ keys }) => (keys.length > 3 ? [keys[0].replace("←", "arrows")] : keys.slice(0, 2));
    const entries = editor
      .listActions()
      .map((action) =>
        createElement(
          "div",
          {},
          createElement("dt", {}, ...describeKeys(action).map((key) => createElement("kbd", {}, key))),
          createElement("dd", {}, action.text),
        ),
      );
    this.find("dl").replaceChildren(...entries);
    this.find("[name=speed]").replaceChildren(...SPEEDS.map((speed) => new Option(`${speed}×`, speed)));
  }

  applyControl(control) {
    const { editor } = this;
    const { name, type, checked, value } = control;
    if (name === "search" || name === "hidesComplete")
      return editor.connection.queueState({ [name]: type === "checkbox" ? checked : value });
    if (!editor.view) return undefined;
    if (name === "lowHz" || name === "highHz") {
      const [lowHz, highHz] = ["lowHz", "highHz"].map((field) => Number(this.find(`[name=${field}]`).value));
      if (lowHz < highHz) editor.view.setBand(Math.max(lowHz, 0), Math.min(highHz, editor.view.nyquistHz));
      control.value = Number(editor.view[name].toFixed(1));
    } else if (name === "channel") editor.setChannel(value === "" ? null : Number(value));
    else if (name === "speed") editor.speed = Number(value);
    else editor.display[name] = type === "checkbox" ? checked : Number(value);
    if (["speed", "channel", "isBandOnly"].includes(name)) editor.commands.restartPlayback();
    if (control.options && this.isPointerUsed) editor.focusStage();
    return editor.requestRender();
  }

  // Operates a control from the keyboard, by a `step` of 1 or -1.
  stepControl(name, step) {
    const control = this.find(`[name=${name}]`);
    if (control.type === "checkbox") control.checked = !control.checked;
    else if (control.type === "range") control.stepUp(2 * step);
    else if (name === "channel") control.selectedIndex = (control.selectedIndex + 1) % control.length;
    else control.selectedIndex = clamp(control.selectedIndex + step, 0, control.length - 1);
    this.applyControl(control);
  }

  setText(selector, text) {
    const element = this.find(selector);
    if (element.textContent !== text) element.textContent = text;
  }

  // Replacing unchanged children would cancel a click in progress. Focus returns to the same position.
  renderChildren(selector, items, createChild) {
    const signature = JSON.stringify(items);
    if (this.signatures.get(selector) === signature) return false;
    this.signatures.set(selector, signature);
    const parent = this.find(selector);
    const focusIndex = [...parent.querySelectorAll("button")].indexOf(parent.getRootNode().activeElement);
    parent.replaceChildren(...items.map(createChild));
    parent.querySelectorAll("button")[focusIndex]?.focus({ preventScroll: true });
    return true;
  }

  renderControls() {
    const { editor } = this;
    const { view, display, store, data, selectedBox } = editor;
    const { rateHz, channelCount, durationS } = view.recording;
    const windowLengths = Array.from(
      { length: Math.log2(MAX_WINDOW_LENGTH / MIN_WINDOW_LENGTH) + 1 },
      (_, index) => MIN_WINDOW_LENGTH << index,
    );
    const windowOptions = [
      ["Auto", 0],
      ...windowLengths.map((length) => [`${length} · ${formatDuration(length / rateHz)}`, length]),
    ];
    const channelOptions = [["Mix", ""], ...Array.from({ length: channelCount }, (_, index) => [index + 1, index])];
    this.renderChildren("[name=windowLength]", windowOptions, (option) => new Option(...option));
    this.renderChildren(
      "[name=channel]",
      channelCount > 1 ? channelOptions : channelOptions.slice(0, 1),
      (option) => new Option(...option),
    );
    this.find(".channel").hidden = channelCount < 2;
    const values = { ...display, speed: editor.speed, channel: editor.channel ?? "" };
    for (const name of ["lowHz", "highHz"]) values[name] = Number(view[name].toFixed(view.highHz < 1000 ? 1 : 0));
    for (const [name, value] of Object.entries(values)) {
      const control = this.find(`[name=${name}]`);
      if (control.type === "checkbox") control.checked = value;
      else if (control.value !== String(value) && !control.matches("[type=number]:focus")) control.value = value;
    }
    const isComplete = store.isComplete([0, durationS]);
    const stretch = editor.stretch ? [editor.stretch.start, editor.stretch.end] : [view.startS, view.endS];
    this.setText("[data-action=complete] span", isComplete ? "Reopen" : "Mark complete");
    this.setText(
      "[data-action=completeStretch]",
      `${store.isComplete(stretch) ? "Reopen" : "Complete"} this ${editor.stretch ? "stretch" : "view"}`,
    );
    this.setText("[data-action=accept] span", editor.stretch ? "Make a box" : "Accept");
    this.setText("[data-action=remove] span", selectedBox?.status === "proposed" ? "Reject" : "Delete");
    this.find(".complete-badge").hidden = !isComplete;
    const hasVisibleProposals = store.listBoxesBetween(view.startS, view.endS).some(isProposal);
    const isEnabled = {
      undo: store.history.undo.length,
      redo: store.history.redo.length,
      accept: editor.stretch || (selectedBox && selectedBox.status !== "accepted"),
      remove: selectedBox,
      split: selectedBox,
      acceptVisible: hasVisibleProposals,
      propose: !data.job?.isRunning,
      similar: !data.job?.isRunning,
    };
    for (const [name, value] of Object.entries(isEnabled)) this.find(`[data-action=${name}]`).disabled = !value;
  }

  renderReadout() {
    const { view, tiles, pointer, cursorS } = this.editor;
    if (!view) return;
    const { position } = pointer;
    const isOnSpectrogram = position && position.x >= view.left && position.y <= view.height;
    const levelDb = isOnSpectrogram ? tiles.findLevel(position.timeS, position.hz) : undefined;
    const timeS = position?.timeS ?? cursorS;
    const parts = [
      formatTime(timeS, view.spanS < 0.5 ? 5 : 3) + (timeS < 60 ? " s" : ""),
      isOnSpectrogram && formatFrequency(position.hz),
      levelDb !== undefined && `${levelDb.toFixed(0)} dB`,
    ];
    this.setText(".readout", parts.filter(Boolean).join(" · "));
  }

  describeSelection() {
    const { commands, store } = this.editor;
    const box = commands.selection;
    if (!box && store.boxes.some(isProposal)) return "Press Enter to go to the next proposal.";
    if (!box) return "Drag on the spectrogram to mark a sound. Click a box to select it.";
    const name = box.status ? box.label || (this.editor.isSingleLabel ? "Clip" : "No label") : "Stretch";
    const times = `${formatTime(box.start)} – ${formatTime(box.end)} (${formatDuration(box.end - box.start)})`;
    const channel = box.channel != null && `channel ${box.channel + 1}`;
    return [name, this.describeStatus(box), times, formatBand(box), channel].filter(Boolean).join(" · ");
  }

  describeStatus(box) {
    const score = isProposal(box) && box.confidence != null ? `, score ${box.confidence.toFixed(2)}` : "";
    return (STATUS_TEXTS[box.status] ?? "") + score;
  }

  renderStatus() {
    const { store, connection, data, message, player, tiles } = this.editor;
    const pendingCount = store.queue.edits.length;
    const state = connection.isStalled ? "stalled" : pendingCount ? "saving" : "saved";
    this.editor.root.dataset.state = state;
    this.setText(
      ".save-state",
      { stalled: `${pendingCount} not saved yet`, saving: "Saving…", saved: "All saved" }[state],
    );
    const stallText =
      connection.isStalled &&
      "Your latest edits are not saved yet. They are kept in this browser, and saved as soon as Earmark answers.";
    const failureText = tiles?.hasFailure && "The spectrogram could not be loaded. Trying again…";
    this.setText(
      ".warning",
      [store.recording.error, this.editor.refusal, stallText || failureText].filter(Boolean).join(" "),
    );
    const isSearching = Boolean(data.job?.isRunning);
    this.setText(".message", isSearching ? `${data.job.text}…` : message);
    this.find(".job").hidden = !isSearching;
    this.find(".job progress").value = data.job?.fraction ?? 0;
    this.editor.root.classList.toggle("playing", player.isPlaying);
    this.setText("[data-action=play] span", player.isPlaying ? "Stop" : "Play");
  }

  renderHeader() {
    const { store, data } = this.editor;
    const { name, durationS, rateHz } = store.recording;
    this.setText(".name", name);
    const position = data.list && `${data.list.position.toLocaleString()} of ${data.list.totalCount.toLocaleString()}`;
    this.setText(
      ".details",
      [position, formatDuration(durationS), rateHz && formatFrequency(rateHz)].filter(Boolean).join(" · "),
    );
    this.find("[data-action=previous]").disabled = !data.list?.previousKey;
    this.find("[data-action=next]").disabled = !data.list?.nextKey;
  }

  renderAll() {
    this.renderHeader();
    this.renderStatus();
    this.editor.labelPicker.renderLabels();
    if (!this.editor.view) return;
    this.renderControls();
    this.renderReadout();
    this.setText(".selection", this.describeSelection());
  }
}
