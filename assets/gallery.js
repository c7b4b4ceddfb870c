// Groups of pictures, as cards or as rows. A click selects that test picture for every page.
export default function ({ parentElement, data: [data], setTriggerValue }) {
  const make = (tag, properties, ...children) => {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  };
  const cell = ({ image, row, label, mark }) =>
    make(
      "button",
      { type: "button", className: mark, onclick: () => setTriggerValue("picture", row) },
      make("img", { src: image, alt: label || data.concepts[row] }),
      ...(label ? [make("small", { title: label }, label)] : []),
    );
  const group = ({ title, detail, cells }) => {
    const heading = make("h3", {}, make("b", { title }, title), make("span", {}, detail));
    const section = make("section", {}, heading, ...cells.map(cell));
    section.style.setProperty("--count", cells.length);
    return section;
  };
  const root = parentElement.querySelector(".gallery");
  root.className = `gallery ${data.layout}`;
  root.replaceChildren(...data.groups.map(group));
}
