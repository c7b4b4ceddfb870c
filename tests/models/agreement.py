import copy

import torch


def assert_same_outputs_and_gradients(model, fast, literal):
    """In float64, from random parameters; running statistics must agree too."""
    model = model.double()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    outcomes = []
    for forward in (fast, literal):
        own = copy.deepcopy(model)
        output = forward(own)
        weights = torch.linspace(-1, 2, output.numel()).view(output.shape)
        gradients = torch.autograd.grad(
            (output * weights).sum(), list(own.parameters()), materialize_grads=True
        )
        statistics = [buffer for buffer in own.buffers() if buffer.is_floating_point()]
        outcomes.append((output, gradients, statistics))
    torch.testing.assert_close(*outcomes, rtol=1e-6, atol=1e-8)
