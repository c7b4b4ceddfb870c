"""The `app.py` of a Gradio export: `python app.py`, or a ZeroGPU Space.

EEGSIGHT_MODEL is a hub id or folder to stand for the model that made the targets.
"""

import os
from html import escape
from pathlib import Path
from typing import Any

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # Also stops its check for a newer version.
if ZERO_GPU := os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
    import spaces  # Before PyTorch, which it adapts.

import gradio as gr

from eegsight.data.pictures import to_webp
from eegsight.decode.stored import DECODER_LABELS
from eegsight.errors import explain
from eegsight.figures.provenance import batch_mark
from eegsight.figures.style import data_url
from eegsight.reporting.page import ORIGINS
from eegsight.sharing.screen import SHOWN_SIDE, Screen
from eegsight.study.schema import WARNING

SPACES = {"vae": "α VAE: structure", "clip": "α CLIP: meaning"}
STYLE = """
.pictures { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); gap: 12px; }
figure { margin: 0 !important; text-align: center; overflow-wrap: anywhere; }
figure img, .blank { width: 100%; margin: 0 !important; aspect-ratio: 1; border-radius: 8px; }
.blank { display: grid; place-items: center; background: #8a8f9822; }
.large { grid-auto-columns: minmax(0, 280px); }
.matches { max-width: 620px; }
.pictures + p { margin-top: 16px; }
@media (max-width: 600px) { .pictures { gap: 6px; } figcaption { font-size: 11px; } }
.badge { padding: 2px 10px; border-radius: 1rem; font-size: 14px; background: #0072b233; }
.badge.simulated { background: #e69f0044; }
.gradio-container { width: 100%; max-width: 1100px !important; margin: auto; }
"""

screen = Screen(
    Path(__file__).parent,
    os.environ.get("EEGSIGHT_MODEL") or None,
    offload=False if ZERO_GPU else None,
)
test = screen.study.test


def run_decoder(participant: int, row: int, alphas: dict[str, float]) -> None:
    screen.generate(participant, row, alphas)


if ZERO_GPU:
    run_decoder = spaces.GPU(run_decoder)
    if screen.decoder_name:
        screen.decoder.model  # noqa: B018  ZeroGPU wants it on the GPU before the first request.


def figure(picture: bytes | None, label: str) -> str:
    shown = f'<img src="{data_url(picture)}" alt="">' if picture else '<div class="blank">?</div>'
    return f"<figure>{shown}<figcaption>{escape(label)}</figcaption></figure>"


def by_space(*values: float) -> dict[str, float]:
    pairs = zip(SPACES, values, strict=True)
    return {space: round(float(alpha), 2) for space, alpha in pairs if space in screen.frozen}


def show(participant: int, row: int, vae: float, clip: float, made: bytes | None = None) -> str:
    alphas, result = by_space(vae, clip), screen.results[participant]
    large = [figure(test.pictures[row], f"Seen: {test.concepts[row]}")]
    if preview := screen.preview(participant, row, alphas):
        large.append(figure(to_webp(preview, SHOWN_SIDE, 90), "Linear preview, from EEG"))
    if screen.decoder_name:
        label = DECODER_LABELS[screen.decoder_name]
        large.append(figure(made, f"{label}, from EEG" if made else f"{label}: press Generate"))
    rank, matches = screen.ranking(participant, row, alphas)
    small = (figure(test.thumbnails[m], "✓ " * (m == row) + test.concepts[m]) for m in matches)
    notes = [batch_mark([result]), *(n for n in result.entry.notes if n.startswith(WARNING))]
    if alphas != screen.frozen:
        notes.append("Exploratory α: it looks at the test set, so do not report it.")
    return (
        f'<div class="pictures large">{"".join(large)}</div>'
        f'<p>Best matches. <b class="rank">Seen picture: rank {rank} of {len(test)}.</b> '
        f'{escape(" ".join(notes))}</p><div class="pictures matches">{"".join(small)}</div>'
    )


def generate(participant: int, row: int, vae: float, clip: float) -> None:
    wanted = participant, row, by_space(vae, clip)
    try:
        if screen.kept(*wanted) is None:  # A picture that exists costs no visitor any GPU time.
            run_decoder(*wanted)
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(message)
        if "SPACE_ID" in os.environ:  # The cause may name the server's paths.
            message = "The picture could not be generated. The Space's log says why."
        raise gr.Error(escape(message), print_exception=False) from None


def show_generated(participant: int, row: int, vae: float, clip: float) -> str:
    """For the values that are set now, which may have changed while the decoder ran."""
    picture = screen.kept(participant, row, by_space(vae, clip))
    made = None if picture is None else to_webp(picture, SHOWN_SIDE, 90)
    return show(participant, row, vae, clip, made)


def slider(space: str) -> Any:
    frozen = screen.frozen.get(space, 1)
    info = f"1 is the linear anchor, 0 the learned stream. Frozen: {frozen:.2f}."
    return gr.Slider(
        0, 1, frozen, step=0.01, label=SPACES[space], info=info, visible=space in screen.frozen
    )


origin = screen.study.manifest.origin
with gr.Blocks(title=screen.texts["title"], analytics_enabled=False) as demo:
    gr.HTML(
        f"<h1>{escape(screen.texts['title'])} "
        f'<span class="badge {origin}">{origin.capitalize()} EEG</span></h1>',
        padding=False,
    )
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            people = [(result.subject, number) for number, result in enumerate(screen.results)]
            pictures = [(f"{concept} ({row})", row) for row, concept in enumerate(test.concepts)]
            inputs = [
                gr.Dropdown(people, value=0, label="Participant"),
                gr.Dropdown(pictures, value=0, label="Picture"),
                *map(slider, SPACES),
            ]
            button = gr.Button("Generate", variant="primary", visible=bool(screen.decoder_name))
        with gr.Column(scale=2):
            view = gr.HTML(show(*(own.value for own in inputs)), padding=False)
    footer = f"Method: {screen.results[0].name}. {ORIGINS[origin]} {screen.texts['credit']}"
    gr.HTML(f"<small>{escape(footer)}</small>", padding=False)
    gr.on(
        [own.change for own in inputs],
        lambda participant, row, vae, clip: show(participant, row, vae, clip),
        inputs,
        view,
        api_name="show",
        show_progress="hidden",
        trigger_mode="always_last",
        concurrency_limit=4,
    )
    button.click(generate, inputs, show_progress_on=view).success(show_generated, inputs, view)

if __name__ == "__main__":
    fonts = {"font": ["system-ui", "sans-serif"], "font_mono": ["ui-monospace", "monospace"]}
    theme = gr.themes.Base(**fonts).set(body_text_color_subdued="*neutral_500")  # Else too pale.
    demo.launch(theme=theme, css=STYLE, share=False, ssr_mode=False)
