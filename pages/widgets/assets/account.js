// Streamlit reports an ended session as a connection error with a status code. This says what to do instead.

const CHECK_INTERVAL_MS = 500;
const ENDED_HTML = `
  <h1>You are signed out</h1>
  <p>Earmark was restarted, you signed out, or your link has ended. Reload the page to sign in again.</p>
  <button style="padding: 0.6rem 1.5rem; border: 0; border-radius: 8px; background: #4f5bdb; color: #fff">
    Reload
  </button>`;

async function hasSessionEnded() {
  if (document.querySelector("[data-test-connection-state=CONNECTED]")) return false;
  const response = await fetch("/_stcore/health").catch(() => null);
  return response?.status === 401 || response?.status === 403;
}

async function monitorSession() {
  while (!(await hasSessionEnded())) await new Promise((resolve) => setTimeout(resolve, CHECK_INTERVAL_MS));
  const notice = Object.assign(document.createElement("div"), { role: "alert", innerHTML: ENDED_HTML });
  notice.style.cssText = "max-width: 30rem; margin: 20vh auto; padding: 1rem; font: 1.1rem/1.5 system-ui";
  const button = notice.querySelector("button");
  // On the window, because Streamlit's dialog stops a click outside it at the document.
  window.addEventListener("click", (event) => event.target === button && location.reload(), true);
  // Outside the body, all of which Streamlit's own dialog makes inert.
  document.body.style.display = "none";
  document.documentElement.style.cssText = "color-scheme: light dark; background: Canvas";
  document.documentElement.append(notice);
}

export default function mountAccount({ data, parentElement }) {
  parentElement.querySelector("span").textContent = data.text;
  window.earmarkSessionMonitor ??= monitorSession();
}
