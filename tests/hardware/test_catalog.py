from dataclasses import replace

import pytest

from explorer.errors import ExplorerError
from explorer.hardware.catalog import DEVICES, catalog_entry, device_from_attributes, edited, find_device


@pytest.mark.parametrize(
    ("name", "fp32_tflops", "pipe", "dense_int8_tops"),
    [
        ("T4", 8.1, "mma", 130),
        ("A100", 19.5, "mma", 624),
        ("A10", 31.2, "mma", 250),
        ("L4", 30.3, "mma", 242.5),
        ("RTX 3090", 35.6, "mma", 284),
        ("RTX 4090", 82.6, "mma", 660.6),
        ("H100", 67, "wgmma", 1979),
        ("H200", 67, "wgmma", 1979),
        ("RTX 5090", 104.8, "mma", 838),
    ],
)
def test_peaks_are_the_data_sheets_dense_ones_and_never_the_sparse(name, fp32_tflops, pipe, dense_int8_tops):
    assert DEVICES[name].peak("fp32") == pytest.approx(fp32_tflops * 1e12, rel=0.01)
    assert DEVICES[name].peak(pipe) == pytest.approx(dense_int8_tops * 1e12, rel=0.01)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("h100", "H100"),
        ("Tesla T4", "T4"),
        ("rtx4090", "RTX 4090"),
        ("NVIDIA GeForce RTX 3090", "RTX 3090"),
        ("mali g76", "Mali-G76"),
        ("SM_86", "sm_86"),
        ("sm_90a", "sm_90"),
    ],
)
def test_names_ignore_case_and_punctuation(spelling, name):
    assert find_device(spelling).name == name


@pytest.mark.parametrize("name", ["H1000", "sm_99", "", None, 86])
def test_an_unknown_name_is_refused_with_the_known_ones(name):
    with pytest.raises(ExplorerError, match=r"device=.*T4.*Mali-G76.*sm_86"):
        find_device(name)


def test_borrowed_figures_are_marked():
    mali = find_device("Mali-G76")
    assert (mali.peaks, mali.arch) == ((), None)
    assert {"image", "threads_per_block"} <= set(mali.assumed)
    assert {"sms", "peaks"} <= set(find_device("sm_86").assumed)
    assert all(device.citation for device in DEVICES.values())


@pytest.mark.reference
def test_an_attached_h100_is_the_catalogs(reference):
    attached, entry = device_from_attributes(**reference("h100-attributes.json")), DEVICES["H100"]
    assert catalog_entry(attached) is entry
    assert attached.bytes_per_second == pytest.approx(entry.bytes_per_second, rel=1e-3)
    assert attached.assumed == ("memory_bytes",)
    own = {name: getattr(entry, name) for name in ("name", "citation", "bytes_per_second", "assumed")}
    assert replace(attached, **own) == entry


@pytest.mark.reference
@pytest.mark.parametrize("name", ["NVIDIA H100 PCIe", "NVIDIA Q9000"])
def test_a_gpu_outside_the_catalog_keeps_its_own_limits(reference, name):
    attributes = reference("h100-attributes.json")["attributes"] | {"MultiProcessorCount": 66}
    device = device_from_attributes(name, attributes, capability=90, memory_bytes=2**30)
    assert (device.name, device.sms, device.memory_bytes, device.assumed) == (name, 66, 2**30, ("peaks",))
    assert device.peak("fp32") == DEVICES["H100"].peak("fp32") / 2
    assert catalog_entry(device) is None


def test_a_future_architecture_borrows_what_its_driver_leaves_out():
    attributes = {"ComputeCapabilityMajor": 13, "ComputeCapabilityMinor": 1, "MultiProcessorCount": 20}
    device = device_from_attributes("NVIDIA Q9000", attributes | {"MemoryClockRate": 0})
    assert (device.arch, device.sms) == ("sm_131", 20)
    assert "bytes_per_second" in device.assumed and "sms" not in device.assumed
    with pytest.raises(ExplorerError, match="compute capability"):
        device_from_attributes("NVIDIA Q9000", {})


def test_an_edited_device_is_renamed_and_its_peaks_follow():
    half = edited("A100", sms=54)
    assert (half.name, half.peak("mma")) == ("A100 (edited)", DEVICES["A100"].peak("mma") / 2)
    assert edited(half, l2_bytes=2**20).name == half.name
    assert catalog_entry(edited("A100", l2_bytes=2**20)) is None
    assert edited("A100", sms=108) is DEVICES["A100"]


@pytest.mark.parametrize("bad", [{"sms": 0}, {"clock_hz": float("nan")}, {"cores": 4}, {"peaks": {"fp8": 1}}])
def test_a_bad_limit_is_named(bad):
    with pytest.raises(ExplorerError, match=next(iter(bad))):
        edited("T4", **bad)
