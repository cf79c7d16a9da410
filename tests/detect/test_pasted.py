import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import MATRIX

from vmatrix.detect.pasted import read_paste
from vmatrix.errors import InputError

TABLE = """\
| NVIDIA-SMI 535.104.05   Driver Version: 535.104.05   CUDA Version: 12.2 |
|   0  NVIDIA A100-PCIE...   Off | 00000000:01:00.0 Off |                    0 |
| N/A   31C    P0    33W / 250W  |      4MiB / 40960MiB |      0%      Default |
"""
COLLECT_ENV = """\
PyTorch version: 2.4.1+cu121
OS: Майкрософт Windows 10 Pro
Python version: 3.10.11 (tags/v3.10.11) [MSC v.1929 64 bit (AMD64)] (64-bit runtime)
GPU models and configuration:
GPU 0: NVIDIA GeForce RTX 3060 Ti
GPU 1: NVIDIA A100-PCIE-40GB

Nvidia driver version: 560.94
"""
MMCV = """\
sys.platform: win32
Python: 3.9.2 (default) [MSC v.1916 64 bit (AMD64)]
GPU 0,1: NVIDIA GeForce RTX 3060 Ti
CUDA_HOME: None
PyTorch: 1.13.1
PyTorch compiling details: PyTorch built with:
  - CUDA Runtime 11.6
"""
# Each paste, with the names and the driver in it.
OWN = {
    "table": (TABLE, ["NVIDIA A100-PCIE..."], "535.104.05"),
    "collect-env": (COLLECT_ENV, ["NVIDIA GeForce RTX 3060 Ti", "NVIDIA A100-PCIE-40GB"], "560.94"),
    "rocm-collect-env": (
        "GPU models and configuration: AMD Radeon Graphics (gfx1201)\nNvidia driver version: Could not collect\n",
        ["AMD Radeon Graphics"],
        None,
    ),
    "query": (
        "Driver Version : 535.54.03\nGPU 00000000:01:00.0\n    Product Name : Tesla P4\n"
        "    Product Brand : Tesla\n    FB Memory Usage\n        Total : 7680 MiB\n",
        ["Tesla P4"],
        "535.54.03",
    ),
    "rocminfo": (
        "HSA Agents\nAgent 1\n  Name: AMD Ryzen 5 3600\n  Marketing Name: AMD Ryzen 5 3600\n"
        "Agent 2\n  Name: gfx1032\n  Marketing Name: AMD Radeon RX 6600\n  Vendor Name: AMD\n",
        ["AMD Radeon RX 6600"],
        None,
    ),
    "coqui": (
        '{"CUDA": {"GPU": ["Tesla T4"], "version": "11.8"}, "Packages": {"PyTorch_version": '
        '"2.1.0+cu118"}, "System": {"OS": "Linux", "python": "3.10.12"}}\n',
        ["Tesla T4"],
        None,
    ),
    "csv": (
        "index, name, memory.total [MiB], driver_version\n"
        "0, Tesla T4, 15360 MiB, 550.54.15\n1, NVIDIA A10G, 23028 MiB, 550.54.15\n",
        ["Tesla T4", "NVIDIA A10G"],
        "550.54.15",
    ),
    "csv-name-last": ("compute_cap, name\n8.0, NVIDIA A100 80GB PCIe\n", ["NVIDIA A100 80GB PCIe"], None),
    "csv-no-header": ("NVIDIA GeForce RTX 4090, 24564 MiB, 560.94, 8.9\n", ["NVIDIA GeForce RTX 4090"], "560.94"),
    "csv-by-command": (
        "$ nvidia-smi --query-gpu=name,power.limit --format=csv,noheader,nounits\nNVIDIA L4, 450.00\n",
        ["NVIDIA L4"],
        None,
    ),
    "lspci": (
        "0000:01:00.0 VGA compatible controller: NVIDIA Corporation Device 2684 (rev a1)\n"
        "0000:01:00.1 Audio device: NVIDIA Corporation Device 22ba (rev a1)\n"
        "0000:10:00.0 VGA compatible controller: Advanced Micro Devices, Inc. "
        "[AMD/ATI] Raphael (rev c1)\n",
        ["Device 2684", "Raphael"],
        None,
    ),
    "rocm-smi": (
        "GPU[0]\t\t: Card Series: \t\tRadeon RX 7900 XTX\nGPU[0]\t\t: Card Model: \t\t0x744c\n"
        "GPU[0]\t\t: GFX Version: \t\tgfx1100\n=====\n",
        ["Radeon RX 7900 XTX"],
        None,
    ),
    "rocminfo-names": (
        "  Marketing Name:  AMD Ryzen 7 7700 with Radeon Graphics\n  Marketing Name:  AMD Radeon RX 6800 XT\n",
        ["AMD Radeon RX 6800 XT"],
        None,
    ),
    "german-mac": (
        "Grafik/Monitore:\n  Apple M1 Pro:\n    Chipsatz-Modell: Apple M1 Pro\n    Typ: GPU\n",
        ["Apple M1 Pro"],
        None,
    ),
    "intel-mac": (
        "Chipset Model: Radeon Pro 580X\nType: GPU\nVendor: AMD (0x1002)\nDevice ID: 0x67df\n",
        ["Radeon Pro 580X"],
        None,
    ),
    "vllm": (
        "GPU models and configuration : GPU 0: NVIDIA A30\nNvidia driver version        : 565.57.01\n",
        ["NVIDIA A30"],
        "565.57.01",
    ),
    "vllm-xpu": (
        "Intel GPU models   : GPU 0: Intel(R) Arc(TM) A750 Graphics\n\n--Runtime--\n",
        ["Intel(R) Arc(TM) A750 Graphics"],
        None,
    ),
    "rocm-no-name": ("GPU models and configuration:  (gfx942:xnack-)\nNvidia driver version: N/A\n", ["gfx942"], None),
    "issue-template": (
        "GPU models and configuration: RTX 2070 Super\nAny other relevant information: none\n",
        ["RTX 2070 Super"],
        None,
    ),
    "xpu-detected": (
        "Intel GPU models onboard:\nN/A\nIntel GPU models detected:\n"
        "* [0] _XpuDeviceProperties(name='Intel(R) Graphics [0xe20b]', type='gpu', "
        "device_id=0xE20B, total_memory=1)\n",
        ["Intel(R) Graphics [0xe20b]"],
        None,
    ),
    "mmcv": (MMCV, ["NVIDIA GeForce RTX 3060 Ti"] * 2, None),
    "mmcv-dict": ("{'sys.platform': 'linux', 'GPU 0': 'Tesla P40', 'PyTorch': '2.1.0'}\n", ["Tesla P40"], None),
    "detectron2": (
        "sys.platform    linux\nGPU 0      NVIDIA Graphics Device (arch=12.0)\nDriver version   570.10\nPillow  9.0\n",
        ["NVIDIA Graphics Device"],
        "570.10",
    ),
    "xml": (
        "<driver_version>535.54.03</driver_version>\n"
        '<gpu id="00000000:05:00.0">\n<product_name>Tesla P4</product_name>\n',
        ["Tesla P4"],
        "535.54.03",
    ),
    "jetson": ("|   0  Orin (nvgpu)      N/A  | N/A     N/A |     N/A |\n", ["Orin (nvgpu)"], None),
    "vgpu": ("GPU 0: GRID V100DX-16Q (UUID: GPU-0)\n", ["GRID V100DX-16Q"], None),
    "csv-two-makers-words": (
        "memory.used [MiB], name\n5 MiB, NVIDIA GeForce RTX 3090\n7 MiB, NVIDIA Tesla T4\n",
        ["NVIDIA GeForce RTX 3090", "NVIDIA Tesla T4"],
        None,
    ),
    "lspci-wrapped": (
        "05:00.0 3D controller: NVIDIA Corporation TU104GL [Tesla\nT4] (rev a1)\n",
        ["Tesla T4"],
        None,
    ),
    "lspci-tree": (
        "+-03.1-[0a]--+-00.0  NVIDIA Corporation GA104 [GeForce RTX 3070]\n"
        "|            \\-00.1  NVIDIA Corporation GA104 High Definition Audio Controller\n",
        ["GeForce RTX 3070"],
        None,
    ),
    "rocm-smi-board": (
        "GPU[0] : Card series: AMD INSTINCT MI250X (MCM) OAM LC\nGPU[0] : Card model: 0x0b0c\n====\n",
        ["AMD INSTINCT MI250X (MCM) OAM LC"],
        None,
    ),
    "rocm-collect-env-id": (
        "ROCM used to build PyTorch: 4.0.1\nGPU models and configuration: Device 738c\nNvidia driver version: N/A\n",
        ["Device 738c"],
        None,
    ),
    "table-without-mode": (
        "| NVIDIA-SMI 4.304.64   Driver Version: 304.64 |\n|   0  Tesla M2090     | 0000:06:00.0     Off |    0 |\n",
        ["Tesla M2090"],
        "304.64",
    ),
    "table-cut-after-mode": ("|   0  NVIDIA L4         On\n", ["NVIDIA L4"], None),
    "proc-version": ("NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.86.16  Release\n", [], "570.86.16"),
    "gpustat": (
        "box  Mon Mar  3 10:00:00 2025  550.54.15\n[0] NVIDIA A40 | 31'C,   0 % |     4 / 46068 MB |\n",
        ["NVIDIA A40"],
        "550.54.15",
    ),
    "rocm-smi-ids": ("GPU[0] : Card series: 0x66af\nGPU[0] : Card model: 0x81e\n====\n", ["Radeon VII"], None),
    "rocm-smi-json": (
        '{"card0": {"Card series": "AMD INSTINCT MI200 (MCM) OAM", '
        '"Card model": "FirePro W4300"},\n'
        '"card1": {"Device Name": "Navi 22 [Radeon RX 6700 XT]", "Device ID": "0x73df"}}\n',
        ["AMD INSTINCT MI200 (MCM) OAM", "Radeon RX 6700 XT"],
        None,
    ),
    "rocm-smi-csv": (
        "device,Card series,Card model,Card SKU\ncard0,Instinct MI210,0x0c34,D1\ncard1,Instinct MI250X,0x0b0c,D2\n",
        ["Instinct MI210", "Instinct MI250X"],
        None,
    ),
    "amd-smi": (
        "| BDF     GPU-Name | Mem-Uti |\n| 0000:03:00.0  AMD Radeon RX 9070 XT | 0 % |\n|  0   0   N/A   N/A | 3 % |\n",
        ["AMD Radeon RX 9070 XT"],
        None,
    ),
    "amd-smi-static": (
        "GPU: 0\n  ASIC:\n    MARKET_NAME: AMD Radeon Graphics\n    VENDOR_ID: 0x1002\n    DEVICE_ID: 0x1586\n",
        ["AMD Radeon Graphics"],
        None,
    ),
    "amd-smi-json": (
        '[{"gpu": 0, "asic": {"market_name": "Prototype", "target_graphics_version": "gfx1201"}}]\n',
        ["Prototype"],
        None,
    ),
    "system_profiler-keys": (
        '{"SPDisplaysDataType" : [{"_name" : "kHW_AppleM1ProItem", "spdisplays_ndrvs" : [{"_name" : "Color LCD"}]\n',
        ["Apple M1 Pro"],
        None,
    ),
    "system_profiler-intel-keys": (
        '{"SPDisplaysDataType" : [{"_name" : "kHW_IntelUHDGraphics630Item"}, {"_name" : "kHW_AMDRadeonPro580XItem"\n',
        ["Intel UHD Graphics 630", "AMD Radeon Pro 580X"],
        None,
    ),
    "lspci-shared-name": (
        "01:00.0 VGA compatible controller: NVIDIA Corporation GF108 [GeForce GT 730] (rev a1)\n",
        ["GeForce GT 730"],
        None,
    ),
    "lspci-mm": (
        '02:00.0 "3D controller [0302]" "NVIDIA Corporation [10de]" "GA100 [A100 PCIe 40GB] [20f1]" -ra1 "" ""\n',
        ["A100 PCIe 40GB"],
        None,
    ),
    "lspci-vmm": (
        "Slot:\t02:00.0\nClass:\t3D controller\nVendor:\tNVIDIA Corporation\nDevice:\tTU104GL [Tesla T4]\nRev:\ta1\n",
        ["Tesla T4"],
        None,
    ),
    "lshw-french": (
        "*-display\n description: 3D controller\n produit: GP108M [GeForce MX150] [10DE:1D10]\n"
        " fabricant: NVIDIA Corporation [10DE]\n information bus: pci@0000:02:00.0\n"
        "*-multimedia\n produit: GP108 High Definition Audio Controller\n"
        " fabricant: NVIDIA Corporation\n",
        ["GeForce MX150"],
        None,
    ),
    "inxi": (
        "Graphics:\n Device-1: NVIDIA GA106M [GeForce RTX 3060 Mobile /\n"
        "  Max-Q] driver: nvidia v: 550.120\n"
        " Device-2: AMD Cezanne driver: amdgpu v: kernel\n"
        " Device-3: Intel RealSense type: USB driver: uvcvideo\n"
        " Display: x11\nAudio:\n Device-1: NVIDIA GA106 High Definition Audio driver: "
        "snd_hda_intel\n",
        ["GeForce RTX 3060 Mobile / Max-Q", "Cezanne"],
        "550.120",
    ),
    "neofetch": (
        "OS: Debian GNU/Linux 12 x86_64\nKernel: 6.1.0\nGPU: NVIDIA GeForce GTX 1050 Ti\n"
        "GPU: AMD ATI 05:00.0 Renoir\nMemory: 900MiB / 15000MiB\n",
        ["NVIDIA GeForce GTX 1050 Ti", "AMD Renoir"],
        None,
    ),
    "fastfetch": (
        "Kernel: Linux 6.9.1\nGPU 1: AMD Radeon RX 7800 XT [Discrete]\n"
        "GPU 2: AMD Raphael @ 2.20 GHz [Integrated]\n"
        "Memory: 3.1 GiB / 31 GiB\n",
        ["AMD Radeon RX 7800 XT", "AMD Raphael"],
        None,
    ),
    "dxdiag": (
        "Card name: NVIDIA GeForce GT 730\nManufacturer: NVIDIA\n"
        "Device Key: Enum\\PCI\\VEN_10DE&DEV_1287&SUBSYS_0\n"
        "Driver Version: 30.0.14.7514\nCard name: NVIDIA GeForce GT 730\nManufacturer: NVIDIA\n",
        ["NVIDIA GeForce GT 730"],
        "475.14",
    ),
    "cim": (
        "PS> Get-CimInstance Win32_VideoController | fl Name, DriverVersion\n"
        "Name : Intel(R) HD Graphics 4600\nDriverVersion : 20.19.15.4531\n\n"
        "Name : NVIDIA GeForce GTX 960M\nDriverVersion : 31.0.15.5186\n",
        ["Intel(R) HD Graphics 4600", "NVIDIA GeForce GTX 960M"],
        "551.86",
    ),
    "wmic-list": (
        ">wmic path win32_VideoController get name,driverversion /format:list\n"
        "DriverVersion=31.0.15.5186\n"
        "Name=NVIDIA GeForce GTX 960M\nDriverVersion=20.19.15.4531\n"
        "Name=Intel(R) HD Graphics 4600\n",
        ["NVIDIA GeForce GTX 960M", "Intel(R) HD Graphics 4600"],
        None,
    ),
    "wmic-table": (
        "C:\\>wmic path win32_VideoController get name\nName\nNVIDIA GeForce RTX 3070 Ti\nAMD Radeon RX 6600\n",
        ["NVIDIA GeForce RTX 3070 Ti", "AMD Radeon RX 6600"],
        None,
    ),
    "task-manager": (
        "GPU 1\n\n\tNVIDIA GeForce RTX 2060\n\n\tTreiberversion:\t32.0.15.6094\n\tTreiberdatum:\t14.08.2024\n",
        ["NVIDIA GeForce RTX 2060"],
        "560.94",
    ),
}
PASTES = {name: text for name, (text, _, _) in OWN.items()}
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "coloured": lambda text: re.sub(r"(?m)^(.+)$", "\x1b[32m\\1\x1b[0m", text),
    "fenced": lambda text: f"It crashes on my GPU, see below.\n\n```\n{text}\n```\nAny idea?\n",
    "quoted": lambda text: re.sub(r"(?m)^", "> ", text),
    "flattened": lambda text: " ".join(text.split()) + "\n",
    "no-break-spaces": lambda text: text.replace(" ", "\xa0"),
    "escaped": lambda text: text.replace("\n", "\\n").replace("\t", "\\t"),
    "twice": lambda text: f"{text}\n\n{text}",
}


def gist(text):
    machine, installed = read_paste(MATRIX, text)
    gpus = [(gpu.name, gpu.compute) for gpu in machine.gpus or ()]
    return {
        "os": machine.os,
        "gpus": gpus,
        "driver": machine.driver,
        "python": machine.python,
        "torch": installed.torch,
    }


@pytest.mark.parametrize("name", OWN)
def test_other_shapes(name):
    text, names, driver = OWN[name]
    found = gist(text)
    assert ([name for name, compute in found["gpus"] if compute], found["driver"]) == (names, driver)


@pytest.mark.parametrize("name", OWN)
def test_reading_the_prose_too_changes_no_tools_answer(name):
    alone, both = (read_paste(MATRIX, PASTES[name], prose=prose)[0] for prose in (False, True))
    assert both.gpus == alone.gpus
    assert alone.driver in (both.driver, None)


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_paste_changes_nothing(form):
    for name, text in PASTES.items():
        # Rows with no index or address cannot be told from a second GPU of the same model.
        if form != "twice" or not re.match(
            r"csv|rocminfo|system_profiler|intel-mac|lspci-tree|cim"
            r"|wmic-list",
            name,
        ):
            assert gist(FORMS[form](text)) == gist(text), name


@pytest.mark.slow
@pytest.mark.parametrize("name", PASTES)
def test_a_prefix_gives_a_part_of_the_truth_or_a_refusal(name):
    text = PASTES[name]
    whole = gist(text)
    for end in range(0, len(text), 1 + len(text) // 1500):
        with contextlib.suppress(InputError):
            part = gist(text[:end])
            gpus = part.pop("gpus")
            assert all(value in (None, whole[key]) for key, value in part.items()), text[:end]
            assert len(gpus) <= len(whole["gpus"]), text[:end]
            for (seen, compute), (true_name, true_compute) in zip(gpus, whole["gpus"], strict=False):
                assert compute in (None, true_compute), text[:end]
                # rocm-smi names a card in several ways, one after another.
                cut = seen.endswith("...") and true_name.startswith(seen[:-3])
                assert seen == true_name or cut or name.startswith("rocm"), text[:end]


@given(
    st.lists(
        st.sampled_from(sorted({word for text in PASTES.values() for word in text[:900].split()})) | st.text(max_size=5)
    )
)
def test_word_salad_is_read_or_refused(words):
    with contextlib.suppress(InputError):
        machine, _ = read_paste(MATRIX, " ".join(words))
        assert all(gpu.name for gpu in machine.gpus or ())


def test_several_tools_in_one_issue_list_each_gpu_once():
    found = gist(f"{TABLE}\n{COLLECT_ENV}\n{OWN['lspci'][0]}")
    assert [compute for _, compute in found["gpus"]] == ["sm_86", "sm_80", "gfx1036"]


def test_mmcv_states_the_system_and_the_build():
    machine, installed = read_paste(MATRIX, MMCV)
    assert (machine.os, machine.python, installed.torch, installed.variant) == ("windows", "3.9", "1.13.1", "cu116")


def test_labels_may_be_padded_or_have_a_wide_colon():
    text = "PyTorch version   : 2.3.1\nCUDA used to build PyTorch  : 11.8\nLibc version  : glibc-2.31\n"
    machine, installed = read_paste(MATRIX, text + "python version\uff1a3.10.4\n")
    assert (installed.variant, machine.libc_version, machine.python) == ("cu118", "2.31", "3.10")


@pytest.mark.parametrize(
    ("text", "system"),
    [
        ("OS: Could not collect\nI am on\nOS: Windows 10\n", ("windows", "10")),
        ("OS: Windows 11\nOS: Debian 12 (x86_64)\nPython platform: Linux-6.6-WSL2\n", ("linux", "Debian 12")),
        ("Os: Fedora 40\n", ("linux", "Fedora 40")),
        ("os: [windows-2022]\nos: macos-14\nos: Debian 12\n", ("linux", "Debian 12")),
        (" - OS (e.g., Linux): Ubuntu 20.04\n", ("linux", "Ubuntu 20.04")),
    ],
)
def test_the_os_line_that_counts(text, system):
    machine, _ = read_paste(MATRIX, text)
    assert (machine.os, machine.os_version) == system


@pytest.mark.parametrize(("package", "conda"), [("pytorch 2.1.2 py3.10_0", True), ("torch 2.1.2 pypi_0 pypi", False)])
def test_a_torch_from_conda_is_told_from_a_wheel(package, conda):
    assert read_paste(MATRIX, f"PyTorch version: 2.1.2\n[conda] {package}\n")[1].conda is conda


@pytest.mark.parametrize("line", ["GPU models and configuration: N/A", "Host: Apple M2 Pro"])
def test_what_is_no_gpu_of_this_machine_is_left_out(line):
    assert gist(f"OS: Ubuntu 22.04 (aarch64)\n{line}\n")["gpus"] == []


def test_an_old_lspci_names_amd_in_another_way():
    line = "01:00.0 VGA compatible controller: Advanced Micro Devices [AMD] nee ATI Juniper [Radeon HD 5770]\n"
    assert gist(line)["gpus"] == [("Radeon HD 5770", None)]


@pytest.mark.parametrize(
    ("text", "python"),
    [
        ("$ python -V\nPython 3.12.1\n", "3.12"),
        ("$ python --version\nPython 2.7.18\n$ python3 --version\nPython 3.8.10\n", "3.8"),
        ("Python 3.9.7 (default, Sep 16 2021)\n", "3.9"),
        ("It needs Python 3.11.2 or newer\n", None),
    ],
)
def test_python_is_read_where_it_printed_its_version(text, python):
    assert gist(TABLE + text)["python"] == python


@pytest.mark.parametrize(
    "text",
    [
        "GPU  Temp  AvgPwr  SCLK  MCLK  Fan\n0  40.0c  9.0W  500Mhz  96Mhz  0%\n",
        "GPU: 0\n    BDF: 0000:03:00.0\n",
    ],
)
def test_an_amd_gpu_with_no_name_is_said_with_what_supplies_it(text):
    def notes(paste):
        return [reason.message for reason in read_paste(MATRIX, paste)[0].findings if reason.id == "gpus"]

    (note,) = notes(text)
    assert re.search("AMD GPU.* --gpu .*rocm-smi --showproductname", note)
    assert notes(text + PASTES["rocm-smi"]) == []


@pytest.mark.parametrize(
    ("driver", "computes"), [("470.256.02", {"sm_30", "sm_35"}), ("390.157", {"sm_21", "sm_30", "sm_35"})]
)
def test_a_driver_does_not_list_a_chip_that_it_dropped(driver, computes):
    machine, _ = read_paste(MATRIX, f"Driver Version: {driver}\nGPU 0: GeForce GT 730 (UUID: GPU-0)\n")
    assert {gpu.compute for gpu in machine.gpus[0].candidates or machine.gpus} == computes


def test_what_is_missing_is_said_with_its_flag():
    machine, _ = read_paste(MATRIX, "GPU 0: Tesla T4 (UUID: GPU-0)")
    assert [re.search(r"--\S+", reason.message)[0] for reason in machine.findings] == ["--os", "--driver", "--python"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "My training is slow, name, rank and number",
        "Product Name: Z390 AORUS\n",
        "GPU: NVIDIA RTX 3090 would do\n",
        '{"market_name": "Corn"}',
        '{"machine": {"os',
    ],
)
def test_text_with_no_machine_is_refused(text):
    with pytest.raises(InputError) as caught:
        read_paste(MATRIX, text)
    assert "detect --json" in caught.value.hint


def test_a_gpu_in_a_filtered_and_a_whole_rocminfo_is_one_gpu():
    text = " Name: gfx1031\n$ rocminfo\nAgent 2\n Name: gfx1031\n Marketing Name: Radeon RX 6700 XT\n"
    assert gist(text)["gpus"] == [("Radeon RX 6700 XT", "gfx1031")]


CSV = {
    "index": ("0", "1"),
    "name": ("Tesla T4", "NVIDIA GeForce RTX 3090"),
    "driver_version": ("550.54.15", "550.54.15"),
    "memory.total [MiB]": ("15360 MiB", "24576 MiB"),
    "power.limit [W]": ("70.00 W", "350.00 W"),
    "compute_cap": ("7.5", "8.6"),
    "pci.bus_id": ("00000000:00:1E.0", "00000000:00:1F.0"),
}


@given(
    st.permutations(list(CSV)),
    st.sampled_from([(True, ", "), (True, ","), (True, ";"), (True, "\t"), (False, ", ")]),
)
def test_the_columns_of_a_csv_come_in_any_order(columns, layout):
    has_header, comma = layout
    rows = [columns, *([CSV[column][row] for column in columns] for row in (0, 1))]
    text = "".join(comma.join(row) + "\n" for row in rows[0 if has_header else 1 :])
    machine, _ = read_paste(MATRIX, text)
    assert machine.driver == "550.54.15"
    assert [(gpu.name, gpu.compute, gpu.memory_mib) for gpu in machine.gpus] == [
        ("Tesla T4", "sm_75", 15360),
        ("NVIDIA GeForce RTX 3090", "sm_86", 24576),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "driver_version\n550.54.14\n",
        "index, driver_version, memory.total [MiB]\n0, 550.54.14, 24576 MiB\n",
        "$ nvidia-smi --query-gpu=driver_version --format=csv,noheader\n550.54.14\n",
    ],
)
def test_a_csv_with_no_names_gives_its_driver(text):
    machine, _ = read_paste(MATRIX, text)
    assert (machine.driver, machine.gpus) == ("550.54.14", None)


def test_markup_around_a_name_loses_no_row_of_a_csv():
    text = "name, driver_version\n<b>Tesla T4</b>&nbsp;, 550.54.14\n**NVIDIA L4**, 550.54.14\n"
    assert [gpu.name for gpu in read_paste(MATRIX, text)[0].gpus] == ["Tesla T4", "NVIDIA L4"]


@pytest.mark.parametrize("name", ["Tesla Z9", "NVIDIA GeForce GTX 10\u00c380", "???", "[N/A]"])
def test_a_row_of_a_csv_is_kept_though_its_name_is_garbled(name):
    text = f"name, driver_version\nNVIDIA L4, 550.54.14\n{name}, 550.54.14\n"
    gpus = read_paste(MATRIX, text)[0].gpus
    assert [(gpu.name, gpu.compute) for gpu in gpus] == [("NVIDIA L4", "sm_89"), (name, None)]
