"""Mean colours and colour indices of a set of pixels, each the mean of per-pixel values."""

import numpy as np

from uavlai.compiled import kernel

SUMS = 13  # The length of what `colour_sums` returns.

# VARI divides by G + R - B. Below this share of G + R, a bluish pixel would outweigh hundreds of others.
_LEAST_VARI_DIVISOR = 0.1
# Resampling overshoots white a little. Far beyond it, the file's white level is not the one assumed.
_WHITE, _BEYOND_WHITE = np.float32(254.5), np.float32(280)


def colour_sums(colours: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Sums over the `counted` pixels of a (rows, columns, 3) image; the first is their number.

    Those of an image's parts add up to those of the whole.
    """
    return np.array(_sums(colours.ravel(), counted.ravel()))


@kernel
def overexposed(colours: np.ndarray, counted: np.ndarray) -> int:
    """How many of the `counted` pixels of a (rows, columns, 3) image are pure white, or beyond white."""
    flat, wanted, count = colours.ravel(), counted.ravel(), 0
    for i in range(len(wanted)):
        r, g, b = flat[3 * i], flat[3 * i + 1], flat[3 * i + 2]
        blank = (r > _WHITE) & (g > _WHITE) & (b > _WHITE)
        count += wanted[i] & (blank | (r > _BEYOND_WHITE) | (g > _BEYOND_WHITE) | (b > _BEYOND_WHITE))
    return count


def colour_means(sums: np.ndarray) -> dict[str, np.ndarray]:
    """The features, from `colour_sums` along the last axis. A pixel is left out of a ratio it has none of."""
    pixels, r, g, b, lit, r_norm, g_norm, b_norm, gli, with_ngrdi, ngrdi, with_vari, vari = sums.T
    with np.errstate(invalid="ignore"):
        return {
            "r": r / pixels,
            "g": g / pixels,
            "b": b / pixels,
            "r_norm": r_norm / lit,
            "g_norm": g_norm / lit,
            "b_norm": b_norm / lit,
            "exg": (2 * g_norm - r_norm - b_norm) / lit,
            "gli": gli / lit,
            "ngrdi": ngrdi / with_ngrdi,
            "vari": vari / with_vari,
        }


# Without branches, and free to add in any order, the loop works on several pixels at a time.
@kernel(fastmath={"reassoc", "nsz", "nnan"})
def _sums(colours: np.ndarray, counted: np.ndarray) -> tuple[float, ...]:
    pixels = red = green = blue = lit = r_norm = g_norm = b_norm = gli = 0.0
    with_ngrdi = ngrdi = with_vari = vari = 0.0
    for i in range(len(counted)):
        r, g, b = np.float64(colours[3 * i]), np.float64(colours[3 * i + 1]), np.float64(colours[3 * i + 2])
        # Resampling leaves values outside 0-255 in float mosaics, and they would unbound the ratios.
        r = min(r, np.float64(255)) if counted[i] & (r > 0) else np.float64(0)
        g = min(g, np.float64(255)) if counted[i] & (g > 0) else np.float64(0)
        b = min(b, np.float64(255)) if counted[i] & (b > 0) else np.float64(0)
        pixels += 1.0 if counted[i] else 0.0
        red += r
        green += g
        blue += b
        total = r + g + b
        share = 1 / total if total > 0 else 0.0
        lit += 1.0 if total > 0 else 0.0
        r_norm += r * share
        g_norm += g * share
        b_norm += b * share
        gli += (2 * g - r - b) / (total + g) if total > 0 else 0.0
        with_ngrdi += 1.0 if g + r > 0 else 0.0
        ngrdi += (g - r) / (g + r) if g + r > 0 else 0.0
        steady = g + r - b > _LEAST_VARI_DIVISOR * (g + r)
        with_vari += 1.0 if steady else 0.0
        vari += (g - r) / (g + r - b) if steady else 0.0
    return pixels, red, green, blue, lit, r_norm, g_norm, b_norm, gli, with_ngrdi, ngrdi, with_vari, vari
