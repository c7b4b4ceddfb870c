// The Fusion lab. Python sends every score for each hundredth of α; this looks up and blends.
const STREAMS = { vae: "structural stream", clip: "semantic stream" };
const PLOT = { left: 34, right: 276, top: 8, bottom: 78 };
const labs = new WeakMap();

const decimal = (value) => value.toFixed(3);
const bytes = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
const percent = (value) => `${(100 * value).toFixed(1)}%`;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function draw(parent, tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

// Each of the next three returns a function that shows step 0…100 of α.
function chart(parent, frozen, { title, values, format, development = [], floor, floorLabel }) {
  const box = add(parent, "div");
  const heading = add(box, "p", { textContent: title });
  const readout = add(heading, "b");
  const svg = draw(box, "svg", { viewBox: "0 0 280 92", role: "img", "aria-label": title });
  const all = [...values, ...development, floor ?? values[0]];
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const x = (step) => PLOT.left + ((PLOT.right - PLOT.left) * step) / 100;
  const y = (value) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * (value - low)) / (high - low || 1);
  const line = (series) => `M${series.map((value, step) => `${x(step)},${y(value)}`).join("L")}`;
  const label = (left, top, anchor, text) =>
    draw(svg, "text", { x: left, y: top, "text-anchor": anchor }, text);

  for (const value of [low, high]) label(PLOT.left - 4, y(value) + 3, "end", format(value));
  label(x(0), 91, "start", "α = 0");
  label(x(100), 91, "end", "1");
  draw(svg, "path", { class: "frozen", d: `M${x(100 * frozen)},${PLOT.top - 4}V${PLOT.bottom + 3}` });
  if (floor != null) {
    draw(svg, "path", { class: "floor", d: `M${x(0)},${y(floor)}H${x(100)}` });
    label(x(0) + 2, y(floor) - 3, "start", floorLabel);
  }
  if (development.length) {
    draw(svg, "path", { class: "development", d: line(development) });
    label(x(50), 91, "middle", "grey: development set");
  }
  draw(svg, "path", { d: line(values) });
  const marker = draw(svg, "circle", { r: 5 });
  return (step) => {
    marker.setAttribute("cx", x(step));
    marker.setAttribute("cy", y(values[step]));
    readout.textContent = format(values[step]);
  };
}

// `ends` holds the RGB values at α = 0 and 1, unclipped; `previews` is the same as base64.
function previewBlend(canvas, { side, previews, ends = new Int16Array(bytes(previews).buffer) }) {
  canvas.width = canvas.height = side;
  const context = canvas.getContext("2d");
  const image = context.createImageData(side, side);
  image.data.fill(255);
  const count = ends.length / 2;
  return (step) => {
    for (let i = 0; i < count; i++) {
      image.data[i + ((i / 3) | 0)] = ends[i] + ((ends[count + i] - ends[i]) * step) / 100;
    }
    context.putImageData(image, 0, 0);
  };
}

function pictureRow(parent, { rows, pictures }, trueRow) {
  const figures = new Map();
  for (const [row, { image, label }] of Object.entries(pictures)) {
    const isTrue = Number(row) === trueRow;
    const figure = add(parent, "figure", { className: isTrue ? "true" : "", title: label });
    add(figure, "img", { src: image, alt: "" });
    add(figure, "figcaption", { textContent: isTrue ? `✓ ${label}` : label });
    figures.set(Number(row), figure);
  }
  return (step) => parent.replaceChildren(...rows[step].map((row) => figures.get(row)));
}

class Fusion {
  constructor(card, template, space, onRelease) {
    card.append(template.content.cloneNode(true));
    this.find = (selector) => card.querySelector(selector);
    this.slider = this.find("input");
    this.slider.ariaLabel = this.find(".name").textContent = `α ${space.toUpperCase()}`;
    this.find(".stream").textContent = STREAMS[space];
    this.slider.oninput = () => this.render();
    this.slider.onchange = onRelease;
    this.find(".reset").onclick = () => {
      this.slider.value = this.frozen;
      this.render();
      onRelease();
    };
  }

  get alpha() {
    return this.frozen == null ? null : this.slider.valueAsNumber;
  }

  show(scores, views, secondChart) {
    this.frozen = scores?.frozen;
    this.views = views;
    this.find(".fusion").hidden = this.frozen == null;
    const charts = this.find(".charts");
    charts.replaceChildren();
    if (this.frozen == null) return;
    this.find(".track").style.setProperty("--frozen", this.frozen);
    this.find(".reset").textContent = `Back to frozen ${this.frozen.toFixed(2)}`;
    const meanPcc = {
      title: "Mean PCC, test pictures",
      values: scores.testPcc,
      development: scores.developmentPcc,
      format: decimal,
      floor: scores.meanOnly,
      floorLabel: "mean only",
    };
    views.push(chart(charts, this.frozen, meanPcc), chart(charts, this.frozen, secondChart));
  }

  render() {
    const step = Math.round(100 * this.slider.valueAsNumber);
    const exploratory = step !== Math.round(100 * this.frozen);
    this.find(".fusion").classList.toggle("exploratory", exploratory);
    this.find(".status").textContent = exploratory ? "exploratory" : "frozen";
    this.find("output").textContent = (step / 100).toFixed(2);
    for (const view of this.views) view(step);
  }
}

class Lab {
  constructor(root) {
    this.root = root;
    this.find = (selector) => root.querySelector(selector);
    const report = () =>
      this.send("alphas", { vae: this.fusions.vae.alpha, clip: this.fusions.clip.alpha });
    this.fusions = {};
    for (const space of Object.keys(STREAMS)) {
      this.fusions[space] = new Fusion(this.find(`.${space}`), this.find("template"), space, report);
    }
    this.find(".picker input").oninput = ({ target }) => {
      const wanted = target.value.trim().toLowerCase();
      for (const button of this.find(".strip").children) {
        button.hidden = !button.title.toLowerCase().includes(wanted);
      }
    };
  }

  update(data, send) {
    this.send = send;
    const [brightness] = getComputedStyle(this.root).color.match(/\d+/);
    this.root.style.colorScheme = brightness > 128 ? "dark" : "light"; // Of the native sliders.
    if (data.study !== this.shown?.study) this.fillStrip(data.thumbnails);
    // A reply to an earlier release must not pull a slider from under the user's hand.
    const isNewResult = data.result !== this.shown?.result;
    if (isNewResult || data.row !== this.shown.row) this.showPicture(data);
    for (const [space, fusion] of Object.entries(this.fusions)) {
      if (isNewResult) fusion.slider.value = data.alphas[space] ?? fusion.frozen ?? 1;
      fusion.render();
    }
    this.shown = data;
  }

  fillStrip(thumbnails) {
    const strip = this.find(".strip");
    strip.replaceChildren();
    thumbnails.forEach(({ image, label }, row) => {
      const button = add(strip, "button", { type: "button", title: label });
      add(button, "img", { src: image, alt: label, loading: "lazy" });
      button.onclick = () => this.send("picture", row);
    });
  }

  showPicture({ row, concept, seen, gallerySize, spaces: { vae, clip } }) {
    const strip = this.find(".strip");
    [...strip.children].forEach((button, index) => (button.ariaPressed = index === row));
    const offset = strip.children[row].offsetLeft - strip.scrollLeft;
    if (offset < 0 || offset > strip.clientWidth - 52) strip.scrollLeft += offset - strip.clientWidth / 2;
    Object.assign(this.find(".seen"), { src: seen, alt: concept });
    this.find(".concept").textContent = `Seen: ${concept}`;

    this.find(".decoded").hidden = !vae;
    this.find(".lacking").hidden = Boolean(vae);
    this.fusions.vae.show(vae, vae ? [previewBlend(this.find("canvas"), vae)] : [], {
      title: "PCC, this picture",
      values: vae?.picturePcc,
      format: decimal,
    });

    const rank = this.find(".rank");
    const views = [
      (step) => (rank.textContent = `Seen picture: rank ${clip.rank[step]} of ${gallerySize}`),
      pictureRow(this.find(".matches"), clip.matches, row),
    ];
    for (const node of this.root.querySelectorAll(".training")) node.hidden = !clip.neighbours;
    if (clip.neighbours) views.push(pictureRow(this.find(".neighbours"), clip.neighbours));
    this.fusions.clip.show(clip, views, {
      title: "Top-1, test pictures",
      values: clip.top1,
      format: percent,
      floor: 1 / gallerySize,
      floorLabel: "chance",
    });
  }
}

export default function ({ parentElement, data: [data], setTriggerValue }) {
  const root = parentElement.querySelector(".lab");
  if (!labs.has(root)) labs.set(root, new Lab(root));
  labs.get(root).update(data, setTriggerValue);
}
