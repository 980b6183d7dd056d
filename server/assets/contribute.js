// The contribution page: consent, then one prompt at a time.

import { openCapture } from "./capture.js";
import { ContributionClient, formatUrl } from "./contribution_client.js";
import { Take, drawLevels } from "./take.js";

const POLL_INTERVAL_MS = 4000;
const LONG_PROMPT_LENGTH = 24;
// A button that appears under a finger ignores the second half of a double tap.
const DOUBLE_TAP_MS = 300;
const LEAVING_TEXT =
  "You won't be able to hear or withdraw your recordings here any more; the organizer can still erase them.";

const elements = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const client = new ContributionClient({
  onChange: render,
  onRejection: (message) => showError(`A recording was not saved. ${message}`),
});
const player = new Audio();
let phase = "idle"; // Then "starting", "recording" and "review".
let capture = null;
let take = null;
let lastTapTime = -Infinity;

function formatCount(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

function setText(id, text) {
  // Screen readers announce every change.
  if (elements[id].textContent !== text) elements[id].textContent = text;
}

function showError(message) {
  setText("error", message);
  elements.error.hidden = !message;
}

function playAudio(url) {
  if (player.src.startsWith("blob:")) URL.revokeObjectURL(player.src);
  player.src = url;
  player.play().catch((error) => error.name === "AbortError" || showError("The recording could not be played."));
}

function closeCapture() {
  capture?.close();
  capture = null;
}

function getFeedback() {
  if (phase === "starting") return { text: "Starting the microphone…" };
  if (phase === "idle") return { text: "Tap Record, make the sound, then tap Stop." };
  if (phase === "recording") {
    if (take.isClipped) return { text: "Too loud!", className: "bad" };
    return { text: `Recording… ${Math.floor(take.durationS)} s` };
  }
  const verdict = take.checkLevel(client.state.limits.minDurationS);
  return { ...verdict, className: verdict.isGood ? "good" : "bad" };
}

function renderTake() {
  const feedback = getFeedback();
  setText("feedback", feedback.text);
  elements.feedback.className = feedback.className ?? "";
  drawLevels(elements.waveform, take?.blockPeaks ?? []);
  elements.record.hidden = phase !== "idle" && phase !== "starting";
  elements.record.disabled = phase === "starting";
  elements.stop.hidden = phase !== "recording";
  for (const id of ["listen", "redo", "next"]) elements[id].hidden = phase !== "review";
  elements.next.disabled = !feedback.isUsable;
  elements.next.className = feedback.isGood ? "primary" : "";
  elements.redo.className = feedback.isGood ? "" : "primary";
}

function renderPrompt(remainingPrompts, totalCount) {
  const prompt = take?.prompt ?? remainingPrompts[0];
  const text = prompt.instruction || prompt.label;
  const doneCount = totalCount - remainingPrompts.length;
  setText("prompt", text);
  elements.prompt.className = text.length > LONG_PROMPT_LENGTH ? "long" : "";
  setText("position", `${doneCount + 1} of ${totalCount}`);
  elements.progress.value = doneCount / totalCount;
  renderTake();
}

function renderAccount(contributor) {
  const unsentText = formatCount(client.unsentUploads.length, "recording");
  const isRetrying = Boolean(client.retryReason && client.unsentUploads.length);
  let status = contributor?.clips.length ? `${formatCount(contributor.clips.length, "recording")} saved` : "";
  if (client.unsentUploads.length) status = `Sending ${unsentText}…`;
  setText("upload-status", isRetrying ? `${unsentText} not sent yet. ${client.retryReason} Trying again…` : status);
  elements["upload-status"].className = isRetrying ? "alert" : "";
  setText("contributor-name", contributor?.name ?? "");
  setText("agreed-text", contributor ? `You agreed to this: ${contributor.consent}` : "");
  elements.account.hidden = !contributor;
  elements.withdraw.hidden = !contributor;
  const buttons = (contributor?.clips ?? []).map((clip) =>
    Object.assign(document.createElement("button"), {
      textContent: clip.label,
      ariaLabel: `Play ${clip.label}`,
      onclick: () => playAudio(formatUrl(`clips/${clip.id}`)),
    }),
  );
  elements.clips.replaceChildren(...buttons);
}

function render() {
  const { consent, prompts, takeCount, contributor } = client.state;
  const totalCount = prompts.length * takeCount;
  const remainingPrompts = contributor ? client.listRemainingPrompts() : [];
  let screen = remainingPrompts.length ? "prompt" : "done";
  if (!contributor) screen = "consent";
  if (!totalCount) screen = "waiting";
  for (const name of ["waiting", "consent", "prompt", "done"]) elements[`${name}-screen`].hidden = name !== screen;
  setText("consent-text", consent);
  const planText = formatCount(totalCount, "short recording");
  setText("plan-summary", `You will be asked for ${planText}. You can stop at any time.`);
  const isSent = !client.unsentUploads.length;
  setText("done-title", isSent ? "All done. Thank you!" : "Almost done");
  setText("done-text", isSent ? "You can close this page." : "Keep this page open until everything is sent.");
  renderAccount(contributor);
  if (screen === "prompt") {
    renderPrompt(remainingPrompts, totalCount);
  } else {
    closeCapture();
    phase = "idle";
    take = null;
  }
}

function setPhase(newPhase) {
  const hadFocus = elements.record.parentElement.contains(document.activeElement);
  phase = newPhase;
  render();
  const buttons = [elements.next, elements.redo, elements.stop, elements.record];
  if (hadFocus) buttons.find((button) => !button.hidden && !button.disabled)?.focus({ preventScroll: true });
}

function handleBlock(block) {
  if (phase === "starting" && capture) {
    take = new Take(client.listRemainingPrompts()[0], capture.rateHz);
    setPhase("recording");
  }
  if (phase !== "recording") return;
  const { maxDurationS, maxBytes } = client.state.limits;
  if (take.sampleCount + block.length > Math.min(maxDurationS * take.rateHz, maxBytes / 2)) {
    setPhase("review");
    return;
  }
  take.appendBlock(block);
  renderTake();
}

async function startRecording() {
  player.pause();
  showError("");
  take = null;
  if (!capture?.isActive()) closeCapture();
  setPhase("starting");
  try {
    capture ??= await openCapture(handleBlock);
  } catch (error) {
    showError(error.message);
    setPhase("idle");
  }
}

function keepTake() {
  player.pause();
  client.queueTake(take);
  take = null;
  setPhase("idle");
}

async function sendConsent(event) {
  event.preventDefault();
  showError("");
  elements.agree.disabled = true;
  try {
    const body = JSON.stringify({ name: elements.name.value, consent: client.state.consent });
    await client.requestState("consent", { method: "POST", body });
    elements.name.value = "";
  } catch (error) {
    showError(error.message);
    await client.requestState("state").catch(() => {});
  }
  elements.agree.disabled = false;
}

function requestConfirmation(title, text, buttonText) {
  const dialog = elements.confirmation;
  setText("confirmation-title", title);
  setText("confirmation-text", text);
  setText("confirmation-button", buttonText);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "confirm")));
}

async function confirmLeaving(title, buttonText) {
  if (!client.state?.contributor) return true;
  const unsentCount = client.unsentUploads.length;
  const warning = unsentCount ? ` ${formatCount(unsentCount, "unsent recording")} will be lost.` : "";
  return requestConfirmation(title, LEAVING_TEXT + warning, buttonText);
}

async function submitExitForm(url) {
  await client.discardUploads();
  Object.assign(elements["exit-form"], { action: url }).submit();
}

async function withdraw() {
  const text = "This erases your name and all your recordings. It can't be undone.";
  if (!(await requestConfirmation("Withdraw?", text, "Erase my recordings"))) return;
  showError("Erasing your recordings…");
  await submitExitForm(formatUrl("withdraw"));
}

async function handOver() {
  if (!(await confirmLeaving("Hand over this device?", "Hand over"))) return;
  await client.discardUploads();
  elements.account.open = false;
  await client.requestState("handover", { method: "POST" }).catch((error) => showError(error.message));
}

async function signOut() {
  if (await confirmLeaving("Sign out?", "Sign out")) await submitExitForm("/sign-out");
}

function ignoreDoubleTap(handleTap) {
  return (event) => {
    if (event.detail > 1 && event.timeStamp - lastTapTime < DOUBLE_TAP_MS) return;
    lastTapTime = event.timeStamp;
    handleTap();
  };
}

async function pollState() {
  try {
    if (!client.state) {
      await client.start();
      showError("");
    } else if (!client.state.prompts.length) {
      await client.requestState("state");
    }
  } catch (error) {
    showError(error.message);
  }
  setTimeout(pollState, POLL_INTERVAL_MS);
}

elements["consent-screen"].onsubmit = sendConsent;
elements.record.onclick = ignoreDoubleTap(startRecording);
elements.redo.onclick = ignoreDoubleTap(startRecording);
elements.stop.onclick = ignoreDoubleTap(() => setPhase("review"));
elements.next.onclick = ignoreDoubleTap(keepTake);
elements.listen.onclick = () => playAudio(URL.createObjectURL(take.toWavBlob()));
elements.withdraw.onclick = withdraw;
elements.handover.onclick = handOver;
elements["sign-out"]?.addEventListener("click", signOut);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden || phase === "starting") return; // A permission prompt can hide the page.
  closeCapture();
  if (phase === "recording") setPhase("review");
});
pollState();
