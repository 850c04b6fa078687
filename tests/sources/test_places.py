"""Folders, S3 and SFTP through their real clients: what they find, and that they stay inside their root."""

import json
import os
import sys
import zipfile
from unittest import mock

import pytest

from recon_core.agreement.patterns import Pattern
from recon_core.errors import SourceError
from recon_core.sources.places import NotArrived, Place, StillGrowing, clients
from tests.support.places import PASSWORD
from tests.support.programs import free_port

pytestmark = pytest.mark.usefixtures("no_pause")


def checked(place):
    with place.open() as folder:
        return folder.check()


def test_files_are_listed_found_and_copied(any_drop, tmp_path, monkeypatch):
    monkeypatch.setenv("RECON_CONNECTION_DROP", any_drop.url)
    assert Place.from_environment("drop") == any_drop.place()
    assert PASSWORD not in f"{any_drop.place()!r} {any_drop.place().identity}"
    assert checked(any_drop.place()) == "Connected. It holds 0 files and 0 folders."
    for path in ("2024/a [1]#.csv", "2024/b_09_1.csv", "2024/b_09_2.csv", "2024/b_10_1.csv.part", "../secret.csv"):
        any_drop.put(path, path)
    any_drop.put("empty.csv", "")
    with any_drop.place().open() as folder:
        assert [(each.path, each.is_folder) for each in folder.entries()] == [("2024", True), ("empty.csv", False)]
        assert len(folder.entries("2024")) == 3
        assert folder.copy("2024/a [1]#.csv", tmp_path / "one").file.read_text() == "2024/a [1]#.csv"
        several = folder.copy(folder.newest(Pattern("{start:%Y}/b_{start:%m}_*")), tmp_path / "several")
        assert zipfile.ZipFile(several.file).namelist() == ["b_09_1.csv", "b_09_2.csv"]
        for absent in (
            "2025/a.csv",
            "2024/b_*.csv",
            "2024",
            "secret.csv",
            "*/secret.csv",
            "empty.csv",
            "%2E%2E/secret.csv",
        ):
            with pytest.raises(NotArrived):
                folder.find(absent)
        for outside in ("../secret.csv", "2024/../../secret.csv", f"{tmp_path}/secret.csv", "cache::secret.csv", ".."):
            for attempt in (folder.find, folder.entries):
                with pytest.raises(SourceError, match=r"must stay inside|full path"):
                    attempt(outside)
    wrong = {"bucket": "no-such-bucket"} if any_drop.kind == "s3" else {"path": f"{tmp_path}/gone"}
    with pytest.raises(SourceError, match="does not exist") as refusal, any_drop.place(**wrong).open() as folder:
        folder.find("a.csv")
    assert not isinstance(refusal.value, NotArrived)


@pytest.mark.parametrize("kind", ["folder", "sftp", "sftp that hides links"])
def test_no_link_is_followed(kind, request, tmp_path):
    drop = request.getfixturevalue(f"{kind.split()[0]}_drop")
    if "hides" in kind:
        request.getfixturevalue("sftp_server").hides_links = True
    drop.put("../private/secret.csv", "secret")
    (tmp_path / "incoming/bank.csv").symlink_to(tmp_path / "private/secret.csv")
    (tmp_path / "incoming/beside").symlink_to(tmp_path / "private")
    with drop.place().open() as folder:
        for path in ("bank.csv", "*.csv", "beside/secret.csv", "*/secret.csv"):
            with pytest.raises(SourceError, match="is a link"):
                folder.copy(path, tmp_path / "copy")
        with pytest.raises(SourceError, match="is a link"):
            folder.entries("beside")


def test_a_pipe_is_no_file(folder_drop, tmp_path):
    os.mkfifo(tmp_path / "incoming/bank.csv")
    assert "0 files" in checked(folder_drop.place())


def test_a_file_that_grows_or_is_joined_during_the_copy_is_not_taken(any_drop, tmp_path):
    any_drop.put("a_1.csv", "id\n1\n")
    with any_drop.place().open() as folder:
        for change in (("a_1.csv", "id\n1\n2\n"), ("a_2.csv", "id\n3\n")):
            with pytest.raises(StillGrowing):
                folder.copy("a_*.csv", tmp_path / "copy", lambda change=change: any_drop.put(*change))


def test_sftp_sends_no_login_to_a_server_with_another_key(sftp_drop, sftp_server):
    for key in (f"SHA256:{'A' * 43}", "any"):
        with pytest.raises(SourceError, match="did not log in") as refusal:
            checked(sftp_drop.place(host_key=key))
        assert sftp_server.fingerprint in str(refusal.value)
    with pytest.raises(SourceError, match="The server's key is empty"):
        sftp_drop.place(host_key="")
    assert sftp_server.logins == []
    assert checked(sftp_drop.place(host_key=f"SHA256:{'A' * 43} {sftp_server.public_key}")).startswith("Connected")


def test_sftp_logs_in_by_key_and_says_what_is_wrong_with_a_login(sftp_drop, sftp_server):
    by_key = {"auth": "key_pair", "private_key": sftp_server.private_key}
    assert checked(sftp_drop.place(**by_key, private_key_passphrase=PASSWORD)).startswith("Connected")
    for changes, words in (
        (by_key, "check its passphrase"),
        ({"password": "wrong"}, "refused access"),
        ({"port": str(free_port())}, "could not be read"),
    ):
        with pytest.raises(SourceError, match=words):
            checked(sftp_drop.place(**changes))


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("s3://bucket/in?region=eu-west-1", "Access key ID is empty"),
        ("s3://id:top/secret@bucket?region=eu-west-1", "cannot be read"),
        ("sftp://me:secret@127.0.0.1/in", "The server's key is empty"),
        ("sftp://me:secret@127.0.0.1/in?hostkey=x", "Did you mean `host_key`"),
        ("gs://bucket/a/../b?auth=none", "folder of the connection `drop` cannot be used"),
        ("file://incoming", "cannot be read"),
    ],
)
def test_a_bad_url_is_explained_without_its_secret(url, words, monkeypatch):
    monkeypatch.setenv("RECON_CONNECTION_DROP", url)
    with pytest.raises(SourceError, match=words) as refusal:
        Place.from_environment("drop")
    assert "top" not in str(refusal.value) and ":secret" not in str(refusal.value)


def test_google_and_azure_are_given_their_login_and_address_and_name_their_extra(monkeypatch):
    shared, key = {"bucket": "bank", "endpoint": "http://127.0.0.1:1"}, {"project_id": "books"}
    google = Place.from_fields("drop", "gcs", shared | {"service_account": json.dumps(key)})
    azure = Place.from_fields("drop", "azure", shared | {"account": "books", "sas_token": "?sv=1&sig=a%2Bb"})
    for place, module in ((google, "gcsfs.core"), (azure, "adlfs")):
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(SourceError, match=rf"pip install '\.\[{place.kind}\]'"):
            checked(place)
    monkeypatch.delenv("GCSFS_NO_TELEMETRY")
    with mock.patch.object(clients, "import_module") as imported:
        library = imported.return_value
        library.AzureBlobFileSystem.return_value.ls.side_effect = ValueError("Bad signature a+b")
        with google.open(), pytest.raises(SourceError, match=r"refused access \(Bad signature \*\*\*\)"):
            checked(azure)
    asked = library.GCSFileSystem.call_args.kwargs
    assert (asked["token"], asked["access"], asked["endpoint_url"]) == (key, "read_only", shared["endpoint"])
    assert os.environ["GCSFS_NO_TELEMETRY"] == "true"
    login = library.AzureBlobFileSystem.call_args.kwargs["connection_string"]
    assert login == "AccountName=books;BlobEndpoint=http://127.0.0.1:1;SharedAccessSignature=sv=1&sig=a%2Bb"
