"""The evidence pack: a ZIP file with a signed list of what it holds. Checking one needs no home and no network."""

import hashlib
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipExtFile, ZipFile

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key

from recon_core.errors import ReconError

FORMAT = 1
MANIFEST, SIGNATURE, PUBLIC_KEY, RECORDS = "manifest.json", "manifest.sig", "public-key.pem", "records.json"
PACKS = "packs"  # in the manifest of a pack of packs, the runs that its index names
_OWN = (MANIFEST, SIGNATURE, PUBLIC_KEY)
_MOST_BYTES = 2**20  # of what is read before the signature is known to hold
_DAMAGED = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError, ValueError)


@dataclass(frozen=True)
class PackCheck:
    """The result of verifying a pack. It is intact if there are no faults."""

    faults: tuple[str, ...]
    manifest: dict[str, Any] = field(default_factory=dict)  # empty unless the expected key signed it


def fingerprint(key: Ed25519PublicKey) -> str:
    """The SHA-256 of the key's DER form, so that OpenSSL can give it too."""
    return hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()


def entry_name(prefix: str, name: str) -> str:
    """A name for a person's file in the pack, which every system can unpack."""
    return re.sub(r"[^\w.-]+", "_", f"{prefix}-{name[-50:]}").rstrip(".")


def write_pack(path: Path, files: Sequence[Path], facts: Mapping[str, Any], key: Ed25519PrivateKey) -> str:
    """Write and sign a pack. Returns the SHA-256 of the manifest, which holds `facts` and the SHA-256 of each file."""
    listed = {}
    with ZipFile(path, "w", ZIP_DEFLATED, strict_timestamps=False) as pack:
        for file in files:
            pack.write(file, file.name, ZIP_STORED if file.suffix in (".parquet", ".xlsx", ".zip") else None)
            listed[file.name] = _sha256(pack, file.name)
        public = key.public_key()
        manifest = json.dumps({"format": FORMAT, **facts, "key": fingerprint(public), "files": listed}, indent=2)
        pack.writestr(MANIFEST, manifest)
        pack.writestr(SIGNATURE, key.sign(manifest.encode()))
        pack.writestr(PUBLIC_KEY, public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    return _digest(manifest)


def check_pack(path: Path, expected: str) -> PackCheck:
    """Verify a pack's signature, files and records.

    `expected` is the key's fingerprint. It must come from elsewhere: anyone can sign a pack with their own key.
    """
    expected = re.sub(r"[\s:]", "", expected).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", expected):
        raise ReconError("A fingerprint is 64 digits and letters from a to f. Copy it again from `recon fingerprint`.")
    if not path.is_file():
        raise ReconError(f"There is no file {path}. Give the evidence pack as it was downloaded, not unpacked.")
    try:
        with ZipFile(path) as pack:
            if fault := _signing_fault(pack, expected):
                return PackCheck((fault,))
            manifest = json.loads(pack.read(MANIFEST))
            if manifest["format"] != FORMAT:
                raise ReconError(f"{path} was made by a newer Recon. Upgrade Recon to check it.")
            faults = tuple(_file_faults(pack, manifest["files"]))
            if PACKS in manifest:
                return PackCheck(faults or tuple(_inner_faults(pack, manifest[PACKS], expected)), manifest)
            return PackCheck(faults or tuple(_record_faults(json.loads(pack.read(RECORDS)), manifest)), manifest)
    except _DAMAGED:
        return PackCheck((f"{path.name} is damaged, or is not an evidence pack.",))


def _signing_fault(pack: ZipFile, expected: str) -> str | None:
    for name in _OWN:
        if name not in pack.namelist() or pack.getinfo(name).file_size > _MOST_BYTES:
            return f"{name} is missing or was altered."
    try:
        key = load_pem_public_key(pack.read(PUBLIC_KEY))
    except (ValueError, UnsupportedAlgorithm):
        return f"{PUBLIC_KEY} was altered."
    if not isinstance(key, Ed25519PublicKey) or fingerprint(key) != expected:
        return "The pack was not signed with the key that has this fingerprint."
    try:
        key.verify(pack.read(SIGNATURE), pack.read(MANIFEST))
    except InvalidSignature:
        return f"{MANIFEST} was altered: its signature does not hold."
    return None


def _file_faults(pack: ZipFile, listed: Mapping[str, str]) -> Iterator[str]:
    held = Counter(pack.namelist())
    for name, count in held.items():
        # Of two files with one name, a reader may be shown the one that was not checked.
        if count > 1 or name not in (*listed, *_OWN):
            yield f"{name} was added."
    for name, digest in listed.items():
        try:
            if name not in held:
                yield f"{name} is missing."
            elif _sha256(pack, name) != digest:
                yield f"{name} was altered."
        except _DAMAGED:
            yield f"{name} was altered."


def _inner_faults(pack: ZipFile, entries: Sequence[Mapping[str, Any]], expected: str) -> Iterator[str]:
    for entry in (each for each in entries if each["pack"]):
        with TemporaryDirectory() as folder:
            found = check_pack(Path(pack.extract(entry["pack"], folder)), expected)
        yield from (f"In {entry['pack']}: {fault}" for fault in found.faults)
        if not found.faults and found.manifest.get("run") != entry["run"]:
            yield f"{entry['pack']} is the pack of another run than the index names."


def _record_faults(records: Mapping[str, Any], manifest: Mapping[str, Any]) -> Iterator[str]:
    """Follows the digests from what the owners signed down to the files, without trusting the installation."""
    statement, run, version = (json.loads(records[name]) for name in ("statement", "run", "version"))
    last = {each["side"]: each for each in map(json.loads, records["signatures"])}
    approved = {each["side"]: each for each in map(json.loads, records["approvals"])}
    signed = _digest(records["statement"])
    links = {
        "The statement is not the one that the manifest names.": signed == manifest["digest"],
        "The run is not the one that was signed.": statement["run"] == _digest(records["run"]),
        "The review is not the one that was signed.": statement["review"] == list(map(_digest, records["review"])),
        "The decisions by hand are not those of the run.": run.get("decisions", [])
        == list(map(_digest, records.get("decisions", []))),
        "The terms are not those of the run.": run["version"] == _digest(records["version"]),
        "The manifest does not describe the run.": (manifest["verdict"], manifest["version"])
        == (run["verdict"], version["number"]),
        "The terms were not approved for both sides.": _both(approved, "approved", run["version"]),
        "The run was not signed for both sides.": _both(last, "signed", signed),
    }
    yield from (fault for fault, holds in links.items() if not holds)
    for name, digest in run["evidence"].items():
        if manifest["files"].get(name, digest if manifest["purged"] else None) != digest:
            yield f"{name} is not the file that was signed."
    read = {side: own["sha256"] for side, own in run["inputs"].items()}
    read |= {f"lookup:{own['name']}": own["sha256"] for own in run.get("lookups", ())}
    for side, name in manifest.get("inputs", {}).items():
        if name and manifest["files"].get(name) != read.get(side):
            yield f"{name} is not the file that the run read."
    attached = {(note["subject"], note["file"]): note for note in map(json.loads, records["review"]) if "file" in note}
    for note in () if manifest["purged"] else attached.values():
        if note["action"] == "attached" and note["file"] not in manifest["files"].values():
            yield f"The attachment {note['file'][:12]}, which was signed, is missing."


def _both(last: Mapping[str, Any], action: str, digest: str) -> bool:
    """Whether the last decision of each side is `action`, on this digest."""
    return [(each["action"], each["seen"]) for each in last.values()] == [(action, digest)] * 2


def _sha256(pack: ZipFile, name: str) -> str:
    with pack.open(name) as file:
        return hashlib.file_digest(cast(ZipExtFile, file), "sha256").hexdigest()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
