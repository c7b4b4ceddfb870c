from eegsight.figures.lab import Lab
from eegsight.figures.provenance import batch_mark
from pages.shell.components import fusion_lab
from pages.shell.downloads import offer_figure
from pages.shell.generating import generate_panel
from pages.shell.session import cached, current_view
from pages.shell.widgets import RUN_TDENET, lacking, note

view = current_view()
fusion_lab(view)
if view.result.method.fusion:
    offer_figure(
        cached(Lab, view.result).curves_figure, "Test scores: only the frozen α may be reported."
    )
if caveat := batch_mark([view.result]):
    note(caveat)
if view.result.method.fusion:
    note(
        "Fused = α · anchor + (1 − α) · stream. The green mark is the frozen α, chosen on "
        "development data. Scores at any other α look at the test set, so do not report them."
    )
else:
    lacking(
        "This method has one stream, so there is nothing to fuse. TDE-Net adds the sliders:",
        RUN_TDENET,
    )
generate_panel(view)
