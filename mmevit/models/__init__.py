"""The networks. Between the stem and the outputs, every tensor is (B, H, W, C).

| File | In the paper |
| --- | --- |
| evit.py, base.py, stage.py | The stem and the four stages (Figure 2) |
| variants.py | Tiny, Small, Base and Large (Table 1) |
| block.py | The BEV block (Eq. 1-3) |
| attention.py, reduction.py | SFA and DFA (Eq. 4-6), and TIF |
| bfsa.py | LIA (Eq. 7) and BFSA (Eq. 8-9) |

kernels/ only makes these layers faster, and can be skipped.
"""
