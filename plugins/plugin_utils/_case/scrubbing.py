"""Replace host names, user names and addresses in text, each always by the same stand-in."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable
from typing import Any

# Names that point to nobody, and that the tools' own output is full of.
_COMMON = frozenset(
    "root daemon bin sys adm syslog nobody user users admin test guest shared home localhost localdomain local kernel "
    "nvidia nvidia-persistenced nvidia-dcgm dcgm gpu node host device driver ubuntu debian linux slurm python systemd "
    "sudo unknown none null true false on off ok".split()
)
_NAME = r"([A-Za-z_][\w.-]{0,62}\w)"
_CLOCK = r"\d\d:\d\d:\d\d\S{0,14}"
# (a word that must be in the text, the pattern)
_USER_CLUES = (
    ("/", rf"/(?:home\d?|users?|Users)/{_NAME}"),
    ("sudo", rf"sudo(?:\[\d+\])?: +{_NAME} : "),
    ("=", rf"\b(?:USER|LOGNAME|SLURM_JOB_USER|UserId|User|user|ruser|acct|logname)=\\?\"?{_NAME}"),
    ("for ", rf"(?:session (?:opened|closed) for user|Accepted \S+ for) {_NAME}"),
    ("*** ls", rf"\*\*\* ls: \S+ +\d+ {_NAME} "),
)
_HOST_CLUES = (
    (" kernel: ", rf"{_CLOCK} {_NAME} kernel: "),
    ("uname: ", rf"uname: Linux {_NAME} "),
    ("] ", rf"(?<![\w.-]){_NAME}:\d+:\d+ \[\d+\] "),
    (" device ", rf" Pid +\d+ on +{_NAME} device "),
    ("<", rf"peer {_NAME}<\d+>"),
    ("ost", rf"(?:^ *host +: |[Hh]ostname(?:=|: |</?\w*>| set to <)){_NAME}"),
    ("=", rf"\b(?:MASTER_ADDR|HOSTNAME|NodeName|BatchHost|rhost)={_NAME}"),
    (" CANCELLED", rf" ON {_NAME} CANCELLED"),
)
# Before a name stands no letter or digit, unless it ends an escape in JSON.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[ntr]))"
_END = r"(?![A-Za-z0-9])"
_ADDRESSES = {
    "email": r"(?<![\w.+-])[\w.+-]{1,64}@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63}){0,5}\.[A-Za-z]{2,12}\b",
    "mac": rf"{_START}(?<![0-9A-Fa-f]:)[0-9A-Fa-f]{{2}}(?::[0-9A-Fa-f]{{2}}){{5,19}}(?![0-9A-Fa-f:])",
    "guid": r"(?<=GUID: )0x[0-9a-f]{16}|(?<=guid=)0x[0-9a-f]{16}|(?<=\"[HS]-)[0-9a-f]{16}",
    "ipv6": rf"{_START}[0-9A-Fa-f]{{0,4}}(?::[0-9A-Fa-f]{{0,4}}){{2,7}}(?![\w:]|\.\d)",
    "ipv4": rf"{_START}(?<!\d\.)\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!\.?\d)",
}
_OF_NVIDIA = ("@nvidia.com",)


class Scrubber:
    """First `learn` from every text, then `scrub` each."""

    def __init__(self) -> None:
        self.stand_ins: dict[str, str] = {}
        self._kinds: dict[str, str] = {}
        self._counts: dict[str, int] = {}
        self._pattern: re.Pattern[str] | None = None

    def add(self, kind: str, names: Iterable[str | None], even_if_common: bool = False) -> None:
        for name in filter(None, names):
            short, _, domain = name.partition(".")
            if kind == "host" and domain and not short.isdecimal():
                self.add("host", [short])
                self.add("domain", [domain])
            elif even_if_common or (name.lower() not in _COMMON and re.search(r"[A-Za-z]", name)):
                self._kinds.setdefault(name, kind)
                self._pattern = None

    def learn(self, text: str) -> None:
        for kind, clues in (("user", _USER_CLUES), ("host", _HOST_CLUES)):
            for word, pattern in clues:
                self.add(kind, dict.fromkeys(re.findall(pattern, text, re.MULTILINE)) if word in text else ())

    def scrub(self, text: str) -> str:
        self._pattern = self._pattern or self._compile()
        return self._pattern.sub(self._replace, text)

    def scrub_json(self, value: Any) -> Any:
        """Keys stay: they are the format's own words."""
        if isinstance(value, dict):
            return {key: self.scrub_json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub_json(item) for item in value]
        return self.scrub(value) if isinstance(value, str) else value

    def _compile(self) -> re.Pattern[str]:
        hosts = [name for name, kind in self._kinds.items() if kind == "host"]
        # A cluster's other nodes are named alike, and Slurm writes several as a range.
        numbered = {(m[1], len(m[2])) for m in (re.fullmatch(r"(.*[A-Za-z].*?)(\d{2,})", n) for n in hosts) if m}
        patterns = dict(_ADDRESSES)
        alike = [rf"{re.escape(stem)}(?:\d{{{digits}}}|\[\d{{{digits}}}[\d,-]*\])" for stem, digits in sorted(numbered)]
        named = [name for name in self._kinds if not any(re.fullmatch(one, name) for one in alike)]
        words = [*map(re.escape, sorted(named, key=len, reverse=True)), *alike]
        if words:
            patterns = {"email": patterns.pop("email"), "name": f"{_START}(?:{'|'.join(words)}){_END}", **patterns}
        return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in patterns.items()))

    def _replace(self, match: re.Match[str]) -> str:
        found, kind = match.group(), str(match.lastgroup)
        if kind == "name":
            kind = self._kinds.get(found, "hosts" if "[" in found else "host")
        elif found.endswith(_OF_NVIDIA) or (kind.startswith("ip") and not _is_telling_address(found)):
            return found
        key = found.lower() if kind in ("mac", "ipv6") else found
        if key not in self.stand_ins:
            self._counts[kind] = self._counts.get(kind, 0) + 1
            self.stand_ins[key] = f"{kind}-{self._counts[kind]}"
        return self.stand_ins[key]


def _is_telling_address(text: str) -> bool:
    """Times, PCI addresses and version numbers look much the same."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified) and bool(re.search(r"\d", text))
