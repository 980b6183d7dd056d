// Streams the microphone over a WebSocket, where WebRTC can't connect.

const MAX_BUFFERED_BYTES = 1 << 20;
const CONNECTION_CHECK_INTERVAL_MS = 500;

class SocketMicrophone {
  socket = null;
  isStarting = false;

  constructor(component) {
    this.component = component;
    this.button = component.parentElement.querySelector("button");
    this.message = component.parentElement.querySelector("p");
    this.button.onclick = () => (this.socket ? this.stop() : this.start());
    this.button.textContent = component.data.startText;
  }

  async start() {
    if (this.isStarting) return;
    this.isStarting = true;
    this.message.textContent = "";
    try {
      const { openCapture } = await import(new URL("/assets/capture.js", location.href).href);
      this.connect(await openCapture((block) => this.sendBlock(block)));
    } catch (error) {
      this.message.textContent = error.message;
    }
    this.isStarting = false;
  }

  connect(capture) {
    this.capture = capture;
    const origin = location.origin.replace("http", "ws");
    this.socket = new WebSocket(`${origin}${this.component.data.path}/${capture.rateHz}`);
    this.socket.onclose = () => this.stop("The connection to Earmark was lost.");
    // The microphone must not stay open after the user has left the page or the tab.
    this.timer = setInterval(() => this.button.isConnected || this.stop(), CONNECTION_CHECK_INTERVAL_MS);
    this.button.textContent = "Stop";
    this.component.setStateValue("streaming", true);
  }

  sendBlock(block) {
    if (this.socket?.readyState !== WebSocket.OPEN) return;
    if (this.socket.bufferedAmount > MAX_BUFFERED_BYTES) this.stop("The network is too slow for live listening.");
    else this.socket.send(block);
  }

  stop(message = "") {
    clearInterval(this.timer);
    this.capture.close();
    this.socket.onclose = null;
    this.socket.close();
    this.socket = null;
    this.message.textContent = message;
    this.button.textContent = this.component.data.startText;
    if (this.button.isConnected) this.component.setStateValue("streaming", false);
  }
}

export default function mountSocketMicrophone(component) {
  const button = component.parentElement.querySelector("button");
  button.microphone ??= new SocketMicrophone(component);
  button.microphone.component = component;
  if (component.data.startsAtOnce && !button.microphone.socket) button.microphone.start();
}
