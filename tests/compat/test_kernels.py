import pytest
import torch

from mmevit.compat.kernels import without_cudnn_attention

pytestmark = pytest.mark.skipif(torch.__version__ < '2.5', reason='this torch never uses cuDNN')


def enabled():
    kinds = ('cudnn', 'flash', 'mem_efficient', 'math')
    return [kind for kind in kinds if getattr(torch.backends.cuda, f'{kind}_sdp_enabled')()]


def test_only_cudnn_is_turned_off():
    from torch.nn.attention import SDPBackend, sdpa_kernel

    with without_cudnn_attention():
        assert enabled() == ['flash', 'mem_efficient', 'math']
    with sdpa_kernel([SDPBackend.MATH, SDPBackend.CUDNN_ATTENTION]), without_cudnn_attention():
        assert enabled() == ['math']
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION), without_cudnn_attention():
        assert enabled() == ['cudnn']


def test_it_compiles_without_a_graph_break():
    def attend(q):
        with without_cudnn_attention():
            return torch.nn.functional.scaled_dot_product_attention(q, q, q)

    q = torch.randn(1, 1, 4, 8)
    torch.testing.assert_close(torch.compile(attend, backend='eager', fullgraph=True)(q), attend(q))
