import pytest

from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._case.scrubbing import Scrubber
from tests.support import corpus, ids, inspect, verdict


def scrubbed(text, *hosts):
    scrubber = Scrubber()
    scrubber.add("host", hosts)
    scrubber.learn(text)
    return scrubber.scrub(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gpu07 gpu07-ib gpu19 gpu[01-04,09] gpu07.hpc.example.org", "host-1 host-1-ib host-2 hosts-1 host-1.domain-1"),
        ("/home/ann/run.py by ann; annual", "/home/user-1/run.py by user-1; annual"),
        ("sudo[3]:      bob : TTY=pts/3 ; USER=root", "sudo[3]:      user-1 : TTY=pts/3 ; USER=root"),
        (r'"MESSAGE":"x\ngpu07\t10.1.2.3"', r'"MESSAGE":"x\nhost-1\tipv4-1"'),
        (
            "trainer-a:12:34 [0] NCCL INFO peer 10.1.2.3<5> and 10.1.2.4, 10.1.2.3.",
            "host-1:12:34 [0] NCCL INFO peer ipv4-1<5> and ipv4-2, ipv4-1.",
        ),
        ("fe80::a288:c2ff:fe5b:1%ib0 ::ffff:10.0.0.1 [2001:db8::1]:22", "ipv6-1%ib0 ::ffff:ipv4-1 [ipv6-2]:22"),
        ("a0:88:c2:5b:00:01 A0:88:C2:5B:00:01 Port GUID: 0xa088c203005b0001", "mac-1 mac-1 Port GUID: guid-1"),
        ("ann.lee@example.org linux-bugs@nvidia.com", "email-1 linux-bugs@nvidia.com"),
    ],
)
def test_each_name_and_address_gets_one_stand_in(text, expected):
    assert scrubbed(text, "gpu07.hpc.example.org") == expected


def test_what_a_vendor_needs_stays():
    text = "GPU7 gpu0 12:34:56 0000:18:00.0 PCI:0000:5d:00 96.00.99.00.01 580.105.08 c10::Error 127.0.0.1 /home/nvidia GPU-a662c2a9-6ad4"
    assert scrubbed(text, "gpu07") == text


@corpus("nvidia-bug-report/", "journal-short/", "nvidia-smi-q/h100", "infiniband/ibstat-h100", "fabricmanager/log-h100")
def test_real_output_is_judged_the_same_when_scrubbed(text, expected):
    after = scrubbed(text)
    assert (verdict(inspect(after)), ids(inspect(after))) == (verdict(inspect(text)), ids(inspect(text)))
    assert not any(name in after for name in ("lambda-vector", "sdu-dpai-turing-1", "GUID: 0x"))
