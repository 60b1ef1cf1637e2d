"""Reduce a 16-bit image to 8 bits without losing its contrast."""

import cv2
import numpy as np

from ..utils.errors import InputError

NARROW = 1 / 4  # of the bit depth's range: scaling such data would leave under 64 gray levels


def to_8_bits(pixels: np.ndarray, bit_depth: int | None, name: str) -> np.ndarray:
    """Scale the range of `bit_depth` bits to 0-255, or stretch data that fills only a narrow band.

    Thermal cameras, for one, store values with a large offset and a small spread.
    """
    pixels = pixels.astype(pixels.dtype.newbyteorder('='), copy=False)
    if pixels.dtype != np.uint16:
        raise InputError(f'{name} holds {pixels.dtype} values. Save it with 8 or 16 bits.')
    _check_bit_depth(int(pixels.max()).bit_length(), bit_depth, name)
    bits = bit_depth or 16
    lows, spread = _band_of(pixels)
    if 0 < spread < NARROW * 2**bits and not _is_scaled_from_8_bits(pixels, bits):
        return ((pixels - lows) * (255 / spread)).round().clip(0, 255).astype(np.uint8)
    return (pixels >> (bits - 8)).astype(np.uint8)


def _check_bit_depth(used: int, bit_depth: int | None, name: str) -> None:
    if bit_depth and used > bit_depth:
        cause = f'more than the bit depth of {bit_depth} that was given'
    elif not bit_depth and used <= 14:
        cause = 'so it would be read as nearly black'
    else:
        return
    example = max(used + used % 2, 8)
    raise InputError(
        f'{name} is a 16-bit image whose values use {used} bits, {cause}. Give the bit depth of '
        f'the camera, such as --bit-depth {example} (bit_depth={example} in a dataset config).'
    )


def _band_of(pixels: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the lowest value of each channel, and the widest spread of values in a channel."""
    smooth = cv2.medianBlur(np.ascontiguousarray(pixels), 3)  # removes dead and hot pixels
    ranges = []
    for channel in cv2.split(smooth):
        # Zeros that lie far below the values of most pixels are padding, or mark missing data.
        nonzero = channel[channel > 0]
        is_padded = nonzero.size > channel.size / 2 and nonzero.min() > np.ptp(nonzero)
        values = nonzero if is_padded else channel
        ranges.append((values.min(), values.max()))
    lows, highs = np.array(ranges, np.float32).T
    return lows, float((highs - lows).max())


def _is_scaled_from_8_bits(pixels: np.ndarray, bits: int) -> bool:
    """Whether the low bits hold no detail, so that scaling restores the 8-bit original."""
    return any(not (pixels % factor).any() for factor in (2 ** (bits - 8), 257))
