"""Small simulated instrument files whose reflectance is known."""

import struct

import numpy as np

NM = np.linspace(480, 820, 901)
LAMP = 300 * np.exp(-(((NM - 620) / 250) ** 2))  # counts per ms from a white panel


def leaf(nm):
    return 0.05 + 0.45 / (1 + np.exp(-(np.asarray(nm, float) - 715) / 15))


def dark(ms):
    return np.full(len(NM), 2000 + 0.5 * ms)


def ocean(path, values, ms=100, time="10:00:00", day="Tue Jul 20", nm=NM, electric="false", comma=False):
    rows = "".join(f"{x:.3f}\t{y:.4f}\r\n" for x, y in zip(nm, values, strict=True))
    seconds = f"{ms / 1000:E}"
    if comma:
        rows, seconds = rows.replace(".", ","), seconds.replace(".", ",")
    header = (
        f"Data from {path.name} Node\n\nDate: {day} {time} JST 2021\rUser: Núñez\n"
        f"Integration Time (sec): {seconds}\nElectric dark correction enabled: {electric}\n"
        f"Number of Pixels in Spectrum: {len(nm)}\n>>>>>Begin Spectral Data<<<<<\n"
    )
    path.write_bytes((header + rows).encode("latin-1"))
    return path


def counts(path, reflectance, ms=100, sun=1.0, **options):
    return ocean(path, np.minimum(LAMP * sun * ms * reflectance + dark(ms), 65535), ms, **options)


def sed(path, columns, nm=range(400, 901)):
    rows = "".join(
        "\t".join(f"{v:.6E}" for v in row) + "\r\n" for row in zip(nm, *columns.values(), strict=True)
    )
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        f"Comment: \nDate: 07/02/2021,07/02/2021\nTime: 10:00:00,10:01:00\nChannels: {len(nm)}\nData:\n"
        + "\t".join(["Wvl", *columns])
        + f"\n{rows}"
    )
    return path


def sig(path, nm, reflectance, time="7/2/2021 1:01:00 PM"):
    rows = "".join(
        f"{x:.1f}  {x:.2f}  {x * y:.2f}  {100 * y:.2f}\n" for x, y in zip(nm, reflectance, strict=True)
    )
    path.write_text(
        f"/*** Spectra Vista SIG Data ***/\nunits= Radiance, Radiance\ntime= {time}, {time}\ndata= \n{rows}",
        newline="\n",
    )
    return path


def asd(path, signal, white=None, kind=1, ms=17, gain=100):
    """From 350 nm in steps of 1, with detectors that end at 1,000 and 1,800 nm."""
    header = bytearray(484)
    header[:3] = b"as7"
    struct.pack_into("<6h", header, 160, 0, 0, 12, 20, 6, 121)
    struct.pack_into("<BiBiffB", header, 181, 1, 0, kind, 0, 350, 1, 2)
    struct.pack_into("<H", header, 204, len(signal))
    struct.pack_into("<I", header, 390, ms)
    struct.pack_into("<4H2f", header, 436, gain, gain, 0, 0, 1000, 1800)
    reference = struct.pack("<H2dH", 0 if white is None else 0xFFFF, 0, 0, 2) + b"ok"
    stored = np.zeros(len(signal)) if white is None else white
    path.write_bytes(
        bytes(header) + signal.astype("<f8").tobytes() + reference + stored.astype("<f8").tobytes()
    )
    return path


def lai2200(name, lai, prompt="WHAT", answer="potato", samples=4):
    return (
        f"LAI_FILE\t{name}\r\nVERSION\t2.0.3\r\nDATE\t20210721 "
        f"09:15:00\r\nPROMPT1\t{prompt}\r\nRESP1\t{answer}\r\n"
        f"LAI\t{lai}\r\nSEL\t0.1\r\nSMP\t{samples}\r\n\r\n### Observations\r\nA\t1\t20210721 "
        "09:15:10\tW1\t9.\r\n"
    )
