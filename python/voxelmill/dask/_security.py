"""Keys for a local cluster. Without them, any user of the host could run code through its scheduler."""

import subprocess
from pathlib import Path

from distributed.security import Security

from .._errors import FileError


def private_security(folder: Path) -> Security:
    """TLS that admits only those who can read `folder`, in which the key is made."""
    key, certificate = str(folder / "key.pem"), str(folder / "cert.pem")
    words = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "365", "-subj", "/CN=voxelmill"]
    try:
        subprocess.run([*words, "-keyout", key, "-out", certificate], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise FileError(f"a local cluster needs the openssl command to make its key: {error}") from None
    files = {
        f"tls_{role}_{kind}": path
        for role in ("client", "scheduler", "worker")
        for kind, path in (("key", key), ("cert", certificate))
    }
    return Security(require_encryption=True, tls_ca_file=certificate, **files)
