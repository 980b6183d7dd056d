// The label buttons, and the field that finds or adds a label.

const MAX_LABEL_BUTTONS = 24;

class LabelPicker {
  constructor(editor) {
    this.editor = editor;
    this.labelInput = editor.panels.find(".label-search");
    this.labelInput.oninput = () => this.renderLabels();
    this.labelInput.onkeydown = (event) => this.handleLabelKey(event);
  }

  getSearchText() {
    return this.labelInput.value.normalize("NFC").trim().replace(/\s+/g, " ");
  }

  // Returns the search text itself, which Enter sets, then the labels that contain it, prefix matches first.
  findLabels() {
    const { labelsByName, store, currentLabel } = this.editor;
    const names = [...labelsByName.keys()];
    const text = this.getSearchText();
    if (text) {
      const findIndex = (name) => name.toLowerCase().indexOf(text.toLowerCase());
      const matches = names.filter((name) => name !== text && findIndex(name) >= 0);
      return [text, ...matches.sort((first, second) => findIndex(first) - findIndex(second))].slice(
        0,
        MAX_LABEL_BUTTONS,
      );
    }
    if (names.length <= MAX_LABEL_BUTTONS) return [...new Set([...names, currentLabel])];
    const usedNames = new Set([
      currentLabel,
      ...store.boxes.map((box) => box.label).filter(Boolean),
      ...names.slice(0, MAX_LABEL_BUTTONS / 2),
    ]);
    return [...usedNames]
      .slice(0, MAX_LABEL_BUTTONS)
      .sort((first, second) => names.indexOf(first) - names.indexOf(second));
  }

  chooseLabel(name) {
    this.labelInput.value = "";
    this.editor.runAction({ run: () => this.editor.commands.setLabel(name) });
  }

  handleLabelKey(event) {
    if (event.isComposing) return;
    const text = this.getSearchText();
    // Tab completes only a text that is no label yet, so a second Tab always leaves the field.
    const completion = text && !this.editor.labelsByName.has(text) && this.findLabels()[1];
    if (event.key === "Tab" && completion && !event.shiftKey) {
      event.preventDefault();
      this.labelInput.value = completion;
    }
    if (event.key === "Enter" && text) this.chooseLabel(text);
    if (event.key === "Enter" || event.key === "Escape") {
      this.labelInput.value = "";
      this.editor.focusStage();
    }
    this.renderLabels();
  }

  renderLabels() {
    const { labelsByName, currentLabel } = this.editor;
    const isSearching = this.getSearchText() !== "";
    const items = this.findLabels().map((name, index) => ({
      name,
      color: labelsByName.get(name)?.color ?? UNLABELED_COLOR,
      key: isSearching ? (["Enter", "Tab"][index] ?? "") : (labelsByName.get(name)?.key ?? ""),
      text: isSearching && !labelsByName.has(name) ? `add “${name}”` : name,
      isCurrent: name === currentLabel,
    }));
    this.editor.panels.renderChildren(".label-buttons", items, ({ name, color, key, text, isCurrent }) => {
      const properties = { ariaPressed: String(isCurrent), onclick: () => this.chooseLabel(name) };
      return createElement("button", properties, createSwatch(color), text, key && createElement("kbd", {}, key));
    });
  }
}
