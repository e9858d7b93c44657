import stat
import subprocess

from vibmon.daemon.live_server import LiveServer


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_folder_its_socket_and_a_backup_are_closed_to_others(host, vibmon, tmp_path):
    host.start()
    server = LiveServer(host.folder)
    vibmon("backup", "--data-dir", host.folder, tmp_path / "backup.zip", umask=0)
    vibmon("restore", "--data-dir", tmp_path / "restored", tmp_path / "backup.zip", umask=0)
    assert [mode(host.folder), mode(tmp_path / "restored"), mode(tmp_path / "backup.zip")] == [0o700, 0o700, 0o600]
    assert [mode(host.folder / name) & stat.S_IRWXO for name in ("live.sock", "vibmon.db", "vibmon.db-wal")] == [0] * 3
    server.close()


def test_an_open_folder_is_closed_to_others_and_keeps_its_acl(host, vibmon):
    host.folder.mkdir(0o755)
    subprocess.run(["setfacl", "--modify", "user:4242:rwx,default:user:4242:rwx", host.folder], check=True)
    host.start()
    server = LiveServer(host.folder)
    assert mode(host.folder) == 0o770
    vibmon("backup", "--data-dir", host.folder, host.folder / "backup.zip")
    for name in (".", "live.sock", "vibmon.db", "vibmon.db-wal", "reserve", "backup.zip"):
        acl = subprocess.check_output(["getfacl", "--numeric", "--all-effective", host.folder / name], text=True)
        assert "user:4242:rwx\t#effective:rw" in acl
    server.close()
