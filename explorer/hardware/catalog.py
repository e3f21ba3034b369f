"""The known GPUs, and devices made from a name, from a driver's attributes or by editing another."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from explorer import checks
from explorer.errors import ExplorerError
from explorer.hardware.architectures import ARCHITECTURES, nearest_architecture
from explorer.hardware.device import Device, ImageLimits

MIB, GIB = 2**20, 2**30
TEXEL_BYTES = 16
_EDITED = " (edited)"
CUDA_IMAGE = ImageLimits(max_width=131072, max_height=65000, pitch_alignment=2, max_pitch_bytes=2097120)


def _nvidia(
    name: str,
    capability: int,
    *,
    sms: int,
    mhz: float,
    l2_mib: float,
    memory_gib: float,
    gb_per_second: float,
    citation: str,
    assumed: tuple[str, ...] = (),
) -> Device:
    architecture = nearest_architecture(capability)
    return Device(
        name=name,
        capability=capability,
        sms=sms,
        clock_hz=mhz * 1e6,
        threads_per_sm=architecture.threads_per_sm,
        blocks_per_sm=architecture.blocks_per_sm,
        shared_per_sm=architecture.shared_per_sm,
        shared_per_block=architecture.shared_per_block,
        shared_reserved=architecture.shared_reserved,
        l2_bytes=int(l2_mib * MIB),
        memory_bytes=int(memory_gib * GIB),
        bytes_per_second=gb_per_second * 1e9,
        peaks=architecture.peaks(sms, mhz * 1e6),
        image=CUDA_IMAGE,
        assumed=assumed,
        citation=citation,
    )


# fmt: off
_NVIDIA = (
    _nvidia("T4", 75, sms=40, mhz=1590, l2_mib=4, memory_gib=16, gb_per_second=320,
            citation="NVIDIA Turing architecture whitepaper; T4 data sheet"),
    _nvidia("A100", 80, sms=108, mhz=1410, l2_mib=40, memory_gib=40, gb_per_second=1555,
            citation="NVIDIA A100 architecture whitepaper (SXM4, 40 GB)"),
    _nvidia("A10", 86, sms=72, mhz=1695, l2_mib=6, memory_gib=24, gb_per_second=600,
            citation="NVIDIA A10 data sheet"),
    _nvidia("L4", 89, sms=58, mhz=2040, l2_mib=48, memory_gib=24, gb_per_second=300,
            citation="NVIDIA Ada architecture whitepaper; L4 data sheet"),
    _nvidia("RTX 3090", 86, sms=82, mhz=1695, l2_mib=6, memory_gib=24, gb_per_second=936,
            citation="NVIDIA Ampere GA102 architecture whitepaper"),
    _nvidia("RTX 4090", 89, sms=128, mhz=2520, l2_mib=72, memory_gib=24, gb_per_second=1008,
            citation="NVIDIA Ada architecture whitepaper"),
    _nvidia("H100", 90, sms=132, mhz=1980, l2_mib=50, memory_gib=80, gb_per_second=3352,
            citation="the driver's attributes; NVIDIA H100 data sheet (SXM5); the mma.sync peak is measured"),
    _nvidia("H200", 90, sms=132, mhz=1980, l2_mib=50, memory_gib=141, gb_per_second=4800,
            citation="NVIDIA H200 data sheet (SXM); the mma.sync peak is the H100's"),
    _nvidia("B200", 100, sms=148, mhz=1965, l2_mib=126, memory_gib=180, gb_per_second=7700,
            citation="NVIDIA Blackwell data sheet (HGX); its 4,500 int8 TOP/s need tcgen05, so the mma.sync "
                     "peak assumes Hopper's rate per SM", assumed=("peaks",)),
    _nvidia("RTX 5090", 120, sms=170, mhz=2407, l2_mib=96, memory_gib=32, gb_per_second=1792,
            citation="NVIDIA RTX Blackwell architecture whitepaper"),
)
# fmt: on

# For sizes, validation and the register step only: with no peaks, nothing predicts a time for it.
# Cores, clock, cache and memory vary with the phone; they are those of a ten-core part.
_MALI_G76 = Device(
    name="Mali-G76",
    capability=None,
    sms=10,
    clock_hz=720e6,
    threads_per_sm=768,
    blocks_per_sm=96,  # one per warp: no limit of its own is published
    shared_per_sm=32768,
    shared_per_block=32768,
    shared_reserved=0,
    registers_per_sm=768 * 32,
    threads_per_block=384,
    warp_size=8,
    l2_bytes=2 * MIB,
    memory_bytes=4 * GIB,
    bytes_per_second=34.1e9,
    peaks=(),
    image=ImageLimits(max_width=65536, max_height=65536, pitch_alignment=64),
    assumed=(
        *("image", "threads_per_block", "blocks_per_sm", "shared_per_sm", "shared_per_block"),
        *("sms", "clock_hz", "l2_bytes", "memory_bytes", "bytes_per_second"),
    ),
    citation="Arm Mali GPU Datasheet 2021; Arm OpenCL developer guide 101574; image and work-group limits "
    "from clinfo listings of the Mali-G610, G52 and G71",
)

DEVICES: dict[str, Device] = {device.name: device for device in (*_NVIDIA, _MALI_G76)}

# A bare architecture says nothing of the whole chip, so that is borrowed from a GPU of about its age.
_STAND_INS = {60: "T4", 61: "T4", 70: "T4", 75: "T4", 80: "A100", 86: "RTX 3090", 87: "A10"}
_STAND_INS |= {89: "RTX 4090", 90: "H100", 100: "B200", 120: "RTX 5090"}


def _bare(capability: int, stand_in: Device) -> Device:
    return _nvidia(
        f"sm_{capability}",
        capability,
        sms=stand_in.sms,
        mhz=stand_in.clock_hz / 1e6,
        l2_mib=stand_in.l2_bytes / MIB,
        memory_gib=stand_in.memory_bytes / GIB,
        gb_per_second=stand_in.bytes_per_second / 1e9,
        citation=f"CUDA C++ Programming Guide; SM count, clock and memory are the {stand_in.name}'s",
        assumed=("sms", "clock_hz", "l2_bytes", "memory_bytes", "bytes_per_second", "peaks"),
    )


def _words(name: str) -> list[str]:
    """`_words("NVIDIA GeForce RTX 4090")` is ["rtx", "4090"]."""
    words = re.findall(r"[^\W_]+", name.casefold())
    return [word for word in words if word not in ("nvidia", "geforce", "tesla", "arm")]


def _key(name: str) -> str:
    return "".join(_words(name))


_BY_KEY = {_key(name): device for name, device in DEVICES.items()}
_BY_KEY |= {f"sm{number}": _bare(number, DEVICES[name]) for number, name in _STAND_INS.items()}
_BY_KEY |= {"sm90a": _BY_KEY["sm90"], "h10080gbhbm3": DEVICES["H100"], "a100sxm440gb": DEVICES["A100"]}


def find_device(device: str | Device) -> Device:
    """A catalog name or an architecture such as "sm_86", in any letter case. A Device passes through."""
    if isinstance(device, Device):
        return device
    if not isinstance(device, str) or _key(device) not in _BY_KEY:
        names = ", ".join([*DEVICES, *(f"sm_{capability}" for capability in ARCHITECTURES)])
        checks.refuse("device", device, f"a Device or one of {names}")
    return _BY_KEY[_key(device)]


def entries_named_in(name: str) -> list[Device]:
    """Catalog entries whose name is part of a driver's name: "NVIDIA H100 PCIe" gives the H100."""
    return [entry for entry in DEVICES.values() if set(_words(entry.name)) <= set(_words(name))]


def catalog_entry(device: Device) -> Device | None:
    """The entry that is the same product as an attached GPU. An H100 PCIe, or a slice of one, has none."""
    for entry in entries_named_in(device.name):
        same_memory = abs(device.bytes_per_second / entry.bytes_per_second - 1) < 0.1
        if (device.capability, device.sms) == (entry.capability, entry.sms) and same_memory:
            return None if device.name.endswith(_EDITED) else entry
    return None


def edited(device: str | Device, **limits: Any) -> Device:
    """A what-if GPU. Its peaks follow the SM count and the clock unless they are given too."""
    device = find_device(device)
    names = [field.name for field in fields(Device)]
    limits = {checks.name("limit", name, names): value for name, value in limits.items()}
    changed = replace(device, **limits)
    if changed == device:
        return device
    scale = changed.sms * changed.clock_hz / (device.sms * device.clock_hz)
    implied: dict[str, Any] = {
        "name": device.name.removesuffix(_EDITED) + _EDITED,
        "peaks": tuple((pipe, peak * scale) for pipe, peak in device.peaks),
        "assumed": tuple(name for name in device.assumed if name not in limits),
    }
    return replace(device, **(implied | limits))


_ATTRIBUTES = {
    "sms": "MultiProcessorCount",
    "threads_per_sm": "MaxThreadsPerMultiProcessor",
    "blocks_per_sm": "MaxBlocksPerMultiprocessor",
    "shared_per_sm": "MaxSharedMemoryPerMultiprocessor",
    "shared_per_block": "MaxSharedMemoryPerBlockOptin",
    "registers_per_sm": "MaxRegistersPerMultiprocessor",
    "threads_per_block": "MaxThreadsPerBlock",
    "warp_size": "WarpSize",
    "l2_bytes": "L2CacheSize",
}


def device_from_attributes(
    name: str,
    attributes: Mapping[str, int],
    *,
    capability: int | None = None,
    memory_bytes: int | None = None,
) -> Device:
    """Any CUDA GPU, from its attributes under CuPy's names. What they leave out is borrowed and marked.

    CuPy lists neither the capability nor the memory size, so give them as arguments, or as the attributes
    ComputeCapabilityMajor, ComputeCapabilityMinor and TotalGlobalMem.
    """
    relatives = entries_named_in(name)
    if capability is None and "ComputeCapabilityMajor" in attributes:
        capability = 10 * attributes["ComputeCapabilityMajor"] + attributes.get("ComputeCapabilityMinor", 0)
    capability = capability or (relatives[0].capability if relatives else None)
    if capability is None:
        raise ExplorerError(f"{name!r} is not in the catalog, so its compute capability must be given.")
    known = max((number for number in ARCHITECTURES if number <= capability), default=min(ARCHITECTURES))
    like = relatives[0] if relatives and relatives[0].capability == capability else _BY_KEY[f"sm{known}"]

    read: dict[str, Any] = {field: attributes.get(key) for field, key in _ATTRIBUTES.items()}
    read["memory_bytes"] = memory_bytes or attributes.get("TotalGlobalMem")
    read["clock_hz"] = 1e3 * attributes.get("ClockRate", 0)
    transfers_per_second = 2e3 * attributes.get("MemoryClockRate", 0)  # kHz, on both clock edges
    read["bytes_per_second"] = transfers_per_second * attributes.get("GlobalMemoryBusWidth", 0) / 8
    device = replace(
        like,
        name=name,
        capability=capability,
        shared_reserved=attributes.get("ReservedSharedMemoryPerBlock", like.shared_reserved),
        image=_image_limits(attributes),
        citation="the driver's attributes",
        **{field: value for field, value in read.items() if value},
    )
    assumed = tuple(field for field, value in read.items() if not value)
    entry = catalog_entry(device)
    if entry is None or "peaks" in entry.assumed:
        assumed += ("peaks",)
    return replace(device, peaks=ARCHITECTURES[known].peaks(device.sms, device.clock_hz), assumed=assumed)


def _image_limits(attributes: Mapping[str, int]) -> ImageLimits:
    pitch_bytes = attributes.get("TexturePitchAlignment", CUDA_IMAGE.pitch_alignment * TEXEL_BYTES)
    return ImageLimits(
        max_width=attributes.get("MaxTexture2DLinearWidth", CUDA_IMAGE.max_width),
        max_height=attributes.get("MaxTexture2DLinearHeight", CUDA_IMAGE.max_height),
        pitch_alignment=max(1, pitch_bytes // TEXEL_BYTES),
        max_pitch_bytes=attributes.get("MaxTexture2DLinearPitch", CUDA_IMAGE.max_pitch_bytes),
        base_alignment=attributes.get("TextureAlignment", CUDA_IMAGE.base_alignment),
    )
