import copy

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from eegsight.targets.winograd import WinogradConv, with_winograd


@settings(max_examples=12)
@given(st.integers(1, 14), st.integers(1, 14), st.sampled_from([1, 110]), st.booleans())
def test_winograd_equals_the_plain_convolution(height, width, batch, bias):
    torch.manual_seed(0)
    plain = nn.Conv2d(128, 136, 3, padding=1, bias=bias).requires_grad_(False)
    quick, maps = with_winograd(copy.deepcopy(plain)), torch.randn(batch, 128, height, width)
    assert isinstance(quick, WinogradConv)
    torch.testing.assert_close(quick(maps), plain(maps), atol=1e-4, rtol=0)


def test_other_convolutions_are_left_alone():
    forms = [{"stride": 2}, {"dilation": 2}, {"groups": 2}, {"padding_mode": "reflect"}]
    model = nn.Sequential(*(nn.Conv2d(256, 256, 3, padding=1, **form) for form in forms))
    assert {type(own) for own in with_winograd(model)} == {nn.Conv2d}
