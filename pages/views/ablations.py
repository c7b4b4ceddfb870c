import streamlit as st

from eegsight.analysis.ablation import ablation
from eegsight.analysis.published import TDENET_ALPHAS, TDENET_TABLES
from eegsight.analysis.scores import METRIC_LABELS, pcc_spaces
from eegsight.analysis.statistics import MIN_PARTICIPANTS_TO_TEST, Estimate
from eegsight.figures.ablations import alpha_figure, arms_figure, density_figure
from pages.shell.session import cached, current_view
from pages.shell.widgets import RUN_TDENET, chart, exploring, heading, lacking, note, switch, table

view = current_view()
study, result, method = view.study, view.result, view.result.method
subjects = study.subjects(result.name)
labels = {name: arm.label for name, arm in method.arms.items()}
part = switch("View", ["Arms", "Participants", "α curves", "PCC densities", "Published"])


def difference(estimate: Estimate | None) -> str:
    if estimate is None:
        return "same as the anchor"
    p = "" if estimate.p is None else f", p = {estimate.p:.3f}"
    return f"{estimate.mean:+.3f} [{estimate.low:+.3f}, {estimate.high:+.3f}]{p}"


if part == "Arms":
    metrics = cached(ablation, study, result.name)
    columns = st.columns(2)
    for index, (metric, by_arm) in enumerate(metrics.items()):
        with columns[index % 2]:
            chart(arms_figure(metric, by_arm, labels))
    over = f"{len(subjects)} participants (grey)" if len(subjects) > 1 else "pictures"
    note(f"Mean and 95 % interval over {over}, among {len(study.test)} test pictures.")
    if "anchor" in labels and len(labels) > 1:
        heading("Difference from the linear anchor")
        table(
            ["Arm", *(METRIC_LABELS[metric] for metric in metrics)],
            (
                [label, *(difference(by_arm.differences.get(arm)) for by_arm in metrics.values())]
                for arm, label in labels.items()
                if arm != "anchor"
            ),
        )
        note(
            "95 % intervals over participants; Wilcoxon's p, Holm-corrected within each metric."
            if len(subjects) >= MIN_PARTICIPANTS_TO_TEST
            else "Paired 95 % bootstrap intervals over pictures. They speak for these participants "
            f"only: a test over participants needs at least {MIN_PARTICIPANTS_TO_TEST}."
        )
    else:
        lacking("This method has one arm. TDE-Net has five to compare:", RUN_TDENET)
elif part == "Participants":
    metrics = cached(ablation, study, result.name)
    arm = st.selectbox("Arm", list(reversed(labels)), format_func=labels.__getitem__, width=220)
    estimates = [by_arm.estimates[arm] for by_arm in metrics.values()]
    rows = [
        [subject, *(f"{by_arm.means[arm][index]:.3f}" for by_arm in metrics.values())]
        for index, subject in enumerate(subjects)
    ]
    if len(subjects) > 1:
        rows.append(["Mean ± SD", *(f"{e.mean:.3f} ± {e.sd:.3f}" for e in estimates)])
    rows.append(["95 % interval", *(f"{e.low:.3f} to {e.high:.3f}" for e in estimates)])
    rows.append(
        ["Chance", *("–" if m.chance is None else f"{m.chance:.3f}" for m in metrics.values())]
    )
    table(["Participant", *(METRIC_LABELS[metric] for metric in metrics)], rows)
    note(f"The interval is over {estimates[0].over}. A PCC's chance is the training mean's PCC.")
elif part == "α curves" and method.fusion:
    for space, column in zip(method.fusion, st.columns(len(method.fusion)), strict=True):
        with column:
            chart(alpha_figure(study, result.name, space, view.alphas.get(space)))
    note(
        "Grey lines are participants. The peak of their mean, on development data, is the frozen α."
    )
elif part == "α curves":
    lacking("This method fuses nothing, so it has no α. TDE-Net does:", RUN_TDENET)
elif part == "PCC densities" and not pcc_spaces(result):
    lacking(
        "This method predicts no CLIP or VAE latent, so it has no PCC. TDE-Net does:", RUN_TDENET
    )
elif part == "PCC densities":
    for space, column in zip(method.spaces, st.columns(len(method.spaces)), strict=True):
        with column:
            chart(density_figure(result, space, view.alphas.get(space)))
            exploring(view, space)
    note(f"Correlation with the true latent for {result.subject}; dashed lines are means.")
else:
    for published in TDENET_TABLES:
        heading(f"Published, not from this study. {published.source}")
        table(
            ["", *published.columns],
            (
                [name, *("–" if v is None else f"{v:.3f}" for v in row)]
                for name, row in published.rows.items()
            ),
        )
    note(
        "The authors' figures for Stable UnCLIP pictures from recorded EEG, at α CLIP = "
        f"{TDENET_ALPHAS['clip']} and α VAE = {TDENET_ALPHAS['vae']}. They score pictures, not "
        "latents, so they cannot be compared with the other views. ↓: lower is better."
    )
