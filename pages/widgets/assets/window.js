// Behavior that every page needs, installed once for each document.
const STORAGE_KEY = "earmark window id";

// The ID is in sessionStorage only while the page is unloaded, so a reload keeps it and a duplicated tab does not.
function restoreWindowId(newId) {
  const windowId = sessionStorage.getItem(STORAGE_KEY) ?? newId;
  sessionStorage.removeItem(STORAGE_KEY);
  addEventListener("pagehide", () => sessionStorage.setItem(STORAGE_KEY, windowId));
  addEventListener("pageshow", () => sessionStorage.removeItem(STORAGE_KEY));
  return windowId;
}

// Streamlit removes the chosen option from text that extends it: "noise" typed over "no" would become "ise".
// Call during the capture phase of an input event; the text is restored after Streamlit has handled the event.
function preserveText(input) {
  const text = input.value;
  const restoreText = () => {
    if (input.value === text) return;
    Reflect.set(HTMLInputElement.prototype, "value", text, input); // Bypasses React's change tracking.
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  addEventListener("input", restoreText, { once: true });
}

// Streamlit's selectbox discards typed text on blur, and on Enter selects the option under the pointer.
// Its multiselect selects the first partial match.
// These listeners select the option that equals the typed text instead.
function installNameInputListeners(placeholder) {
  let editedInput = null;
  let hasUsedArrowKeys = false;
  let isWholeTextTyped = false;

  function commitTypedText() {
    const input = editedInput;
    editedInput = null;
    if (!input?.isConnected || !input.value.trim()) return false;
    const listbox = document.getElementById(input.getAttribute("aria-controls"));
    const options = [...(listbox?.querySelectorAll("[role=option]") ?? [])];
    const option = options.find(({ textContent }) => [input.value, `Add: ${input.value}`].includes(textContent));
    option?.click();
    return option !== undefined;
  }

  const listeners = {
    beforeinput({ target }) {
      isWholeTextTyped = target === editedInput || target.selectionEnd - target.selectionStart === target.value?.length;
    },
    input({ target, isTrusted }) {
      if (!isTrusted) return;
      const isNameInput = target.placeholder === placeholder;
      editedInput = isNameInput || target.closest(".stMultiSelect") ? target : null;
      hasUsedArrowKeys = false;
      if (isNameInput && isWholeTextTyped) preserveText(target);
    },
    keydown(event) {
      if (event.target !== editedInput || event.isComposing) return;
      if (event.key === "ArrowDown" || event.key === "ArrowUp") hasUsedArrowKeys = true;
      if (event.key === "Escape" || (event.key === "Enter" && hasUsedArrowKeys)) editedInput = null;
      if (event.key === "Tab") commitTypedText();
      if (event.key === "Enter" && commitTypedText()) event.stopPropagation();
    },
    pointerdown({ target }) {
      if (target.closest("[role=option]")) editedInput = null;
      const isInsideInput = editedInput?.parentElement?.contains(target) || target.closest("[role=listbox]");
      if (!isInsideInput) commitTypedText();
    },
    focusout({ target, isTrusted }) {
      // Neither the listbox's synthetic focus events nor a switch to another application may commit half a name.
      if (target === editedInput && isTrusted && document.hasFocus()) commitTypedText();
    },
  };
  for (const [type, listener] of Object.entries(listeners)) addEventListener(type, listener, true);
}

export default function ({ data, setStateValue }) {
  if (!globalThis.earmarkWindowId) {
    globalThis.earmarkWindowId = restoreWindowId(data.windowId);
    installNameInputListeners(data.nameInputPlaceholder);
    installFigureListeners();
    installFigureScheduler();
    installShortPlayers();
  }
  // The server session is new after a reload, a server restart or a change of corpus.
  const sendIdentity = () => setStateValue("identity", { windowId: globalThis.earmarkWindowId, sentAt: Date.now() });
  if (data.windowId !== globalThis.earmarkWindowId) sendIdentity();
  // This component is outside every fragment, so its state reruns the whole page.
  globalThis.earmarkRerunPage = sendIdentity;
}
