# shellcheck shell=sh
# Stands in for git-sync, and treats its folder as that does: each commit gets a folder under .worktrees,
# the link is swapped by a rename, the old folder is removed, and the HTTP port answers after the first sync.
#
# busybox has no git, so GITSYNC_REPO is a web server. Its file GITSYNC_REF names the commit, and COMMIT.tar holds that.
set -eu
for argument; do
  case $argument in
    --root=*) cd "${argument#*=}" ;;
    --link=*) link=${argument#*=} ;;
    --http-bind=*) port=${argument##*:} ;;
  esac
done
trap exit TERM

last=
while :; do
  if commit=$(wget -qO- "$GITSYNC_REPO/$GITSYNC_REF") && [ "$commit" != "$last" ]; then
    mkdir -p ".worktrees/$commit"
    wget -qO- "$GITSYNC_REPO/$commit.tar" | tar -x -C ".worktrees/$commit"
    ln -s ".worktrees/$commit" tmp-link
    mv -T tmp-link "$link"
    if [ -n "$last" ]; then
      rm -r ".worktrees/$last"
    else
      touch /tmp/index.html
      httpd -p "$port" -h /tmp
    fi
    last=$commit
  fi
  sleep 0.3
done
