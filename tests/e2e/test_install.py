"""`make install`, the Debian package, and what they bring besides the program."""

import filecmp
import os
import re
import shutil

import pytest

from harness import BUILD, ROOT, bpfprof, make, require, require_root, run, tool

COMMANDS = re.findall(r"^COMMAND\((\w+)\)", (ROOT / "user/cli/commands.def").read_text(), re.M)


def files(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


def flags(*arguments):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", bpfprof(*arguments, "--help").stdout, re.M))


def do_the_main_job(program, app, folder, prefix=()):
    """`folder` is where the files are for us; the program runs in it."""
    require_root()
    shutil.copy(app, folder / "app")

    def call(*arguments):
        return run(*prefix, program, *arguments, cwd=folder).stdout

    assert re.fullmatch(r"bpfprof \d+\.\d+\.\d+\n", call("--version"))
    call("run", "--exact=edges", "-o", "app.bpfprof", "--", "./app")
    assert "1 unusual 0 0 50\n" in call(
        "export", "app.bpfprof", "--format", "bolt", "-o", "-").replace("unusual/1", "unusual")


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    make("install", f"DESTDIR={root}", "PREFIX=/usr")
    return root / "usr" / "share"


def test_uninstall_removes_all_but_an_edited_configuration(tmp_path):
    root = tmp_path / "staged here"
    place = f"DESTDIR={root}", "PREFIX=/opt/tools"
    config = root / "etc/bpfprof/bpfprof.conf"
    make("install", *place)
    assert all(path.stat().st_mode & 0o006 == 0o004 for path in root.rglob("*"))
    unit = (root / "opt/tools/lib/systemd/system/bpfprof.service").read_text()
    assert "ExecStart=/opt/tools/bin/bpfprof daemon" in unit and "/usr/bin/bpfprof" not in unit
    run(root / "opt/tools/bin/bpfprof", "daemon", "--check", "--config", config)
    make("uninstall", *place)
    assert not files(root)

    config.parent.mkdir()
    config.write_text("# mine")
    make("install", *place)
    make("uninstall", *place)
    assert files(root) == {"etc/bpfprof/bpfprof.conf"} and config.read_text() == "# mine"


@pytest.fixture(scope="module")
def from_a_clone(tmp_path_factory):
    """A folder with what `make install deb dist` gave in a clone, which has since gone."""
    require((ROOT / ".git").exists(), "a git checkout")
    folder = tmp_path_factory.mktemp("elsewhere")
    clone = folder / "clone"
    run(tool("git"), "clone", "--depth=1", ROOT.as_uri(), clone)
    uncommitted = run("git", "-C", ROOT, "diff", "--binary", "HEAD").stdout
    run("git", "-C", clone, "apply", "--allow-empty", input=uncommitted)
    make("-j2", "install", "BUILD=other", f"DESTDIR={folder}", source=clone)
    make("-j2", "deb", "dist", "BUILD=other", f"DEB={folder}/bpfprof.deb", source=clone)
    shutil.move(*clone.glob("other/*.tar.gz"), folder)
    shutil.rmtree(clone)
    return folder


def test_a_clone_installs_and_works_without_its_source(from_a_clone, build, tmp_path):
    do_the_main_job(from_a_clone / "usr/local/bin/bpfprof", build("weights.c"), tmp_path)


def test_two_builds_give_the_same_archive(from_a_clone):
    make("dist")
    (other,) = from_a_clone.glob("*.tar.gz")
    assert filecmp.cmp(other, BUILD / other.name, shallow=False)


def test_the_package_installs_works_and_goes(from_a_clone, build, tmp_path):
    require_root()
    root, package = tmp_path / "root", from_a_clone / "bpfprof.deb"
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in depends for name in ("libbpf1", "libcurl", "libzydis"))
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/log", "--force-script-chrootless",
            "--force-depends"]
    run(*dpkg, "--install", package)
    assert not run(*dpkg, "--verify", "bpfprof").stdout
    assert {"etc/bpfprof/bpfprof.conf", "usr/lib/systemd/system/bpfprof.service",
            "usr/share/man/man1/bpfprof-attach.1.gz", "usr/share/zsh/vendor-completions/_bpfprof",
            "usr/share/doc/bpfprof/copyright"} <= files(root)
    # The checkout is hidden, so that nothing in it can be needed.
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', ROOT]
    do_the_main_job(root / "usr/bin/bpfprof", build("weights.c"), tmp_path, hide)

    (root / "etc/bpfprof/bpfprof.conf").write_text("# mine")
    run(*dpkg, "--install", package)
    assert (root / "etc/bpfprof/bpfprof.conf").read_text() == "# mine"
    run(*dpkg, "--purge", "bpfprof")
    assert all(name.startswith("var/lib/dpkg/") for name in files(root))


def test_man_pages_have_every_command_and_flag(share):
    def page(name):
        text = run(tool("mandoc"), "-Tascii", "-Owidth=200", next(share.glob(f"man/*/{name}")))
        return re.sub(".\b", "", text.stdout)

    faults = run(tool("mandoc"), "-Tlint", "-Wwarning", *share.glob("man/*/*"), status=None).stdout
    assert not [line for line in faults.splitlines() if "missing date" not in line]
    for command in COMMANDS:
        assert f"bpfprof-{command}(1)" in page("bpfprof.1")
        assert flags(command) <= set(re.findall(r"--[\w-]+", page(f"bpfprof-{command}.1")))
    assert re.search(r"--hashes\s+Have .*\(for bolt-yaml\)", page("bpfprof-export.1"))
    assert "#max-size" in page("bpfprof.conf.5")


BASH = r"""
source /usr/share/bash-completion/bash_completion
source "$0/bash-completion/completions/bpfprof"
compopt() { :; }
for COMP_LINE; do
    read -ra COMP_WORDS <<<"${COMP_LINE//=/ = }"
    [[ $COMP_LINE != *' ' ]] || COMP_WORDS+=('')
    COMP_POINT=${#COMP_LINE} COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMPREPLY=()
    _bpfprof bpfprof
    echo "${COMPREPLY[@]}"
done
"""

FISH = r"""
set fish_complete_path $argv[1]/fish/vendor_completions.d
function bpfprof; end
for line in $argv[2..]
    echo (complete -C $line | string replace -r '\t.*' '' | string replace -r '^--\S+?=' '')
end
"""

# zsh completes only at a terminal. A key puts every match on the line, and another prints it.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "fpath=($0/zsh/vendor-completions \$fpath); autoload compinit; compinit -uD
zle -C all complete-word _generic; zstyle ':completion:all:*' completer _all_matches _complete
zstyle ':completion:all:*' insert true; zstyle ':completion:*' insert-ids menu
show() { print -r -- \"<<\$BUFFER>\"\">\"; BUFFER=; }; zle -N show
bindkey '^A' all '^B' show; print rea''dy"
zpty -r shell seen '*ready*'
for line; do
    zpty -wn shell "$line"$'\C-a\C-b'
    zpty -r shell seen '*>>*'
    print -r -- ${${${seen##*<<}%%>>*}#${line%[ =]*}[ =]}
done
zpty -d shell
"""


@pytest.mark.parametrize("shell, script", [("bash", BASH), ("fish", FISH), ("zsh", ZSH)],
                         ids=["bash", "fish", "zsh"])
def test_completions(share, tmp_path, shell, script):
    (tmp_path / "app.bpfprof").touch()
    expected = {
        "bpfprof ": set(COMMANDS),
        **{f"bpfprof {command} --": flags(command) for command in COMMANDS},
        "bpfprof export --has": {"--hashes"},
        "bpfprof export --format bolt-": {"bolt-pa", "bolt-yaml"},
        "bpfprof export --format=bolt-": {"bolt-pa", "bolt-yaml"},
        "bpfprof report ap": {"app.bpfprof"},
        "bpfprof attach -o ap": {"app.bpfprof"},
        f"bpfprof attach {os.getpid() // 10}": {str(os.getpid())},
        "bpfprof run -- readel": {"readelf"},
    }
    environment = {"PATH": "/usr/bin", "HOME": str(tmp_path), "TERM": "xterm"}
    lines = run(tool(shell), "-c", script, share, *expected, cwd=tmp_path,
                env=environment).stdout.splitlines()
    assert len(lines) == len(expected)
    for line, (typed, words) in zip(lines, expected.items()):
        assert words <= {word.rstrip("=\\").split("=")[-1] for word in line.split()}, typed
