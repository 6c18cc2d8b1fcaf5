// `spin` has the frames' `width` and `height`, their rising `degrees`, the frame to `start` at,
// whether the turn is `closed`, and `autoplay`. As the degrees rise, the near side moves right.
const ZOOM_STEP = 1.5, DOUBLE_TAP_ZOOM = 2.5;
const TAP_PIXELS = 24, TAP_MILLISECONDS = 350;
const LEAST_DRAG_PIXELS = 300;  // For a whole turn.
const AUTOPLAY_MILLISECONDS = 8000;  // Likewise.

const element = selector => document.querySelector(selector);
const canvas = element("canvas"), progress = element("progress"), hint = element("#hint");
const count = spin.degrees.length, isEmbedded = window.top !== window;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// `place` counts frames. `x` and `y` are pixels from the canvas's centre to the picture's.
const view = { place: spin.start, zoom: 1, x: 0, y: 0 };
const frame = () => Math.round(view.place) % count;
const fit = () => Math.min(canvas.clientWidth / spin.width, canvas.clientHeight / spin.height);
const shownSize = () => [spin.width, spin.height].map(side => side * fit() * view.zoom);

// ---- Frames. They stay compressed, and only the one on show is decoded, which bounds the memory.

const files = Array(count).fill(null);
let shown = null, isDecoding = false;

// The page calls this for each frame as it arrives. A full frame replaces its preview.
function receive(number, address) {
  const text = atob(address.slice(address.indexOf(",") + 1)), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  files[number] = new Blob([bytes], { type: "image/webp" });
  document.currentScript.remove();
  progress.hidden = ++progress.value === progress.max;
  showNearest();
}

function nearestFile() {
  for (let distance = 0; distance < count; distance++) {
    for (const number of [frame() - distance, frame() + distance]) {
      const file = files[spin.closed ? (number + count) % count : number];
      if (file) return file;
    }
  }
}

async function showNearest() {
  const file = nearestFile();
  if (isDecoding || file === shown?.file) return;
  isDecoding = true;
  const bitmap = await createImageBitmap(file).finally(() => { isDecoding = false; });
  shown?.bitmap.close();
  shown = { file, bitmap };
  draw();
  showNearest();  // The view may have moved on meanwhile.
}

function draw() {
  if (!shown) return;
  const context = canvas.getContext("2d"), [width, height] = shownSize();
  const [across, down] = [canvas.clientWidth, canvas.clientHeight];
  context.setTransform(canvas.width / across, 0, 0, canvas.height / down, 0, 0);
  context.clearRect(0, 0, across, down);
  context.imageSmoothingQuality = "high";
  const [left, top] = [(across - width) / 2 + view.x, (down - height) / 2 + view.y];
  context.drawImage(shown.bitmap, left, top, width, height);
}

new ResizeObserver(() => {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  pan(0, 0);
}).observe(canvas);

// ---- The view

// How far the picture can move each way before its edge shows.
function room() {
  const [width, height] = shownSize();
  return [width - canvas.clientWidth, height - canvas.clientHeight].map(x => Math.max(x / 2, 0));
}

function turn(frames) {
  const place = view.place + frames;
  view.place = spin.closed ? (place % count + count) % count : clamp(place, 0, count - 1);
  canvas.setAttribute("aria-valuenow", spin.degrees[frame()]);
  canvas.setAttribute("aria-valuetext", `${spin.degrees[frame()]}°`);
  showNearest();
}

function pan(right, down) {
  const [across, along] = room();
  view.x = clamp(view.x + right, -across, across);
  view.y = clamp(view.y + down, -along, along);
  draw();
}

// The point (x, y) of the canvas stays where it is. It returns whether anything changed.
function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const before = view.zoom, most = Math.max(4, 1 / fit());
  view.zoom = before * factor < 1.001 ? 1 : Math.min(before * factor, most);
  const growth = view.zoom / before - 1;
  document.body.classList.toggle("zoomed", view.zoom > 1);
  pan(growth * (view.x + canvas.clientWidth / 2 - x), growth * (view.y + canvas.clientHeight / 2 - y));
  return view.zoom !== before;
}

// ---- Autoplay and hints

const calm = matchMedia("(prefers-reduced-motion: reduce)");
let isPlaying = spin.autoplay, hintTimer;

function play(then, way) {
  requestAnimationFrame(now => {
    if (!isPlaying || calm.matches) return;
    // A hidden tab gets no frames, and must not jump when it is shown again.
    turn(way * count * Math.min(now - (then ?? now), 100) / AUTOPLAY_MILLISECONDS);
    play(now, spin.closed || view.place === 0 ? 1 : view.place === count - 1 ? -1 : way);
  });
}

function say(text) {
  hint.textContent = text;
  clearTimeout(hintTimer);
  hintTimer = setTimeout(() => { hint.textContent = ""; }, 2000);
}

function takeOver() {
  isPlaying = false;
  hint.textContent = "";
}

// ---- Mouse, pen and fingers

const pointers = new Map();
let press = null, lastTap = null;

const position = event => ({ x: event.clientX, y: event.clientY, time: event.timeStamp });
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
const isTap = (a, b) => a && distance(a, b) < TAP_PIXELS && b.time - a.time < TAP_MILLISECONDS;

addEventListener("pointerdown", takeOver);
canvas.addEventListener("pointerdown", event => {
  if (event.button !== 0) return;
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, position(event));
  press = pointers.size === 1 ? position(event) : null;
});

canvas.addEventListener("pointermove", event => {
  // A mouse's main button may come up while another stays down.
  if (!(event.buttons & 1)) pointers.delete(event.pointerId);
  const before = pointers.get(event.pointerId), now = position(event);
  if (!before) return;
  pointers.set(event.pointerId, now);
  if (!isTap(press, now)) press = null;
  const [right, down] = [now.x - before.x, now.y - before.y];
  if (pointers.size === 1) {
    if (room()[0] < 1) turn(right * count / Math.max(shownSize()[0], LEAST_DRAG_PIXELS));
    if (view.zoom > 1) pan(right, down);
  } else if (pointers.size === 2) {
    const other = [...pointers.values()].find(pointer => pointer !== now);
    const factor = (distance(now, other) + 1) / (distance(before, other) + 1);
    zoom(factor, (before.x + other.x) / 2, (before.y + other.y) / 2);
    pan(right / 2, down / 2);
  }
});

// Fingers do not send `dblclick` everywhere, so a double click and a double tap are both found here.
canvas.addEventListener("pointerup", event => {
  const now = position(event), tap = isTap(press, now) ? now : null;
  const isDouble = tap && isTap(lastTap, tap);
  if (isDouble) zoom(view.zoom > 1 ? 0 : DOUBLE_TAP_ZOOM, now.x, now.y);
  [press, lastTap] = [null, isDouble ? null : tap];
});
for (const type of ["pointerup", "pointercancel"]) {
  canvas.addEventListener(type, event => pointers.delete(event.pointerId));
}

// Under `pan-y`, two fingers would still scroll the page, and on iOS a double tap would enlarge it.
for (const type of ["touchmove", "touchend"]) {
  canvas.addEventListener(type, event => {
    const isOurs = type === "touchend" || event.targetTouches.length > 1;
    if (isOurs && event.cancelable) event.preventDefault();
  }, { passive: false });
}

// Inside another page, the wheel scrolls that page until the picture has been zoomed in some other
// way, and again once it cannot zoom further. A touchpad's pinch comes as a wheel with Ctrl.
canvas.addEventListener("wheel", event => {
  const isAsked = event.ctrlKey || event.metaKey;
  if (isEmbedded && !isAsked && view.zoom === 1 && !document.fullscreenElement) {
    say("Hold Ctrl and scroll to zoom");
    return;
  }
  takeOver();
  const pixels = clamp(event.deltaY * (event.deltaMode ? 30 : 1), -30, 30);
  const changed = zoom(Math.exp(-pixels / 120), event.clientX, event.clientY);
  if (changed || isAsked) event.preventDefault();
}, { passive: false });

// ---- Keys and buttons

const eighth = Math.ceil(count / 8);
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = {
  ArrowRight: () => turn(1), ArrowUp: () => turn(1), PageUp: () => turn(eighth),
  ArrowLeft: () => turn(-1), ArrowDown: () => turn(-1), PageDown: () => turn(-eighth),
  Home: () => turn(-view.place), End: () => turn(count - 1 - view.place),
  "+": () => zoom(ZOOM_STEP), "=": () => zoom(ZOOM_STEP), "-": () => zoom(1 / ZOOM_STEP),
  "0": () => zoom(0), Escape: () => zoom(0),
};

addEventListener("focusin", () => { isPlaying = false; });
addEventListener("keydown", event => {
  if (!KEYS[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  takeOver();
  if (event.shiftKey && ARROWS[event.key]) pan(...ARROWS[event.key].map(way => -40 * way));
  else KEYS[event.key]();
});

// An iPhone has no full screen for pages, and a frame may forbid it. A tab of its own comes nearest.
function enlarge() {
  if (!document.fullscreenEnabled) open(location.href);
  else if (document.fullscreenElement) document.exitFullscreen();
  else document.documentElement.requestFullscreen();
}

const stride = Math.ceil(count / 24);
const BUTTONS = {
  in: KEYS["+"], out: KEYS["-"], reset: KEYS["0"], full: enlarge,
  left: () => turn(-stride), right: () => turn(stride),
};
for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    BUTTONS[button.id]();
    if (!button.offsetWidth) canvas.focus({ preventScroll: true });  // It has hidden itself.
  });
}

element("#full").hidden = !document.fullscreenEnabled && !(isEmbedded && location.host);
canvas.setAttribute("aria-valuemax", spin.degrees[count - 1]);
const hints = matchMedia("(pointer: coarse)").matches
  ? ["Swipe to turn", "pinch to zoom"] : ["Drag to turn", "double-click to zoom"];
hint.textContent = matchMedia("(max-width: 280px)").matches ? hints[0] : hints.join(", ");
turn(0);
play(null, 1);
