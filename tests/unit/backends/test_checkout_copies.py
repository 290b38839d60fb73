"""A build that installs a checkout's last commit must still get the user's edits."""

import subprocess

from devenv.backends.git import Checkout


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def stamps(folder):
    return {path: path.stat().st_ctime_ns for path in folder.rglob("*")}


def test_the_copy_of_a_worktree_has_its_edits_in_a_commit_and_its_tags(tmp_path):
    main, tree, copy = tmp_path / "user/main", tmp_path / "user/tree", tmp_path / "build/sources/copy"
    main.mkdir(parents=True)
    for name in "edited", "deleted", ".gitignore":
        (main / name).write_text("ignored")
    for command in "init", "add .", "commit -m first", "tag 1.0", f"worktree add --detach {tree}":
        git(main, *command.split())
    for name in "edited", "new", "ignored":
        (tree / name).write_text("second")
    (tree / "deleted").unlink()
    before = stamps(tmp_path / "user")

    Checkout(tree).copy_with_edits_committed(copy)
    assert git(copy, "ls-tree", "--name-only", "HEAD").split() == [".gitignore", "edited", "new"]
    assert git(copy, "show", "HEAD:edited") == (copy / "edited").read_text() == "second"
    assert git(copy, "describe", "--tags", "--dirty").startswith("1.0-1-g")
    assert stamps(tmp_path / "user") == before
