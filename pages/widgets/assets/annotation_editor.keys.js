// The table of actions, which gives the keys, the buttons' behavior and the list of shortcuts.
// Plain letters and digits are the labels' keys, so no action has one.

const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
const ARROW_STEPS = { "←": [-1, 0], "→": [1, 0], "↑": [0, 1], "↓": [0, -1] };
const TEXT_INPUTS =
  "textarea, select, input:not([type=checkbox]), [role=combobox], [role=tab], [role=slider], dialog *";
const PRESSABLE_ELEMENTS = "button, a, summary, input, [role=button]";

// Returns actions by name, with `keys`, `text` and `run(key)`. Those that are `isForCorpus` are absent in "cut" mode.
// `isRepeated` actions run again while their key is held.
function createActions(editor) {
  const { commands, store, panels } = editor;
  const forCorpus = { isForCorpus: true };
  const forProposals = { ...forCorpus, usesProposals: true };
  const define = (keys, text, run, options = {}) => ({ keys, text, run, ...options });
  const repeated = { isRepeated: true };
  const stepControl = (name, keys, text) =>
    define(keys, text, (key) => panels.stepControl(name, key === keys[0] ? 1 : -1));
  const nudge = (isResized) => (key) => commands.nudgeSelection(...ARROW_STEPS[key.at(-1)], isResized);
  const listArrows = (prefix) => Object.keys(ARROW_STEPS).map((arrow) => prefix + arrow);
  return {
    play: define(["Space"], "Play or stop the selection", () => commands.togglePlayback(false)),
    playOnward: define(["Shift+Space"], "Play from the cursor", () => commands.togglePlayback(true)),
    isLooped: stepControl("isLooped", ["Shift+L"], "Loop"),
    isBandOnly: stepControl("isBandOnly", ["Shift+H"], "Hear only the selection's frequencies"),
    isAutoPlayed: stepControl("isAutoPlayed", ["Shift+Y"], "Play each box on stepping to it"),
    speed: stepControl("speed", [">", "<"], "Play faster or slower"),
    accept: define(["Enter"], "Accept the proposal, or make the stretch a box", () => commands.acceptSelection()),
    remove: define(["Delete", "Backspace"], "Reject the proposal, or delete the box", () => commands.deleteSelection()),
    acceptVisible: define(
      ["Shift+Enter"],
      "Accept every proposal in view",
      () => commands.reviewVisible("accepted"),
      forProposals,
    ),
    rejectVisible: define(
      ["Shift+Delete", "Shift+Backspace"],
      "Reject every proposal in view",
      () => commands.reviewVisible("rejected"),
      forProposals,
    ),
    step: define(
      ["←", "→"],
      "Select the previous or next box",
      (key) => commands.selectNeighbor(ARROW_STEPS[key][0]),
      repeated,
    ),
    deselect: define(["Esc"], "Select nothing", () => commands.clearSelection()),
    search: define(["/"], "Find or add a label", () => editor.labelPicker.labelInput.focus(), forCorpus),
    move: define(listArrows("Shift+"), "Move the box", nudge(false), repeated),
    resize: define(listArrows("Ctrl+Shift+"), "Resize the box", nudge(true), repeated),
    cursor: define([",", "."], "Move the cursor", (key) => commands.moveCursor(key === "," ? -1 : 1), repeated),
    edge: define(["[", "]"], "Start or end the selection at the cursor", (key) =>
      commands.setEdge(key === "[" ? "start" : "end"),
    ),
    split: define(["Shift+S"], "Split the box at the cursor", () => commands.splitSelection()),
    hasBands: { ...stepControl("hasBands", ["Shift+T"], "Draw frequency ranges, or times only"), ...forCorpus },
    undo: define(["Ctrl+Z"], "Undo", () => commands.restoreEdit(store.undoEdit())),
    redo: define(["Ctrl+Shift+Z", "Ctrl+Y"], "Redo", () => commands.restoreEdit(store.redoEdit())),
    propose: define(
      ["Shift+P"],
      "Learn from your boxes and propose more",
      () => commands.startSearch({ name: "propose", timeS: editor.view.startS }),
      forProposals,
    ),
    similar: define(["Shift+F"], "Find more sounds like the selected box", () => commands.findSimilar(), forProposals),
    stop: define(["Shift+Q"], "Stop the search", () => editor.commitEdit({ command: { name: "stop" } }), forProposals),
    clear: define(
      ["Shift+X"],
      "Discard all open proposals, without rejecting them",
      () => editor.commitEdit({ command: { name: "clear" } }),
      forProposals,
    ),
    completeStretch: define(
      ["Shift+V"],
      "Mark the stretch or the view as complete, or not",
      () => commands.completeStretch(),
      forCorpus,
    ),
    complete: define(
      ["Shift+C"],
      "Mark the recording as complete and go on, or reopen it",
      () => commands.completeRecording(),
      forCorpus,
    ),
    previous: define(
      ["Shift+B"],
      "Open the previous recording",
      () => editor.openRecording(editor.data.list.previousKey),
      { ...forCorpus, needsAudio: false },
    ),
    next: define(["Shift+N"], "Open the next recording", () => editor.openRecording(editor.data.list.nextKey), {
      ...forCorpus,
      needsAudio: false,
    }),
    zoomIn: define(["↑", "+", "="], "Zoom in", () => commands.zoomTime(0.5), repeated),
    zoomOut: define(["↓", "-"], "Zoom out", () => commands.zoomTime(2), repeated),
    zoomSelection: define(["Shift+Z"], "Zoom to the selection", () => commands.zoomToSelection()),
    zoomAll: define(["Shift+A"], "Show the whole recording", () => commands.showWholeRecording()),
    page: define(
      ["PageUp", "PageDown"],
      "Scroll back or forward",
      (key) => editor.view.panTime(key === "PageUp" ? -0.9 : 0.9),
      repeated,
    ),
    jump: define(["Home", "End"], "Go to the start or the end", (key) =>
      editor.view.panTime(key === "Home" ? -1e12 : 1e12),
    ),
    band: define(
      ["Alt+↑", "Alt+↓"],
      "Narrow or widen the frequency range",
      (key) => editor.view.zoomBand(key === "Alt+↑" ? 0.7 : 1 / 0.7, editor.view.lowHz),
      repeated,
    ),
    brightnessDb: stepControl("brightnessDb", ["Shift+U", "Shift+D"], "Brighter or darker"),
    contrast: stepControl("contrast", [")", "("], "More or less contrast"),
    isFlattened: stepControl("isFlattened", ["Shift+E"], "Even out the background noise"),
    windowLength: stepControl("windowLength", ["}", "{"], "Longer or shorter window"),
    channel: stepControl("channel", ["Shift+M"], "Next channel"),
    help: define(["?"], "List the keys", () => panels.helpDialog.showModal(), { needsAudio: false }),
  };
}

// Returns a name such as "Ctrl+Shift+Z". Shift and AltGr are omitted where a layout needs them to type the character.
function formatKeyEvent(event) {
  const name = KEY_NAMES[event.key] ?? event.key;
  const isLetter = /^[a-z]$/i.test(name);
  const isSymbol = event.key.length === 1 && event.key !== " " && !isLetter;
  const hasAltGraph = isSymbol && (event.getModifierState("AltGraph") || event.altKey);
  const modifiers = [
    (event.ctrlKey || event.metaKey) && !hasAltGraph && "Ctrl",
    event.altKey && !hasAltGraph && "Alt",
    event.shiftKey && !isSymbol && "Shift",
  ];
  return [...modifiers.filter(Boolean), isLetter ? name.toUpperCase() : name].join("+");
}

// Tab is never handled, and a focused control keeps the keys that operate it.
function handleKeyEvent(editor, event) {
  const target = event.composedPath()[0];
  if (!event.key || event.isComposing || target.matches?.(TEXT_INPUTS)) return;
  const key = formatKeyEvent(event);
  const isElsewhere = target !== document.body && !event.composedPath().includes(editor.root);
  if (target.matches?.(PRESSABLE_ELEMENTS) && (key === "Enter" || key === "Space")) return;
  if (isElsewhere && (key === "Esc" || target.closest?.("[role=dialog], [role=menu], [role=listbox]"))) return;
  const label = !editor.isSingleLabel && editor.data.labels.find((item) => item.key === key.toLowerCase());
  const action = label
    ? { run: () => editor.commands.setLabel(label.name) }
    : editor.listActions().find(({ keys }) => keys.includes(key));
  if (!action) return;
  // Neither the page nor Streamlit's own shortcuts may also act on the key.
  event.preventDefault();
  event.stopPropagation();
  if ((!event.repeat || action.isRepeated) && (!editor.pointer.drag || key === "Esc")) editor.runAction(action, key);
}
