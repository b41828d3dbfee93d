// The body of a function of `root`, the player's element, and `data`, which player.py makes.
const find = (query) => root.querySelector(query);
const [slider, turn, button, speed] = [".step", ".turn", ".play", "select"].map(find);
const canvases = root.querySelectorAll("canvas"), captions = root.querySelectorAll("figcaption");
const COLOURS = { path: "#ff9500", jump: "#ff9500", alone: "#e8112d", true: "#00b386", landed: "#ff9500" };
const MOST_JUMPS = 40, MOST_MARKED = 20, LANE = 22;
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
let scene, clips, steps, stretches, events, shades, request = null;

function show(index) {
  scene = data.scenes[index];
  clips = scene.clips.map((place) => data.clips[place]);
  for (const clip of clips) clip.values ??= new Int8Array(bytes(clip.points).buffer);
  steps = scene.steps[0].map((a, place) => ({ place, a, b: scene.steps[1][place], stretch: scene.steps[2][place] }));
  stretches = [];
  for (const step of steps) {
    if (step.stretch !== steps[step.place - 1]?.stretch) stretches.push([]);
    stretches.at(-1).push(step);
  }
  events = scene.carried.map(([name, frame, landed, truth]) => {
    const own = steps.filter((step) => step.a === frame);
    return { name, frame, landed, truth, place: own[own.length >> 1].place };
  });
  shades = shading();
  find(".title").textContent = scene.title;
  find(".turning").hidden = clips.every((clip) => clip.dims === 2);
  const present = {
    path: true, jump: matched().length > 1 && matched().length <= MOST_JUMPS, alone: matched().length < stretches.length,
    true: events.some((event) => event.truth !== null), landed: events.length > 0,
  };
  for (const key of root.querySelectorAll("[data-key]")) {
    key.hidden = !present[key.dataset.key];
    key.firstChild.style.color = COLOURS[key.dataset.key];
  }
  slider.max = steps.length - 1;
  labelSlider();
  go(0);
}

const matched = () => stretches.filter((stretch) => stretch[0].b >= 0);

// The distances as a picture, in the blues of the match matrix: dark is near.
function shading() {
  const values = bytes(scene.shades), picture = document.createElement("canvas");
  const image = new ImageData(scene.across, values.length / scene.across);
  values.forEach((v, i) => image.data.set([8 + 0.94 * v, 48 + 0.8 * v, 107 + 0.58 * v, 255], 4 * i));
  Object.assign(picture, { width: image.width, height: image.height }).getContext("2d").putImageData(image, 0, 0);
  return picture;
}

// A tick for each event and a button for each name. Names that do not recur stand at their ticks.
function labelSlider() {
  const [track, names] = [".track", ".names"].map(find), share = (place) => place / Math.max(1, steps.length - 1);
  const add = (parent, tag, style) => Object.assign(parent.appendChild(document.createElement(tag)), { style });
  const kinds = [...new Set(events.map((event) => event.name))], once = kinds.length === events.length;
  const colour = (name) => (once ? COLOURS.true : `hsl(${(137.5 * kinds.indexOf(name) + 160) % 360} 65% 48%)`);
  track.replaceChildren();
  names.replaceChildren();
  for (const stretch of stretches.filter((each) => each[0].b < 0)) {
    const left = share(stretch[0].place), width = share(stretch.at(-1).place) - left;
    add(track, "i", `left:${100 * left}%;width:${100 * width}%;height:4px;background:${COLOURS.alone}`).title = "no match";
  }
  for (const { name, place } of events) add(track, "i", `left:${100 * share(place)}%;background:${colour(name)}`).title = name;
  const lanes = [];
  for (const name of kinds) {
    const own = events.filter((event) => event.name === name);
    const label = Object.assign(add(names, "button", `border-color:${colour(name)}`), { type: "button", textContent: name });
    label.onclick = () => {
      go((own.find((event) => event.place > slider.value) ?? own[0]).place);
      slider.focus({ preventScroll: true });
    };
    if (!once) continue;
    const tick = share(own[0].place) * names.clientWidth, width = label.offsetWidth;
    const flipped = tick + width > names.clientWidth + 8, left = flipped ? tick + 1 - width : tick - 1;
    const free = lanes.findIndex((end) => end <= left), lane = free < 0 ? lanes.length : free;
    lanes[lane] = left + width + 4;
    label.style.cssText += `position:absolute;left:${left}px;top:${lane * LANE}px`;
    if (flipped) label.style.cssText += `border-left:0;border-right:2px solid ${colour(name)}`;
  }
  names.style.height = once ? `${lanes.length * LANE}px` : "";
}

function penOf(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return [Object.assign(pen, { lineCap: "round", lineJoin: "round" }), width, height];
}

function line(pen, points, colour, width, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).setLineDash(dashes);
  pen.beginPath();
  for (const point of [points[0], ...points]) pen.lineTo(...point);
  pen.stroke();
}

function dot(pen, [x, y], radius, fill, edge) {
  Object.assign(pen, { fillStyle: fill, strokeStyle: edge ?? fill, lineWidth: 1.5 }).setLineDash([]);
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
}

function drawBody(side, frame) {
  const clip = clips[side], [pen, size] = penOf(canvases[side]);
  const since = clip.moments.findLast(([, start]) => start <= frame);
  const state = frame < 0 ? "no match" : `frame ${frame}` + (since ? `\n${since[1] === frame ? "at" : "since"} ${since[0]}` : "");
  captions[side].textContent = `${clip.name}\n${state}`;
  if (frame < 0) return;
  const angle = clip.dims === 3 ? (turn.value * Math.PI) / 180 : 0, scale = (0.39 * size) / data.unit;
  const at = (joint) => {
    const start = (Math.floor(frame / clip.stride) * clip.colours.length + joint) * clip.dims;
    const [x, y, z = 0] = clip.values.subarray(start, start + clip.dims);
    return [size / 2 + scale * (x * Math.cos(angle) + z * Math.sin(angle)), size / 2 - scale * y];
  };
  for (const [from, to] of clip.bones) line(pen, [at(from), at(to)], clip.colours[to], size / 130);
  clip.colours.forEach((colour, joint) => dot(pen, at(joint), size / 200, colour));
}

function drawAxes(pen, box, at) {
  Object.assign(pen, { font: "12px system-ui, sans-serif", fillStyle: getComputedStyle(root).color, textAlign: "center" });
  clips.forEach((clip, side) => {
    const power = 10 ** Math.floor(Math.log10(Math.max(1, clip.length / 5)));
    const gap = power * [1, 2, 5, 10].find((factor) => clip.length / (factor * power) <= 5);
    const name = clip.name.length > 28 ? `…${clip.name.slice(-27)}` : clip.name;
    pen.save();
    if (side) pen.rotate(-Math.PI / 2);
    const write = (text, frame, away) =>
      side ? pen.fillText(text, -at(0, frame)[1], box.left - away + 9) : pen.fillText(text, at(frame, 0)[0], box.bottom + away);
    for (let frame = 0; frame < 0.97 * clip.length; frame += gap) write(frame, frame, 14);
    write(`frame of ${name}`, clip.length / 2, 30);
    pen.restore();
  });
}

function drawMatrix(now) {
  const [pen, width, height] = penOf(canvases[2]);
  const box = { left: 36, bottom: height - 36, width: width - 42, height: height - 42 };
  const at = (a, b) => [box.left + (box.width * (a + 0.5)) / clips[0].length, box.bottom - (box.height * (b + 0.5)) / clips[1].length];
  const on = (step) => at(step.a, Math.max(0, step.b));
  pen.drawImage(shades, box.left, box.bottom - box.height, box.width, box.height);
  drawAxes(pen, box, at);
  for (const stretch of stretches) line(pen, stretch.map(on), ...(stretch[0].b < 0 ? [COLOURS.alone, 5] : [COLOURS.path, 2.5]));
  const runs = matched();
  if (runs.length <= MOST_JUMPS) runs.slice(1).forEach((run, i) => line(pen, [on(runs[i].at(-1)), on(run[0])], COLOURS.jump, 1, [2, 4]));
  // Of many events, only those near the slider's place are marked: all would hide the path.
  const next = events.findLastIndex((event) => event.frame <= now.a) + 1;
  const marked = events.length <= MOST_MARKED ? events : events.slice(Math.max(0, next - 2), next + 2);
  for (const { frame, landed, truth } of marked) {
    if (landed !== null && truth !== null) line(pen, [at(frame, landed), at(frame, truth)], "#fff", 1);
    if (landed !== null) dot(pen, at(frame, landed), 4, "#fff", COLOURS.landed);
    if (truth !== null) dot(pen, at(frame, truth), 3, COLOURS.true);
  }
  const [x, y] = on(now);
  line(pen, [[x, box.bottom], [x, y], [box.left, y]], "#888", 1);
  dot(pen, [x, y], 2.5, "#222", "#fff");
}

function miss({ name, landed, truth }) {
  if (landed === null) return `${name} has no match`;
  const carried = `${name} is carried to frame ${landed}`;
  return truth === null ? carried : `${carried}; the true frame is ${truth}`;
}

function draw() {
  const now = steps[slider.value], last = events.findLast((event) => event.frame <= now.a);
  drawBody(0, now.a);
  drawBody(1, now.b);
  drawMatrix(now);
  find(".miss").textContent = last ? miss(last) : "";
  for (const label of find(".names").children) label.classList.toggle("now", label.textContent === last?.name);
}

function go(place) {
  cancelAnimationFrame(request);
  request = null;
  button.textContent = "Play";
  slider.value = place;
  draw();
}

function play() {
  const seconds = Math.max(...clips.map((clip) => clip.seconds));
  let place = Number(slider.value), last = null;
  const tick = (now) => {
    place += (((now - (last ?? now)) / 1000) * speed.value * steps.length) / seconds;
    last = now;
    slider.value = Math.floor(place) % steps.length;
    draw();
    request = requestAnimationFrame(tick);
  };
  button.textContent = "Pause";
  request = requestAnimationFrame(tick);
}

const toggle = () => (request === null ? play() : go(slider.value));

// The keys belong to the player whose figures are on the screen; elsewhere Space still scrolls.
function inView(player) {
  const { top, bottom } = player.getBoundingClientRect();
  return top < innerHeight - 120 && bottom > 120;
}

document.addEventListener("keydown", (key) => {
  const mine = [...document.querySelectorAll(".casa-player")].find(inView) === root;
  if (!mine || key.ctrlKey || key.metaKey || key.altKey || key.target === turn || key.target === speed) return;
  const place = Number(slider.value), way = { ArrowLeft: -1, ArrowRight: 1 }[key.key];
  if (key.key === " " && !key.target.matches("button, summary")) toggle();
  else if (!way) return;
  else if (!key.shiftKey) go(place + way);
  else go((way > 0 ? events.find((e) => e.place > place) : events.findLast((e) => e.place < place))?.place ?? place);
  key.preventDefault();
});

root.closest("section")?.addEventListener("click", (click) => {
  const chosen = click.target.closest("[data-play]") ?? click.target.closest("tr")?.querySelector("[data-play]");
  if (!chosen) return;
  show(chosen.dataset.play);
  root.scrollIntoView({ block: "nearest" });
  slider.focus({ preventScroll: true });
  play();
});

slider.oninput = () => go(slider.value);
turn.oninput = draw;
button.onclick = toggle;
show(0);
new ResizeObserver(() => { labelSlider(); draw(); }).observe(slider);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
