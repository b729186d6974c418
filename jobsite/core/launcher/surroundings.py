"""What every job gets from the machine: some files, and a small environment."""

import functools
import os
import shutil
import site
import sys
from pathlib import Path

PACKAGES = [Path(__file__).resolve().parents[3] / name for name in ("jobsite", "jobs", "schedules", "transformations")]
DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"]
NAME_SERVICES = ["/run/systemd/resolve", "/run/nscd", "/var/lib/sss/pipes", "/var/lib/sss/mc"]

_SYSTEM = "usr bin sbin lib lib32 lib64 nix/store proc sys/devices sys/class sys/fs/cgroup sys/kernel/mm"
# Named one by one, because a job started by root owns the rest of /etc, with its passwords and private keys.
_SETTINGS = """
    alternatives crypto-policies debian_version fonts gai.conf gitconfig group host.conf hostname hosts java*
    krb5.conf ld.so.cache locale.alias localtime lsb-release magic mime.types nsswitch.conf odbcinst.ini os-release
    passwd perl pki/ca-trust pki/java pki/tls/certs pki/tls/openssl.cnf ca-certificates postgresql-common/user_clusters
    protocols python3* R resolv.conf services ssh/ssh_known_hosts ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo
    timezone
"""
_PATH_VARIABLES = (
    "JAVA_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
)
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
)


def readable_roots() -> list[Path]:
    """Everything that any job may read. Jobsite's own state must lie outside all of these."""
    return [Path(path).resolve() for path in (*system_paths(), *operator_paths())]


@functools.cache
def system_paths() -> list[str]:
    paths = [Path("/", name) for name in _SYSTEM.split()]
    paths += [path for pattern in _SETTINGS.split() for path in Path("/etc").glob(pattern)]
    paths += [Path(sys.prefix), Path(sys.base_prefix), *PACKAGES]
    if site.ENABLE_USER_SITE:
        paths.append(Path(site.getusersitepackages()))
    if java := shutil.which("java", path=os.defpath):
        paths.append(Path(java).resolve().parents[1])
    return list({str(name) for path in paths if path.exists() for name in (path, path.resolve())} - {"/"})


def operator_paths() -> list[str]:
    """The certificates and the Java that this process's environment points at."""
    return list({path for name in _PATH_VARIABLES for path in os.environ.get(name, "").split(os.pathsep) if path})


def search_path() -> str:
    folders = [str(Path(sys.executable).parent), "/usr/local/bin", "/usr/bin", "/bin"]
    if java := os.environ.get("JAVA_HOME"):
        folders.insert(1, f"{java}/bin")
    if sys.platform == "darwin":
        folders.insert(1, "/opt/homebrew/bin")
    return os.pathsep.join(folders)


def base_environment(cores: int | None = None) -> dict[str, str]:
    return {
        "PATH": search_path(),
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "TZ": "UTC",
        "NO_COLOR": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUSERBASE": site.getuserbase(),
        # Git reads this only under a name of its own.
        **({"GIT_SSL_CAINFO": os.environ["SSL_CERT_FILE"]} if os.environ.get("SSL_CERT_FILE") else {}),
        **{name: os.environ[name] for name in (*_PATH_VARIABLES, *_PROXY_VARIABLES) if name in os.environ},
        **(dict.fromkeys(_THREAD_VARIABLES, str(cores)) if cores else {}),
    }
