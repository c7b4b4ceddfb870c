// Follows lab.js in a static export, and does for it what the app's server does.
const loaded = new Map();

// A page opened from disk may run the scripts beside it, but not fetch files.
function load(name) {
  if (!loaded.has(name)) {
    const script = add(document.head, "script", { src: `data/${name}.js` });
    const content = new Promise((resolve, reject) => {
      script.onload = resolve;
      script.onerror = () => {
        loaded.delete(name);
        reject(new Error(`data/${name}.js did not load. Keep the folder data beside this page.`));
      };
    }).then(() => {
      const packed = new Blob([bytes(script.packed)]).stream();
      return new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json();
    });
    loaded.set(name, content);
  }
  return loaded.get(name);
}

async function previewEnds({ image, side, low, high }) {
  const picture = Object.assign(new Image(), { src: image });
  await picture.decode();
  const context = new OffscreenCanvas(side, 2 * side).getContext("2d");
  context.drawImage(picture, 0, 0);
  const { data } = context.getImageData(0, 0, side, 2 * side);
  return new Float32Array(6 * side * side).map(
    (_, i) => low + ((high - low) * data[i + ((i / 3) | 0)]) / 255,
  );
}

async function addPictures(nearest, pictureOf) {
  const rows = [...new Set(nearest.rows.flat())];
  const pairs = rows.map(async (row) => [row, await pictureOf(row)]);
  nearest.pictures = Object.fromEntries(await Promise.all(pairs));
}

async function loadFrame({ rowsPerFile, trainingRowsPerFile, thumbnails }, result, row) {
  const [part, place] = [Math.floor(row / rowsPerFile), row % rowsPerFile];
  const [frames, seen] = await Promise.all([`${result}-${part}`, `seen-${part}`].map(load));
  const frame = structuredClone(frames[place]);
  const { clip, vae } = frame.spaces;
  const training = async (own) =>
    (await load(`training-${Math.floor(own / trainingRowsPerFile)}`))[own];
  await addPictures(clip.matches, (own) => thumbnails[own]);
  if (clip.neighbours) await addPictures(clip.neighbours, training);
  if (vae) vae.ends = await previewEnds(vae);
  return { ...frame, seen: seen[place] };
}

// The visitor's choices live in the address, under the names that the app gives them.
class Page {
  constructor() {
    this.lab = new Lab(document.querySelector(".lab"));
    this.choices = new URLSearchParams(location.hash.slice(1));
    for (const select of document.querySelectorAll("header select")) {
      select.onchange = () => this.choose({ [select.name]: select.value });
    }
  }

  choose(values) {
    for (const [key, value] of Object.entries(values)) {
      if (value == null) this.choices.delete(key);
      else this.choices.set(key, value);
    }
    history.replaceState(null, "", `#${this.choices}`);
    this.show();
  }

  receive(name, value) {
    if (name === "picture") return this.choose({ picture: value });
    const explored = Object.entries(this.lab.fusions)
      .filter(([, fusion]) => fusion.frozen != null)
      .map(([space, { alpha, frozen }]) => [`alpha_${space}`, alpha === frozen ? null : alpha]);
    this.choose(Object.fromEntries(explored));
  }

  select(name, results) {
    const select = document.querySelector(`select[name=${name}]`);
    const options = [...new Set(results.map((result) => result[name]))];
    const chosen = options.find((option) => option === this.choices.get(name)) ?? options[0];
    select.replaceChildren(...options.map((text) => new Option(text, text, false, text === chosen)));
    select.parentElement.hidden = options.length < 2;
    return results.filter((result) => result[name] === chosen);
  }

  say(text) {
    Object.assign(document.querySelector(".caveat"), { textContent: text, hidden: !text });
  }

  async show() {
    const request = (this.request = Symbol());
    try {
      const study = await load("study");
      const [result] = this.select("subject", this.select("method", study.results));
      const number = study.results.indexOf(result);
      const wanted = Number(this.choices.get("picture"));
      const frame = await loadFrame(study, number, study.thumbnails[wanted] ? wanted : 0);
      if (request !== this.request) return; // A later choice has overtaken this one.
      const alphas = {};
      for (const space of Object.keys(STREAMS)) {
        const alpha = parseFloat(this.choices.get(`alpha_${space}`));
        if (alpha >= 0 && alpha <= 1) alphas[space] = alpha;
      }
      document.querySelector("main").hidden = false;
      for (const node of document.querySelectorAll(".fused")) node.hidden = !result.fused;
      this.say(result.caveat);
      const data = { ...frame, study: "", result: number, thumbnails: study.thumbnails, alphas };
      this.lab.update(data, (name, value) => this.receive(name, value));
    } catch (error) {
      this.say(error.message);
    }
  }
}

new Page().show();
