"""The kinds of place, and what an admin fills in for each."""

from dataclasses import dataclass

from recon_core.sources.databases.engines import SERVICE_ACCOUNT, FormField


@dataclass(frozen=True)
class Kind:
    label: str
    schemes: tuple[str, ...]  # of its URLs
    fields: tuple[FormField, ...]
    extra: str | None = None  # of this package, which installs its client library


_INSIDE = FormField("path", "Folder", "Empty for all of it. Recon reads nothing outside it")
_BUCKET = FormField("bucket", "Bucket", required=True)
_ENDPOINT = FormField("endpoint", "Address", "Only for another provider, a private endpoint or an emulator")

# Saved connections store these names, so they never change.
KINDS = {
    "folder": Kind(
        "Folder",
        ("file", "folder"),
        (FormField("path", "Folder", "Its full path, on the machine where Recon runs", required=True),),
    ),
    "sftp": Kind(
        "SFTP server",
        ("sftp",),
        (
            FormField("host", "Host", required=True),
            FormField("port", "Port", "Empty for 22", number=True),
            FormField("path", "Folder", "Such as /outgoing. Recon reads nothing outside it", required=True),
            FormField("host_key", "The server's key", "SHA256:…, from whoever runs the server", required=True),
            FormField("user", "User", "Best one that may only read", required=True),
            FormField("auth", "Log in by", choices=("password", "key_pair")),
            FormField("password", "Password", required=True, secret=True, only_for=("password",)),
            FormField("private_key", "Private key", "In PEM", True, True, multiline=True, only_for=("key_pair",)),
            FormField("private_key_passphrase", "The key's passphrase", secret=True, only_for=("key_pair",)),
        ),
    ),
    "s3": Kind(
        "Amazon S3 bucket",
        ("s3",),
        (
            _BUCKET,
            _INSIDE,
            FormField("region", "Region", "Such as eu-central-1", required=True),
            _ENDPOINT,
            FormField("auth", "Log in by", choices=("access_key", "default")),
            FormField("user", "Access key ID", required=True, only_for=("access_key",)),
            FormField("password", "Secret access key", required=True, secret=True, only_for=("access_key",)),
            FormField("token", "Session token", secret=True, only_for=("access_key",)),
        ),
    ),
    "gcs": Kind(
        "Google Cloud Storage bucket",
        ("gs", "gcs"),
        (
            _BUCKET,
            _INSIDE,
            FormField("auth", "Log in by", choices=("service_account", "default", "none")),
            _ENDPOINT,
            SERVICE_ACCOUNT,
        ),
        "gcs",
    ),
    "azure": Kind(
        "Azure Blob container",
        ("az", "azure"),
        (
            FormField("account", "Storage account", required=True),
            FormField("bucket", "Container", required=True),
            _INSIDE,
            _ENDPOINT,
            FormField("auth", "Log in by", choices=("sas_token", "account_key")),
            FormField("sas_token", "SAS token", required=True, secret=True, only_for=("sas_token",)),
            FormField("account_key", "Account key", required=True, secret=True, only_for=("account_key",)),
        ),
        "azure",
    ),
}
